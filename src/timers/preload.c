/* Preloaded where perf events are denied: gives every thread a CPU timer, and keeps its signal ours and
 * unblocked. A blocked one would stay pending, and interrupt the first ppoll() or sigsuspend() that unblocks
 * it. While a function is watched it holds SIGTRAP likewise, so that the program outlives a killed watcher.
 */
#include "timers/timers.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

/* Another library's constructor may call before ours has run. */
#define NEXT(function) ((__typeof__(&function))next_function(&next_##function, #function))

static void *_Atomic next_pthread_create, *_Atomic next_pthread_sigmask, *_Atomic next_sigprocmask,
    *_Atomic next_sigaction, *_Atomic next_signal, *_Atomic next_dlclose;
static struct timer_ring *ring;
static bool guards_traps;
static struct sigaction programs_trap_action;
static pthread_key_t timer_key;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static __attribute__((tls_model("initial-exec"))) _Thread_local timer_t own_timer;

static void *next_function(void *_Atomic *cache, const char *name)
{
    if (!*cache)
        *cache = dlsym(RTLD_NEXT, name);
    return *cache;
}

static void start_own_timer(void)
{
    int callers_errno = errno;
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, TIMER_SIGNAL);
    if (guards_traps)
        sigaddset(&ours, SIGTRAP);
    int64_t period_ns = ring->period_ns;
    bool has_timer = !NEXT(pthread_sigmask)(SIG_UNBLOCK, &ours, NULL) && period_ns > 0 &&
                     timers_start(gettid(), period_ns, &own_timer);
    pthread_setspecific(timer_key, has_timer ? &own_timer : NULL);
    errno = callers_errno;
}

static void delete_timer(void *timer)
{
    timer_delete(*(timer_t *)timer);
}

static struct timer_ring *map_ring(void)
{
    const char *path = secure_getenv(TIMER_RING_VARIABLE);
    int fd = path ? open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK) : -1;
    if (fd < 0)
        return NULL;
    struct stat file;
    /* After the recorder has gone, the path may lead to any file of whoever got its pid. */
    bool is_ring = !fstat(fd, &file) && file.st_size == sizeof *ring &&
                   fcntl(fd, F_GET_SEALS) == (F_SEAL_SHRINK | F_SEAL_GROW);
    void *mapped = is_ring ? mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
    close(fd);
    return mapped == MAP_FAILED ? NULL : mapped;
}

/* Only a tracer can clear a debug register. The watcher takes each breakpoint's signal away before it gets
 * here, so one that does is left over, and would otherwise be deadly. */
static void on_trap(int signal, siginfo_t *info, void *context)
{
    if (info->si_code == TRAP_HWBKPT || timers_call_handler(&programs_trap_action, signal, info, context))
        return;
    /* One that an instruction raised cannot be ignored. */
    if (programs_trap_action.sa_handler == SIG_DFL || info->si_code > 0) {
        NEXT(sigaction)(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        raise(signal);
    }
}

static void connect_to_ring(void)
{
    int callers_errno = errno;
    /* Signal handlers call these, where dlsym() is not safe. */
    (void)NEXT(pthread_sigmask), (void)NEXT(sigprocmask), (void)NEXT(signal);
    struct timer_ring *mapped = map_ring();
    if (mapped && !pthread_key_create(&timer_key, delete_timer) && timers_install(mapped, NEXT(sigaction))) {
        struct sigaction guard = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
        guards_traps = mapped->guards_traps && !NEXT(sigaction)(SIGTRAP, &guard, &programs_trap_action);
        ring = mapped;
        pthread_atfork(NULL, NULL, start_own_timer);
        start_own_timer();
    }
    errno = callers_errno;
}

__attribute__((constructor)) static void connect_once(void)
{
    pthread_once(&once, connect_to_ring);
}

struct thread_start {
    void *(*run)(void *);
    void *argument;
};

static void *run_with_timer(void *argument)
{
    struct thread_start start = *(struct thread_start *)argument;
    free(argument);
    start_own_timer();
    return start.run(start.argument);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones */
EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                            void *argument)
{
    connect_once();
    struct thread_start *start = ring ? malloc(sizeof *start) : NULL;
    if (!start)
        return NEXT(pthread_create)(thread, attributes, run, argument);
    *start = (struct thread_start){run, argument};
    int rc = NEXT(pthread_create)(thread, attributes, run_with_timer, start);
    if (rc)
        free(start);
    return rc;
}

EXPORTED int dlclose(void *library)
{
    int rc = NEXT(dlclose)(library);
    timers_unloads++;
    return rc;
}

static const sigset_t *without_ours(int how, const sigset_t *signals, sigset_t *copy)
{
    if (!ring || !signals || how == SIG_UNBLOCK)
        return signals;
    *copy = *signals;
    sigdelset(copy, TIMER_SIGNAL);
    if (guards_traps)
        sigdelset(copy, SIGTRAP);
    return copy;
}

EXPORTED int pthread_sigmask(int how, const sigset_t *signals, sigset_t *old)
{
    return NEXT(pthread_sigmask)(how, without_ours(how, signals, &(sigset_t){0}), old);
}

EXPORTED int sigprocmask(int how, const sigset_t *signals, sigset_t *old)
{
    return NEXT(sigprocmask)(how, without_ours(how, signals, &(sigset_t){0}), old);
}

/* Where the program's wish for a signal is kept, or NULL if the signal is not one of ours. */
static struct sigaction *kept_action(int number)
{
    return ring && number == TIMER_SIGNAL      ? &timers_programs_action
           : guards_traps && number == SIGTRAP ? &programs_trap_action
                                               : NULL;
}

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    struct sigaction *kept = kept_action(number);
    if (!kept)
        return NEXT(sigaction)(number, action, old);
    struct sigaction previous = *kept;
    if (action)
        *kept = *action;
    if (old)
        *old = previous;
    return 0;
}

EXPORTED sighandler_t signal(int number, sighandler_t handler)
{
    struct sigaction *kept = kept_action(number);
    if (!kept)
        return NEXT(signal)(number, handler);
    sighandler_t previous = kept->sa_handler;
    *kept = (struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART};
    return previous;
}

/* What signal() is in a program that was compiled as strict ISO C. */
EXPORTED sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)(SA_RESETHAND | SA_NODEFER)}, old;
    return sigaction(number, &action, &old) ? SIG_ERR : old.sa_handler;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
