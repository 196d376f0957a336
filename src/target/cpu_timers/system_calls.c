#include "target/cpu_timers/system_calls.h"

#include "wire/timer_ring.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define NOWHERE 4096 /* an address that is not null, and never mapped */

const struct needed_call needed_calls[] = {
    {SYS_getpid, TIMER_FORBIDS_SAMPLING, {0}},
    {SYS_gettid, TIMER_FORBIDS_SAMPLING, {0}},
    {SYS_getrusage, TIMER_FORBIDS_SAMPLING, {RUSAGE_THREAD, NOWHERE}},
    {SYS_clock_gettime, TIMER_FORBIDS_SAMPLING, {CLOCK_MONOTONIC, NOWHERE}},
    {SYS_clock_gettime, TIMER_FORBIDS_SAMPLING, {THREAD_CLOCK(0, TICKS_IN_ANY_MODE), NOWHERE}},
    {SYS_clock_gettime, TIMER_FORBIDS_SAMPLING, {THREAD_CLOCK(0, TICKS_IN_USER_MODE), NOWHERE}},
    {SYS_clock_gettime, TIMER_FORBIDS_SAMPLING, {THREAD_CLOCK(0, SCHEDULED_TIME), NOWHERE}},
    {SYS_clock_gettime, TIMER_FORBIDS_SAMPLING, {THREAD_CLOCK(2, SCHEDULED_TIME), NOWHERE}},
    {SYS_timer_create, TIMER_FORBIDS_SAMPLING, {THREAD_CLOCK(2, SCHEDULED_TIME), NOWHERE, NOWHERE}},
    {SYS_timer_settime, TIMER_FORBIDS_SAMPLING, {1, 0, NOWHERE}},
    {SYS_timer_delete, TIMER_FORBIDS_SAMPLING, {1}},
    {SYS_rt_sigaction, TIMER_FORBIDS_SAMPLING, {TIMER_SIGNAL, NOWHERE, 0, 8}},
    {SYS_rt_sigprocmask, TIMER_FORBIDS_SAMPLING, {-1, NOWHERE, 0, 8}},
    {SYS_rt_sigprocmask, TIMER_FORBIDS_SAMPLING, {SIG_BLOCK, 0, NOWHERE, 8}},
    {SYS_rt_sigreturn, TIMER_FORBIDS_SAMPLING, {0}},
    {SYS_sigaltstack, TIMER_FORBIDS_SAMPLING, {NOWHERE}},
    {SYS_mmap, TIMER_FORBIDS_SAMPLING, {0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1}},
    {SYS_mprotect, TIMER_FORBIDS_SAMPLING, {NOWHERE, 4096, PROT_READ | PROT_WRITE}},
    {SYS_mremap, TIMER_FORBIDS_SAMPLING, {NOWHERE, 0, 4096, MREMAP_MAYMOVE}},
    {SYS_munmap, TIMER_FORBIDS_SAMPLING, {NOWHERE, 4096}},
    {SYS_munlock, TIMER_FORBIDS_SAMPLING, {NOWHERE, 4096}},
    {SYS_process_vm_readv, TIMER_FORBIDS_READING, {2, NOWHERE, 1, NOWHERE, 1}},
    {SYS_openat, TIMER_FORBIDS_LOOKING, {AT_FDCWD, NOWHERE, O_RDONLY | O_CLOEXEC}},
    {SYS_read, TIMER_FORBIDS_LOOKING, {INT_MAX, NOWHERE, 4095}},
    {SYS_close, TIMER_FORBIDS_LOOKING, {INT_MAX}},
};

const size_t needed_call_count = sizeof needed_calls / sizeof *needed_calls;
