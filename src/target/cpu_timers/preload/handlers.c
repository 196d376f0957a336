/* The kernel would run a handler with SA_ONSTACK on our alternate stack. So each gets a detour, which moves
 * the signal's frame to where it would have been without us, and starts the handler there as the kernel does.
 */
#include "target/cpu_timers/preload/wrapping.h"
#include "target/cpu_timers/sample.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

WRAPS(sigaction)
WRAPS(signal)
WRAPS(__sysv_signal)
WRAPS(sigsuspend)
WRAPS(ppoll)
WRAPS(pselect)
WRAPS(epoll_pwait)

enum {
    LAST_SIGNAL = 64,
    RED_ZONE_BYTES = 128,
};

#define UNBLOCKABLE (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))
#define LIBCS_OWN (SIGNAL_BIT(32) | SIGNAL_BIT(33))

static struct kernel_action programs_actions[LAST_SIGNAL + 1];
static atomic_bool is_diverting, has_go;

#ifdef __x86_64__
enum {
    CONTEXT_BYTES = offsetof(ucontext_t, uc_sigmask) + sizeof(uint64_t), /* the kernel's part */
    CLEARED_FLAGS = 0x10500,                                             /* resume, direction and trap */
    CODE_SEGMENT = 0x33,
    DATA_SEGMENT = 0x2b,
};

/* A frame is the return address, the context, the signal's information and the floating-point state. */
static size_t float_state_bytes(const ucontext_t *context)
{
    const struct _fpx_sw_bytes *note = (const void *)((const char *)context->uc_mcontext.fpregs + 464);
    return note->magic1 == FP_XSTATE_MAGIC1 ? note->extended_size : sizeof *context->uc_mcontext.fpregs;
}

/* Returns the context in its new place. Where there is no room, the fault kills as the kernel would have. */
static ucontext_t *move_frame(const stack_t *stack, ucontext_t *context)
{
    uintptr_t sp = stack_pointer_of(context) - RED_ZONE_BYTES;
    if (stack->ss_size && !is_on_stack(stack, sp))
        sp = (uintptr_t)stack->ss_sp + stack->ss_size;
    size_t float_bytes = float_state_bytes(context);
    uintptr_t from = (uintptr_t)context - sizeof(void *), floats = (sp - float_bytes) & ~(uintptr_t)63;
    uintptr_t to = floats - ((uintptr_t)context->uc_mcontext.fpregs - from);
    if (stack->ss_size && !is_on_stack(stack, to))
        __asm__ volatile("hlt");
    ucontext_t *moved = (ucontext_t *)(to + sizeof(void *));
    size_t bytes = floats + float_bytes - to;
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
    moved->uc_mcontext.fpregs = (fpregset_t)floats;
    return moved;
}

/* Returning from a signal sets registers, stack and mask at once, and is a call that a handler needs anyway.
 */
static _Noreturn void start_handler(int signal, ucontext_t *context, uint64_t mask)
{
    struct {
        unsigned long flags;
        void *link;
        stack_t stack;
        mcontext_t machine;
        uint64_t mask;
    } start = {.stack = context->uc_stack, .mask = mask};
    static_assert(sizeof start == CONTEXT_BYTES, "the kernel's layout");
    if (start.stack.ss_flags < 0) /* it has disarmed itself */
        start.stack.ss_flags = SS_DISABLE;
    void **return_address = (void **)context - 1;
    greg_t *registers = start.machine.gregs;
    registers[REG_RIP] = (greg_t)programs_actions[signal].handler;
    registers[REG_RSP] = (greg_t)return_address;
    registers[REG_RBP] = context->uc_mcontext.gregs[REG_RBP];
    registers[REG_RDI] = signal;
    registers[REG_RSI] = (greg_t)context + CONTEXT_BYTES;
    registers[REG_RDX] = (greg_t)context;
    registers[REG_EFL] = context->uc_mcontext.gregs[REG_EFL] & ~CLEARED_FLAGS;
    registers[REG_CSGSFS] = CODE_SEGMENT | (greg_t)DATA_SEGMENT << 48;
    __asm__ volatile("mov %0, %%rsp; jmp *%1" : : "r"(&start), "a"(*return_address) : "memory");
    __builtin_unreachable();
}

/* Runs with every signal blocked, so that frames do not pile up on our stack. */
static void detour(int signal, siginfo_t *info, void *argument)
{
    const struct kernel_action *action = &programs_actions[signal];
    ucontext_t *context = argument;
    /* Someone who has asked the kernel for the earlier handler may call it as a function. */
    if (argument != (void **)__builtin_frame_address(0) + 2) {
        action->full_handler(signal, info, argument);
        return;
    }
    const struct timed_thread *thread = timed_thread_of_stack(&context->uc_stack);
    uint64_t mask = context->uc_sigmask.__val[0];
    /* The frame has the mask to return to. If that blocks the signal, a wait has put another in force. */
    if (thread && mask & ~thread->waiting_mask & SIGNAL_BIT(signal))
        mask = thread->waiting_mask;
    mask =
        (mask & ~SIGNAL_BIT(signal)) | action->mask | (action->flags & SA_NODEFER ? 0 : SIGNAL_BIT(signal));
    if (thread && !has_go && !is_on_stack(&context->uc_stack, stack_pointer_of(context)))
        context = move_frame(&thread->programs_stack, context);
    start_handler(signal, context, mask);
}
#else
#define detour NULL
#endif

/* Go asks the kernel itself for the alternate stack, takes ours for its own, and needs every handler to run
 * there. It is known by how it handles the signal with which it preempts. */
static bool is_gos(int number, const struct kernel_action *action)
{
    return number == SIGURG && action->flags & SA_SIGINFO && (action->mask | LIBCS_OWN) == ~UNBLOCKABLE;
}

/* This works on what the kernel has, since a sanitizer after us may have put in a handler of its own. */
static void divert(int number)
{
    struct kernel_action action = {0};
    if (raw_sigaction(number, NULL, &action) || !(action.flags & SA_ONSTACK) || action.handler == SIG_DFL ||
        action.handler == SIG_IGN || action.full_handler == detour)
        return;
    if (is_gos(number, &action))
        has_go = true;
    programs_actions[number] = action;
    action.full_handler = detour;
    action.mask = UINT64_MAX;
    raw_sigaction(number, &action, NULL);
}

void handlers_divert_all(void)
{
    is_diverting = true;
    for (int number = 1; number <= LAST_SIGNAL; number++)
        if (!(SIGNAL_BIT(number) & LIBCS_OWN))
            divert(number);
}

void handlers_hide_detour(int number, struct kernel_action *action)
{
    if (number < 1 || number > LAST_SIGNAL || !programs_actions[number].handler)
        return;
    /* SA_RESETHAND takes the detour away and leaves its mask. */
    if (action->full_handler == detour || (action->handler == SIG_DFL && action->flags & SA_RESETHAND &&
                                           action->flags & SA_ONSTACK && action->mask == ~UNBLOCKABLE))
        action->mask = programs_actions[number].mask;
    if (action->full_handler == detour)
        action->handler = programs_actions[number].handler;
}

void handlers_note_change(int number)
{
    if (is_diverting && !(SIGNAL_BIT(number) & LIBCS_OWN))
        divert(number);
}

void handlers_restore_all(void)
{
    is_diverting = false;
    for (int number = 1; number <= LAST_SIGNAL; number++) {
        struct kernel_action action = {0};
        if (programs_actions[number].handler && !raw_sigaction(number, NULL, &action)) {
            handlers_hide_detour(number, &action);
            raw_sigaction(number, &action, NULL);
        }
    }
}

static sighandler_t programs_handler(int number, sighandler_t handler)
{
    struct kernel_action action = {.handler = handler};
    handlers_hide_detour(number, &action);
    return action.handler;
}

static void note_wait(const sigset_t *mask)
{
    if (mask && own_thread)
        own_thread->waiting_mask = mask->__val[0];
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones */
EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    bool wants_stack = action && action->sa_flags & SA_ONSTACK;
    int rc = NEXT(sigaction)(number, action, old);
    if (!rc && old) {
        struct kernel_action seen = {
            .handler = old->sa_handler, .flags = (unsigned)old->sa_flags, .mask = old->sa_mask.__val[0]};
        handlers_hide_detour(number, &seen);
        old->sa_handler = seen.handler;
        old->sa_mask.__val[0] = seen.mask;
    }
    if (!rc && wants_stack)
        handlers_note_change(number);
    return rc;
}

EXPORTED sighandler_t signal(int number, sighandler_t handler)
{
    return programs_handler(number, NEXT(signal)(number, handler));
}

/* What signal() is in a program that was compiled as strict ISO C. */
EXPORTED sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return programs_handler(number, NEXT(__sysv_signal)(number, handler));
}

EXPORTED int sigsuspend(const sigset_t *mask)
{
    note_wait(mask);
    return NEXT(sigsuspend)(mask);
}

EXPORTED int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask)
{
    note_wait(mask);
    return NEXT(ppoll)(fds, count, timeout, mask);
}

EXPORTED int pselect(int count, fd_set *reading, fd_set *writing, fd_set *failing,
                     const struct timespec *timeout, const sigset_t *mask)
{
    note_wait(mask);
    return NEXT(pselect)(count, reading, writing, failing, timeout, mask);
}

EXPORTED int epoll_pwait(int fd, struct epoll_event *events, int count, int timeout_ms, const sigset_t *mask)
{
    note_wait(mask);
    return NEXT(epoll_pwait)(fd, events, count, timeout_ms, mask);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
