/* The sampler as a source: CPU samples, waits and page faults. */
#include "record/doctor/permissions.h"
#include "record/sources/source.h"

#include <stdio.h>

static int plan_sampler(const struct judder_record_options *options, struct recording_plan *plan)
{
    struct sampler_options *sampling = &plan->sampling;
    bool samples = !(options->flags & JUDDER_RECORD_NO_SAMPLING);
    sampling->target = options->process ? TARGET_RUNNING : TARGET_LAUNCHED;
    sampling->wants_running = samples && plan->states <= JUDDER_STATE_RUNNING;
    sampling->wants_blocked = samples && plan->states != JUDDER_STATE_RUNNING;
    sampling->debug = debug_options_of(options);
    plan->needs_sampler |= samples;
    return check_sampling_options(options->hz, plan->states);
}

static int open_sampler(struct recording *recording, void **self)
{
    const struct judder_record_options *options = recording->options;
    if (options->flags & JUDDER_RECORD_NO_SAMPLING && (options->hz || options->states))
        recording_warn(recording, string_copy("with --no-sample, --hz and --state have no effect"));
    if (!recording->plan.needs_sampler)
        return 0;
    *self = recording;
    recording->sampler = sampler_new(&recording->plan.sampling);
    recording->plan.timer_locator = sampler_timer_locator(recording->sampler);
    return 0;
}

static int start_sampler(void *self)
{
    struct recording *recording = self;
    sampler_leave_out(recording->sampler, recording->launch.signals.witness.pid);
    sampler_start(recording->sampler, recording->launch.pid, &recording->reach);
    if (!recording->running_pid) /* before the program prints anything */
        recording_warn(recording, describe_reduction(&recording->plan.sampling, &recording->reach));
    return 0;
}

/* Of a running program there may have been nothing to record, and that error says it all. */
static int confirm_sampler(void *self)
{
    const struct recording *recording = self;
    if (recording->running_pid)
        recording_warn(recording, describe_reduction(&recording->plan.sampling, &recording->reach));
    return 0;
}

static void describe_sampler(void *self)
{
    const struct recording *recording = self;
    const struct sampler_reach *reach = &recording->reach;
    char hz[16];
    snprintf(hz, sizeof hz, "%u", reach->hz);
    if (reach->hz)
        writer_property(recording->pipeline.writer, "hz", hz);
    if (reach->hz || reach->has_waits)
        writer_property(recording->pipeline.writer, "sampler", reach->perf_errno ? "polling" : "perf events");
}

static int64_t take_samples(void *self)
{
    const struct recording *recording = self;
    sampler_note_reaped(recording->sampler, recording->launch.reaped_cpu_ns);
    pipeline_take_samples(&recording->pipeline, timebase_limit_ns(&recording->timebase));
    return sampler_is_resting(recording->sampler) ? LONGEST_REST_NS : POLLING_REST_NS;
}

static void stop_sampler(void *self)
{
    const struct recording *recording = self;
    sampler_note_reaped(recording->sampler, recording->launch.reaped_cpu_ns);
    sampler_stop(recording->sampler);
    recording_warn(recording, sampler_losses(recording->sampler));
}

static int finish_sampler(void *self)
{
    const struct recording *recording = self;
    pipeline_finish_samples(&recording->pipeline, timebase_limit_ns(&recording->timebase));
    return 0;
}

static void close_sampler(void *self)
{
    struct recording *recording = self;
    sampler_free(recording->sampler);
    recording->sampler = NULL;
}

const struct record_source sampler_source = {
    .plan = plan_sampler,
    .open = open_sampler,
    .follow = start_sampler,
    .confirm = confirm_sampler,
    .begin = describe_sampler,
    .round = take_samples,
    .stop = stop_sampler,
    .finish = finish_sampler,
    .close = close_sampler,
};
