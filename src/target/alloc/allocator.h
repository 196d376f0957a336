/* What the wrappers of malloc() and of operator new share. */
#ifndef JUDDER_HOOKS_ALLOC_ALLOCATOR_H
#define JUDDER_HOOKS_ALLOC_ALLOCATOR_H

#include "hooks/services.h"

struct allocating_thread {
    bool is_inside; /* what an allocator or the probe allocates on the way is not the program's */
    struct caller caller_of_new; /* stands in for the caller of the next allocation, unless it is zeroed */
    const void *deleted;         /* operator delete has reported its free */
};

extern __attribute__((visibility("hidden"))) HOOK_THREAD_LOCAL struct allocating_thread this_thread;

/* Returns the block. */
void *report_allocation(void *block, size_t bytes, const struct caller *caller);
void report_free(const void *block);

#endif
