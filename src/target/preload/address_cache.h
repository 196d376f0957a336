/* Remembers a value for each of many addresses, for all threads and without a lock. It may forget any. */
#ifndef JUDDER_HOOKS_ADDRESS_CACHE_H
#define JUDDER_HOOKS_ADDRESS_CACHE_H

#include "probe/session.h"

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

/* Each cache has 1 << `bits` entries. An address may stand in either of two. */
static inline size_t cache_home(uint64_t key, unsigned bits)
{
    return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits));
}

/* Values are not 0, which stands for a miss. */
static inline uint64_t cache_get(struct cached_address *cache, unsigned bits, uint64_t key)
{
    for (size_t way = 0; way < 2; way++) {
        struct cached_address *entry = &cache[cache_home(key, bits) ^ way];
        uint64_t value = atomic_load_explicit(&entry->value, memory_order_relaxed);
        if (__builtin_expect((atomic_load_explicit(&entry->sealed_key, memory_order_relaxed) ^ value) == key,
                             1))
            return value;
    }
    return 0;
}

static inline void cache_put(struct cached_address *cache, unsigned bits, uint64_t key, uint64_t value)
{
    struct cached_address *home = &cache[cache_home(key, bits)], *beside = &cache[cache_home(key, bits) ^ 1];
    if (home->value) {
        beside->sealed_key = home->sealed_key;
        beside->value = home->value;
    }
    home->sealed_key = key ^ value;
    home->value = value;
}

#endif
