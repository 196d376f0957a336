/* Wraps the malloc() family of whichever allocator comes next. */
#include "hooks/alloc/allocator.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

HOOK_THREAD_LOCAL struct allocating_thread this_thread;

/* Returns NULL if nothing is to be reported. Otherwise leave() must follow. */
static inline const struct probe_table *enter(void)
{
    static const struct probe_table *_Atomic table;
    if (this_thread.is_inside)
        return NULL;
    if (!table)
        table = judder_hooks_table();
    this_thread.is_inside = table != NULL;
    return table;
}

static inline void *leave(const struct probe_table *table, void *block, size_t bytes,
                          const struct caller *caller)
{
    if (!table)
        return block;
    table->allocate(NULL, block, bytes,
                    this_thread.caller_of_new.return_address ? &this_thread.caller_of_new : caller);
    this_thread.caller_of_new.return_address = 0;
    this_thread.is_inside = false;
    return block;
}

void *report_allocation(void *block, size_t bytes, const struct caller *caller)
{
    return leave(enter(), block, bytes, caller);
}

void report_free(const void *block)
{
    const struct probe_table *table = block ? enter() : NULL;
    if (!table)
        return;
    table->free(NULL, block);
    this_thread.is_inside = false;
}

#define ALLOCATE(call, bytes)                  \
    const struct probe_table *table = enter(); \
    return leave(table, call, bytes, &CALLER)

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones */
EXPORTED void *malloc(size_t bytes)
{
    ALLOCATE(NEXT(malloc)(bytes), bytes);
}

EXPORTED void *calloc(size_t count, size_t bytes)
{
    ALLOCATE(NEXT(calloc)(count, bytes), count * bytes);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t bytes)
{
    ALLOCATE(NEXT(aligned_alloc)(alignment, bytes), bytes);
}

EXPORTED void *memalign(size_t alignment, size_t bytes)
{
    ALLOCATE(NEXT(memalign)(alignment, bytes), bytes);
}

EXPORTED void *valloc(size_t bytes)
{
    ALLOCATE(NEXT(valloc)(bytes), bytes);
}

EXPORTED void *pvalloc(size_t bytes)
{
    ALLOCATE(NEXT(pvalloc)(bytes), bytes);
}

EXPORTED int posix_memalign(void **out, size_t alignment, size_t bytes)
{
    const struct probe_table *table = enter();
    int rc = NEXT(posix_memalign)(out, alignment, bytes);
    leave(table, rc ? NULL : *out, bytes, &CALLER);
    return rc;
}

static void *reallocate(void *block, size_t bytes, const struct caller *caller)
{
    const struct probe_table *table = enter();
    if (!table)
        return NEXT(realloc)(block, bytes);
    block = table->reallocate(NEXT(realloc), block, bytes, caller);
    this_thread.is_inside = false;
    return block;
}

EXPORTED void *realloc(void *block, size_t bytes)
{
    return reallocate(block, bytes, &CALLER);
}

EXPORTED void *reallocarray(void *block, size_t count, size_t item_bytes)
{
    size_t bytes;
    if (!__builtin_mul_overflow(count, item_bytes, &bytes))
        return reallocate(block, bytes, &CALLER);
    errno = ENOMEM;
    return NULL;
}

/* Reported first, because another thread may get the address at once. */
EXPORTED void free(void *block)
{
    if (block != this_thread.deleted)
        report_free(block);
    NEXT(free)(block);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

EXPORTED void free_sized(void *block, size_t bytes)
{
    (void)bytes;
    free(block);
}

EXPORTED void free_aligned_sized(void *block, size_t alignment, size_t bytes)
{
    (void)alignment, (void)bytes;
    free(block);
}
