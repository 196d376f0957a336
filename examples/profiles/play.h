/* The program that these examples profile. */
#ifndef PLAY_H
#define PLAY_H

#include <judder-kit.h>
#include <judder.h>
#include <stdlib.h>

static inline void work(uint64_t microseconds)
{
    for (uint64_t end_ns = judder_now_ns() + 1000 * microseconds; judder_now_ns() < end_ns;)
        for (volatile int i = 0; i < 1000; i++)
            continue;
}

static inline void update(void)
{
    JUDDER_ZONE("update");
    for (int body = 0; body < 3; body++) {
        JUDDER_ZONE_IN("physics", "move");
        work(100);
    }
    JUDDER_ZONE_IN("audio", "mix");
    work(50);
}

static inline void play(int frames)
{
    JUDDER_FRAME();
    for (int frame = 0; frame < frames; frame++) {
        update();
        JUDDER_FRAME();
    }
}

static inline void check(long result)
{
    if (result < 0) {
        fprintf(stderr, "%s\n", judder_last_error());
        exit(1);
    }
}

/* Prints a line for a list of profiles. */
static inline void list(struct judder_profile *profile)
{
    ptrdiff_t frames = judder_profile_frames(profile, NULL, NULL, NULL);
    check(frames);
    char *title = judder_profile_display_title(profile, 20);
    printf("%d. %s: %s, %td frames\n", (int)judder_profile_id(profile), title,
           judder_profile_is_recording(profile) ? "recording"
           : judder_profile_is_active(profile)  ? "paused"
                                                : "stopped",
           frames);
    free(title);
}

#endif
