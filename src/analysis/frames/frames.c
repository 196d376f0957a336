#include "analysis/frames/frames.h"

#include "analysis/loops/capture_loops.h"
#include "analysis/query/tracks.h"
#include "base/error.h"

#include <errno.h>

int frames_find(struct frames *frames, struct capture *capture, const struct query *query)
{
    *frames = (struct frames){0};
    if (!query->known_frames || query->known_frames->capture != capture)
        return frames_update(frames, capture, query, capture->next_offset);
    frames_copy(frames, query->known_frames, capture);
    return 0;
}

char *frames_spell_options(const struct query *query)
{
    struct query of_frames = *query;
    of_frames.from = NULL;
    return query_spell_frame_options(&of_frames);
}

/* A trimmed capture has marks in place of the zones that were its frames. */
static bool has_marks_for_zones(const struct capture *capture, const struct query *query)
{
    const char *stored = capture_property(capture, PROPERTY_FRAME_OPTIONS);
    char *options = stored ? frames_spell_options(query) : NULL;
    bool has_marks = stored && !strcmp(options, stored);
    free(options);
    return has_marks;
}

/* Marks win, and so do zones that are called "frame", and a function that was watched in vain. */
static bool takes_turns(const struct capture *capture, const struct query *query)
{
    if (query->has_frame_source)
        return query->frame_source == MARK_TURN;
    if (capture->marks.count || capture->frame_zones.count || query->frames_any_zone ||
        capture_property(capture, PROPERTY_FRAME_FUNCTION))
        return false;
    uint32_t name = query->frame_name ? 0 : intern_find(&capture->texts, "frame");
    if (name && capture_has_zones(capture))
        array_each (site, &capture->sites)
            if (site->name == name)
                return false;
    return true;
}

int frames_update(struct frames *frames, struct capture *capture, const struct query *query,
                  uint64_t byte_limit)
{
    static const struct query by_marks;
    query = has_marks_for_zones(capture, query) ? &by_marks : query;
    if (frames->progress.edition != capture->edition ||
        (frames->progress.zone_offset && frames->progress.revision != capture->revision))
        frames_free(frames);
    frames->unchanged = frames->all.count;
    bool wants_zones = query->frame_zone || query->frame_depth || query->lockstep;
    bool wants_marks = query->frame_name || query->has_frame_source;
    if (wants_zones && wants_marks)
        return fail(-EINVAL, "frames come from zones (--frame-zone, --frame-depth, --lockstep) or from marks "
                             "(--frame-name, --frame-source), not both");

    bool wants_turns = !wants_zones && takes_turns(capture, query);
    bool wants_requests = query->has_frame_source && query->frame_source == MARK_REQUEST;
    if (frames->progress.found && !wants_turns && !wants_requests)
        frames_free(frames);

    int rc = 0;
    bool *chosen = query->frame_thread ? memory_zeroed(capture->tracks.count, sizeof *chosen) : NULL;
    if (chosen && !strcmp(query->frame_thread, "all"))
        memset(chosen, true, capture->tracks.count);
    else if (chosen)
        rc = tracks_choose(capture, query->frame_thread, chosen);
    if (rc >= 0 && wants_requests)
        rc = frames_from_requests(frames, capture, chosen);
    else if (rc >= 0 && wants_turns)
        rc = frames_from_loops(frames, capture, query, chosen);
    else if (rc >= 0 && !wants_zones && (wants_marks || capture->marks.count))
        rc = frames_from_marks(frames, capture, query, chosen);
    else if (rc >= 0)
        rc = frames_from_zones(frames, capture, query, chosen, byte_limit);
    free(chosen);
    frames->progress.edition = capture->edition;
    frames->progress.revision = capture->revision;
    if (rc < 0)
        frames_free(frames);
    return rc;
}

/* Of two that end together on one thread, the inner one ended first. */
static int by_end(const void *a, const void *b)
{
    const struct frame *first = a, *second = b;
    if (frame_end_ns(first) != frame_end_ns(second))
        return COMPARE(frame_end_ns(first), frame_end_ns(second));
    return first->track != second->track ? COMPARE(first->track, second->track)
                                         : COMPARE(first->duration_ns, second->duration_ns);
}

void frames_sort_new(struct frames *frames, size_t first_new)
{
    struct frame *all = frames->all.items;
    size_t first = first_new;
    for (size_t at = first_new; at < frames->all.count; at++)
        while (first && by_end(&all[first - 1], &all[at]) > 0)
            first--;
    if (first < frames->all.count)
        qsort(all + first, frames->all.count - first, sizeof *all, by_end);
    frames->unchanged = MIN(frames->unchanged, first);
}

size_t frames_first_after(const struct frames *frames, int64_t time_ns)
{
    size_t low = 0, high = frames->all.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (frame_end_ns(&frames->all.items[middle]) > time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

void frames_copy(struct frames *copy, const struct frames *frames, struct capture *capture)
{
    frames_free(copy);
    array_extend(&copy->all, frames->all.count);
    if (frames->all.count)
        memcpy(copy->all.items, frames->all.items, frames->all.count * sizeof *frames->all.items);
    copy->origin = frames->origin ? string_copy(frames->origin) : NULL;
    copy->function =
        frames->function ? capture_text(capture, intern_string(&capture->texts, frames->function)) : NULL;
    copy->opening = frames->opening;
    copy->progress.moves = frames->progress.moves;
    copy->left_out = frames->left_out;
    copy->are_turns = frames->are_turns;
    copy->unparted_ns = frames->unparted_ns;
    copy->rule = frames->rule;
    copy->are_requests = frames->are_requests;
    array_each (request, &frames->requests)
        array_push(&copy->requests, *request);
    copy->capture = capture;
}

void frames_free(struct frames *frames)
{
    array_free(&frames->all);
    array_free(&frames->requests);
    free(frames->origin);
    array_free(&frames->progress.loops);
    map_free(&frames->progress.loop_numbers);
    array_free(&frames->progress.tracks);
    array_free(&frames->progress.joined);
    if (frames->progress.found)
        capture_loops_free(frames->progress.found);
    free(frames->progress.found);
    *frames = (struct frames){0};
}
