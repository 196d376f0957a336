/* In frame 30 the main thread spins for a slow job, and in frame 60 a stand-in for the driver's fence blocks.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static sem_t work_came;
static atomic_int pending;
static volatile unsigned long sink;

APART static void slow_job(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 8; clock() < end;)
        for (int i = 0; i < 100000; i++)
            sink++;
}

static void *run_worker(void *unused)
{
    while (!sem_wait(&work_came)) {
        slow_job();
        pending = 0;
    }
    return unused;
}

APART static void wait_for_jobs(void)
{
    while (pending)
        continue;
}

APART void vkWaitForFences(int frame)
{
    usleep(frame == 60 ? 50000 : 3000);
    sink++;
}

APART static void show_frame(int frame)
{
    vkWaitForFences(frame);
    sink++;
}

APART void tick(int frame)
{
    if (frame == 30) {
        pending = 1;
        sem_post(&work_came);
    }
    wait_for_jobs();
    show_frame(frame);
    sink++;
}

int main(void)
{
    pthread_t worker;
    sem_init(&work_came, 0, 0);
    pthread_create(&worker, NULL, run_worker, NULL);
    for (int frame = 0; frame < 90; frame++)
        tick(frame);
    return 0;
}
