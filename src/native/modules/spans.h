/* Address ranges that may nest or overlap, searched by address. */
#ifndef JUDDER_NATIVE_MODULES_SPANS_H
#define JUDDER_NATIVE_MODULES_SPANS_H

#include "base/memory.h"

struct span {
    uint64_t start, end;
    uint64_t reach; /* the greatest end of this span and all before it */
    size_t value;
};

typedef ARRAY(struct span) span_array;

/* Ignores an empty range. */
void spans_add(span_array *spans, uint64_t start, uint64_t end, size_t value);

/* Orders by start, then by value. Call it between adding and finding. */
void spans_sort(span_array *spans);

/* The last span in that order which holds the address, or NULL. */
const struct span *spans_find(const span_array *spans, uint64_t address);

/* The next span before `found` which holds the address, or NULL. */
const struct span *spans_find_earlier(const span_array *spans, const struct span *found, uint64_t address);

#endif
