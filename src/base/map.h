/* An open-addressed table from 64-bit keys to nonzero 32-bit values. Other tables are built on it. */
#ifndef JUDDER_BASE_MAP_H
#define JUDDER_BASE_MAP_H

#include <stddef.h>
#include <stdint.h>

/* Padding would add a third to every table. */
struct __attribute__((packed, aligned(4))) map_slot {
    uint64_t key;
    uint32_t value; /* 0: the slot is free */
};

/* Zeroed, it is empty. */
struct map {
    struct map_slot *slots;
    size_t mask;
    size_t count;
};

static inline uint64_t map_key(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static inline size_t map_home(const struct map *map, uint64_t key)
{
    return (size_t)((key ^ key >> 29) * 0x9e3779b97f4a7c15u >> 32) & map->mask;
}

/* The key's slot, or the free one that it would take. The map must have slots. */
static inline size_t map_probe(const struct map *map, uint64_t key)
{
    size_t at = map_home(map, key);
    while (map->slots[at].key != key && map->slots[at].value)
        at = (at + 1) & map->mask;
    return at;
}

/* Returns 0 for a missing key. */
static inline uint32_t map_get(const struct map *map, uint64_t key)
{
    return map->slots ? map->slots[map_probe(map, key)].value : 0;
}

void map_put(struct map *map, uint64_t key, uint32_t value);
void map_remove(struct map *map, uint64_t key);
void map_free(struct map *map);

#endif
