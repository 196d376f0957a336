/* Wraps the malloc() family of whichever allocator comes next. */
#include "target/alloc/allocator.h"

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

/* Comes first in a wrapper, since anything that allocates would take the detour. */
#define FIND_REAL(name)                          \
    const struct detour *detour = take_detour(); \
    __typeof__(&name) real = detour ? (__typeof__(&name))detour->function : NEXT(name)

#define ALLOCATE(name, arguments, bytes)       \
    FIND_REAL(name);                           \
    const struct probe_table *table = enter(); \
    return leave(table, real arguments, bytes, &CALLER)

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones */
EXPORTED void *malloc(size_t bytes)
{
    ALLOCATE(malloc, (bytes), bytes);
}

EXPORTED void *calloc(size_t count, size_t bytes)
{
    ALLOCATE(calloc, (count, bytes), count * bytes);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t bytes)
{
    ALLOCATE(aligned_alloc, (alignment, bytes), bytes);
}

EXPORTED void *memalign(size_t alignment, size_t bytes)
{
    ALLOCATE(memalign, (alignment, bytes), bytes);
}

EXPORTED void *valloc(size_t bytes)
{
    ALLOCATE(valloc, (bytes), bytes);
}

EXPORTED void *pvalloc(size_t bytes)
{
    ALLOCATE(pvalloc, (bytes), bytes);
}

EXPORTED int posix_memalign(void **out, size_t alignment, size_t bytes)
{
    FIND_REAL(posix_memalign);
    const struct probe_table *table = enter();
    int rc = real(out, alignment, bytes);
    leave(table, rc ? NULL : *out, bytes, &CALLER);
    return rc;
}

static void *reallocate(void *block, size_t bytes, const struct caller *caller)
{
    FIND_REAL(realloc);
    const struct probe_table *table = enter();
    if (!table)
        return real(block, bytes);
    block = table->reallocate(real, block, bytes, caller);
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
    take_detour();
    errno = ENOMEM;
    return NULL;
}

/* Reported first, because another thread may get the address at once. */
static inline void release(void *block)
{
    FIND_REAL(free);
    if (block != this_thread.deleted)
        report_free(block);
    real(block);
}

EXPORTED void free(void *block)
{
    release(block);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

EXPORTED void free_sized(void *block, size_t bytes)
{
    (void)bytes;
    release(block);
}

EXPORTED void free_aligned_sized(void *block, size_t alignment, size_t bytes)
{
    (void)alignment, (void)bytes;
    release(block);
}
