/* Threads that write empty zones as fast as they can, in frames of 1,000 that nest three deep.
 *
 *     zone-threads THREADS BURSTS [paced]
 *
 * In a burst, each thread writes the zones of about 2 ms. When paced, a burst waits for a byte on standard
 * input, and is answered with the nanoseconds of CPU time that the threads have taken so far. */
#include <judder.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    FRAMES_IN_BURST = 80,
    MAX_THREADS = 256,
};

static long bursts;
static bool is_paced;
static pthread_barrier_t barrier;

static void write_frame(void)
{
    for (int region = 0; region < 100; region++) {
        JUDDER_ZONE("region");
        for (int entity = 0; entity < 3; entity++) {
            JUDDER_ZONE("entity");
            JUDDER_BEGIN("move");
            JUDDER_END();
            JUDDER_BEGIN("draw");
            JUDDER_END();
        }
    }
}

static void *write_bursts(void *marks_frames)
{
    for (long burst = 0; burst < bursts; burst++) {
        if (is_paced)
            pthread_barrier_wait(&barrier);
        for (int frame = 0; frame < FRAMES_IN_BURST; frame++) {
            write_frame();
            if (marks_frames)
                JUDDER_FRAME();
        }
        if (is_paced)
            pthread_barrier_wait(&barrier);
    }
    return NULL;
}

static bool pace_burst(void)
{
    char go;
    if (read(STDIN_FILENO, &go, 1) != 1)
        return false;
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    int64_t used_ns = used.tv_sec * INT64_C(1000000000) + used.tv_nsec;
    return write(STDOUT_FILENO, &used_ns, sizeof used_ns) == sizeof used_ns;
}

int main(int argc, char **argv)
{
    long count = argc >= 3 ? strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > MAX_THREADS)
        return 2;
    bursts = strtol(argv[2], NULL, 10);
    is_paced = argc > 3;
    pthread_barrier_init(&barrier, NULL, (unsigned)count + 1);
    pthread_t threads[MAX_THREADS];
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, write_bursts, i ? NULL : &barrier))
            return 1;
    for (long burst = 0; is_paced && burst < bursts; burst++)
        if (!pace_burst())
            return 1;
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
