#include "target/preload/address_cache.h"

#include "target/probe/pages.h"

enum {
    GROWTH_BITS = 2,
    ENTRIES_PER_PUT = 8,
};

static void put(char *table, uint64_t key, uint64_t value)
{
    struct cached_address *home = cache_entry(table, key, 0), *beside = cache_entry(table, key, 1);
    if (home->value) {
        beside->sealed_key = home->sealed_key;
        beside->value = home->value;
    }
    home->sealed_key = key ^ value;
    home->value = value;
}

/* The old table stays mapped, for whoever still reads it. */
static void grow(struct address_cache *cache, char *old, unsigned old_bits)
{
    unsigned bits = old_bits + GROWTH_BITS;
    char *entries = judder_pages_map(sizeof(struct cached_address) << bits);
    if (!entries)
        return;
    char *table = CACHE_TABLE(entries, bits);
    for (size_t at = 0; at < (size_t)1 << old_bits; at++) {
        uint64_t value = cache_entries(old)[at].value;
        if (value)
            put(table, cache_entries(old)[at].sealed_key ^ value, value);
    }
    if (!atomic_compare_exchange_strong(&cache->table, &old, table))
        judder_pages_unmap(entries, sizeof(struct cached_address) << bits);
}

/* Addresses that push each other out count again and again, so a table grows until they are rid of that. */
void cache_put(struct address_cache *cache, uint64_t key, uint64_t value)
{
    char *table = cache->table;
    put(table, key, value);
    unsigned bits = 64 - cache_shift(table);
    if (bits < cache->most_bits && ++cache->puts % ((1u << bits) / ENTRIES_PER_PUT) == 0)
        grow(cache, table, bits);
}
