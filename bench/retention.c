/* retention FRAMES ZONES: runs that many frames of that many zones as fast as it can. Twenty are slow, each
 * in a zone of its own, by turns computing and sleeping. It prints their numbers and zones. */
#include <judder.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SPIKES = 20,
    ZONES_IN_SYSTEM = 10,
    SYSTEMS = 100,
    SPIKE_US = 30000,
};

static volatile uint64_t state = 1;

/* Uneven, as real times are, so that the zones pack no better than real ones. */
static void work(void)
{
    for (uint64_t turns = (state = state * 6364136223846793005u + 1442695040888963407u) >> 60; turns; turns--)
        state++;
}

__attribute__((noinline)) static void compute_for_long(unsigned us)
{
    for (uint64_t end_ns = judder_now_ns() + us * 1000ul; judder_now_ns() < end_ns;)
        for (int i = 0; i < 1000; i++)
            state++;
}

__attribute__((noinline)) static void sleep_for_long(unsigned us)
{
    usleep(us);
    state++;
}

static void plant(long frame, long spike)
{
    char name[32];
    snprintf(name, sizeof name, "planted-%ld", spike);
    printf("%ld %s\n", frame, name);
    JUDDER_ZONE_DYNAMIC(name);
    (spike % 2 ? sleep_for_long : compute_for_long)(SPIKE_US + 1000 * (unsigned)(spike * 7 % SPIKES));
}

static void run_system(struct judder_site *site)
{
    judder_zone_begin(site);
    for (int entity = 0; entity < (ZONES_IN_SYSTEM - 1) / 3; entity++) {
        JUDDER_ZONE("entity");
        JUDDER_BEGIN("think");
        work();
        JUDDER_END();
        JUDDER_ZONE("move");
        work();
    }
    judder_zone_end();
}

int main(int argc, char **argv)
{
    static char names[SYSTEMS][16];
    static struct judder_site sites[SYSTEMS];
    if (argc != 3)
        return 2;
    long frames = strtol(argv[1], NULL, 10), systems = strtol(argv[2], NULL, 10) / ZONES_IN_SYSTEM,
         apart = frames / SPIKES;
    for (int i = 0; i < SYSTEMS; i++) {
        snprintf(names[i], sizeof names[i], "system-%d", i);
        sites[i] = (struct judder_site)JUDDER_SITE_INIT(NULL, names[i]);
    }
    for (long frame = 0; frame < frames; frame++) {
        JUDDER_FRAME();
        for (long system = 0; system < systems; system++)
            run_system(&sites[system % SYSTEMS]);
        if (apart && frame % apart == apart / 2)
            plant(frame, frame / apart);
    }
    JUDDER_FRAME();
    return 0;
}
