/* In frame 30 a crowd of threads takes its share of the one processor, while the main thread has work to do.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

enum {
    CROWD = 4
};

static pthread_barrier_t start;
static atomic_bool is_mixed;
static volatile unsigned sink;

static long cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void *crowd_in(void *unused)
{
    pthread_setname_np(pthread_self(), "crowd");
    pthread_barrier_wait(&start);
    while (!is_mixed)
        continue;
    return unused;
}

static void *stand_by(void *unused)
{
    pthread_setname_np(pthread_self(), "bystander");
    pause();
    return unused;
}

APART static void mix_audio(void)
{
    pthread_barrier_wait(&start);
    /* Reading the CPU clock can end a time slice. If it did so often, no tick would find this thread. */
    for (long end_ms = cpu_ms() + 60; cpu_ms() < end_ms;)
        for (int i = 0; i < 20000000; i++)
            sink++;
    is_mixed = true;
}

APART void tick(int frame)
{
    if (frame == 30)
        mix_audio();
    usleep(3000);
    sink++;
}

int main(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_barrier_init(&start, NULL, CROWD + 1);
    for (int i = 0; i < CROWD; i++)
        pthread_create(&(pthread_t){0}, NULL, crowd_in, NULL);
    pthread_create(&(pthread_t){0}, NULL, stand_by, NULL);
    for (int frame = 0; frame < 60; frame++)
        tick(frame);
    return 0;
}
