#include "analysis/navigator/navigator.h"

#include "analysis/navigator/frame_view.h"
#include "api/kit/capture.h"
#include "api/kit/query.h"

#include <limits.h>

#define ALL_BYTES ((uint64_t)INT64_MAX)

enum {
    DEFAULT_BLOCK_LIMIT = 256
};

struct judder_navigator {
    struct navigator is;
    struct judder_capture *capture;
    bool owns_capture;
    struct judder_query *query;
    uint32_t block_limit;
    struct frame_view view;
};

int judder_navigator_new(struct judder_navigator **out, struct judder_capture *capture,
                         const struct judder_query *query)
{
    struct judder_navigator *navigator = memory_zeroed(1, sizeof *navigator);
    navigator->capture = capture;
    navigator->is.capture = capture->capture;
    int rc = judder_navigator_set_frames(navigator, query);
    if (rc < 0)
        judder_navigator_free(navigator);
    else
        *out = navigator;
    return rc;
}

int judder_navigator_open(struct judder_navigator **out, const char *path, const struct judder_query *query)
{
    const struct query *known = query_or_defaults(query);
    struct judder_open_options options = {sizeof options, (const char *[]){path, NULL}, known->from,
                                          .flags = JUDDER_OPEN_FOLLOW |
                                                   (known->shows_hidden ? JUDDER_OPEN_SHOW_HIDDEN : 0)};
    struct judder_capture *capture = NULL;
    int rc = judder_capture_open_with(&capture, &options);
    rc = rc < 0 ? rc : judder_navigator_new(out, capture, query);
    if (rc < 0)
        judder_capture_close(capture);
    else
        (*out)->owns_capture = true;
    return rc;
}

void judder_navigator_free(struct judder_navigator *navigator)
{
    if (!navigator)
        return;
    frame_view_free(&navigator->view);
    navigator_free(&navigator->is);
    judder_query_free(navigator->query);
    if (navigator->owns_capture)
        judder_capture_close(navigator->capture);
    free(navigator);
}

struct judder_capture *judder_navigator_capture(struct judder_navigator *navigator)
{
    return navigator->capture;
}

int judder_navigator_set_frames(struct judder_navigator *navigator, const struct judder_query *query)
{
    struct judder_query *copy = query_join(query, NULL);
    int rc = navigator_set_query(&navigator->is, &copy->query, ALL_BYTES);
    if (rc >= 0)
        array_swap(&copy, &navigator->query);
    judder_query_free(copy);
    return rc;
}

int judder_navigator_update(struct judder_navigator *navigator)
{
    return navigator_update(
        &navigator->is,
        navigator->block_limit ? (int)MIN(navigator->block_limit, INT_MAX) : DEFAULT_BLOCK_LIMIT, ALL_BYTES);
}

void judder_navigator_set_block_limit(struct judder_navigator *navigator, uint32_t blocks)
{
    navigator->block_limit = blocks;
}

void judder_navigator_next(struct judder_navigator *navigator)
{
    navigator_next(&navigator->is);
}

void judder_navigator_previous(struct judder_navigator *navigator)
{
    navigator_previous(&navigator->is);
}

void judder_navigator_pause(struct judder_navigator *navigator)
{
    navigator_pause(&navigator->is);
}

void judder_navigator_resume(struct judder_navigator *navigator)
{
    navigator_resume(&navigator->is);
}

void judder_navigator_go_to_worst(struct judder_navigator *navigator)
{
    navigator_go_to_worst(&navigator->is);
}

void judder_navigator_next_spike(struct judder_navigator *navigator)
{
    navigator_next_spike(&navigator->is);
}

void judder_navigator_previous_spike(struct judder_navigator *navigator)
{
    navigator_previous_spike(&navigator->is);
}

void judder_navigator_go(struct judder_navigator *navigator, size_t index)
{
    navigator_go(&navigator->is, index);
}

int judder_navigator_mode(const struct judder_navigator *navigator)
{
    return navigator->is.is_manual ? JUDDER_MODE_MANUAL : JUDDER_MODE_NEWEST;
}

size_t judder_navigator_count(const struct judder_navigator *navigator)
{
    return navigator->is.frames.all.count;
}

size_t judder_navigator_index(const struct judder_navigator *navigator)
{
    return navigator->is.index;
}

int64_t judder_navigator_start_ns(const struct judder_navigator *navigator, size_t index)
{
    return index < judder_navigator_count(navigator) ? navigator->is.frames.all.items[index].start_ns : -1;
}

int64_t judder_navigator_duration_ns(const struct judder_navigator *navigator, size_t index)
{
    return index < judder_navigator_count(navigator) ? navigator->is.frames.all.items[index].duration_ns : -1;
}

int judder_navigator_has_detail(const struct judder_navigator *navigator, size_t index)
{
    return navigator_has_detail(&navigator->is, index);
}

static const struct thread_view *thread_at(struct judder_navigator *navigator, size_t position)
{
    const struct frame *frame = navigator_frame(&navigator->is);
    if (frame)
        frame_view_show(&navigator->view, navigator->is.capture, frame);
    return frame && position < navigator->view.threads.count ? &navigator->view.threads.items[position]
                                                             : NULL;
}

const struct judder_view_thread *judder_navigator_thread(struct judder_navigator *navigator, size_t thread)
{
    const struct thread_view *view = thread_at(navigator, thread);
    return view ? &view->is : NULL;
}

const struct judder_view_zone *judder_navigator_zone(struct judder_navigator *navigator, size_t thread,
                                                     size_t position)
{
    const struct thread_view *view = thread_at(navigator, thread);
    return view && position < view->zones.count ? &view->zones.items[position] : NULL;
}

const struct judder_view_value *judder_navigator_value(struct judder_navigator *navigator, size_t thread,
                                                       size_t position)
{
    const struct thread_view *view = thread_at(navigator, thread);
    return view && position < view->values.count ? &view->values.items[position] : NULL;
}

const struct judder_view_message *judder_navigator_message(struct judder_navigator *navigator, size_t thread,
                                                           size_t position)
{
    const struct thread_view *view = thread_at(navigator, thread);
    return view && position < view->messages.count ? &view->messages.items[position] : NULL;
}
