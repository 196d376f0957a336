/* A timer's last signal may still be on its way to another thread, or its handler on the way back. A filter
 * for all threads that came then could forbid rt_sigreturn(), and kill the program. */
#include "target/cpu_timers/preload/wrapping.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>

/* Far more than a handler's start and its return take. */
#define PROGRESS_NS 200000

enum {
    LOOKS = 1000, /* a millisecond apart */
    BLIND_LOOKS = 20,
};

enum signal_state {
    SIGNAL_DONE,
    SIGNAL_UNDER_WAY,
    SIGNAL_UNKNOWN, /* the kernel may have just taken it from the queue */
    SIGNAL_HIDDEN,  /* there is no /proc */
};

static bool has_timer_signal(const char *status, const char *field)
{
    const char *line = strstr(status, field);
    uint64_t signals = 0;
    for (line = line ? line + strlen(field) : ""; *line >= '0'; line++)
        signals = signals << 4 | (uint64_t)(*line > '9' ? *line - 'a' + 10 : *line - '0');
    return signals & SIGNAL_BIT(TIMER_SIGNAL);
}

/* The handler blocks every signal, and never sleeps. */
static enum signal_state look_at(pid_t tid)
{
    char text[4096], *end = text + sizeof "/proc/self/task/4294967295";
    memcpy(end, "/status", sizeof "/status");
    for (; tid; tid /= 10)
        *--end = (char)('0' + tid % 10);
    end -= strlen("/proc/self/task/");
    memcpy(end, "/proc/self/task/",
           strlen("/proc/self/task/")); /* NOLINT(bugprone-not-null-terminated-result) */
    long fd = RAW_CALL(SYS_openat, AT_FDCWD, end, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return SIGNAL_HIDDEN;
    long length = RAW_CALL(SYS_read, fd, text, sizeof text - 1);
    RAW_CALL(SYS_close, fd);
    text[length > 0 ? length : 0] = 0;
    if (strstr(text, "\nState:\tS") || strstr(text, "\nState:\tZ"))
        return SIGNAL_DONE;
    return has_timer_signal(text, "\nSigPnd:\t") || has_timer_signal(text, "\nSigBlk:\t") ? SIGNAL_UNDER_WAY
                                                                                          : SIGNAL_UNKNOWN;
}

/* Negative once the thread has ended. */
static int64_t cpu_time_of(pid_t tid)
{
    struct timespec time = {0};
    return RAW_CALL(SYS_clock_gettime, THREAD_CLOCK(tid, SCHEDULED_TIME), &time)
               ? -1
               : time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

/* Returns how many looks are left. */
static int await_thread(pid_t tid, bool may_look, int looks)
{
    for (int64_t calm_ns = cpu_time_of(tid); looks; looks--) {
        int64_t ran_ns = cpu_time_of(tid);
        enum signal_state state = may_look ? look_at(tid) : SIGNAL_HIDDEN;
        if (ran_ns < 0 || state == SIGNAL_DONE ||
            (state != SIGNAL_UNDER_WAY && ran_ns - calm_ns >= PROGRESS_NS))
            break;
        RAW_CALL(SYS_futex, &looks, FUTEX_WAIT_PRIVATE, looks, &(struct timespec){.tv_nsec = 1000000});
    }
    return looks;
}

void late_signals_await(bool may_look)
{
    may_look = may_look && look_at((pid_t)RAW_CALL(SYS_gettid)) != SIGNAL_HIDDEN;
    int looks = may_look ? LOOKS : BLIND_LOOKS;
    for (const struct timed_thread *thread = timed_threads; thread; thread = thread->next)
        if (thread->is_taken && thread != own_thread && thread->tid)
            looks = await_thread(thread->tid, may_look, looks);
}
