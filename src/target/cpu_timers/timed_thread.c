#include "target/cpu_timers/timed_thread.h"

#include "target/cpu_timers/system_calls.h"
#include "wire/timer_ring.h"

#include <sys/mman.h>

enum {
    /* Go adopts the alternate stack that it finds, and expects 32 KiB. A signal of ours may come on top. */
    MAPPED_BYTES = 44 * 1024,
    /* The thread's record lies above. No program would choose this size, so it tells our stacks from others.
     */
    STACK_BYTES = MAPPED_BYTES - 168,
};

static_assert(STACK_BYTES + sizeof(struct timed_thread) <= MAPPED_BYTES, "the record fits");

struct timed_thread *_Atomic timed_threads;
_Atomic unsigned timed_thread_count;

void *map_unlocked(size_t bytes)
{
    size_t whole = TIMER_PAGE_BYTES + bytes;
    long start = RAW_CALL(SYS_mmap, NULL, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (start < 0)
        return NULL;
    RAW_CALL(SYS_munlock, start, whole);
    if (!RAW_CALL(SYS_mprotect, start + TIMER_PAGE_BYTES, bytes, PROT_READ | PROT_WRITE))
        return (void *)(start + TIMER_PAGE_BYTES);
    RAW_CALL(SYS_munmap, start, whole);
    return NULL;
}

struct timed_thread *timed_thread_take(void)
{
    struct timed_thread *thread;
    for (thread = timed_threads; thread; thread = thread->next)
        if (!thread->is_taken && !atomic_exchange(&thread->is_taken, true))
            return thread;
    char *stack = map_unlocked(MAPPED_BYTES);
    if (!stack)
        return NULL;
    thread = (void *)(stack + STACK_BYTES);
    *thread =
        (struct timed_thread){.self = thread, .next = timed_threads, .is_taken = true, .timer = NO_TIMER};
    while (!atomic_compare_exchange_weak(&timed_threads, &thread->next, thread))
        continue;
    timed_thread_count++;
    return thread;
}

stack_t timed_thread_stack(const struct timed_thread *thread)
{
    return (stack_t){.ss_sp = (char *)thread->self - STACK_BYTES, .ss_size = STACK_BYTES};
}

struct timed_thread *timed_thread_of_stack(const stack_t *stack)
{
    if (stack->ss_size != STACK_BYTES || (uintptr_t)stack->ss_sp % TIMER_PAGE_BYTES)
        return NULL;
    struct timed_thread *thread = (void *)((char *)stack->ss_sp + STACK_BYTES);
    return thread->self == thread ? thread : NULL;
}
