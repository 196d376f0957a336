#include "base/map.h"

#include "base/memory.h"

static void place(struct map *map, uint64_t key, uint32_t value)
{
    size_t at = map_home(map, key);
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & map->mask;
    map->count += !map->slots[at].value;
    map->slots[at] = (struct map_slot){key, value};
}

static void grow(struct map *map)
{
    struct map old = *map;
    size_t slot_count = old.slots ? (old.mask + 1) * 2 : 64;
    *map = (struct map){.slots = memory_zeroed(slot_count, sizeof *map->slots), .mask = slot_count - 1};
    for (size_t i = 0; old.slots && i <= old.mask; i++)
        if (old.slots[i].value)
            place(map, old.slots[i].key, old.slots[i].value);
    free(old.slots);
}

void map_put(struct map *map, uint64_t key, uint32_t value)
{
    if (!map->slots || map->count * 2 > map->mask)
        grow(map);
    place(map, key, value);
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
