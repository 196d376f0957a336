#include "base/narrow_array.h"

static void put(struct narrow_page *page, size_t at, uint64_t number)
{
    if (page->width == 1)
        ((uint8_t *)page->numbers)[at] = (uint8_t)number;
    else if (page->width == 2)
        ((uint16_t *)page->numbers)[at] = (uint16_t)number;
    else if (page->width == 4)
        ((uint32_t *)page->numbers)[at] = (uint32_t)number;
    else
        ((uint64_t *)page->numbers)[at] = number;
}

static void widen(struct narrow_page *page, unsigned width)
{
    struct narrow_page wider = {memory_zeroed(NARROW_PAGE_NUMBERS, width), width};
    for (size_t at = 0; page->width && at < NARROW_PAGE_NUMBERS; at++)
        put(&wider, at, narrow_page_get(page, at));
    free(page->numbers);
    *page = wider;
}

bool narrow_array_set(struct narrow_array *array, size_t position, uint64_t number)
{
    if (narrow_array_get(array, position) == number)
        return false;
    array_extend(&array->pages, position / NARROW_PAGE_NUMBERS + 1);
    struct narrow_page *page = &array->pages.items[position / NARROW_PAGE_NUMBERS];
    unsigned width = number > UINT32_MAX ? 8 : number > UINT16_MAX ? 4 : number > UINT8_MAX ? 2 : 1;
    if (width > page->width)
        widen(page, width);
    put(page, position % NARROW_PAGE_NUMBERS, number);
    return true;
}

void narrow_array_free(struct narrow_array *array)
{
    array_each (page, &array->pages)
        free(page->numbers);
    array_free(&array->pages);
}
