#include "target/cpu_timers/timers.h"

#include "target/cpu_timers/sample.h"
#include "target/cpu_timers/system_calls.h"

#include <linux/futex.h>

enum {
    HAS_RESTORER = 0x04000000, /* SA_RESTORER, which libc keeps to itself */
    HANDLER_BYTES = 1024,
};

struct timer_header *_Atomic timers_header;
static void (*_Atomic earlier_handler)(int);
static _Atomic int entered;
static atomic_bool has_signal, has_quit;

/* libc refuses to set this signal's action, so its way back from a handler is not to be had. Debuggers know a
 * signal's frame by these very instructions. */
__attribute__((visibility("hidden"))) void timers_return_from_signal(void);
#ifdef __x86_64__
__asm__(".pushsection .text\n"
        "nop\n"
        ".globl timers_return_from_signal\n"
        ".hidden timers_return_from_signal\n"
        "timers_return_from_signal: movq $15, %rax\n"
        "syscall\n"
        ".popsection");
#else
void timers_return_from_signal(void)
{
}
#endif

static void (*_Atomic restorer)(void) = timers_return_from_signal;

bool timers_enter(void)
{
    entered++;
    if (!has_quit)
        return true;
    entered--;
    return false;
}

void timers_leave(void)
{
    entered--;
}

void timers_await_others(void)
{
    /* The wait has an end, since the caller may be a handler that interrupted us. */
    for (int turn = 0, count; turn < 1000 && (count = entered); turn++)
        RAW_CALL(SYS_futex, &entered, FUTEX_WAIT_PRIVATE, count, &(struct timespec){.tv_nsec = 1000000});
}

void timers_quit(void)
{
    has_quit = true;
    timers_await_others();
    for (struct timed_thread *thread = timed_threads; thread; thread = thread->next)
        timers_stop(thread);
}

void timers_forget_parent(const struct timed_thread *own)
{
    entered = 0;
    for (struct timed_thread *thread = timed_threads; thread; thread = thread->next) {
        thread->timer = NO_TIMER;
        thread->is_taken = thread == own;
    }
}

void timers_note_loss(enum timer_loss loss)
{
    timers_header->losses |= 1u << loss;
}

/* Where no wrapper stands between the program and sigaltstack(), the signal may have come on a stack of the
 * program's. It may go on doing so only while a handler of the program's has room there too. */
static bool is_stack_fit(const struct timed_thread *thread, ucontext_t *context)
{
    stack_t *stack = &context->uc_stack;
    if (!stack->ss_size) {
        *stack = timed_thread_stack(thread); /* the kernel installs it as the handler returns */
        return true;
    }
    if (timed_thread_of_stack(stack))
        return true;
    uintptr_t sp = stack_pointer_of(context), bottom = (uintptr_t)stack->ss_sp;
    bool is_nested = is_on_stack(stack, sp);
    size_t frame_bytes = (is_nested ? sp : bottom + stack->ss_size) - (uintptr_t)context;
    return (uintptr_t)context - bottom >= (is_nested ? 2 : 1) * frame_bytes + HANDLER_BYTES;
}

static void pass_on(int signal, siginfo_t *info, void *context)
{
    struct kernel_action earlier = {.handler = earlier_handler};
    if (earlier.handler == SIG_DFL) {
        raw_sigaction(signal, &earlier, NULL);
        RAW_CALL(SYS_tgkill, RAW_CALL(SYS_getpid), RAW_CALL(SYS_gettid), signal);
    } else if (earlier.handler != SIG_IGN) {
        earlier.full_handler(signal, info, context);
    }
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    struct timed_thread *thread = info->si_value.sival_ptr;
    /* A recorded program that also profiles itself has two copies of this code. */
    if (info->si_code != SI_TIMER || thread->owner != &timers_header) {
        pass_on(signal, info, context);
        return;
    }
    if (!timers_enter())
        return;
    if (!timers_header->period_ns) {
        timers_stop(thread);
    } else if (!is_stack_fit(thread, context)) {
        timers_note_loss(TIMER_LOSS_SIGNALS);
        timers_stop(thread);
    } else if (!sample_take(thread, context)) {
        timers_header->missed++;
    }
    timers_leave();
}

bool timers_take_signal(void)
{
    /* With every signal blocked, no handler of the program's starts on our stack. */
    struct kernel_action ours = {.full_handler = on_signal,
                                 .flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK | HAS_RESTORER,
                                 .restorer = restorer,
                                 .mask = UINT64_MAX};
    struct kernel_action current = {0};
    if (raw_sigaction(TIMER_SIGNAL, NULL, &current))
        return false;
    /* glibc's handler blocks nothing. One that does is ours, or the other copy's, which passes ours on. */
    if (has_signal && current.mask)
        return true;
    earlier_handler = current.handler;
    has_signal = !raw_sigaction(TIMER_SIGNAL, &ours, NULL);
    return has_signal;
}

bool timers_use_restorer(void (*code)(void))
{
    struct kernel_action current = {0};
    restorer = code;
    if (!timers_take_signal() || raw_sigaction(TIMER_SIGNAL, NULL, &current) ||
        current.full_handler != on_signal)
        return false;
    current.restorer = code;
    return !raw_sigaction(TIMER_SIGNAL, &current, NULL);
}

/* In a child that a bare system call has forked, the number may mean a timer of the program's. */
static int own_timer(const struct timed_thread *thread, int timer)
{
    return timer != NO_TIMER && thread->pid == RAW_CALL(SYS_getpid) ? timer : NO_TIMER;
}

static struct timespec timespec_of(int64_t time_ns)
{
    return (struct timespec){time_ns / 1000000000, time_ns % 1000000000};
}

void timers_start(struct timed_thread *thread)
{
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TIMER_SIGNAL, .sigev_value.sival_ptr = thread};
    event._sigev_un._tid = thread->tid;
    thread->owner = &timers_header;
    int timer = NO_TIMER;
    long rc = RAW_CALL(SYS_timer_create, THREAD_CLOCK(thread->tid, SCHEDULED_TIME), &event, &timer);
    if (rc) {
        if (rc != -EINVAL) /* the thread has ended */
            timers_note_loss(rc == -EAGAIN || rc == -ENOMEM ? TIMER_LOSS_RESOURCES : TIMER_LOSS_FILTER);
        return;
    }
    thread->timer = timer;
    sample_prepare(thread);
    /* It first fires at the next tick, which may be the only one in a short thread's life. */
    struct itimerspec setting = {timespec_of(timers_header->period_ns), {.tv_nsec = 1}};
    RAW_CALL(SYS_timer_settime, timer, 0, &setting);
}

void timers_set_running(const struct timed_thread *thread, bool is_running)
{
    struct timespec period = timespec_of(is_running ? timers_header->period_ns : 0);
    struct itimerspec setting = {period, period};
    int timer = own_timer(thread, thread->timer);
    if (timer != NO_TIMER)
        RAW_CALL(SYS_timer_settime, timer, 0, &setting);
}

void timers_stop(struct timed_thread *thread)
{
    int timer = own_timer(thread, atomic_exchange(&thread->timer, NO_TIMER));
    if (timer != NO_TIMER)
        RAW_CALL(SYS_timer_delete, timer);
}
