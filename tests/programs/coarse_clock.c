/* A clock that moves once a microsecond, so that neighbouring events have the same time, as they may within
 * one step of any clock. Linked into a program, it stands in for the C library's. */
#include <dlfcn.h>
#include <time.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    static int (*real)(clockid_t, struct timespec *);
    if (!real)
        *(void **)&real = dlsym(RTLD_NEXT, "clock_gettime");
    int rc = real(clock, now);
    now->tv_nsec -= now->tv_nsec % 1000;
    return rc;
}
