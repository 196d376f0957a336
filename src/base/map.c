#include "base/map.h"

#include "base/memory.h"

static void place(struct map *map, uint64_t key, uint32_t value)
{
    size_t at = map_probe(map, key);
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

/* Later keys move up into the hole, so that no tombstones pile up. */
void map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;
    size_t mask = map->mask, hole = map_probe(map, key);
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        if (((at - map_home(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = 0;
    map->count--;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
