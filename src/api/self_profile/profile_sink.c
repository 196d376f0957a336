#include "profile/tap.h"

#include "base/units.h"
#include "judder.h"
#include "record/timebase.h"

#include <stdio.h>
#include <time.h>

static void write_gap(struct judder_profile *profile, enum event_kind kind, int64_t profile_ns)
{
    writer_event(profile->contents.writer, &(struct event){.kind = kind, .time_ns = profile_ns});
}

void tap_open(struct judder_profile *profile, int64_t time_ns)
{
    int64_t held_ns = profile->contents.duration_ns;
    int64_t first_ns = held_ns ? (held_ns / STEP_NS + 2) * STEP_NS : 0;
    if (held_ns) {
        write_gap(profile, EVENT_PAUSE, held_ns);
        write_gap(profile, EVENT_RESUME, first_ns);
    } else {
        char started[32];
        strftime(started, sizeof started, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
        writer_property(profile->contents.writer, "started", started);
    }
    profile->tap.shift_ns = first_ns - time_ns;
    profile->tap.start_ns = time_ns;
    profile->tap.end_ns = TIME_LIMIT_NS;
    profile->state = PROFILE_RECORDING;
}

static void end_stretch(struct tap *tap, int64_t time_ns)
{
    tap->end_ns = MIN(tap->end_ns, time_ns);
    if (tap->sources[FEED_PROBE])
        excerpt_cut(tap->sources[FEED_PROBE], tap->end_ns);
}

void tap_pause(struct judder_profile *profile, int64_t time_ns)
{
    end_stretch(&profile->tap, time_ns);
    write_gap(profile, EVENT_PAUSE, time_ns + profile->tap.shift_ns);
    profile->state = PROFILE_PAUSED;
}

void tap_resume(struct judder_profile *profile, int64_t time_ns)
{
    end_stretch(&profile->tap, time_ns); /* another thread's event may have come late */
    write_gap(profile, EVENT_RESUME, time_ns + profile->tap.shift_ns);
    profile->tap.start_ns = time_ns;
    profile->tap.end_ns = TIME_LIMIT_NS;
    profile->state = PROFILE_RECORDING;
}

void tap_stop(struct judder_profile *profile, int64_t time_ns)
{
    end_stretch(&profile->tap, time_ns);
    profile->contents.duration_ns = time_ns + profile->tap.shift_ns;
    profile->state = PROFILE_ENDING;
    tap_await_names(profile);
}

static void note_rate(struct judder_profile *profile, const struct sampler_reach *reach)
{
    struct contents *contents = &profile->contents;
    uint32_t asked = profile->settings.options.hz, hz = reach->hz ? MIN(asked, reach->hz) : asked;
    if (hz == contents->hz)
        return;
    char number[16];
    snprintf(number, sizeof number, "%u", contents->hz = hz);
    writer_property(contents->writer, "hz", number);
    writer_property(contents->writer, "sampler", reach->perf_errno ? "polling" : "perf events");
}

static bool *choose_tracks(const struct judder_profile *profile, const struct capture *feed)
{
    bool *chosen = memory_zeroed(feed->tracks.count, sizeof *chosen);
    for (size_t id = 0; id < feed->tracks.count; id++) {
        const struct track *track = &feed->tracks.items[id].is;
        chosen[id] =
            track->tid != profile->left_out_tid &&
            strncmp(capture_text(feed, track->name), OWN_THREAD_PREFIX, strlen(OWN_THREAD_PREFIX)) != 0;
    }
    return chosen;
}

void tap_copy(struct judder_profile *profile, struct capture *feed, const struct sampler_reach *reach)
{
    struct tap *tap = &profile->tap;
    const struct judder_profile_options *options = &profile->settings.options;
    struct excerpt_source **source = &tap->sources[reach ? FEED_SAMPLER : FEED_PROBE];
    if (reach && options->series & SERIES_OF_SAMPLER)
        note_rate(profile, reach);
    else if (reach && !*source)
        return;
    if (!*source)
        *source = excerpt_source_new(profile->contents.excerpt, feed, tap->shift_ns, reach);
    tap->has_blocks |= (options->series & JUDDER_PROFILE_ALLOCS) != 0;
    bool *chosen = choose_tracks(profile, feed);
    bool is_too_fast = reach && reach->hz > options->hz;
    excerpt_copy(*source, &(struct excerpt_filter){
                              tap->start_ns, tap->end_ns, profile->settings.series_names, options->categories,
                              chosen, .sample_period_ns = is_too_fast ? SECOND_NS / options->hz : 0,
                              .follows_frees = profile->state != PROFILE_ENDING});
    free(chosen);
}

void tap_write(struct judder_profile *profile, int64_t time_ns)
{
    profile->contents.duration_ns = time_ns + profile->tap.shift_ns;
    profile_write(profile, false);
}

void tap_await_names(struct judder_profile *profile)
{
    for (int kind = 0; kind < FEED_KINDS; kind++)
        if (profile->tap.sources[kind])
            excerpt_await_names(profile->tap.sources[kind]);
}

bool tap_awaits_names(const struct judder_profile *profile)
{
    bool awaits = false;
    for (int kind = 0; kind < FEED_KINDS; kind++)
        awaits |= profile->tap.sources[kind] && excerpt_awaits_names(profile->tap.sources[kind]);
    return awaits && !profile->contents.failure;
}

uint64_t tap_gate(const struct judder_profile *profile)
{
    return (profile->state == PROFILE_RECORDING ? profile->settings.gate : 0) |
           (profile->tap.has_blocks ? JUDDER_GATE_BLOCKS_ : 0);
}

void tap_drop(struct judder_profile *profile, enum feed_kind kind)
{
    excerpt_source_free(profile->tap.sources[kind]);
    profile->tap.sources[kind] = NULL;
}

void tap_close(struct judder_profile *profile)
{
    tap_drop(profile, FEED_PROBE);
    tap_drop(profile, FEED_SAMPLER);
    profile->tap.has_blocks = false;
    profile->state = PROFILE_IDLE;
}
