/* Programs that go quiet, flood the recorder, linger or die. */
#include "scenarios.h"

#include <judder.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

enum {
    FLOOD_MESSAGES = 50000, /* of a kilobyte each, which is more than the arena holds */
    FLOOD_VALUES = 5000,
    FLOOD_ZONES = 8000000,
};

static void frames(int count)
{
    for (int frame = 0; frame < count; frame++) {
        JUDDER_FRAME();
        JUDDER_ZONE("work");
        JUDDER_VALUE("frame", frame);
    }
    JUDDER_FRAME();
}

static void brief(void)
{
    frames(3);
}

static void *fall_asleep(void *barrier)
{
    JUDDER_ZONE("asleep");
    JUDDER_ASYNC_BEGIN("pending", 1);
    JUDDER_MESSAGE(JUDDER_INFO, "last words");
    prctl(PR_SET_NAME, "sleeper");
    pthread_barrier_wait(barrier);
    for (;;)
        pause();
    return NULL;
}

static void start_sleeper(void)
{
    static pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_detach(start_thread(fall_asleep, &barrier));
    pthread_barrier_wait(&barrier);
}

static void goes_quiet(void)
{
    start_sleeper();
    frames(3);
    reach("quiet");
    frames(1);
}

/* The zones need more room than the chunk that the frames have left. */
static void wakes_up(void)
{
    frames(1);
    reach("asleep");
    for (int i = 0; i < 10000; i++) {
        JUDDER_ZONE("burst");
    }
    reach("awake");
}

static void three_bursts(void)
{
    for (int burst = 0; burst < 3; burst++) {
        frames(3);
        reach("quiet");
    }
}

/* The small events at the end use up whatever room the large ones leave. */
static void flood_with_notes(void)
{
    char text[1001] = {0};
    memset(text, 'x', sizeof text - 1);
    for (int i = 0; i < FLOOD_MESSAGES; i++)
        JUDDER_MESSAGE(JUDDER_INFO, text);
    for (int i = 0; i < FLOOD_VALUES; i++)
        JUDDER_VALUE("flood", i);
}

static void note_flood(void)
{
    JUDDER_ZONE("throughout");
    JUDDER_BEGIN("ends unseen");
    frames(2);
    reach("ready");
    flood_with_notes();
    JUDDER_FRAME();
    JUDDER_END();
    JUDDER_BEGIN("begins unseen");
    reach("flooded");
    frames(3);
    JUDDER_END();
}

static void *flood_elsewhere(void *unused)
{
    flood_with_notes();
    return unused;
}

/* A pause takes two records and a resume one, so for some shift the room runs out between them. */
static void resume_without_room(void)
{
    const char *shift = getenv("SHIFT");
    REQUIRE(shift);
    JUDDER_FRAME();
    reach("ready");
    run_thread(flood_elsewhere, NULL);
    for (int i = '0'; i < *shift; i++)
        JUDDER_END();
    for (int i = 0; i < 100; i++) {
        judder_pause();
        judder_resume();
    }
    reach("flooded");
    frames(3);
}

static void zone_flood(void)
{
    JUDDER_ZONE("throughout");
    frames(1);
    reach("ready");
    for (int i = 0; i < FLOOD_ZONES; i++) {
        JUDDER_ZONE("flood");
    }
    reach("flooded");
    JUDDER_ZONE("afterwards");
}

static void shuts_down(void)
{
    sigset_t requests;
    int request;
    sigemptyset(&requests);
    sigaddset(&requests, SIGINT);
    sigaddset(&requests, SIGTERM);
    sigprocmask(SIG_BLOCK, &requests, NULL);
    frames(3);
    reach("running");
    sigwait(&requests, &request);
    JUDDER_ZONE("shutdown");
    JUDDER_VALUE("signal", request);
}

static void outlasts_recording(void)
{
    JUDDER_ZONE("whole life");
    frames(3);
    reach("running");
    for (int i = 0; i < FLOOD_ZONES; i++) {
        JUDDER_ZONE("unseen");
    }
    printf("gate %d\n", *judder_gate != 0);
}

/* The zones fill many chunks, so the last ones have not been drained when it dies. */
static void dies(void)
{
    const char *number = getenv("DEADLY_SIGNAL");
    REQUIRE(number);
    start_sleeper();
    JUDDER_ZONE("doomed");
    for (int i = 0; i < 100000; i++) {
        JUDDER_ZONE("finished");
    }
    frames(3);
    JUDDER_ZONE("innermost");
    JUDDER_MESSAGE(JUDDER_ERROR, "dying");
    int deadly = (int)strtol(number, NULL, 10);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    signal(deadly, SIG_DFL);
    raise(deadly);
}

static void stray_ends(void)
{
    JUDDER_END();
    JUDDER_BEGIN("balanced");
    JUDDER_END();
    JUDDER_END();
    JUDDER_END();
    JUDDER_ZONE("later");
}

static void fills_the_disk(void)
{
    frames(3);
    reach("ready");
    for (uint64_t i = 0, noise = 1; i < 100000; i++)
        JUDDER_VALUE("noise", noise = noise * 6364136223846793005u + 1);
    reach("full");
}

int main(int argc, char **argv)
{
    SCENARIO(brief)
    SCENARIO(goes_quiet)
    SCENARIO(wakes_up)
    SCENARIO(three_bursts)
    SCENARIO(note_flood)
    SCENARIO(resume_without_room)
    SCENARIO(zone_flood)
    SCENARIO(shuts_down)
    SCENARIO(outlasts_recording)
    SCENARIO(dies)
    SCENARIO(stray_ends)
    SCENARIO(fills_the_disk)
    return 98;
}
