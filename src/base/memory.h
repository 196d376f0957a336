/* Allocation and growable arrays. Running out of memory ends the process, so bound any size that comes from
 * input. */
#ifndef JUDDER_BASE_MEMORY_H
#define JUDDER_BASE_MEMORY_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/types.h> /* MIN and MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The sign of a - b, for sort callbacks. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Says so on standard error, and exits with status 2. Call it too when a library could not allocate. */
__attribute__((noreturn)) void memory_run_out(void);

/* Sets what memory_run_out() tries before it exits, or NULL. It must not allocate. */
void memory_set_last_resort(void (*action)(void));

/* For what a library returns whose only failure is a lack of memory. */
__attribute__((returns_nonnull)) void *memory_require(void *block);

__attribute__((returns_nonnull)) void *memory_zeroed(size_t count, size_t item_bytes);
__attribute__((returns_nonnull)) void *memory_resize(void *block, size_t count, size_t item_bytes);
__attribute__((returns_nonnull)) char *string_copy(const char *text);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *string_format(const char *format, ...);
__attribute__((returns_nonnull, format(printf, 1, 0))) char *string_format_list(const char *format,
                                                                                va_list arguments);

/* Like open_memstream(), which would silently drop what it has no room for. It cannot seek. */
__attribute__((returns_nonnull)) FILE *memory_stream(char **bytes, size_t *length);

/* A zeroed ARRAY is empty. The macros below take its address and evaluate that more than once. */
#define ARRAY(type)             \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

__attribute__((returns_nonnull)) void *array_grow(void *items, size_t *capacity, size_t needed,
                                                  size_t item_bytes);
__attribute__((returns_nonnull)) void *array_zero_extend(void *items, size_t *count, size_t *capacity,
                                                         size_t needed, size_t item_bytes);

#define array_item_bytes(array) sizeof(__typeof__(*(array)->items))

#define array_reserve(array, needed)                 \
    ((array)->items && (needed) <= (array)->capacity \
         ? (void)0                                   \
         : (void)((array)->items =                   \
                      array_grow((array)->items, &(array)->capacity, (needed), array_item_bytes(array))))

/* The value must not read this array's count. */
#define array_push(array, ...) \
    (array_reserve(array, (array)->count + 1), (void)((array)->items[(array)->count++] = (__VA_ARGS__)))

/* Adds zeroed items until there are at least `needed`. */
#define array_extend(array, needed)                                                                       \
    ((array)->items && (needed) <= (array)->count                                                         \
         ? (void)0                                                                                        \
         : (void)((array)->items = array_zero_extend((array)->items, &(array)->count, &(array)->capacity, \
                                                     (needed), array_item_bytes(array))))

#define array_last(array) (&(array)->items[(array)->count - 1])

/* Declares `item` as a pointer to each item in turn. The array must not grow meanwhile. */
#define array_each(item, array)                                                                              \
    for (__typeof__(&*(array)->items) item = (array)->items; item && item < (array)->items + (array)->count; \
         item++)

#define array_sort(array, compare) \
    ((array)->count > 1 ? qsort((array)->items, (array)->count, array_item_bytes(array), (compare)) : (void)0)

#define array_swap(a, b)               \
    do {                               \
        __typeof__(*(a)) held_ = *(a); \
        *(a) = *(b);                   \
        *(b) = held_;                  \
    } while (0)

#define array_free(array) (free((array)->items), (void)memset((array), 0, sizeof *(array)))

typedef ARRAY(uint32_t) u32_array;
typedef ARRAY(int64_t) i64_array;
typedef ARRAY(pid_t) pid_array;

#endif
