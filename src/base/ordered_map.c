#include "base/ordered_map.h"

#include <xxhash.h>

/* Stands before each item. */
struct header {
    _Alignas(max_align_t) uint64_t high;
    uint64_t low;
    void *previous, *next;
    uint32_t number;
    uint32_t earlier; /* the number of the item before it with the same hash, or 0 */
};

static struct header *header_of(const void *item)
{
    return (struct header *)item - 1;
}

static struct header *numbered(const struct ordered_map *map, uint32_t number)
{
    return header_of(map->items.items[number - 1]);
}

static uint32_t hash_of(uint64_t high, uint64_t low)
{
    const uint64_t key[] = {high, low};
    return (uint32_t)XXH3_64bits(key, sizeof key);
}

void *ordered_map_add(struct ordered_map *map, uint64_t high, uint64_t low, size_t item_bytes)
{
    uint32_t hash = hash_of(high, low);
    uint32_t number = map->spare_numbers.count ? map->spare_numbers.items[--map->spare_numbers.count]
                                               : (uint32_t)map->items.count + 1;
    struct header *header = memory_resize(NULL, 1, sizeof *header + item_bytes);
    *header = (struct header){high, low, map->last, NULL, number, map_get(&map->latest, hash)};
    void *item = memset(header + 1, 0, item_bytes);
    map_put(&map->latest, hash, number);
    array_extend(&map->items, number);
    map->items.items[number - 1] = item;
    *(map->last ? &header_of(map->last)->next : &map->first) = item;
    map->count++;
    return map->last = item;
}

void *ordered_map_find(const struct ordered_map *map, uint64_t high, uint64_t low)
{
    uint32_t number = map_get(&map->latest, hash_of(high, low));
    while (number && (numbered(map, number)->high != high || numbered(map, number)->low != low))
        number = numbered(map, number)->earlier;
    return number ? map->items.items[number - 1] : NULL;
}

void *ordered_map_next(const void *item)
{
    return header_of(item)->next;
}

void *ordered_map_previous(const void *item)
{
    return header_of(item)->previous;
}

static void unlink_from_hash(struct ordered_map *map, const struct header *header)
{
    uint32_t hash = hash_of(header->high, header->low);
    struct header *later = numbered(map, map_get(&map->latest, hash));
    if (later != header) {
        while (later->earlier != header->number)
            later = numbered(map, later->earlier);
        later->earlier = header->earlier;
    } else if (header->earlier) {
        map_put(&map->latest, hash, header->earlier);
    } else {
        map_remove(&map->latest, hash);
    }
}

void ordered_map_remove(struct ordered_map *map, void *item)
{
    struct header *header = header_of(item);
    unlink_from_hash(map, header);
    *(header->previous ? &header_of(header->previous)->next : &map->first) = header->next;
    *(header->next ? &header_of(header->next)->previous : &map->last) = header->previous;
    array_push(&map->spare_numbers, header->number);
    map->count--;
    free(header);
}

void ordered_map_free(struct ordered_map *map)
{
    ordered_map_each (void, item, map)
        free(header_of(item));
    map_free(&map->latest);
    array_free(&map->items);
    array_free(&map->spare_numbers);
    *map = (struct ordered_map){0};
}
