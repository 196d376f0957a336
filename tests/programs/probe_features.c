/* Uses all of judder.h once. It is both C11 and C++17. */
#include "scenarios.h"

#include <errno.h>
#include <judder.h>

static int evaluations;

static int leave_early(int leaves)
{
    JUDDER_ZONE("early");
    if (leaves)
        return 1;
    JUDDER_ZONE("late");
    return 0;
}

static void zones(void)
{
    JUDDER_ZONE_IN("sim", "physics");
    JUDDER_ZONE_NUMBER(-7);
    for (int i = 0; i < 3; i++) {
        char name[16];
        snprintf(name, sizeof name, "body %d", i % 2);
        JUDDER_ZONE_DYNAMIC(name);
        name[0] = '?';
        leave_early(i);
    }
    JUDDER_ZONE_NUMBER(0.5f);
    JUDDER_BEGIN("io");
    JUDDER_ZONE_TEXT("level.map");
    JUDDER_BEGIN_IN("disk", "read");
    JUDDER_BEGIN_DYNAMIC("seek");
    JUDDER_BEGIN_DYNAMIC_IN("disk", "spin");
    for (int i = 0; i < 4; i++)
        JUDDER_END();
    JUDDER_ZONE_DYNAMIC_IN("sim", "solve");
}

static void notes(void)
{
    struct {
        unsigned bits : 3;
    } packed = {5};
    JUDDER_VALUE("lowest", INT64_MIN);
    JUDDER_VALUE("highest", INT64_MAX);
    JUDDER_VALUE("bits", packed.bits);
    JUDDER_VALUE("real", 0.1);
    JUDDER_VALUE("long real", 2.5L);
    JUDDER_VALUE("once", ++evaluations);
    JUDDER_MESSAGE(JUDDER_INFO, "gr\u00fc\u00dfe");
    JUDDER_MESSAGE(JUDDER_WARNING, "");
    JUDDER_MESSAGE(JUDDER_ERROR, "two\n\"lines\"");
}

static void *finish_elsewhere(void *fiber)
{
    judder_thread_name("loader");
    JUDDER_ASYNC_END("load", 1);
    judder_fiber_switch((struct judder_fiber *)fiber);
    JUDDER_END();
    judder_fiber_switch(NULL);
    return NULL;
}

static void other_tracks(void)
{
    uint64_t now_ns = judder_now_ns();
    JUDDER_SPAN("gpu", "shadows", now_ns, now_ns + 1234);
    JUDDER_ASYNC_BEGIN("load", 1);
    struct judder_fiber *fiber = judder_fiber_create("job");
    judder_fiber_switch(fiber);
    JUDDER_BEGIN("moved");
    judder_fiber_switch(NULL);
    run_thread(finish_elsewhere, fiber);
    judder_fiber_destroy(fiber);
}

static int use_everything(void)
{
    errno = EDOM;
    JUDDER_FRAME();
    zones();
    JUDDER_FRAME_NAMED("audio");
    JUDDER_FRAME();
    notes();
    REQUIRE(errno == EDOM);
    JUDDER_FRAME_NAMED("audio");
    JUDDER_FRAME();
    other_tracks();
    judder_pause();
    JUDDER_MESSAGE(JUDDER_INFO, "paused");
    judder_resume();
    printf("%d evaluated\n", evaluations);
    return 0;
}

#ifndef __cplusplus
int main(void)
{
    return use_everything();
}
#endif
