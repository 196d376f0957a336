/* Keeps the stacks of our threads from using up the allowance of mlockall(), which counts every mapping. */
#include "target/cpu_timers/preload/wrapping.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

WRAPS(mlockall)

static size_t stack_bytes(const struct timed_thread *thread)
{
    return (timed_thread_stack(thread).ss_size + TIMER_PAGE_BYTES - 1) & -(size_t)TIMER_PAGE_BYTES;
}

/* Returns how many bytes of the range are our stacks and their guard pages, and unlocks them. */
static size_t spare_stacks(uintptr_t start, uintptr_t end)
{
    size_t bytes = 0;
    for (const struct timed_thread *thread = timed_threads; thread; thread = thread->next) {
        uintptr_t stack = (uintptr_t)timed_thread_stack(thread).ss_sp;
        const uintptr_t parts[][2] = {{stack - TIMER_PAGE_BYTES, TIMER_PAGE_BYTES},
                                      {stack, stack_bytes(thread)}};
        for (size_t i = 0; i < 2; i++) {
            if (parts[i][0] >= start && parts[i][0] < end) {
                RAW_CALL(SYS_munlock, parts[i][0], parts[i][1]);
                bytes += parts[i][1];
            }
        }
    }
    return bytes;
}

/* Returns the size of the program's own mappings, or SIZE_MAX. Like mlockall(), it passes over one that
 * cannot be locked. */
static size_t visit_mappings(bool locks, int flags)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return SIZE_MAX;
    size_t bytes = 0, capacity = 0;
    char *line = NULL;
    while (getline(&line, &capacity, maps) > 0) {
        char *rest;
        uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, NULL, 16);
        if (strstr(line, " /memfd:judder-"))
            continue;
        if (locks)
            RAW_CALL(SYS_mlock2, start, end - start, flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
        bytes += end - start - spare_stacks(start, end);
    }
    free(line);
    fclose(maps);
    return bytes;
}

static int lock_one_by_one(int flags)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) || visit_mappings(false, flags) > limit.rlim_cur)
        return (int)with_errno(-ENOMEM);
    /* Also without MCL_FUTURE, the call would have ended an earlier one's effect. */
    if (flags & MCL_FUTURE ? NEXT(mlockall)(flags & ~MCL_CURRENT) : munlockall())
        return -1;
    visit_mappings(true, flags);
    return 0;
}

EXPORTED int mlockall(int flags)
{
    int callers_errno = errno, rc = NEXT(mlockall)(flags);
    if (!timed_threads || !(flags & MCL_CURRENT) || (rc && errno != ENOMEM) || !timers_enter())
        return rc;
    if (!rc)
        spare_stacks(0, UINTPTR_MAX);
    else if (filters_are_inherited())
        rc = lock_one_by_one(flags);
    timers_leave();
    if (!rc)
        errno = callers_errno;
    return rc;
}
