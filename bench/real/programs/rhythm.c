/* Hitches that are known by when they come. The argument names the pattern. */
#include "loop.h"

APART static void update_shadows(void)
{
    COMPUTE(30 * MS);
}

APART static void emit_sparks(void)
{
    COMPUTE(32 * MS);
}

APART static void poll_devices(void)
{
    COMPUTE(45 * MS);
}

APART static void draw_crowd(void)
{
    COMPUTE(19 * MS);
}

APART static void load_world(void)
{
    COMPUTE(300 * MS);
}

APART static void physics(int64_t ns)
{
    COMPUTE(ns);
}

APART static void spawn(void)
{
    COMPUTE(22 * MS);
}

APART static void run_job(void (*job)(void))
{
    job();
    sink++;
}

int main(int count, char **words)
{
    need(count == 2, "usage: rhythm PATTERN");
    const char *pattern = words[1];
    start_bystanders();
    int64_t first_ns = now_ns(), poll_ns = first_ns + 300 * MS;
    int frames = strcmp(pattern, "periodic") ? 130 : 215;
    for (int frame = 0; frame < frames; frame++) {
        int64_t start_ns = now_ns(), next_ns = start_ns + PERIOD_NS;
        tick();
        if (!strcmp(pattern, "alternating") && frame % 2) {
            RUN(update_shadows);
        } else if (!strcmp(pattern, "bursts") && frame % 40 >= 24 && frame % 40 < 32) {
            RUN(emit_sparks);
        } else if (!strcmp(pattern, "periodic") && start_ns >= poll_ns) {
            RUN(poll_devices);
            poll_ns += 1060 * MS;
        } else if (!strcmp(pattern, "refreshes")) {
            if (frame > 15 && frame * frame % 23 < 3)
                RUN(draw_crowd);
            next_ns = now_ns();
            next_ns += PERIOD_NS - (next_ns - first_ns) % PERIOD_NS;
        } else if (!strcmp(pattern, "start-up")) {
            if (frame == 0)
                RUN(load_world);
            else if (frame % 27 == 0)
                RUN(poll_devices);
        } else if (!strcmp(pattern, "beat")) {
            if (frame % 30 == 29)
                TELL("crowded_step", (physics(25 * MS), spawn()));
            else
                physics(MS);
        } else if (!strcmp(pattern, "pair") && frame % 18 == 17) {
            if (frame / 18 % 2)
                RUN(emit_sparks);
            else
                RUN(poll_devices);
        } else if (!strcmp(pattern, "dispatcher") && frame % 18 == 17) {
            struct plant job = frame / 18 % 2 ? PLANT(emit_sparks) : PLANT(poll_devices);
            TELL(job.name, run_job(job.run));
        }
        if (now_ns() < next_ns)
            sleep_until(next_ns);
    }
}
