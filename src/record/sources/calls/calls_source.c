/* --calls as a source. The calls themselves come through the probe. */
#include "base/error.h"
#include "record/sources/calls/traced_calls.h"
#include "record/sources/source.h"

#include <errno.h>

struct calls_source {
    const struct recording *recording;
    struct traced_calls *calls;
};

static int plan_calls(const struct judder_record_options *options, struct recording_plan *plan)
{
    if (!traced_calls_are_wanted(options))
        return 0;
    if (options->process)
        return fail(-EINVAL, "--calls must launch the program; a running one has bound its hooks already");
    if (options->call_min_ns < 0)
        return fail(-EINVAL, "the least duration of a call cannot be negative");
    plan->arena.record_flags.call_depth = options->call_depth ? options->call_depth : UINT64_MAX;
    plan->needs_sampler = true;
    return 0;
}

static int open_calls(struct recording *recording, void **self)
{
    if (!traced_calls_are_wanted(recording->options))
        return 0;
    struct calls_source *source = *self = memory_zeroed(1, sizeof *source);
    source->recording = recording;
    return 0;
}

static void begin_calls(void *self)
{
    struct calls_source *source = self;
    const struct recording *recording = source->recording;
    source->calls = traced_calls_open(recording->options, recording->sampler, recording->pipeline.writer);
    drain_trace_calls(recording->pipeline.drain, source->calls);
}

static int64_t name_calls(void *self)
{
    const struct calls_source *source = self;
    traced_calls_round(source->calls, timebase_limit_ns(&source->recording->timebase));
    return POLLING_REST_NS;
}

static int finish_calls(void *self)
{
    traced_calls_close(((struct calls_source *)self)->calls);
    return 0;
}

const struct record_source calls_source = {
    .plan = plan_calls,
    .open = open_calls,
    .begin = begin_calls,
    .round = name_calls,
    .finish = finish_calls,
    .close = free,
};
