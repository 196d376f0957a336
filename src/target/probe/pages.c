#include "target/probe/pages.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAST_ANY_ALLOWANCE ((size_t)1 << (sizeof(size_t) > 4 ? 36 : 30))

static _Atomic unsigned forbidden_calls;

void judder_pages_forbid(unsigned calls)
{
    forbidden_calls |= calls;
}

bool judder_pages_may(unsigned calls)
{
    return !(forbidden_calls & calls);
}

/* Few seccomp filters allow munlock(), so mremap() is asked first. It cannot grow a mapping from the middle
 * without moving it, but before it finds that out, it refuses a locked one with EAGAIN. */
static bool unlock(void *start, size_t first_bytes, size_t bytes)
{
    if (mremap(start, first_bytes, PAST_ANY_ALLOWANCE, 0) != MAP_FAILED || errno != EAGAIN)
        return true;
    /* Sanitizers make munlock() do nothing. */
    return judder_pages_may(LATE_MUNLOCK) && !syscall(SYS_munlock, start, bytes);
}

bool judder_pages_unlock(void *start, size_t bytes)
{
    int callers_errno = errno;
    bool is_unlocked = judder_pages_may(LATE_MREMAP) && unlock(start, 0, bytes);
    errno = callers_errno;
    return is_unlocked;
}

static void *map_zeroes(size_t bytes)
{
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/* After mlockall(MCL_FUTURE) a new mapping is locked, but one that grows stays as it was. */
static void *grow_from_seed(size_t bytes)
{
    size_t page_bytes = (size_t)getpagesize(), seed_bytes = 2 * page_bytes;
    if (bytes <= seed_bytes || !judder_pages_may(LATE_MREMAP | LATE_MUNMAP))
        return map_zeroes(bytes);
    void *seed = map_zeroes(seed_bytes);
    if (seed == MAP_FAILED)
        return MAP_FAILED;
    unlock(seed, page_bytes, seed_bytes);
    void *grown = mremap(seed, seed_bytes, bytes, MREMAP_MAYMOVE);
    if (grown != MAP_FAILED)
        return grown;
    munmap(seed, seed_bytes);
    return map_zeroes(bytes);
}

void *judder_pages_map(size_t bytes)
{
    int callers_errno = errno;
    void *start = judder_pages_may(LATE_MMAP) ? grow_from_seed(bytes) : MAP_FAILED;
    errno = callers_errno;
    return start == MAP_FAILED ? NULL : start;
}

void judder_pages_unmap(void *start, size_t bytes)
{
    int callers_errno = errno;
    if (start && judder_pages_may(LATE_MUNMAP))
        munmap(start, bytes);
    errno = callers_errno;
}

void *judder_pages_map_once(void *_Atomic *place, size_t bytes)
{
    void *fresh = *place ? NULL : judder_pages_map(bytes);
    if (fresh && !atomic_compare_exchange_strong(place, &(void *){NULL}, fresh))
        judder_pages_unmap(fresh, bytes);
    return *place;
}
