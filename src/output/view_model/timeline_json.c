#include "analysis/query/coverage.h"
#include "analysis/query/gaps.h"
#include "output/view_model/timeline_parts.h"

enum {
    FRAME_COLUMNS = 4,
    MAX_GAPS = 1024
};

struct label {
    const char *name, *category, *file;
    uint32_t line;
    bool is_system;
};

struct writing {
    struct timeline *timeline;
    struct json *json;
    struct map positions; /* by kind of label and label: the position plus 1 */
    ARRAY(struct label) labels;
};

static const char *text_or_null(const struct capture *capture, uint32_t text)
{
    return text ? capture_text(capture, text) : NULL;
}

static uint32_t label_position(struct writing *writing, bool is_site, uint32_t number)
{
    const struct capture *capture = writing->timeline->is.capture;
    uint32_t known = map_get(&writing->positions, map_key(is_site, number));
    if (known)
        return known - 1;
    struct site site = capture_site(capture, is_site ? number % SYSTEM_SITE : 0);
    struct band_label band = {number ? capture_text(capture, site.name) : "…",
                              text_or_null(capture, site.category)};
    if (!is_site)
        memcpy(&band, intern_text(&writing->timeline->band_labels, number), sizeof band);
    array_push(&writing->labels, (struct label){band.name, band.category, text_or_null(capture, site.file),
                                                site.line, is_site && number >= SYSTEM_SITE});
    map_put(&writing->positions, map_key(is_site, number), (uint32_t)writing->labels.count);
    return (uint32_t)writing->labels.count - 1;
}

static void write_numbers(struct json *json, const int64_t *numbers, size_t count)
{
    json_open_array(json, NULL);
    for (size_t i = 0; i < count; i++)
        json_integer(json, NULL, numbers[i]);
    json_close_array(json);
}

static void write_layer(struct writing *writing, const struct lane *lane, enum layer layer)
{
    static const char *const keys[LAYERS] = {"zones", "stacks", "states", "locks"};
    bool has_sites = layer <= LAYER_STACKS;
    json_open_array(writing->json, keys[layer]);
    array_each (row, &lane->layers[layer]) {
        if (has_sites)
            json_open_array(writing->json, NULL);
        array_each (box, row) {
            int64_t numbers[] = {box->start_ns, box->end_ns,   label_position(writing, has_sites, box->label),
                                 box->count,    box->total_ns, box->is_unfinished};
            write_numbers(writing->json, numbers, COUNT_OF(numbers));
        }
        if (has_sites)
            json_close_array(writing->json);
    }
    json_close_array(writing->json);
}

static int by_track(const void *a, const void *b)
{
    return COMPARE(((const struct lane *)a)->track, ((const struct lane *)b)->track);
}

static void write_tracks(struct writing *writing)
{
    struct timeline *timeline = writing->timeline;
    struct json *json = writing->json;
    qsort(timeline->lanes + timeline->has_first_lane, timeline->lane_count - timeline->has_first_lane,
          sizeof *timeline->lanes, by_track);
    json_open_array(json, "tracks");
    for (const struct lane *lane = timeline->lanes; lane < timeline->lanes + timeline->lane_count; lane++) {
        const struct track *track = &timeline->is.capture->tracks.items[lane->track].is;
        json_open_object(json, NULL);
        json_integer(json, "id", lane->track);
        json_string(json, "name", capture_text(timeline->is.capture, track->name));
        json_string(json, "kind", track_kind_name(track->kind));
        if (track->tid == NO_NUMBER)
            json_null(json, "tid");
        else
            json_integer(json, "tid", track->tid);
        json_string(json, "process", capture_text(timeline->is.capture, track->process_name));
        for (enum layer layer = 0; layer < LAYERS; layer++)
            write_layer(writing, lane, layer);
        json_close_object(json);
    }
    json_close_array(json);
    json_integer(json, "more_tracks", (int64_t)timeline->more_tracks);
    json_open_array(json, "labels");
    array_each (label, &writing->labels) {
        json_open_object(json, NULL);
        json_string(json, "name", label->name);
        json_string(json, "category", label->category);
        json_string(json, "file", label->file);
        json_integer(json, "line", label->line);
        json_bool(json, "system", label->is_system);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_frames(const struct timeline *timeline, struct json *json)
{
    const struct frames *frames = timeline->is.frames;
    size_t first = frames_first_after(frames, timeline->is.window.start_ns),
           end = MIN(frames_first_after(frames, timeline->is.window.end_ns) + 1, frames->all.count);
    json_open_array(json, "frames");
    for (size_t at = first; at < end && end - first <= timeline->is.width / FRAME_COLUMNS + 2; at++) {
        const struct frame *frame = &frames->all.items[at];
        if (timeline_shows(timeline, frame->start_ns, frame_end_ns(frame)))
            write_numbers(json, (int64_t[]){(int64_t)at, frame->start_ns, frame_end_ns(frame)}, 3);
    }
    json_close_array(json);
}

typedef ARRAY(struct event) gap_array;

#define GAP_LEFT_OUT EVENT_KINDS /* between the stretches that a thinned capture keeps */

static const char *const gap_names[GAP_LEFT_OUT + 1] = {
    [EVENT_PAUSE] = "paused",  [EVENT_DROPPED] = "lost",   [EVENT_GARBLED] = "damaged",
    [EVENT_STALL] = "stalled", [EVENT_DAMAGE] = "damaged", [EVENT_MISSED_SAMPLES] = "samples",
    [EVENT_STOP] = "stopped",  [GAP_LEFT_OUT] = "left_out"};

/* Those of one kind and track that lie close together become one. Past the limit, so do all of a kind. */
static void add_gap(const struct timeline *timeline, gap_array *gaps, struct map *latest, struct event gap)
{
    if (!gap_names[gap.kind] || !timeline_shows(timeline, gap.time_ns, gap.time_ns + gap.duration_ns) ||
        (gap.track && timeline->is.chosen && !timeline->is.chosen[gap.track]))
        return;
    bool is_full = gaps->count >= MAX_GAPS;
    gap.track = is_full ? 0 : gap.track;
    uint32_t number = map_get(latest, map_key(gap.kind, gap.track));
    struct event *last = number ? &gaps->items[number - 1] : NULL;
    if (last && gap.time_ns >= last->time_ns &&
        (is_full || gap.time_ns - last->time_ns - last->duration_ns < timeline->grain_ns)) {
        last->duration_ns = MAX(last->duration_ns, gap.time_ns + gap.duration_ns - last->time_ns);
        last->value += gap.value;
    } else {
        array_push(gaps, gap);
        map_put(latest, map_key(gap.kind, gap.track), (uint32_t)gaps->count);
    }
}

/* Empties the stretches. */
static void add_stretches(const struct timeline *timeline, gap_array *gaps, struct map *latest,
                          enum event_kind kind, interval_array *stretches)
{
    intervals_merge(stretches);
    array_each (stretch, stretches)
        add_gap(timeline, gaps, latest,
                (struct event){kind, .time_ns = stretch->start_ns,
                               .duration_ns = stretch->end_ns - stretch->start_ns});
    array_free(stretches);
}

static void write_gaps(const struct timeline *timeline, struct json *json)
{
    gap_array gaps = {0};
    struct map latest = {0};
    interval_array stretches = {0};
    gaps_add_paused(timeline->is.capture, timeline->is.chosen, &stretches);
    add_stretches(timeline, &gaps, &latest, EVENT_PAUSE, &stretches);
    gaps_add_stopped(timeline->is.capture, timeline->is.chosen, &stretches);
    add_stretches(timeline, &gaps, &latest, EVENT_STOP, &stretches);
    coverage_add_left_out(timeline->is.capture, &stretches);
    add_stretches(timeline, &gaps, &latest, GAP_LEFT_OUT, &stretches);
    array_each (gap, &timeline->is.capture->gaps)
        if (gap->kind != EVENT_PAUSE && gap->kind != EVENT_STOP)
            add_gap(timeline, &gaps, &latest, *gap);
    json_open_array(json, "gaps");
    array_each (gap, &gaps) {
        json_open_object(json, NULL);
        json_string(json, "kind", gap_names[gap->kind]);
        if (gap->track)
            json_integer(json, "track", gap->track);
        else
            json_null(json, "track");
        json_integer(json, "start_ns", gap->time_ns);
        json_integer(json, "end_ns", gap->time_ns + gap->duration_ns);
        json_integer(json, "count", (int64_t)gap->value);
        json_close_object(json);
    }
    json_close_array(json);
    array_free(&gaps);
    map_free(&latest);
}

static void write_messages(const struct timeline *timeline, struct json *json)
{
    static const char *const level_names[] = {"zone", "info", "warning", "error"};
    json_open_array(json, "messages");
    array_each (message, &timeline->messages) {
        json_open_object(json, NULL);
        json_integer(json, "time_ns", message->time_ns);
        json_integer(json, "track", message->track);
        json_string(json, "kind", level_names[message->level]);
        json_string(json, "text", message->text);
        json_integer(json, "count", message->count);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_found(const struct timeline *timeline, struct json *json)
{
    if (!timeline->found.count || timeline->is_omitted[OMITTED_FIND]) {
        json_null(json, "found");
        return;
    }
    json_open_object(json, "found");
    json_integer(json, "count", (int64_t)timeline->found.count);
    json_integer(json, "total_ns", timeline->found.total_ns);
    json_integer(json, "track", timeline->found.track);
    json_integer(json, "start_ns", timeline->found.longest.start_ns);
    json_integer(json, "end_ns", timeline->found.longest.end_ns);
    json_close_object(json);
}

void timeline_write_json(struct timeline *timeline, struct json *json)
{
    static const char *const omission_names[OMISSIONS] = {"samples", "spans", "notes", "find"};
    struct writing writing = {.timeline = timeline, .json = json};
    json_integer(json, "start_ns", timeline->is.window.start_ns);
    json_integer(json, "end_ns", timeline->is.window.end_ns);
    json_bool(json, "pending", timeline->is_pending);
    json_open_array(json, "omitted");
    for (enum omission omission = 0; omission < OMISSIONS; omission++)
        if (timeline->is_omitted[omission])
            json_string(json, NULL, omission_names[omission]);
    json_close_array(json);
    write_frames(timeline, json);
    write_gaps(timeline, json);
    write_tracks(&writing);
    lines_write(&timeline->values, json, "values", true);
    write_messages(timeline, json);
    write_found(timeline, json);
    map_free(&writing.positions);
    array_free(&writing.labels);
}
