#include "analysis/navigator/navigator.h"

#include "base/error.h"

#include <errno.h>

/* The held frame itself if it still is one, else the first that ends after its start. */
static size_t find_held(const struct navigator *navigator)
{
    const struct frames *frames = &navigator->frames;
    const struct frame *held = &navigator->held;
    for (size_t at = frames_first_after(frames, frame_end_ns(held) - 1);
         at < frames->all.count && frame_end_ns(&frames->all.items[at]) == frame_end_ns(held); at++)
        if (frames->all.items[at].start_ns == held->start_ns && frames->all.items[at].track == held->track)
            return at;
    return frames_first_after(frames, held->start_ns);
}

static void set_index(struct navigator *navigator, size_t index)
{
    navigator->index = navigator->frames.all.count ? MIN(index, navigator->frames.all.count - 1) : SIZE_MAX;
    if (navigator_frame(navigator) && (navigator->index == index || !navigator->frames.has_backlog))
        navigator->held = *navigator_frame(navigator);
}

static void take_frames(struct navigator *navigator, int rc, bool was_catching_up)
{
    const struct frames *frames = &navigator->frames;
    free(navigator->lack);
    navigator->lack = rc < 0 ? string_copy(error_message()) : NULL;
    navigator->seen_offset = navigator->capture->next_offset;
    landmarks_update(&navigator->landmarks, navigator->capture, frames, frames->unchanged,
                     navigator->query->budget_ns);
    if (!navigator->is_manual)
        set_index(navigator, SIZE_MAX);
    else if (navigator->index >= frames->unchanged || was_catching_up)
        set_index(navigator, find_held(navigator));
}

int navigator_set_query(struct navigator *navigator, const struct query *query, uint64_t byte_limit)
{
    struct frames frames = {0};
    int rc = frames_update(&frames, navigator->capture, query, byte_limit);
    if (rc < 0 && (rc != -ENOENT || navigator->capture->is_complete || navigator->capture->has_ended))
        return rc;
    frames_free(&navigator->frames);
    navigator->frames = frames;
    navigator->query = query;
    take_frames(navigator, rc, false);
    return 0;
}

int navigator_update(struct navigator *navigator, int block_limit, uint64_t byte_limit)
{
    bool is_catching_up = navigator->frames.has_backlog;
    int taken = capture_update(navigator->capture, is_catching_up ? 0 : block_limit);
    if (navigator->seen_offset == navigator->capture->next_offset && !is_catching_up && taken <= 0)
        return taken;
    take_frames(navigator,
                frames_update(&navigator->frames, navigator->capture, navigator->query, byte_limit),
                is_catching_up);
    return taken;
}

void navigator_pause(struct navigator *navigator)
{
    navigator->is_manual = true;
}

void navigator_resume(struct navigator *navigator)
{
    navigator->is_manual = false;
    set_index(navigator, SIZE_MAX);
}

void navigator_go(struct navigator *navigator, size_t index)
{
    navigator_pause(navigator);
    set_index(navigator, MIN(index, navigator->frames.all.count - 1));
}

void navigator_next(struct navigator *navigator)
{
    navigator_go(navigator, navigator->index + navigator->is_manual);
}

void navigator_previous(struct navigator *navigator)
{
    navigator_go(navigator, navigator->index - (navigator->is_manual && navigator->index));
}

size_t navigator_worst(const struct navigator *navigator)
{
    size_t count = navigator->frames.all.count;
    return count ? landmarks_worst(&navigator->landmarks, &navigator->frames, 0, count) : SIZE_MAX;
}

void navigator_go_to_worst(struct navigator *navigator)
{
    navigator_go(navigator, navigator_worst(navigator));
}

static void go_to_spike(struct navigator *navigator, bool goes_back)
{
    size_t spike = landmarks_spike_beside(&navigator->landmarks, navigator->index, goes_back);
    navigator_go(navigator, spike == SIZE_MAX ? navigator->index : spike);
}

void navigator_next_spike(struct navigator *navigator)
{
    go_to_spike(navigator, false);
}

void navigator_previous_spike(struct navigator *navigator)
{
    go_to_spike(navigator, true);
}

void navigator_free(struct navigator *navigator)
{
    frames_free(&navigator->frames);
    landmarks_free(&navigator->landmarks);
    free(navigator->lack);
}
