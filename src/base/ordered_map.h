/* Items that come and go, found by a key of two numbers and kept in the order of their coming. */
#ifndef JUDDER_BASE_ORDERED_MAP_H
#define JUDDER_BASE_ORDERED_MAP_H

#include "base/map.h"
#include "base/memory.h"

/* Zeroed, it is empty. Its keys are hashed, so they may come from a file. */
struct ordered_map {
    void *first, *last;
    size_t count;
    struct map latest;   /* by hash: the number of the latest item that has it */
    ARRAY(void *) items; /* item i has number i + 1, unless that is spare */
    u32_array spare_numbers;
};

/* Returns a zeroed item, which stays in place until it is removed. It hides any other with its key. */
void *ordered_map_add(struct ordered_map *map, uint64_t high, uint64_t low, size_t item_bytes);

/* These return NULL where there is no such item. */
void *ordered_map_find(const struct ordered_map *map, uint64_t high, uint64_t low);
void *ordered_map_next(const void *item);
void *ordered_map_previous(const void *item);

/* Declares `item` as a pointer to each item in turn. That one may be removed meanwhile, but no other. */
#define ordered_map_each(type, item, map)                                                                 \
    for (type *item = (map)->first, *after_##item; item && (after_##item = ordered_map_next(item), true); \
         item = after_##item) /* NOLINT(bugprone-macro-parentheses): a type cannot have them */

/* Both free the items. */
void ordered_map_remove(struct ordered_map *map, void *item);
void ordered_map_free(struct ordered_map *map);

#endif
