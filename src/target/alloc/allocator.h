/* What the wrappers of malloc() and of operator new share. */
#ifndef JUDDER_TARGET_ALLOC_ALLOCATOR_H
#define JUDDER_TARGET_ALLOC_ALLOCATOR_H

#include "target/preload/services.h"

/* Every function takes at most three words, in registers, so one type serves them all. */
typedef void *any_function(size_t first, size_t second, size_t third);

/* Tells a wrapper what to call in place of the next definition. */
struct detour {
    any_function *wrapper;
    void *function;
    const void *module;     /* its dynamic section */
    bool is_the_allocators; /* the module has a malloc() too */
};

struct allocating_thread {
    bool is_inside; /* what an allocator or the probe allocates on the way is not the program's */
    struct caller caller_of_new; /* stands in for the caller of the next allocation, unless it is zeroed */
    const void *deleted;         /* operator delete has reported its free */
    const struct detour *detour; /* only on the way into a wrapper */
};

extern __attribute__((visibility("hidden"))) HOOK_THREAD_LOCAL struct allocating_thread this_thread;

static inline const struct detour *take_detour(void)
{
    const struct detour *detour = this_thread.detour;
    if (__builtin_expect(detour != NULL, 0))
        this_thread.detour = NULL;
    return detour;
}

/* Returns the block. */
void *report_allocation(void *block, size_t bytes, const struct caller *caller);
void report_free(const void *block);

#endif
