/* Remembers a value for each of many addresses, for all threads and without a lock. It may forget any. */
#ifndef JUDDER_TARGET_PRELOAD_ADDRESS_CACHE_H
#define JUDDER_TARGET_PRELOAD_ADDRESS_CACHE_H

#include "target/probe/session.h"

/* Changes whenever a library may have taken another's place. */
extern __attribute__((visibility("hidden"))) _Atomic uint32_t unload_count;

/* A key is an address xor this, so that entries lapse when their library or their recording goes. */
static inline uint64_t epoch_salt(uint64_t epoch)
{
    return (epoch + atomic_load_explicit(&unload_count, memory_order_relaxed)) * UINT64_C(0xd6e8feb86659fd93);
}

static inline uint64_t address_salt(const struct session *session)
{
    return epoch_salt(session->epoch);
}

/* The key is stored xor the value, so an entry that two threads wrote at once matches neither. */
struct cached_address {
    _Atomic uint64_t sealed_key, value;
};

/* A table has 1 << `bits` entries. So that one load gets both, its address has 64 - `bits` in the low bits.
 */
#define CACHE_TABLE(entries, bits) ((char *)(entries) + 64 - (bits))

struct address_cache {
    char *_Atomic table;
    unsigned most_bits;
    _Atomic unsigned puts;
};

enum {
    FIRST_CACHE_BITS = 8
};

/* Defines a cache that starts small. `most_bits` is even. */
#define ADDRESS_CACHE(name, most_bits)                                            \
    static alignas(64) struct cached_address first_##name[1 << FIRST_CACHE_BITS]; \
    static struct address_cache name = {CACHE_TABLE(first_##name, FIRST_CACHE_BITS), most_bits, 0}

static inline unsigned cache_shift(const char *table)
{
    return (uintptr_t)table % 64;
}

static inline struct cached_address *cache_entries(const char *table)
{
    return (struct cached_address *)((uintptr_t)table / 64 * 64);
}

/* An address may stand in either of two entries. */
static inline struct cached_address *cache_entry(const char *table, uint64_t key, size_t way)
{
    return cache_entries(table) + ((size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> cache_shift(table)) ^ way);
}

/* Values are not 0, which stands for a miss. */
static inline uint64_t cache_get(struct address_cache *cache, uint64_t key)
{
    /* Pairs with the exchange in grow(). */
    const char *table = atomic_load_explicit(&cache->table, memory_order_acquire);
    for (size_t way = 0; way < 2; way++) {
        struct cached_address *entry = cache_entry(table, key, way);
        uint64_t value = atomic_load_explicit(&entry->value, memory_order_relaxed);
        if (__builtin_expect((atomic_load_explicit(&entry->sealed_key, memory_order_relaxed) ^ value) == key,
                             1))
            return value;
    }
    return 0;
}

void cache_put(struct address_cache *cache, uint64_t key, uint64_t value);

#endif
