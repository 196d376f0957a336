/* The routes that the navigator answers, under the viewing's lock. */
#include "analysis/frames/spikes.h"
#include "analysis/query/tracks.h"
#include "app/server/viewing.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "output/report/why/vocabulary.h"

#include <errno.h>

#define LONGEST_WAIT_NS (10 * SECOND_NS)

enum {
    DEFAULT_DEPTH = 48,
    MAX_DEPTH = 256,
};

static void json_position(struct json *json, const char *key, size_t position)
{
    if (position == SIZE_MAX)
        json_null(json, key);
    else
        json_integer(json, key, (int64_t)position);
}

static void json_bytes(struct json *json, const char *key, const char *bytes)
{
    char *text = bytes ? text_from_bytes(bytes, strlen(bytes)) : NULL;
    json_string(json, key, text);
    free(text);
}

static void json_frame(struct json *json, const char *key, const struct navigator *navigator, size_t index)
{
    if (index == SIZE_MAX) {
        json_null(json, key);
        return;
    }
    json_open_object(json, key);
    json_position(json, "index", index);
    json_integer(json, "start_ns", navigator->frames.all.items[index].start_ns);
    json_integer(json, "duration_ns", navigator->frames.all.items[index].duration_ns);
    json_bool(json, "spike", navigator->landmarks.is_spike.items[index]);
    if (navigator->landmarks.is_thinned)
        json_bool(json, "detail", navigator_has_detail(navigator, index));
    json_close_object(json);
}

static void json_capture(struct json *json, const struct capture *capture)
{
    const char *title = capture_property(capture, "title");
    json_bytes(json, "title", title ? title : capture->path);
    json_bytes(json, "file", capture->path);
}

static int write_state(struct request *request)
{
    static const char *const source_names[] = {"complete", "growing", "loading", "cut"};
    const struct viewing *viewing = request->viewing;
    const struct navigator *navigator = &viewing->navigator;
    const struct settings *settings = viewing->settings;
    struct json *json = json_begin(request->reply);
    json_position(json, "version", viewing->version);
    json_position(json, "data_version", viewing->data_version);
    json_capture(json, navigator->capture);
    (viewing->old_capture ? json_open_object : json_null)(json, "old");
    if (viewing->old_capture) {
        json_capture(json, viewing->old_capture);
        json_close_object(json);
    }
    json_string(json, "source", source_names[viewing->source]);
    json_string(json, "recording", !viewing->is_recording ? NULL : viewing->is_paused ? "paused" : "running");
    json_bytes(json, "error",
               viewing->failure ? viewing->failure
               : viewing_is_full(viewing)
                   ? "these frames are too many, so only the first are shown; choose a rarer zone"
                   : navigator->lack);
    json_integer(json, "duration_ns", navigator->capture->duration_ns);
    json_open_object(json, "settings");
    for (size_t at = 0; at < settings->words.count; at += 2)
        json_bytes(json, settings->words.items[at], settings->words.items[at + 1]);
    json_close_object(json);
    json_position(json, "budget_ns",
                  settings->query.budget_ns ? (size_t)settings->query.budget_ns : SIZE_MAX);
    json_bytes(json, "origin", navigator->frames.origin);
    json_string(json, "mode", navigator->is_manual ? "manual" : "newest");
    json_position(json, "count", navigator->frames.all.count);
    json_position(json, "spikes", navigator->landmarks.spike_count);
    json_position(json, "worst", navigator_worst(navigator));
    json_frame(json, "frame", navigator, navigator->index);
    json_frame(json, "typical", navigator,
               landmarks_typical_near(&navigator->landmarks, &navigator->frames, navigator->index));
    json_finish(json);
    return 0;
}

static int await_state(struct request *request)
{
    struct viewing *viewing = request->viewing;
    uint64_t after = 0;
    int rc = request_number(request, "after", 0, UINT64_MAX, &after);
    viewing->watchers++;
    /* It wakes now and then to see whether the page has gone. */
    for (int64_t end_ns = monotonic_ns() + LONGEST_WAIT_NS; rc >= 0 && viewing->version == after &&
                                                            monotonic_ns() < end_ns && !viewing->is_closing &&
                                                            !request_is_abandoned(request);)
        viewing_wait(viewing, monotonic_ns() + SECOND_NS / 2);
    viewing->watchers--;
    viewing->watched_ns = request_value(request, "after") ? monotonic_ns() : viewing->watched_ns;
    return rc < 0 ? rc : write_state(request);
}

static int parse_action(const struct request *request, const char *const *names, int *action)
{
    const char *value = request_value(request, "do");
    return parse_choice(value ? value : "", names, action) < 0 ? fail(-EINVAL, "do: %s", error_message()) : 0;
}

static int move(struct request *request)
{
    static const char *const names[] = {"next",  "previous",   "pause",          "resume",
                                        "worst", "next-spike", "previous-spike", NULL};
    static void (*const moves[])(struct navigator *) = {
        navigator_next,        navigator_previous,   navigator_pause,         navigator_resume,
        navigator_go_to_worst, navigator_next_spike, navigator_previous_spike};
    struct navigator *navigator = &request->viewing->navigator;
    const char *at = request_value(request, "at");
    bool goes = at || request_value(request, "go");
    uint64_t index = 0;
    int64_t time_ns = 0;
    int action = 0, rc = at     ? parse_duration(at, &time_ns)
                         : goes ? request_number(request, "go", 0, UINT64_MAX, &index)
                                : parse_action(request, names, &action);
    if (rc < 0)
        return rc;
    if (goes)
        navigator_go(navigator, at ? frames_first_after(&navigator->frames, time_ns) : index);
    else
        moves[action](navigator);
    request->viewing->wants_worst = false;
    viewing_announce(request->viewing);
    return write_state(request);
}

static int change_settings(struct request *request)
{
    int rc = viewing_set(request->viewing, &request->parameters);
    return rc < 0 ? rc : write_state(request);
}

static int pause_recording(struct request *request)
{
    int action = 0, rc = parse_action(request, (const char *const[]){"resume", "pause", NULL}, &action);
    if (rc >= 0 && !request->viewing->is_recording)
        rc = fail(-EINVAL, "nothing is being recorded here; that takes `judder record --live`");
    if (rc < 0)
        return rc;
    request->viewing->is_paused = action;
    viewing_announce(request->viewing);
    return write_state(request);
}

/* Sets the frames that the request names, or all, as far as they exist. */
static void choose_frames(const struct request *request, size_t *first, size_t *end)
{
    size_t count = request->viewing->navigator.frames.all.count;
    *first = MIN(request->query.first_frame, count);
    *end = request->query.has_frame_range && request->query.last_frame < count ? request->query.last_frame + 1
                                                                               : count;
}

static void write_column(struct json *json, const struct viewing *viewing, size_t index)
{
    const struct frame *frame = &viewing->navigator.frames.all.items[index];
    uint32_t kind = map_get(&viewing->spike_kinds, (uint64_t)frame_end_ns(frame));
    json_open_array(json, NULL);
    json_position(json, NULL, index);
    json_integer(json, NULL, frame->duration_ns);
    json_integer(json, NULL, frame->start_ns);
    const char *unexplained = navigator_has_some_detail(&viewing->navigator, index) ? "pending" : "left_out";
    json_string(json, NULL,
                !viewing->navigator.landmarks.is_spike.items[index] ? NULL
                : kind                                              ? cause_kind_names[kind - 1]
                                                                    : unexplained);
    if (viewing->navigator.landmarks.is_thinned)
        json_bool(json, NULL, navigator_has_detail(&viewing->navigator, index));
    json_close_array(json);
}

static int write_strip(struct request *request)
{
    const struct navigator *navigator = &request->viewing->navigator;
    const struct frames *frames = &navigator->frames;
    size_t first, end;
    choose_frames(request, &first, &end);
    size_t count = end - first, columns = MIN(count, request->width);
    int64_t typical_ns = count ? frames->all.items[frames_typical(frames, first, end)].duration_ns : 0;
    struct json *json = json_begin(request->reply);
    json_position(json, "first", count ? first : SIZE_MAX);
    json_position(json, "last", count ? end - 1 : SIZE_MAX);
    json_integer(json, "typical_ns", typical_ns);
    json_integer(json, "threshold_ns", spike_rule_apply(frames->rule, spike_threshold_at_level(typical_ns)));
    json_open_array(json, "columns");
    for (size_t i = 0; i < columns; i++)
        write_column(json, request->viewing,
                     landmarks_worst(&navigator->landmarks, frames, first + i * count / columns,
                                     first + (i + 1) * count / columns));
    json_close_array(json);
    json_finish(json);
    return 0;
}

static int choose_window(const struct request *request, struct interval *window)
{
    const struct navigator *navigator = &request->viewing->navigator;
    const struct query *query = &request->query;
    const struct frame *frames = navigator->frames.all.items, *current = navigator_frame(navigator);
    size_t first, end;
    choose_frames(request, &first, &end);
    *window =
        (struct interval){query->start_ns, query->end_ns ? query->end_ns : navigator->capture->duration_ns};
    if (query->has_frame_range && first == end)
        return fail(-ERANGE, "there is no frame %s", request_value(request, "frames"));
    if (query->has_frame_range)
        *window = (struct interval){frames[first].start_ns, frame_end_ns(&frames[end - 1])};
    else if (current && !request_value(request, "time"))
        *window = (struct interval){current->start_ns, frame_end_ns(current)};
    window->start_ns = MIN(window->start_ns, TIME_LIMIT_NS);
    window->end_ns = MAX(MIN(window->end_ns, TIME_LIMIT_NS), window->start_ns + 1);
    return 0;
}

static int write_timeline(struct request *request)
{
    struct viewing *viewing = request->viewing;
    struct capture *capture = viewing->navigator.capture;
    const struct query *query = &request->query;
    bool *chosen = query->threads.count ? memory_zeroed(capture->tracks.count, sizeof *chosen) : NULL;
    struct timeline_request timeline = {capture,
                                        &viewing->navigator.frames,
                                        &viewing->tiles,
                                        .width = request->width,
                                        .depth = query->depth ? MIN(query->depth, MAX_DEPTH) : DEFAULT_DEPTH,
                                        .chosen = chosen,
                                        .sought = request_value(request, "find")};
    int rc = viewing_check_file(viewing);
    rc = rc < 0 ? rc : choose_window(request, &timeline.window);
    for (size_t i = 0; rc >= 0 && i < query->threads.count; i++)
        rc = tracks_choose(capture, query->threads.items[i], chosen);
    if (rc >= 0) {
        struct json *json = json_begin(request->reply);
        timeline_write(&timeline, json);
        json_finish(json);
    }
    free(chosen);
    return rc;
}

const struct route quick_routes[] = {
    {"GET", "state", await_state, .own_options = "after"},
    {"POST", "navigator", move, .own_options = "do go at"},
    {"POST", "settings", change_settings, .own_options = ""},
    {"POST", "recording", pause_recording, .own_options = "do"},
    {"GET", "strip", write_strip, 0, "frames", "width"},
    {"GET", "timeline", write_timeline, 0, "time frames thread depth", "width find"},
    {0},
};
