/* Waits for C11's mutexes, and for mutexes after a condition. Each step waits until the kernel shows the
 * other threads asleep where they should be. */
#include "scenarios.h"

#include <errno.h>
#include <judder.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <threads.h>
#include <time.h>

enum {
    HOLD_US = 20000
};

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER, robust_lock, shared_lock;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER, monotonic_work;
static mtx_t c11_lock;
static cnd_t c11_work;
static atomic_int waiter_tids[3], waiter_count, calls;
static atomic_bool is_held;
static int64_t signal_ns;

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static const struct timespec *in_ms(clockid_t clock, long ms)
{
    static struct timespec until;
    clock_gettime(clock, &until);
    until.tv_sec += (until.tv_nsec + ms * 1000000) / 1000000000;
    until.tv_nsec = (until.tv_nsec + ms * 1000000) % 1000000000;
    return &until;
}

static size_t bytes_of(const void *object)
{
    bool is_condition = object == &has_work || object == &monotonic_work || object == &c11_work;
    return is_condition ? sizeof has_work : sizeof queue_lock;
}

static bool sleeps_on(pid_t tid, const void *object)
{
    char path[64], line[256] = "", *end;
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", tid);
    FILE *file = fopen(path, "r");
    REQUIRE(file && fgets(line, sizeof line, file));
    fclose(file);
    return strtol(line, &end, 10) == SYS_futex &&
           strtoull(end, NULL, 16) - (uintptr_t)object < bytes_of(object);
}

static void await_sleepers(int count, const void *object)
{
    for (int i = 0; i < count; i++)
        while (!waiter_tids[i] || !sleeps_on(waiter_tids[i], object))
            usleep(200);
}

static void *run_waiter(void *function)
{
    waiter_tids[waiter_count++] = gettid();
    ((void (*)(void))function)();
    return NULL;
}

static pthread_t start_waiter(void (*function)(void))
{
    return start_thread(run_waiter, (void *)function);
}

static void join_waiter(pthread_t thread)
{
    pthread_join(thread, NULL);
    waiter_tids[--waiter_count] = 0;
}

#define PLANT(name, ...)                             \
    __attribute__((noinline)) static void name(void) \
    {                                                \
        __VA_ARGS__;                                 \
        calls++;                                     \
    }
#define PLANT_WAIT(name, lock, call) \
    PLANT(name, pthread_mutex_lock(&(lock)); REQUIRE(call); REQUIRE(!pthread_mutex_unlock(&(lock))))

#define LONG_MS 3600000
PLANT_WAIT(by_lock, queue_lock, true)
PLANT_WAIT(by_wait, queue_lock, !pthread_cond_wait(&has_work, &queue_lock))
PLANT_WAIT(by_timedwait, queue_lock,
           !pthread_cond_timedwait(&has_work, &queue_lock, in_ms(CLOCK_REALTIME, LONG_MS)))
PLANT_WAIT(by_clockwait, queue_lock,
           !pthread_cond_clockwait(&has_work, &queue_lock, CLOCK_MONOTONIC, in_ms(CLOCK_MONOTONIC, LONG_MS)))
PLANT_WAIT(with_robust, robust_lock, !pthread_cond_wait(&has_work, &robust_lock))
PLANT_WAIT(with_shared, shared_lock, !pthread_cond_wait(&has_work, &shared_lock))
PLANT(by_cnd_wait, mtx_lock(&c11_lock); REQUIRE(!cnd_wait(&c11_work, &c11_lock)); mtx_unlock(&c11_lock))
PLANT(by_cnd_timedwait, mtx_lock(&c11_lock);
      REQUIRE(!cnd_timedwait(&c11_work, &c11_lock, in_ms(CLOCK_REALTIME, LONG_MS))); mtx_unlock(&c11_lock))
PLANT(by_mtx_lock, REQUIRE(mtx_lock(&c11_lock) == thrd_success); mtx_unlock(&c11_lock))
PLANT(by_mtx_timedlock, REQUIRE(mtx_timedlock(&c11_lock, in_ms(CLOCK_REALTIME, LONG_MS)) == thrd_success);
      mtx_unlock(&c11_lock))

/* It tries again until a timeout has come while the mutex was held. */
PLANT(after_timeout, pthread_mutex_lock(&queue_lock); while (!is_held)
          REQUIRE(pthread_cond_timedwait(&monotonic_work, &queue_lock, in_ms(CLOCK_MONOTONIC, 5)) ==
                  ETIMEDOUT);
      pthread_mutex_unlock(&queue_lock))

static void hold(int count, const void *lock)
{
    await_sleepers(count, lock);
    usleep(HOLD_US);
}

static void signal_and_hold(void (*waiter)(void), pthread_mutex_t *lock, unsigned sleep_us)
{
    pthread_t thread = start_waiter(waiter);
    await_sleepers(1, &has_work);
    usleep(sleep_us);
    pthread_mutex_lock(lock);
    signal_ns = now_ns();
    pthread_cond_signal(&has_work);
    hold(1, lock);
    pthread_mutex_unlock(lock);
    join_waiter(thread);
}

static void signal_and_hold_c11(void (*waiter)(void))
{
    pthread_t thread = start_waiter(waiter);
    await_sleepers(1, &c11_work);
    mtx_lock(&c11_lock);
    cnd_signal(&c11_work);
    hold(1, &c11_lock);
    mtx_unlock(&c11_lock);
    join_waiter(thread);
}

static void hold_through_timeout(void)
{
    pthread_t thread = start_waiter(after_timeout);
    await_sleepers(1, &monotonic_work);
    while (pthread_mutex_trylock(&queue_lock))
        continue;
    is_held = true;
    hold(1, &queue_lock);
    pthread_mutex_unlock(&queue_lock);
    join_waiter(thread);
}

static void each_relock(void)
{
    signal_and_hold(by_wait, &queue_lock, 0);
    signal_and_hold(by_timedwait, &queue_lock, 0);
    signal_and_hold(by_clockwait, &queue_lock, 0);
    signal_and_hold(with_robust, &robust_lock, 0);
    signal_and_hold(with_shared, &shared_lock, 0);
    signal_and_hold_c11(by_cnd_wait);
    signal_and_hold_c11(by_cnd_timedwait);
    hold_through_timeout();
}

static void long_sleep(void)
{
    signal_and_hold(by_wait, &queue_lock, 200000);
    printf("%ld\n", (long)(now_ns() - signal_ns));
}

static void broadcast(void)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) {
        threads[i] = start_waiter(by_wait);
        await_sleepers(i + 1, &has_work);
    }
    pthread_mutex_lock(&queue_lock);
    pthread_cond_broadcast(&has_work);
    hold(3, &queue_lock);
    pthread_mutex_unlock(&queue_lock);
    for (int i = 0; i < 3; i++)
        join_waiter(threads[i]);
}

static void release_queue(void *unused)
{
    (void)unused;
    pthread_mutex_unlock(&queue_lock);
}

static void until_cancelled(void)
{
    pthread_cleanup_push(release_queue, NULL);
    by_wait();
    pthread_cleanup_pop(false);
}

static void after_cancel(void)
{
    pthread_t thread = start_waiter(until_cancelled);
    await_sleepers(1, &has_work);
    pthread_cancel(thread);
    join_waiter(thread);
    signal_and_hold(by_wait, &queue_lock, 0);
}

static void free_mutex(void)
{
    for (int i = 0; i < 20; i++) {
        pthread_t thread = start_waiter(by_wait);
        await_sleepers(1, &has_work);
        by_lock();
        pthread_cond_signal(&has_work);
        join_waiter(thread);
    }
}

static void c11_mutexes(void)
{
    for (int i = 0; i < 2; i++) {
        mtx_lock(&c11_lock);
        pthread_t thread = start_waiter(i ? by_mtx_timedlock : by_mtx_lock);
        hold(1, &c11_lock);
        mtx_unlock(&c11_lock);
        join_waiter(thread);
    }
}

PLANT(hold_then_sleep, pthread_mutex_lock(&queue_lock); is_held = true; hold(1, &queue_lock); usleep(100000);
      pthread_cond_wait(&has_work, &queue_lock); pthread_mutex_unlock(&queue_lock))

static void *run_holder(void *unused)
{
    hold_then_sleep();
    return unused;
}

static void release_by_waiting(void)
{
    waiter_tids[0] = gettid();
    pthread_t holder = start_thread(run_holder, NULL);
    pthread_setname_np(pthread_self(), "game");
    while (!is_held)
        usleep(200);
    for (int frame = 0; JUDDER_FRAME(), frame < 20; frame++)
        frame == 10 ? by_lock() : (void)usleep(1000);
    pthread_cond_signal(&has_work);
    pthread_join(holder, NULL);
}

/* This kind of condition is a pointer to one of today's. */
int old_init(void **condition, const void *attributes), old_signal(void **condition),
    old_timedwait(void **condition, pthread_mutex_t *mutex, const struct timespec *until);
#ifdef __x86_64__
__asm__(".symver old_init, pthread_cond_init@GLIBC_2.2.5\n"
        ".symver old_signal, pthread_cond_signal@GLIBC_2.2.5\n"
        ".symver old_timedwait, pthread_cond_timedwait@GLIBC_2.2.5");
#endif

static void older_layout(void)
{
#ifdef __x86_64__
    void *words[6] = {0};
    REQUIRE(!old_init(words, NULL) && !old_signal(words) && words[0]);
    pthread_mutex_lock(&queue_lock);
    void *inner = words[0];
    REQUIRE(old_timedwait(words, &queue_lock, in_ms(CLOCK_REALTIME, 1)) == ETIMEDOUT && words[0] == inner);
#endif
}

static void set_up(void)
{
    pthread_setname_np(pthread_self(), "holder");
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&shared_lock, &attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust_lock, &attributes);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&monotonic_work, &monotonic);
    REQUIRE(mtx_init(&c11_lock, mtx_timed) == thrd_success && cnd_init(&c11_work) == thrd_success);
}

int main(int argc, char **argv)
{
    set_up();
    SCENARIO(c11_mutexes)
    SCENARIO(each_relock)
    SCENARIO(long_sleep)
    SCENARIO(broadcast)
    SCENARIO(after_cancel)
    SCENARIO(free_mutex)
    SCENARIO(release_by_waiting)
    SCENARIO(older_layout)
    return 98;
}
