/* The system calls that the timers make. They go straight to the kernel: wrappers of sanitizers and of our
 * own stay out of it, errno is left alone, and they need no thread-local storage and next to no stack. */
#ifndef JUDDER_TARGET_CPU_TIMERS_SYSTEM_CALLS_H
#define JUDDER_TARGET_CPU_TIMERS_SYSTEM_CALLS_H

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

/* Returns the result or a negative errno. Missing arguments are 0. */
#define RAW_CALL(...) RAW_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define RAW_CALL_PADDED(number, a, b, c, d, e, f, ...) \
    raw_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* If set, a `syscall; ret` elsewhere that makes the calls instead. See preload/user_dispatch.c.
 * NOLINTNEXTLINE(misc-definitions-in-headers): each library has one of its own */
__attribute__((weak, visibility("hidden"))) const void *_Atomic raw_call_gate;

static inline long raw_call(long number, long a, long b, long c, long d, long e, long f)
{
#ifdef __x86_64__
    const void *gate = raw_call_gate;
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    if (gate) /* the call must not write into the red zone */
        __asm__ volatile("lea -128(%%rsp), %%rsp; call *%%rcx; lea 128(%%rsp), %%rsp"
                         : "+a"(number), "+c"(gate)
                         : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                         : "r11", "memory");
    else
        __asm__ volatile("syscall"
                         : "+a"(number)
                         : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                         : "rcx", "r11", "memory");
    return number;
#else
    (void)number, (void)a, (void)b, (void)c, (void)d, (void)e, (void)f;
    return -ENOSYS;
#endif
}

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

struct kernel_action {
    union {
        void (*handler)(int);
        void (*full_handler)(int, siginfo_t *, void *);
    };
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

static inline long raw_sigaction(int number, const struct kernel_action *action, struct kernel_action *old)
{
    return RAW_CALL(SYS_rt_sigaction, number, action, old, sizeof action->mask);
}

/* The kernel reads the new mask before it finds that there is no such way to apply it. */
static inline bool is_page_readable(uintptr_t address)
{
    return address >= 4096 &&
           RAW_CALL(SYS_rt_sigprocmask, -1, address & ~(uintptr_t)7, NULL, sizeof(uint64_t)) == -EINVAL;
}

enum thread_clock {
    TICKS_IN_ANY_MODE = 0,
    TICKS_IN_USER_MODE = 1,
    SCHEDULED_TIME = 2,
};

/* The kernel's id for a thread's clock, as pthread_getcpuclockid() makes it. */
#define THREAD_CLOCK(tid, clock) ((clockid_t)(~(unsigned)(tid) << 3 | 4 | (clock)))

/* Every call that sampling needs, with typical arguments, for trying on a seccomp filter. Made for real, each
 * fails or changes nothing that matters to a process about to exit. */
struct needed_call {
    int number;
    unsigned verdict; /* if it is forbidden */
    long arguments[6];
};

extern const struct needed_call needed_calls[];
extern const size_t needed_call_count;

#endif
