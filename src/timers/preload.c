/* Preloaded where perf events are denied: gives every thread a CPU timer, and keeps its signal ours and
 * unblocked. A blocked one would stay pending, and interrupt the first ppoll() or sigsuspend() that unblocks
 * it. */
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
    int64_t period_ns = ring->period_ns;
    bool has_timer = period_ns > 0 && !NEXT(pthread_sigmask)(SIG_UNBLOCK, &ours, NULL) &&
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

static void connect_to_ring(void)
{
    int callers_errno = errno;
    /* Signal handlers call these, where dlsym() is not safe. */
    (void)NEXT(pthread_sigmask), (void)NEXT(sigprocmask), (void)NEXT(signal);
    struct timer_ring *mapped = map_ring();
    if (mapped && !pthread_key_create(&timer_key, delete_timer) && timers_install(mapped, NEXT(sigaction))) {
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

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (!ring || number != TIMER_SIGNAL)
        return NEXT(sigaction)(number, action, old);
    struct sigaction previous = timers_programs_action;
    if (action)
        timers_programs_action = *action;
    if (old)
        *old = previous;
    return 0;
}

EXPORTED sighandler_t signal(int number, sighandler_t handler)
{
    if (!ring || number != TIMER_SIGNAL)
        return NEXT(signal)(number, handler);
    sighandler_t previous = timers_programs_action.sa_handler;
    timers_programs_action = (struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART};
    return previous;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
