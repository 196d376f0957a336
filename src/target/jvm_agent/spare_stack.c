#include "target/jvm_agent/spare_stack.h"

#include "target/cpu_timers/timed_thread.h"

#include <sys/mman.h>

enum {
    ENOUGH_BYTES = 32 << 10, /* for a walk, and the frame and the handler of a fault in it */
};

struct spare_stack {
    char stack[4 * ENOUGH_BYTES];
    ucontext_t here, there;
    void (*function)(void *);
    void *argument;
};

static void call_with_faults(void (*function)(void *), void *argument)
{
    sigset_t faults;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    sigaddset(&faults, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
    function(argument);
}

/* makecontext() passes only integers. */
static void run_there(unsigned high, unsigned low)
{
    const struct spare_stack *spare = (const void *)(uintptr_t)((uint64_t)high << 32 | low);
    /* The handler of a fault would start at the top of the alternate stack, where our signal's frame lies. */
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    call_with_faults(spare->function, spare->argument);
}

void spare_stack_call(const ucontext_t *context, void (*function)(void *), void *argument)
{
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    if (!is_on_stack(&context->uc_stack, sp) || sp - (uintptr_t)context->uc_stack.ss_sp >= ENOUGH_BYTES) {
        call_with_faults(function, argument);
        return;
    }
    struct spare_stack *spare =
        mmap(NULL, sizeof *spare, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (spare == MAP_FAILED)
        return;
    spare->function = function;
    spare->argument = argument;
    getcontext(&spare->there);
    spare->there.uc_stack = (stack_t){.ss_sp = spare->stack, .ss_size = sizeof spare->stack};
    spare->there.uc_link = &spare->here;
    makecontext(&spare->there, (void (*)(void))run_there, 2, (unsigned)((uint64_t)(uintptr_t)spare >> 32),
                (unsigned)(uintptr_t)spare);
    swapcontext(&spare->here, &spare->there);
    munmap(spare, sizeof *spare);
}
