#include "target/cpu_timers/own_process.h"

#include "target/cpu_timers/lanes.h"
#include "target/cpu_timers/system_calls.h"

#include <unistd.h>

enum {
    USUAL_STACK_BYTES = 8 << 20
};

struct timer_ring *own_process_ring(void)
{
    static struct timer_ring *ring;
    static pid_t ring_pid;
    if (!ring && !(ring = map_unlocked(sizeof *ring)))
        return NULL;
    if (ring_pid != getpid()) { /* fork copies it, but none of its users */
        ring_pid = getpid();
        ring->header = (struct timer_header){0};
        lanes_use_ring(ring);
        timers_header = &ring->header;
    }
    return ring;
}

/* A thread keeps our stack for as long as it lives, and with it its record. */
static struct timed_thread *record_of(pid_t tid)
{
    pid_t pid = getpid();
    struct timed_thread *thread;
    for (thread = timed_threads; thread; thread = thread->next)
        if (thread->pid == pid && thread->tid == tid)
            return thread;
    for (thread = timed_threads; thread; thread = thread->next)
        if (thread->pid == pid && thread->timer == NO_TIMER &&
            RAW_CALL(SYS_tgkill, pid, thread->tid, 0) == -ESRCH)
            break;
    if (!thread && !(thread = timed_thread_take()))
        return NULL;
    thread->pid = pid;
    thread->tid = tid;
    thread->own_stack_end = 0;
    thread->own_stack_bytes = tid == pid ? 0 : USUAL_STACK_BYTES;
    return thread;
}

void own_process_prepare_caller(void)
{
    for (const struct timed_thread *thread = timed_threads; thread; thread = thread->next) {
        stack_t ours = timed_thread_stack(thread), current = {0};
        if (thread->timer != NO_TIMER && thread->tid == gettid() &&
            !RAW_CALL(SYS_sigaltstack, NULL, &current) && !current.ss_size)
            RAW_CALL(SYS_sigaltstack, &ours);
    }
}

struct timed_thread *own_process_start_timer(pid_t tid)
{
    struct timed_thread *thread = record_of(tid);
    if (thread)
        timers_start(thread);
    return thread;
}
