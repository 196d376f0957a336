#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>

static void *or_abort(void *block)
{
    if (!block) {
        fputs("judder: out of memory\n", stderr);
        abort();
    }
    return block;
}

void *memory_zeroed(size_t count, size_t item_bytes)
{
    return or_abort(calloc(MAX(count, 1), item_bytes));
}

void *memory_resize(void *block, size_t count, size_t item_bytes)
{
    return or_abort(reallocarray(block, MAX(count, 1), item_bytes));
}

char *string_copy(const char *text)
{
    return or_abort(strdup(text));
}

char *string_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return or_abort(length < 0 ? NULL : text);
}

void *array_grow(void *items, size_t *capacity, size_t needed, size_t item_bytes)
{
    *capacity = MAX(MAX(needed, 8), *capacity + *capacity / 2);
    return memory_resize(items, *capacity, item_bytes);
}

void *array_zero_extend(void *items, size_t *count, size_t *capacity, size_t needed, size_t item_bytes)
{
    if (!items || needed > *capacity)
        items = array_grow(items, capacity, needed, item_bytes);
    memset((char *)items + *count * item_bytes, 0, (needed - *count) * item_bytes);
    *count = needed;
    return items;
}
