#include "record/sources/alloc/block_table.h"

enum {
    FIRST_CAPACITY = 16
};

static uint64_t hash_of(uint64_t address)
{
    return (address ^ address >> 21) * UINT64_C(0x9e3779b97f4a7c15);
}

static size_t shard_of(uint64_t address)
{
    return (size_t)(hash_of(address) >> (64 - SHARD_BITS));
}

static size_t home_of(const struct block_shard *shard, uint64_t address)
{
    return (size_t)(hash_of(address) >> 28) & (shard->capacity - 1);
}

static struct live_block *probe(const struct block_shard *shard, uint64_t address)
{
    size_t at = home_of(shard, address);
    while (shard->slots[at].address != address && shard->slots[at].address)
        at = (at + 1) & (shard->capacity - 1);
    return &shard->slots[at];
}

void block_table_prefetch(const struct block_table *table, uint64_t address)
{
    const struct block_shard *shard = &table->shards[shard_of(address)];
    if (shard->slots)
        __builtin_prefetch(&shard->slots[home_of(shard, address)]);
}

struct live_block *block_table_find(const struct block_table *table, uint64_t address)
{
    const struct block_shard *shard = &table->shards[shard_of(address)];
    struct live_block *block = shard->slots ? probe(shard, address) : NULL;
    return block && block->address ? block : NULL;
}

static void grow(struct block_shard *shard)
{
    struct block_shard old = *shard;
    shard->capacity = MAX(2 * old.capacity, FIRST_CAPACITY);
    shard->slots = memory_zeroed(shard->capacity, sizeof *shard->slots);
    for (size_t at = 0; at < old.capacity; at++)
        if (old.slots[at].address)
            *probe(shard, old.slots[at].address) = old.slots[at];
    free(old.slots);
}

struct live_block *block_table_place(struct block_table *table, uint64_t address)
{
    struct block_shard *shard = &table->shards[shard_of(address)];
    if (3 * shard->count >= 2 * shard->capacity)
        grow(shard);
    struct live_block *block = probe(shard, address);
    shard->count += !block->address;
    return block;
}

/* Later blocks move up into the hole, so that no tombstones pile up. */
void block_table_remove(struct block_table *table, struct live_block *block)
{
    struct block_shard *shard = &table->shards[shard_of(block->address)];
    size_t mask = shard->capacity - 1, hole = (size_t)(block - shard->slots);
    for (size_t at = (hole + 1) & mask; shard->slots[at].address; at = (at + 1) & mask) {
        if (((at - home_of(shard, shard->slots[at].address)) & mask) >= ((at - hole) & mask)) {
            shard->slots[hole] = shard->slots[at];
            hole = at;
        }
    }
    shard->slots[hole].address = 0;
    shard->count--;
}

void block_table_drain(struct block_table *table, void (*take)(void *context, const struct live_block *block),
                       void *context)
{
    for (struct block_shard *shard = table->shards; shard < table->shards + COUNT_OF(table->shards);
         shard++) {
        for (size_t at = 0; take && at < shard->capacity; at++)
            if (shard->slots[at].address)
                take(context, &shard->slots[at]);
        free(shard->slots);
        *shard = (struct block_shard){0};
    }
}
