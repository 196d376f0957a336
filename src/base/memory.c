#include "base/memory.h"

#include <unistd.h>

static void (*_Atomic last_resort)(void);

void memory_set_last_resort(void (*action)(void))
{
    last_resort = action;
}

/* Other threads are still at work, so no exit handler may run. */
void memory_run_out(void)
{
    static const char message[] = "judder: out of memory; free some, or raise `ulimit -v`\n";
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    void (*action)(void) = last_resort;
    if (action)
        action();
    _exit(2);
}

void *memory_require(void *block)
{
    if (!block)
        memory_run_out();
    return block;
}

void *memory_zeroed(size_t count, size_t item_bytes)
{
    return memory_require(calloc(MAX(count, 1), item_bytes));
}

void *memory_resize(void *block, size_t count, size_t item_bytes)
{
    return memory_require(reallocarray(block, MAX(count, 1), item_bytes));
}

char *string_copy(const char *text)
{
    return memory_require(strdup(text));
}

char *string_format_list(const char *format, va_list arguments)
{
    char *text;
    return memory_require(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *string_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = string_format_list(format, arguments);
    va_end(arguments);
    return text;
}

struct stream_target {
    char **bytes;
    size_t *length, capacity;
};

static ssize_t append_to_stream(void *cookie, const char *bytes, size_t length)
{
    struct stream_target *target = cookie;
    if (*target->length + length >= target->capacity)
        *target->bytes = array_grow(*target->bytes, &target->capacity, *target->length + length + 1, 1);
    *(char *)mempcpy(*target->bytes + *target->length, bytes, length) = '\0';
    *target->length += length;
    return (ssize_t)length;
}

static int close_stream(void *cookie)
{
    free(cookie);
    return 0;
}

FILE *memory_stream(char **bytes, size_t *length)
{
    struct stream_target *target = memory_zeroed(1, sizeof *target);
    *target = (struct stream_target){bytes, length, 1};
    *bytes = string_copy("");
    *length = 0;
    return memory_require(
        fopencookie(target, "w", (cookie_io_functions_t){.write = append_to_stream, .close = close_stream}));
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
