/* An array of 64-bit numbers that takes little room while they are small. Each page of it is as wide as the
 * largest number that it has held. */
#ifndef JUDDER_BASE_NARROW_ARRAY_H
#define JUDDER_BASE_NARROW_ARRAY_H

#include "base/memory.h"

enum {
    NARROW_PAGE_NUMBERS = 256
};

struct narrow_page {
    void *numbers;
    unsigned width; /* in bytes: 0, 1, 2, 4 or 8 */
};

/* Zeroed, it holds 0 at every position. */
struct narrow_array {
    ARRAY(struct narrow_page) pages;
};

static inline uint64_t narrow_page_get(const struct narrow_page *page, size_t at)
{
    switch (page->width) {
    case 1:
        return ((const uint8_t *)page->numbers)[at];
    case 2:
        return ((const uint16_t *)page->numbers)[at];
    case 4:
        return ((const uint32_t *)page->numbers)[at];
    case 8:
        return ((const uint64_t *)page->numbers)[at];
    default:
        return 0;
    }
}

static inline uint64_t narrow_array_get(const struct narrow_array *array, size_t position)
{
    size_t page = position / NARROW_PAGE_NUMBERS;
    return page < array->pages.count
               ? narrow_page_get(&array->pages.items[page], position % NARROW_PAGE_NUMBERS)
               : 0;
}

/* Returns whether that changed the number. */
bool narrow_array_set(struct narrow_array *array, size_t position, uint64_t number);
void narrow_array_free(struct narrow_array *array);

#endif
