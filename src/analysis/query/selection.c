#include "analysis/query/selection.h"

#include "analysis/frames/spikes.h"
#include "analysis/query/coverage.h"
#include "analysis/query/gaps.h"
#include "analysis/query/percentile.h"
#include "analysis/query/tracks.h"
#include "base/error.h"

#include <errno.h>
#include <inttypes.h>

int selection_check_frame(const struct selection *selection, uint64_t number)
{
    size_t count = selection->frames.all.count;
    if (!count)
        return fail(-ERANGE, "%s has no frames", selection->capture->path);
    if (number >= count)
        return fail(-ERANGE, "%s has no frame %" PRIu64 "; its frames are 0-%zu", selection->capture->path,
                    number, count - 1);
    return 0;
}

static struct interval chosen_time(const struct query *query)
{
    return (struct interval){MAX(query->skip_ns, query->start_ns), query->end_ns ? query->end_ns : INT64_MAX};
}

int selection_find_frames(struct selection *selection)
{
    const struct query *query = selection->query;
    int rc = selection->has_found_frames ? 0 : frames_find(&selection->frames, selection->capture, query);
    if (rc < 0 || selection->has_found_frames)
        return rc;
    selection->has_found_frames = true;
    gaps_add_trimmed(selection->capture, &selection->trimmed);
    intervals_merge(&selection->trimmed);
    struct interval time = chosen_time(query);
    struct baseline baseline = {0};
    if (query->only_spikes)
        baseline_compute(&baseline, &selection->frames);
    for (size_t number = query->first_frame; number < selection->frames.all.count; number++) {
        const struct frame *frame = &selection->frames.all.items[number];
        if (query->has_frame_range && number > query->last_frame)
            break;
        if (frame->start_ns >= time.start_ns && frame_end_ns(frame) <= time.end_ns &&
            !selection_lacks_frame(selection, frame) &&
            (!query->slower_than_ns || frame->duration_ns > query->slower_than_ns) &&
            (!query->only_spikes || baseline_is_spike(&baseline, number)))
            array_push(&selection->numbers, number);
    }
    baseline_free(&baseline);
    return 0;
}

void selection_keep_to_frames(struct selection *selection)
{
    selection->windows.count = 0;
    for (size_t position = 0; position < selection->numbers.count; position++) {
        const struct frame *frame = selected_frame(selection, position);
        array_push(&selection->windows, (struct interval){frame->start_ns, frame_end_ns(frame)});
    }
    intervals_merge(&selection->windows);
}

static int choose_category(struct selection *selection, const char *name)
{
    const struct capture *capture = selection->capture;
    uint32_t text = intern_find(&capture->texts, name);
    struct map listed = {0};
    error_set("%s has no category '%s'", capture->path, name);
    array_each (site, &capture->sites) {
        if (!site->category || map_get(&listed, site->category))
            continue;
        if (!listed.count)
            error_set("%s; it has", error_message());
        error_list(listed.count, capture_text(capture, site->category));
        map_put(&listed, site->category, 1);
    }
    int rc = map_get(&listed, text)
                 ? 0
                 : fail(-ENOENT, "%s%s", error_message(), listed.count ? "" : ", nor any other");
    map_put(&selection->categories, text, 1);
    map_free(&listed);
    return rc;
}

const char *path_text_after(const char *text, const char *name)
{
    size_t length = strlen(name);
    if (strncmp(text, name, length) != 0)
        return NULL;
    text += length + strspn(text + length, " ");
    if (!*text)
        return text;
    return strchr("/;>", *text) ? text + 1 + strspn(text + 1, " ") : NULL;
}

int selection_make(struct selection *selection, struct capture *capture, const struct query *query,
                   bool needs_frames)
{
    *selection = (struct selection){.capture = capture, .query = query};
    selection->is_thinned = coverage_find_kept(capture, &selection->kept);
    int rc = 0;
    if (query->threads.count)
        selection->chosen = memory_zeroed(capture->tracks.count, sizeof *selection->chosen);
    for (size_t i = 0; rc >= 0 && i < query->threads.count; i++)
        rc = tracks_choose(capture, query->threads.items[i], selection->chosen);
    for (size_t i = 0; rc >= 0 && i < query->categories.count; i++)
        rc = choose_category(selection, query->categories.items[i]);
    if (rc >= 0 && (needs_frames || query_picks_frames(query)))
        rc = selection_find_frames(selection);
    if (rc >= 0 && query_picks_frames(query))
        rc = selection_check_frame(selection, query->first_frame);
    if (rc < 0)
        selection_free(selection);
    else if (query_picks_frames(query))
        selection_keep_to_frames(selection);
    else if (chosen_time(query).start_ns < chosen_time(query).end_ns)
        array_push(&selection->windows, chosen_time(query));
    return rc;
}

void selection_free(struct selection *selection)
{
    frames_free(&selection->frames);
    array_free(&selection->numbers);
    array_free(&selection->windows);
    array_free(&selection->trimmed);
    array_free(&selection->kept);
    map_free(&selection->categories);
    free(selection->chosen);
    selection->chosen = NULL;
}

size_t selection_worst(const struct selection *selection)
{
    size_t worst = SIZE_MAX;
    for (size_t position = 0; position < selection->numbers.count; position++)
        if (worst == SIZE_MAX ||
            selected_frame(selection, position)->duration_ns > selected_frame(selection, worst)->duration_ns)
            worst = position;
    return worst;
}

void selection_sorted_durations(const struct selection *selection, i64_array *out)
{
    for (size_t position = 0; position < selection->numbers.count; position++)
        array_push(out, selected_frame(selection, position)->duration_ns);
    values_sort(out->items, out->count);
}
