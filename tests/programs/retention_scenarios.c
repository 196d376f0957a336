/* Loops for --keep-slow and --max-size. The second argument says what makes their frames: "marks", "zones",
 * "presents" or, with anything else, nothing but the calls of play_frame(). */
#include "frame_on_opaque.h"
#include "scenarios.h"

#include <judder.h>
#include <time.h>

void SDL_GL_SwapBuffers(void); /* of present_library.c */

static const char *source = "marks";
static pthread_mutex_t assets = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t is_held;
static void *volatile block;
static volatile long sink;

enum trouble {
    NONE,
    STALL,
    HANG,
    BURST,
    QUIT,
};

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

__attribute__((noinline)) static void compute(unsigned us)
{
    for (long end_ns = now_ns() + us * 1000l; now_ns() < end_ns;)
        for (int i = 0; i < 100; i++)
            sink++;
}

static void *hold_assets(void *unused)
{
    pthread_mutex_lock(&assets);
    pthread_barrier_wait(&is_held);
    usleep(80000);
    pthread_mutex_unlock(&assets);
    return unused;
}

__attribute__((noinline)) void load_level(void)
{
    JUDDER_ZONE("load");
    pthread_t holder = start_thread(hold_assets, NULL);
    pthread_barrier_wait(&is_held);
    pthread_mutex_lock(&assets);
    pthread_mutex_unlock(&assets);
    pthread_join(holder, NULL);
    free(block = malloc(70001));
    compute(12000);
}

__attribute__((noinline)) void wait_for_server(void)
{
    JUDDER_ZONE("connect");
    reach("hanging");
    sink++;
}

OPAQUE void play_frame(long number, enum trouble trouble)
{
    if (!strcmp(source, "marks"))
        JUDDER_FRAME();
    if (!strcmp(source, "presents"))
        SDL_GL_SwapBuffers();
    JUDDER_ZONE_DYNAMIC(strcmp(source, "zones") ? "tick" : "frame");
    JUDDER_VALUE("number", number);
    free(block = malloc(24));
    for (int i = 0; i < (trouble == BURST ? 500 : 1); i++) {
        JUDDER_ZONE("update");
        compute(trouble == BURST ? 0 : 100);
    }
    if (trouble == STALL)
        load_level();
    if (trouble == HANG)
        wait_for_server();
    if (trouble == QUIT)
        exit(usleep(1100000));
}

static void play(long count, enum trouble trouble)
{
    static long number;
    while (count--)
        play_frame(number++, trouble);
}

/* Frames 150 and 301 are slow. */
static void spiky(void)
{
    for (int spike = 0; spike < 2; spike++) {
        play(150, NONE);
        play(1, STALL);
    }
    play(50, NONE);
}

static void attachable(void)
{
    reach("ready");
    spiky();
    reach("done");
}

/* Frame 201 hangs. */
static void hanging(void)
{
    play(100, NONE);
    play(1, STALL);
    play(100, NONE);
    play(1, HANG);
    play(20, NONE);
}

/* Frame 30 is slow, and frame 31 lasts until the input ends. */
static void brief(void)
{
    play(30, NONE);
    play(1, STALL);
    play(1, HANG);
}

static void quitting(void)
{
    play(30, NONE);
    play(1, QUIT);
}

static void *serve(void *unused)
{
    play_frame(0, HANG);
    return unused;
}

/* One call never returns, while others go on. */
static void pool(void)
{
    start_thread(serve, NULL);
    for (int i = 0; i < 30; i++) {
        play(1, NONE);
        usleep(50000);
    }
}

static void saving(void)
{
    play(300, NONE);
    JUDDER_SAVE("the player fell through the floor");
    play(300, NONE);
}

static void paused(void)
{
    play(100, NONE);
    judder_pause();
    usleep(60000);
    judder_resume();
    play(100, NONE);
}

static void signalled(void)
{
    play(300, NONE);
    reach("played");
    play(300, NONE);
}

/* Frame 30 is slow, and each step after it outgrows a small file. */
static void growing(void)
{
    play(30, NONE);
    play(1, STALL);
    for (int step = 0; step < 3; step++) {
        play(1, NONE);
        reach("step");
        play(400, BURST);
    }
}

int main(int argc, char **argv)
{
    source = argc > 2 ? argv[2] : source;
    pthread_barrier_init(&is_held, NULL, 2);
    SCENARIO(spiky)
    SCENARIO(attachable)
    SCENARIO(hanging)
    SCENARIO(brief)
    SCENARIO(quitting)
    SCENARIO(pool)
    SCENARIO(saving)
    SCENARIO(paused)
    SCENARIO(signalled)
    SCENARIO(growing)
    return 2;
}
