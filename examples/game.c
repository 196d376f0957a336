/* A small game loop with three spikes planted in it. `make demo` records it and asks why they happened.
 *
 * The main thread simulates and renders 120 frames a second, two workers run its physics, and an audio thread
 * keeps a loop of its own. */
#include <judder.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum {
    FRAMES = 360,
    FRAME_US = 8333,
    WORKERS = 2,
    TEXTURE_PERIOD = 100, /* a texture is loaded in frames 50, 150, 250 and 350 */
    SWARM_FRAME = 120,
    PILE_UP_FRAME = 210,
};

static pthread_barrier_t physics_start, physics_done;
static atomic_int current_frame;
static atomic_bool is_running = true;

static int64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void compute_for(int64_t us)
{
    volatile uint64_t state = 1;
    for (int64_t end_us = now_us() + us; now_us() < end_us;)
        for (int i = 0; i < 500; i++)
            state = state * 6364136223846793005u + 1;
}

static void sleep_until(int64_t us)
{
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){us / 1000000, us % 1000000 * 1000},
                    NULL);
}

static void find_path(void)
{
    JUDDER_ZONE("find_path");
    compute_for(100);
}

static void update_enemies(int frame)
{
    JUDDER_ZONE("update_enemies");
    int enemies = frame == SWARM_FRAME ? 250 : 8;
    JUDDER_VALUE("enemies", enemies);
    for (int enemy = 0; enemy < enemies; enemy++)
        find_path();
}

static void solve_contacts(bool has_pile_up)
{
    JUDDER_ZONE("solve_contacts");
    compute_for(has_pile_up ? 30000 : 500);
}

static void *run_worker(void *name)
{
    judder_thread_name(name);
    while (pthread_barrier_wait(&physics_start), is_running) {
        solve_contacts(current_frame == PILE_UP_FRAME && ((const char *)name)[sizeof "physics"] == '2');
        pthread_barrier_wait(&physics_done);
    }
    return NULL;
}

static void wait_for_physics(void)
{
    JUDDER_ZONE("wait_for_physics");
    pthread_barrier_wait(&physics_start);
    pthread_barrier_wait(&physics_done);
}

static void load_texture(void)
{
    JUDDER_ZONE("load_texture");
    JUDDER_MESSAGE(JUDDER_WARNING, "texture was not in the cache");
    sleep_until(now_us() + 18000);
}

static void render(int frame)
{
    JUDDER_ZONE("render");
    if (frame % TEXTURE_PERIOD == TEXTURE_PERIOD / 2)
        load_texture();
    compute_for(1500);
}

static void wait_for_vsync(int64_t frame_start_us)
{
    JUDDER_ZONE("wait_for_vsync");
    sleep_until(frame_start_us + FRAME_US);
}

static void *run_audio(void *unused)
{
    judder_thread_name("audio");
    for (int64_t due_us = now_us(); is_running; sleep_until(due_us += 5000)) {
        JUDDER_FRAME_NAMED("audio");
        JUDDER_ZONE("mix");
        compute_for(200);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[WORKERS + 1];
    judder_thread_name("main");
    pthread_barrier_init(&physics_start, NULL, WORKERS + 1);
    pthread_barrier_init(&physics_done, NULL, WORKERS + 1);
    pthread_create(&threads[0], NULL, run_worker, "physics 1");
    pthread_create(&threads[1], NULL, run_worker, "physics 2");
    pthread_create(&threads[2], NULL, run_audio, NULL);

    JUDDER_FRAME();
    for (int frame = 0; frame < FRAMES; frame++) {
        int64_t start_us = now_us();
        current_frame = frame;
        update_enemies(frame);
        wait_for_physics();
        render(frame);
        wait_for_vsync(start_us);
        JUDDER_FRAME();
    }

    is_running = false;
    pthread_barrier_wait(&physics_start);
    for (int i = 0; i <= WORKERS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
