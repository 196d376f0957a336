/* The live blocks of one heap or pool, by address. */
#ifndef JUDDER_RECORD_SOURCES_ALLOC_BLOCK_TABLE_H
#define JUDDER_RECORD_SOURCES_ALLOC_BLOCK_TABLE_H

#include "base/memory.h"

struct live_block {
    uint64_t address; /* 0: the slot is free */
    uint64_t bytes, serial;
    int64_t born_ns;
    uint32_t track, stack;
};

/* Each shard grows by itself, so that no growth holds up the recorder for long. */
enum {
    SHARD_BITS = 6
};

/* Zeroed, it is empty. */
struct block_table {
    struct block_shard {
        struct live_block *slots;
        size_t capacity, count;
    } shards[1 << SHARD_BITS];
};

void block_table_prefetch(const struct block_table *table, uint64_t address);

/* These pointers last until the table changes. */
struct live_block *block_table_find(const struct block_table *table, uint64_t address);

/* Gives the slot for an address, which the caller must fill. It holds a block only if one is there already.
 */
struct live_block *block_table_place(struct block_table *table, uint64_t address);
void block_table_remove(struct block_table *table, struct live_block *block);

/* Gives each block, and leaves the table empty. */
void block_table_drain(struct block_table *table, void (*take)(void *context, const struct live_block *block),
                       void *context);

#endif
