/* Uses signals and stacks in ways that a sampler inside the process could disturb, and prints what it sees.
 */
#include "timed.h"

#include <errno.h>
#include <fenv.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>

#define SHOW(value) printf("%s: %lx\n", #value, (unsigned long)(value))

static sigjmp_buf way_out;
static stack_t own_stack;

NAMED void afterwards(void)
{
    spin(60);
    sink++;
}

static unsigned long blocked(void)
{
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    return mask.__val[0];
}

static void handle(int number, void (*handler)(int), int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    sigaddset(&action.sa_mask, SIGWINCH);
    REQUIRE(!sigaction(number, &action, NULL));
}

static void set_stack(size_t bytes, int flags)
{
    own_stack = (stack_t){marked_stack(bytes), flags, bytes};
    REQUIRE(!sigaltstack(&own_stack, NULL));
}

static void show_stack(void)
{
    stack_t stack;
    REQUIRE(!sigaltstack(NULL, &stack));
    printf("stack: flags %x, %zu bytes, own %d\n", stack.ss_flags, stack.ss_size,
           stack.ss_sp == own_stack.ss_sp);
}

static void await_child(pid_t child)
{
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    SHOW(status & ~0x80);
}

static void coroutines(void)
{
    run_tiny_coroutine(NULL);
    run_thread(run_tiny_coroutine, NULL);
    afterwards();
}

static void every_signal(void)
{
    sigset_t all, pending;
    memset(&all, 0xff, sizeof all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    int fd = signalfd(-1, &all, SFD_NONBLOCK);
    afterwards();
    sigpending(&pending);
    SHOW(blocked());
    SHOW(pending.__val[0]);
    SHOW(poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0));
    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction action;
        if (number == SIGKILL || number == SIGSTOP || sigaction(number, NULL, &action))
            continue;
        kill(getpid(), number);
        SHOW(action.sa_handler);
        SHOW(sigtimedwait(&all, NULL, &(struct timespec){0}));
    }
}

static void bare_mask(void)
{
    unsigned long all = -1UL, before, pending;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, 8);
    spin(30);
    syscall(SYS_rt_sigpending, &pending, 8);
    SHOW(pending);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, 8);
    afterwards();
}

static void show_in_handler(int number)
{
    char here;
    SHOW(number);
    SHOW(blocked());
    SHOW(fegetround());
    SHOW((size_t)(&here - (char *)own_stack.ss_sp) < own_stack.ss_size);
    show_stack();
    if (own_stack.ss_size)
        SHOW(sigaltstack(&own_stack, NULL) ? errno : 0);
}

static void show_action(int number)
{
    struct sigaction action;
    sigaction(number, NULL, &action);
    printf("action: %d %x %lx\n", action.sa_handler == show_in_handler, action.sa_flags,
           action.sa_mask.__val[0]);
}

static void raise_and_show(void)
{
    const int flags[] = {0, SA_ONSTACK, SA_ONSTACK | SA_NODEFER, (int)(SA_ONSTACK | SA_RESETHAND)};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        handle(SIGURG, show_in_handler, flags[i]);
        show_action(SIGURG);
        raise(SIGURG);
        show_action(SIGURG);
        SHOW(fegetround());
        SHOW(signal(SIGURG, SIG_DFL) == show_in_handler);
    }
    sigset_t some, others, before;
    sigfillset(&some);
    sigemptyset(&others);
    sigaddset(&others, SIGHUP);
    sigprocmask(SIG_SETMASK, &some, &before);
    handle(SIGUSR1, show_in_handler, SA_ONSTACK);
    handle(SIGUSR2, show_in_handler, SA_ONSTACK);
    raise(SIGUSR1);
    raise(SIGUSR2);
    sigsuspend(&others);
    SHOW(blocked());
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static void handlers(void)
{
    fesetround(FE_UPWARD);
    show_stack();
    raise_and_show();
    SHOW(sigaltstack(&(stack_t){&own_stack, 0, 100}, NULL) ? errno : 0);
    SHOW(sigaltstack(&(stack_t){&own_stack, 8, 65536}, NULL) ? errno : 0);
    set_stack(65536, 0);
    raise_and_show();
    fflush(stdout);
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork): it is what is tested */
    if (!child)
        _exit(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL)); /* NOLINT(clang-analyzer-unix.Vfork) */
    await_child(child);
    show_stack();
    SHOW(syscall(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL));
    show_stack();
    afterwards();
}

NAMED void in_handler(int number)
{
    count_to(40000000);
    sink = (unsigned long)number;
}

/* It has room for one frame, and not for two. */
static void small_stack(void)
{
    size_t bytes = getauxval(AT_MINSIGSTKSZ) + 512;
    bytes = bytes < 4096 ? 4096 : bytes;
    set_stack(bytes, 0);
    afterwards();
    REQUIRE(!bytes_used(own_stack.ss_sp, bytes));
    set_stack(bytes, 0);
    handle(SIGUSR1, in_handler, SA_ONSTACK);
    raise(SIGUSR1);
    SHOW(bytes_used(own_stack.ss_sp, bytes));
}

static void use_much_stack(int number)
{
    volatile char much[500000];
    for (size_t i = 0; i < sizeof much; i += 1000)
        much[i] = (char)number;
}

/* These come at the same ticks as the samples. */
static void hungry_handlers(void)
{
    handle(SIGPROF, use_much_stack, SA_ONSTACK);
    handle(SIGVTALRM, use_much_stack, 0);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, 7000}, {0, 7000}}, NULL);
    double sum = 0;
    for (int i = 0; i < 40000000; i++)
        sum += i * 0.5;
    printf("%f\n", sum);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, NULL);
    afterwards();
}

static void jump_out(int number)
{
    siglongjmp(way_out, number);
}

static void recurse(volatile char *previous) /* NOLINT(misc-no-recursion) */
{
    volatile char block[1024];
    block[0] = *previous;
    if (sink != 12345)
        recurse(block);
    sink += (unsigned long)block[0];
}

static void overflow(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20});
    handle(SIGSEGV, jump_out, SA_ONSTACK | SA_NODEFER);
    pid_t child = fork();
    if (child)
        set_stack(16384, 0);
    for (volatile int round = 0; round < 3; round++)
        if (!sigsetjmp(way_out, 0))
            recurse(&(char){0});
    if (!child)
        _exit(0);
    await_child(child);
    afterwards();
}

static void *run_spin(void *unused)
{
    spin(20);
    return unused;
}

static void endless_recursion(void)
{
    setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20});
    run_thread(run_spin, NULL);
    run_thread(run_spin, NULL);
    recurse(&(char){0});
}

static void unsampled(void)
{
    spin(75 * tick_ms());
    usleep(50000);
}

static void *spin_and_wait(void *barrier)
{
    spin(10);
    pthread_barrier_wait(barrier);
    pause();
    return NULL;
}

static void libcs_own_signals(void)
{
    pid_t child = fork();
    if (!child) {
        kill(getpid(), 33);
        _exit(0);
    }
    await_child(child);
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t thread = start_thread(spin_and_wait, &barrier);
    for (int i = 0; i < 200; i++)
        REQUIRE(!setuid(getuid()));
    pthread_barrier_wait(&barrier);
    pthread_cancel(thread);
    void *result;
    pthread_join(thread, &result);
    SHOW(result);
    afterwards();
}

static void do_nothing(union sigval unused)
{
    (void)unused;
}

static void thread_inside_libc(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = do_nothing};
    REQUIRE(!timer_create(CLOCK_MONOTONIC, &event, &timer));
    afterwards();
}

static int run_afterwards(void *unused)
{
    afterwards();
    return unused ? 0 : 7;
}

static void c11_thread(void)
{
    thrd_t thread;
    int result = 0;
    REQUIRE(thrd_create(&thread, run_afterwards, NULL) == thrd_success);
    thrd_join(thread, &result);
    SHOW(result);
}

/* An exec takes long enough for many a timer to fall due in it. */
static void execs(void)
{
    for (int i = 0; i < 40; i++) {
        pid_t child = fork();
        if (!child) {
            closefrom(3);
            execle("/bin/true", "true", NULL, (char *[]){NULL});
        }
        await_child(child);
    }
    closefrom(3);
    afterwards();
}

/* As Chromium does between fork and exec. */
static void resets_every_action(void)
{
    afterwards();
    for (int number = 1; number <= 64; number++)
        syscall(SYS_rt_sigaction, number, (long[4]){0}, NULL, 8);
    spin(40);
}

static void disarming_stack(void)
{
    afterwards();
    set_stack(65536, (int)(1U << 31));
    handle(SIGUSR1, show_in_handler, SA_ONSTACK);
    raise(SIGUSR1);
    show_stack();
}

int main(int argc, char **argv)
{
    SCENARIO(coroutines)
    SCENARIO(every_signal)
    SCENARIO(handlers)
    SCENARIO(small_stack)
    SCENARIO(hungry_handlers)
    SCENARIO(overflow)
    SCENARIO(libcs_own_signals)
    SCENARIO(thread_inside_libc)
    SCENARIO(c11_thread)
    SCENARIO(execs)
    SCENARIO(bare_mask)
    SCENARIO(endless_recursion)
    SCENARIO(unsampled)
    SCENARIO(resets_every_action)
    SCENARIO(disarming_stack)
    return 2;
}
