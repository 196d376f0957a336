#include "api/self_profile/profile_sink.h"

#include "base/units.h"
#include "judder.h"
#include "record/timebase.h"

#include <stdio.h>
#include <time.h>

static void write_gap(struct judder_profile *profile, enum event_kind kind, int64_t profile_ns)
{
    writer_event(profile->contents.writer, &(struct event){.kind = kind, .time_ns = profile_ns});
}

void profile_sink_open(struct judder_profile *profile, int64_t time_ns)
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
    profile->sink.shift_ns = first_ns - time_ns;
    profile->sink.start_ns = time_ns;
    profile->sink.end_ns = TIME_LIMIT_NS;
    profile->state = PROFILE_RECORDING;
}

static void end_stretch(struct sink *sink, int64_t time_ns)
{
    sink->end_ns = MIN(sink->end_ns, time_ns);
    if (sink->sources[FEED_PROBE])
        excerpt_cut(sink->sources[FEED_PROBE], sink->end_ns);
}

void profile_sink_pause(struct judder_profile *profile, int64_t time_ns)
{
    end_stretch(&profile->sink, time_ns);
    write_gap(profile, EVENT_PAUSE, time_ns + profile->sink.shift_ns);
    profile->state = PROFILE_PAUSED;
}

void profile_sink_resume(struct judder_profile *profile, int64_t time_ns)
{
    end_stretch(&profile->sink, time_ns); /* another thread's event may have come late */
    write_gap(profile, EVENT_RESUME, time_ns + profile->sink.shift_ns);
    profile->sink.start_ns = time_ns;
    profile->sink.end_ns = TIME_LIMIT_NS;
    profile->state = PROFILE_RECORDING;
}

void profile_sink_stop(struct judder_profile *profile, int64_t time_ns)
{
    end_stretch(&profile->sink, time_ns);
    profile->contents.duration_ns = time_ns + profile->sink.shift_ns;
    profile->state = PROFILE_ENDING;
    profile_sink_await_names(profile);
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

void profile_sink_copy(struct judder_profile *profile, struct capture *feed,
                       const struct sampler_reach *reach)
{
    struct sink *sink = &profile->sink;
    const struct judder_profile_options *options = &profile->settings.options;
    struct excerpt_source **source = &sink->sources[reach ? FEED_SAMPLER : FEED_PROBE];
    if (reach && options->series & SERIES_OF_SAMPLER)
        note_rate(profile, reach);
    else if (reach && !*source)
        return;
    if (!*source)
        *source = excerpt_source_new(profile->contents.excerpt, feed, sink->shift_ns, reach);
    sink->has_blocks |= (options->series & JUDDER_PROFILE_ALLOCS) != 0;
    bool *chosen = choose_tracks(profile, feed);
    bool is_too_fast = reach && reach->hz > options->hz;
    excerpt_copy(*source,
                 &(struct excerpt_filter){sink->start_ns, sink->end_ns, profile->settings.series_names,
                                          options->categories, chosen,
                                          .sample_period_ns = is_too_fast ? SECOND_NS / options->hz : 0,
                                          .follows_frees = profile->state != PROFILE_ENDING});
    free(chosen);
}

void profile_sink_write(struct judder_profile *profile, int64_t time_ns)
{
    profile->contents.duration_ns = time_ns + profile->sink.shift_ns;
    profile_write(profile, false);
}

void profile_sink_await_names(struct judder_profile *profile)
{
    for (int kind = 0; kind < FEED_KINDS; kind++)
        if (profile->sink.sources[kind])
            excerpt_await_names(profile->sink.sources[kind]);
}

bool profile_sink_awaits_names(const struct judder_profile *profile)
{
    bool awaits = false;
    for (int kind = 0; kind < FEED_KINDS; kind++)
        awaits |= profile->sink.sources[kind] && excerpt_awaits_names(profile->sink.sources[kind]);
    return awaits && !profile->contents.failure;
}

uint64_t profile_sink_gate(const struct judder_profile *profile)
{
    return (profile->state == PROFILE_RECORDING ? profile->settings.gate : 0) |
           (profile->sink.has_blocks ? JUDDER_GATE_BLOCKS_ : 0);
}

void profile_sink_drop(struct judder_profile *profile, enum feed_kind kind)
{
    excerpt_source_free(profile->sink.sources[kind]);
    profile->sink.sources[kind] = NULL;
}

void profile_sink_close(struct judder_profile *profile)
{
    profile_sink_drop(profile, FEED_PROBE);
    profile_sink_drop(profile, FEED_SAMPLER);
    profile->sink.has_blocks = false;
    profile->state = PROFILE_IDLE;
}
