#include "analysis/selection.h"

#include "analysis/percentile.h"
#include "analysis/tracks.h"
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

static void select_frames(struct selection *selection)
{
    const struct query *query = selection->query;
    for (size_t number = query->first_frame; number < selection->frames.all.count; number++) {
        const struct frame *frame = &selection->frames.all.items[number];
        if (query->has_frame_range && number > query->last_frame)
            break;
        if (frame->start_ns < query->skip_ns)
            continue;
        array_push(&selection->numbers, number);
        if (query->has_frame_range)
            array_push(&selection->windows, (struct interval){frame->start_ns, frame_end_ns(frame)});
    }
    if (!query->has_frame_range)
        array_push(&selection->windows, (struct interval){query->skip_ns, INT64_MAX});
    intervals_merge(&selection->windows);
}

int selection_make(struct selection *selection, struct capture *capture, const struct query *query,
                   bool needs_frames)
{
    *selection = (struct selection){.capture = capture, .query = query};
    int rc = 0;
    if (query->threads.count)
        selection->chosen = memory_zeroed(capture->tracks.count, sizeof *selection->chosen);
    for (size_t i = 0; rc >= 0 && i < query->threads.count; i++)
        rc = tracks_choose(capture, query->threads.items[i], selection->chosen);
    if (rc >= 0 && (needs_frames || query->has_frame_range))
        rc = frames_find(&selection->frames, capture, query);
    if (rc >= 0 && query->has_frame_range)
        rc = selection_check_frame(selection, query->first_frame);
    if (rc < 0)
        selection_free(selection);
    else
        select_frames(selection);
    return rc;
}

void selection_free(struct selection *selection)
{
    frames_free(&selection->frames);
    array_free(&selection->numbers);
    array_free(&selection->windows);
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
    array_sort(out, compare_values);
}
