/* The program's life as a source: its signals, its job control and how it ended. */
#include "record/sources/source.h"
#include "record/unhooked.h"

#include <inttypes.h>
#include <stdio.h>

static int open_launch(struct recording *recording, void **self)
{
    *self = recording;
    return 0;
}

static int64_t check_launch(void *self)
{
    struct recording *recording = self;
    struct launch *launch = &recording->launch;
    launch_check(launch);
    unhooked_look(recording);
    /* Other sources learn of an exit in the next round. During a stop, a long rest would pass for our own. */
    if (launch->signals.taken.count || launch->job.stopped_ns)
        return QUIET_REST_NS;
    return launch->is_foreign ? POLLING_REST_NS : LONGEST_REST_NS;
}

/* This tells a hang from a slow shutdown. */
static void note_cut_off(void *self)
{
    struct recording *recording = self;
    launch_check(&recording->launch);
    pid_t wrapper = 0;
    int64_t time_ns = launch_cut_off_ns(&recording->launch, monotonic_ns(), &wrapper);
    char text[48];
    snprintf(text, sizeof text, wrapper ? "%" PRId64 " %d" : "%" PRId64,
             time_ns - recording->timebase.origin_ns, wrapper);
    if (time_ns)
        writer_property(recording->pipeline.writer, PROPERTY_CUT_OFF, text);
}

const struct record_source launch_source = {.open = open_launch, .round = check_launch, .stop = note_cut_off};
