#include "profile/hub.h"

#include "base/error.h"
#include "base/units.h"
#include "judder.h"
#include "profile/tap.h"
#include "record/permissions.h"

#include <errno.h>

#define DELIVERY_INTERVAL_NS (40 * MILLISECOND_NS)
#define QUIET_REST_NS (8 * MILLISECOND_NS)
#define BUSY_REST_NS MILLISECOND_NS

enum {
    BUSY_WORDS = 25000
};

static struct sampler_options needed_sampling(const struct hub *hub)
{
    struct sampler_options needs = {.target = TARGET_SELF};
    array_each (profile, &hub->profiles)
        settings_add_sampling(&(*profile)->settings, &needs);
    if (hub->coming)
        settings_add_sampling(hub->coming, &needs);
    return needs;
}

bool hub_has_right_sampler(const struct hub *hub)
{
    struct sampler_options needs = needed_sampling(hub), has = hub->sampler.options;
    return needs.hz == has.hz && needs.wants_running == has.wants_running &&
           needs.wants_blocked == has.wants_blocked;
}

/* Zones keep nesting however little is wanted, or the probe would lose count of them. */
void hub_set_gate(struct hub *hub)
{
    uint64_t gate = JUDDER_GATE_NESTING_ | (hub->coming ? hub->coming->gate : 0);
    array_each (profile, &hub->profiles)
        gate |= tap_gate(*profile);
    own_probe_set_gate(&hub->probe, gate);
}

static void hand_out(struct hub *hub, int rc, struct capture *feed, const struct sampler_reach *reach)
{
    array_each (profile, &hub->profiles) {
        profile_note(*profile, rc);
        tap_copy(*profile, feed, reach);
    }
}

static uint64_t drain(struct hub *hub)
{
    if (hub->probe.drain)
        return drain_round(hub->probe.drain);
    timebase_advance(&hub->timebase);
    return 0;
}

/* Follows a drain. */
static void deliver(struct hub *hub, bool ends_sampler)
{
    struct own_probe *probe = &hub->probe;
    struct own_sampler *sampler = &hub->sampler;
    int64_t time_ns = hub->delivered_ns = timebase_limit_ns(&hub->timebase);
    if (probe->drain) {
        hand_out(hub, own_probe_turn_over(probe, time_ns), probe->feed.capture, NULL);
        array_each (gap, &probe->feed.capture->gaps)
            if (gap->kind == EVENT_PAUSE || gap->kind == EVENT_RESUME)
                own_sampler_set_paused(sampler, gap->kind == EVENT_PAUSE, gap->time_ns);
    }
    if (sampler->sampler)
        hand_out(hub, own_sampler_turn_over(sampler, time_ns, ends_sampler), sampler->feed.capture,
                 &sampler->reach);
}

static void note_failure(struct hub *hub, int rc)
{
    if (rc >= 0 || hub->failure)
        return;
    hub->failure = rc;
    free(hub->failure_message);
    hub->failure_message = string_copy(error_message());
}

static void replace_sampler(struct hub *hub)
{
    struct own_sampler *sampler = &hub->sampler;
    int64_t old_hz = sampler->reach.hz;
    drain(hub);
    deliver(hub, true);
    array_each (profile, &hub->profiles)
        tap_drop(*profile, FEED_SAMPLER);
    own_sampler_close(sampler);
    struct sampler_options needs = needed_sampling(hub);
    int rc = needs.hz ? own_sampler_start(sampler, needs, hub->timebase.origin_ns) : 0;
    if (rc < 0)
        sampler->options = needs; /* rather than try again in every round */
    note_failure(hub, rc);
    own_sampler_set_paused(sampler, own_probe_is_paused(&hub->probe), hub->delivered_ns);
    int64_t gap_ns = monotonic_ns() - hub->timebase.origin_ns - hub->delivered_ns;
    if (old_hz && sampler->reach.hz)
        writer_event(sampler->feed.writer, &(struct event){EVENT_MISSED_SAMPLES, 0, hub->delivered_ns, gap_ns,
                                                           .value = (uint64_t)(gap_ns * old_hz / SECOND_NS)});
}

static void serve_coming(struct hub *hub, uint64_t series)
{
    if (!hub->probe.drain) {
        int rc = own_probe_attach(&hub->probe, &hub->timebase);
        note_failure(hub, series & SERIES_OF_PROBE ? rc : 0);
    }
    hub_set_gate(hub);
    if (!hub->failure && !hub_has_right_sampler(hub))
        replace_sampler(hub);
    const struct sampler_reach *reach = &hub->sampler.reach;
    if (series & SERIES_OF_RUNNING && !reach->hz)
        note_failure(hub, fail(-EACCES, "neither perf events nor CPU timers give samples here; %s",
                               perf_remedy(reach->perf_errno)));
}

static int64_t deadline_of(const struct judder_profile *profile)
{
    int64_t duration_ns = profile->settings.options.duration_ns;
    return duration_ns && profile->state != PROFILE_ENDING
               ? profile->tap.started_ns + MIN(duration_ns, TIME_LIMIT_NS)
               : TIME_LIMIT_NS;
}

static int64_t next_deadline_ns(const struct hub *hub)
{
    int64_t deadline_ns = TIME_LIMIT_NS;
    array_each (profile, &hub->profiles)
        deadline_ns = MIN(deadline_ns, deadline_of(*profile));
    return deadline_ns;
}

static void finish_ended(struct hub *hub)
{
    size_t kept = 0;
    array_each (each, &hub->profiles) {
        struct judder_profile *profile = *each;
        if (profile->state == PROFILE_ENDING && !tap_awaits_names(profile)) {
            tap_close(profile);
            profile_write(profile, true);
        } else {
            hub->profiles.items[kept++] = profile;
        }
    }
    hub->profiles.count = kept;
    hub_set_gate(hub);
}

static bool awaits_names(const struct hub *hub)
{
    bool awaits = false;
    array_each (profile, &hub->profiles)
        awaits |= tap_awaits_names(*profile);
    return awaits;
}

int64_t hub_round(struct hub *hub)
{
    if (hub->is_asked && hub->coming)
        serve_coming(hub, hub->coming->options.series);
    else if (!hub->coming && !hub_has_right_sampler(hub))
        replace_sampler(hub);
    int64_t now_ns = monotonic_ns() - hub->timebase.origin_ns;
    bool is_boundary = hub->is_asked || now_ns >= next_deadline_ns(hub);
    if (is_boundary && hub->sampler.sampler)
        sampler_settle(hub->sampler.sampler);
    uint64_t words = drain(hub);
    if (is_boundary || awaits_names(hub) || now_ns >= hub->delivered_ns + DELIVERY_INTERVAL_NS) {
        deliver(hub, false);
        array_each (profile, &hub->profiles) {
            if (now_ns >= deadline_of(*profile))
                tap_stop(*profile, hub->delivered_ns);
            else if ((*profile)->state == PROFILE_RECORDING)
                tap_write(*profile, hub->delivered_ns);
        }
    }
    finish_ended(hub);
    hub->is_asked = false;
    if (hub->profiles.count || hub->coming)
        hub->needed_ns = now_ns;
    return MIN(words >= BUSY_WORDS || awaits_names(hub) ? BUSY_REST_NS : QUIET_REST_NS,
               next_deadline_ns(hub) - now_ns);
}
