#include "api/self_profile/profile_dispatcher.h"

#include "api/self_profile/profile_sink.h"
#include "base/error.h"
#include "base/units.h"
#include "judder.h"
#include "record/doctor/permissions.h"

#include <errno.h>

/* Never less, since the program's calls wait for the lock that a round holds. */
#define BUSY_REST_NS MILLISECOND_NS

static struct sampler_options needed_sampling(const struct profile_dispatcher *dispatcher)
{
    struct sampler_options needs = {.target = TARGET_SELF};
    array_each (profile, &dispatcher->profiles)
        settings_add_sampling(&(*profile)->settings, &needs);
    if (dispatcher->coming)
        settings_add_sampling(dispatcher->coming, &needs);
    return needs;
}

bool profile_dispatcher_has_right_sampler(const struct profile_dispatcher *dispatcher)
{
    struct sampler_options needs = needed_sampling(dispatcher), has = dispatcher->sampler.options;
    return needs.hz == has.hz && needs.wants_running == has.wants_running &&
           needs.wants_blocked == has.wants_blocked;
}

/* Zones keep nesting however little is wanted, or the probe would lose count of them. */
void profile_dispatcher_set_gate(struct profile_dispatcher *dispatcher)
{
    uint64_t gate = JUDDER_GATE_NESTING_ | (dispatcher->coming ? dispatcher->coming->gate : 0);
    array_each (profile, &dispatcher->profiles)
        gate |= profile_sink_gate(*profile);
    own_probe_set_gate(&dispatcher->probe, gate);
}

static void hand_out(struct profile_dispatcher *dispatcher, struct feed *feed,
                     const struct sampler_reach *reach)
{
    int rc = feed_turn_over(feed, dispatcher->delivered_ns);
    array_each (profile, &dispatcher->profiles) {
        profile_note(*profile, rc);
        profile_sink_copy(*profile, feed->capture, reach);
    }
}

/* Follows a drain. The sampler has a feed of its own, so that it can be replaced while the probe stays. Its
 * samples must wait for the probe's feed, which tells of pauses. */
static void deliver(struct profile_dispatcher *dispatcher, bool ends_sampler)
{
    struct feed *events = &dispatcher->probe.feed;
    struct own_sampler *sampler = &dispatcher->sampler;
    int64_t time_ns = dispatcher->delivered_ns = timebase_limit_ns(&dispatcher->timebase);
    if (events->pipeline.drain) {
        pipeline_take_samples(&events->pipeline, time_ns);
        hand_out(dispatcher, events, NULL);
        array_each (gap, &events->capture->gaps)
            if (gap->kind == EVENT_PAUSE || gap->kind == EVENT_RESUME)
                own_sampler_set_paused(sampler, gap->kind == EVENT_PAUSE, gap->time_ns);
    }
    if (!sampler->sampler)
        return;
    if (ends_sampler) {
        sampler_stop(sampler->sampler);
        pipeline_finish_samples(&sampler->feed.pipeline, time_ns);
    } else {
        pipeline_take_samples(&sampler->feed.pipeline, time_ns);
    }
    hand_out(dispatcher, &sampler->feed, &sampler->reach);
}

static void note_failure(struct profile_dispatcher *dispatcher, int rc)
{
    if (rc >= 0 || dispatcher->failure)
        return;
    dispatcher->failure = rc;
    free(dispatcher->failure_message);
    dispatcher->failure_message = string_copy(error_message());
}

static void replace_sampler(struct profile_dispatcher *dispatcher)
{
    struct own_sampler *sampler = &dispatcher->sampler;
    int64_t old_hz = sampler->reach.hz;
    pipeline_drain(&dispatcher->probe.feed.pipeline, &dispatcher->timebase);
    deliver(dispatcher, true);
    array_each (profile, &dispatcher->profiles)
        profile_sink_drop(*profile, FEED_SAMPLER);
    own_sampler_close(sampler);
    struct sampler_options needs = needed_sampling(dispatcher);
    int rc = needs.hz ? own_sampler_start(sampler, needs, &dispatcher->timebase) : 0;
    if (rc < 0)
        sampler->options = needs; /* rather than try again in every round */
    note_failure(dispatcher, rc);
    own_sampler_set_paused(sampler, own_probe_is_paused(&dispatcher->probe), dispatcher->delivered_ns);
    int64_t gap_ns = monotonic_ns() - dispatcher->timebase.origin_ns - dispatcher->delivered_ns;
    if (old_hz && sampler->reach.hz)
        writer_event(sampler->feed.pipeline.writer,
                     &(struct event){EVENT_MISSED_SAMPLES, 0, dispatcher->delivered_ns, gap_ns,
                                     .value = (uint64_t)(gap_ns * old_hz / SECOND_NS)});
}

static void serve_coming(struct profile_dispatcher *dispatcher, uint64_t series)
{
    if (!dispatcher->probe.feed.pipeline.drain) {
        int rc = own_probe_attach(&dispatcher->probe, &dispatcher->timebase);
        note_failure(dispatcher, series & SERIES_OF_PROBE ? rc : 0);
    }
    profile_dispatcher_set_gate(dispatcher);
    if (!dispatcher->failure && !profile_dispatcher_has_right_sampler(dispatcher))
        replace_sampler(dispatcher);
    const struct sampler_reach *reach = &dispatcher->sampler.reach;
    if (series & SERIES_OF_RUNNING && !reach->hz)
        note_failure(dispatcher, fail(-EACCES, "neither perf events nor CPU timers give samples here; %s",
                                      perf_remedy(reach->perf_errno)));
}

static int64_t deadline_of(const struct judder_profile *profile)
{
    int64_t duration_ns = profile->settings.options.duration_ns;
    return duration_ns && profile->state != PROFILE_ENDING
               ? profile->sink.started_ns + MIN(duration_ns, TIME_LIMIT_NS)
               : TIME_LIMIT_NS;
}

static int64_t next_deadline_ns(const struct profile_dispatcher *dispatcher)
{
    int64_t deadline_ns = TIME_LIMIT_NS;
    array_each (profile, &dispatcher->profiles)
        deadline_ns = MIN(deadline_ns, deadline_of(*profile));
    return deadline_ns;
}

static void finish_ended(struct profile_dispatcher *dispatcher)
{
    size_t kept = 0;
    array_each (each, &dispatcher->profiles) {
        struct judder_profile *profile = *each;
        if (profile->state == PROFILE_ENDING && !profile_sink_awaits_names(profile)) {
            profile_sink_close(profile);
            profile_write(profile, true);
        } else {
            dispatcher->profiles.items[kept++] = profile;
        }
    }
    dispatcher->profiles.count = kept;
    profile_dispatcher_set_gate(dispatcher);
}

static bool awaits_names(const struct profile_dispatcher *dispatcher)
{
    bool awaits = false;
    array_each (profile, &dispatcher->profiles)
        awaits |= profile_sink_awaits_names(*profile);
    return awaits;
}

int64_t profile_dispatcher_round(struct profile_dispatcher *dispatcher)
{
    if (dispatcher->is_asked && dispatcher->coming)
        serve_coming(dispatcher, dispatcher->coming->options.series);
    else if (!dispatcher->coming && !profile_dispatcher_has_right_sampler(dispatcher))
        replace_sampler(dispatcher);
    int64_t now_ns = monotonic_ns() - dispatcher->timebase.origin_ns;
    bool is_boundary = dispatcher->is_asked || now_ns >= next_deadline_ns(dispatcher);
    if (is_boundary && dispatcher->sampler.sampler)
        sampler_settle(dispatcher->sampler.sampler);
    uint64_t words = pipeline_drain(&dispatcher->probe.feed.pipeline, &dispatcher->timebase);
    if (is_boundary || awaits_names(dispatcher) || now_ns >= dispatcher->delivered_ns + FLUSH_INTERVAL_NS) {
        deliver(dispatcher, false);
        array_each (profile, &dispatcher->profiles) {
            if (now_ns >= deadline_of(*profile))
                profile_sink_stop(*profile, dispatcher->delivered_ns);
            else if ((*profile)->state == PROFILE_RECORDING)
                profile_sink_write(*profile, dispatcher->delivered_ns);
        }
    }
    finish_ended(dispatcher);
    dispatcher->is_asked = false;
    if (dispatcher->profiles.count || dispatcher->coming)
        dispatcher->needed_ns = now_ns;
    return MIN(awaits_names(dispatcher) ? BUSY_REST_NS : pipeline_rest_ns(words, BUSY_REST_NS),
               next_deadline_ns(dispatcher) - now_ns);
}
