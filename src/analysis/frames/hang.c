#include "analysis/frames/hang.h"

#include "analysis/query/gaps.h"
#include "analysis/query/percentile.h"
#include "analysis/query/walk_entries.h"
#include "base/units.h"
#include "capture/read/series_reader.h"

static void close_calls(const event_array *calls, int64_t *starts_ns)
{
    array_each (call, calls)
        if (call->time_ns + call->duration_ns >= starts_ns[call->track])
            starts_ns[call->track] = 0;
}

/* The oldest of the calls or zones that were said to take long, and that have not ended since. They are
 * frames only by default. */
static struct frame oldest_open_call(const struct capture *capture, const struct query *query)
{
    int64_t *starts_ns = memory_zeroed(capture->tracks.count, sizeof *starts_ns); /* plus 1 */
    char *options = frames_spell_options(query);
    array_each (gap, &capture->gaps)
        if (gap->kind == EVENT_FRAME_OPEN && !*options)
            starts_ns[gap->track] = MAX(starts_ns[gap->track], gap->time_ns + 1);
    close_calls(&capture->calls, starts_ns);
    close_calls(&capture->frame_zones, starts_ns);
    close_calls(&capture->turns, starts_ns);
    struct frame oldest = {0};
    for (uint32_t track = 1; track < capture->tracks.count; track++)
        if (starts_ns[track] && (!oldest.track || starts_ns[track] <= oldest.start_ns))
            oldest = (struct frame){starts_ns[track] - 1, .track = track};
    free(options);
    free(starts_ns);
    return oldest;
}

struct latest_entry {
    const struct capture_series *series;
    uint32_t track;
    int64_t end_ns;
};

static void note_entry(void *context, const struct entry *entry, uint32_t zone)
{
    (void)zone;
    struct latest_entry *latest = context;
    if (entry->track == latest->track)
        latest->end_ns = MAX(latest->end_ns, entry_end_ns(&latest->series->is, entry));
}

/* A long wait reaches the file in parts, half a second apart. */
int64_t hang_known_ns(struct capture *capture, const struct frame *frame)
{
    struct interval tail = {frame_end_ns(frame) - SECOND_NS, frame_end_ns(frame)};
    struct latest_entry latest = {.track = frame->track};
    const char *const names[] = {"samples", "waits"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        latest.series = capture_find_series(capture, names[i]);
        walk_entries(&(struct entry_walk){capture, latest.series, &(interval_array){&tail, 1, 0}, NULL,
                                          note_entry, .context = &latest});
    }
    return latest.end_ns > tail.start_ns ? MIN(latest.end_ns, tail.end_ns) - frame->start_ns
                                         : frame->duration_ns;
}

static bool is_broken(const struct capture *capture, const struct frame *frame)
{
    bool *chosen = memory_zeroed(capture->tracks.count, sizeof *chosen);
    interval_array breaks = {0};
    chosen[frame->track] = true;
    gaps_add_paused(capture, chosen, &breaks);
    gaps_add_unmarked(capture, chosen, &breaks);
    gaps_add_trimmed(capture, &breaks);
    intervals_merge(&breaks);
    bool overlaps = intervals_overlap(&breaks, frame->start_ns, frame_end_ns(frame));
    array_free(&breaks);
    free(chosen);
    return overlaps;
}

/* A frame that hung before the program was stopped is a hang up to then. */
static int64_t first_stop_ns(const struct capture *capture, const struct frame *frame)
{
    const struct capture_track *tracks = capture->tracks.items;
    int64_t first_ns = INT64_MAX;
    array_each (gap, &capture->gaps)
        if (gap->kind == EVENT_STOP && gap->time_ns + gap->duration_ns > frame->start_ns &&
            tracks[gap->track].is.process == tracks[frame->track].is.process)
            first_ns = MIN(first_ns, gap->time_ns);
    return first_ns;
}

static int64_t typical_ns(const struct selection *selection)
{
    i64_array sorted = {0};
    selection_sorted_durations(selection, &sorted);
    int64_t median_ns = sorted.count ? percentile_of_sorted(sorted.items, sorted.count, 50) : 0;
    array_free(&sorted);
    return median_ns;
}

/* Whether it hung already when the recording or the program was stopped, and did not end before that. */
static bool was_cut_off(const struct capture *capture, const struct frame *frame)
{
    const char *property = capture_property(capture, PROPERTY_CUT_OFF);
    if (!property)
        return false;
    char *pid;
    int64_t time_ns = strtoll(property, &pid, 10);
    if (time_ns <= frame->start_ns + SECOND_NS || time_ns > frame_end_ns(frame) + SECOND_NS)
        return false;
    return !*pid || strtoll(pid, NULL, 10) != capture->tracks.items[frame->track].is.pid;
}

static bool was_exported_as_stuck(const struct capture *capture, const struct frame *frame)
{
    array_each (gap, &capture->gaps)
        if (gap->kind == EVENT_FRAME_OPEN && gap->value && gap->track == frame->track &&
            gap->time_ns == frame->start_ns)
            return true;
    return false;
}

/* Whether other threads of its pool went on with their frames. */
static bool is_overtaken(const struct capture *capture, const struct frames *frames,
                         const struct frame *frame)
{
    const struct capture_track *tracks = capture->tracks.items;
    for (size_t at = frames_first_after(frames, frame->start_ns + SECOND_NS); at < frames->all.count; at++) {
        const struct frame *other = &frames->all.items[at];
        if (other->start_ns > frame->start_ns + SECOND_NS && other->start_ns < frame_end_ns(frame) &&
            other->track < capture->tracks.count &&
            tracks[other->track].is.process == tracks[frame->track].is.process)
            return true;
    }
    return false;
}

struct hang hang_find(const struct selection *selection, int64_t least_ns)
{
    const struct capture *capture = selection->capture;
    const struct frames *frames = &selection->frames;
    struct frame frame =
        frames->opening.track ? frames->opening : oldest_open_call(capture, selection->query);
    if (!frame.track || frame.track >= capture->tracks.count || query_picks_frames(selection->query))
        return (struct hang){0};
    const struct track *track = &capture->tracks.items[frame.track].is;
    int64_t end_ns = track->has_ended ? MIN(track->end_ns, capture->duration_ns) : capture->duration_ns;
    struct frame whole = {frame.start_ns, end_ns - frame.start_ns, .track = frame.track};
    frame.duration_ns = MIN(end_ns, first_stop_ns(capture, &frame)) - frame.start_ns;
    if (frame.duration_ns <= MAX(least_ns, SECOND_NS) ||
        !intervals_touch(&selection->windows, end_ns, end_ns) || is_broken(capture, &frame) ||
        frame.duration_ns / 4 <= typical_ns(selection))
        return (struct hang){0};
    return (struct hang){frame, frames->all.count,
                         !track->has_ended || is_overtaken(capture, frames, &frame) ||
                             was_cut_off(capture, &whole) || was_exported_as_stuck(capture, &frame),
                         !track->has_ended && !capture->has_ended};
}
