#include "analysis/coverage.h"
#include "analysis/gaps.h"
#include "picture/scene_parts.h"

enum {
    FRAME_COLUMNS = 4,
    MOST_GAPS = 1024
};

struct label {
    const char *name, *category, *file;
    uint32_t line;
    bool is_system;
};

struct writing {
    struct scene *scene;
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
    const struct capture *capture = writing->scene->is.capture;
    uint32_t known = map_get(&writing->positions, map_key(is_site, number));
    if (known)
        return known - 1;
    struct site site = capture_site(capture, is_site ? number % SYSTEM_SITE : 0);
    struct band_label band = {number ? capture_text(capture, site.name) : "…",
                              text_or_null(capture, site.category)};
    if (!is_site)
        memcpy(&band, intern_text(&writing->scene->band_labels, number), sizeof band);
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
    static const char *const kind_names[TRACK_KINDS] = {"thread", "fiber", "spans", "async"};
    struct scene *scene = writing->scene;
    struct json *json = writing->json;
    qsort(scene->lanes + scene->has_first_lane, scene->lane_count - scene->has_first_lane,
          sizeof *scene->lanes, by_track);
    json_open_array(json, "tracks");
    for (const struct lane *lane = scene->lanes; lane < scene->lanes + scene->lane_count; lane++) {
        const struct track *track = &scene->is.capture->tracks.items[lane->track].is;
        json_open_object(json, NULL);
        json_integer(json, "id", lane->track);
        json_string(json, "name", capture_text(scene->is.capture, track->name));
        json_string(json, "kind", kind_names[track->kind]);
        if (track->tid == NO_NUMBER)
            json_null(json, "tid");
        else
            json_integer(json, "tid", track->tid);
        json_string(json, "process", capture_text(scene->is.capture, track->process_name));
        for (enum layer layer = 0; layer < LAYERS; layer++)
            write_layer(writing, lane, layer);
        json_close_object(json);
    }
    json_close_array(json);
    json_integer(json, "more_tracks", (int64_t)scene->more_tracks);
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

static void write_frames(const struct scene *scene, struct json *json)
{
    const struct frames *frames = scene->is.frames;
    size_t first = frames_first_after(frames, scene->is.window.start_ns),
           end = MIN(frames_first_after(frames, scene->is.window.end_ns) + 1, frames->all.count);
    json_open_array(json, "frames");
    for (size_t at = first; at < end && end - first <= scene->is.width / FRAME_COLUMNS + 2; at++) {
        const struct frame *frame = &frames->all.items[at];
        if (scene_shows(scene, frame->start_ns, frame_end_ns(frame)))
            write_numbers(json, (int64_t[]){(int64_t)at, frame->start_ns, frame_end_ns(frame)}, 3);
    }
    json_close_array(json);
}

typedef ARRAY(struct event) gap_array;

#define GAP_LEFT_OUT EVENT_KINDS /* between the stretches that a thinned capture keeps */

static const char *const gap_names[GAP_LEFT_OUT + 1] = {
    [EVENT_PAUSE] = "paused",   [EVENT_DROPPED] = "lost",   [EVENT_GARBLED] = "damaged",
    [EVENT_STALL] = "stalled",  [EVENT_DAMAGE] = "damaged", [EVENT_MISSED_SAMPLES] = "samples",
    [GAP_LEFT_OUT] = "left_out"};

/* Those of one kind and track that lie close together become one. Past the limit, so do all of a kind. */
static void add_gap(const struct scene *scene, gap_array *gaps, struct map *latest, struct event gap)
{
    if (!gap_names[gap.kind] || !scene_shows(scene, gap.time_ns, gap.time_ns + gap.duration_ns) ||
        (gap.track && scene->is.chosen && !scene->is.chosen[gap.track]))
        return;
    bool is_full = gaps->count >= MOST_GAPS;
    gap.track = is_full ? 0 : gap.track;
    uint32_t number = map_get(latest, map_key(gap.kind, gap.track));
    struct event *last = number ? &gaps->items[number - 1] : NULL;
    if (last && gap.time_ns >= last->time_ns &&
        (is_full || gap.time_ns - last->time_ns - last->duration_ns < scene->grain_ns)) {
        last->duration_ns = MAX(last->duration_ns, gap.time_ns + gap.duration_ns - last->time_ns);
        last->value += gap.value;
    } else {
        array_push(gaps, gap);
        map_put(latest, map_key(gap.kind, gap.track), (uint32_t)gaps->count);
    }
}

static void write_gaps(const struct scene *scene, struct json *json)
{
    gap_array gaps = {0};
    struct map latest = {0};
    interval_array pauses = {0};
    gaps_add_paused(scene->is.capture, scene->is.chosen, &pauses);
    intervals_merge(&pauses);
    array_each (pause, &pauses)
        add_gap(scene, &gaps, &latest,
                (struct event){EVENT_PAUSE, .time_ns = pause->start_ns,
                               .duration_ns = pause->end_ns - pause->start_ns});
    interval_array left_out = {0};
    coverage_add_left_out(scene->is.capture, &left_out);
    array_each (stretch, &left_out)
        add_gap(scene, &gaps, &latest,
                (struct event){GAP_LEFT_OUT, .time_ns = stretch->start_ns,
                               .duration_ns = stretch->end_ns - stretch->start_ns});
    array_free(&left_out);
    array_each (gap, &scene->is.capture->gaps)
        if (gap->kind != EVENT_PAUSE)
            add_gap(scene, &gaps, &latest, *gap);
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
    array_free(&pauses);
    map_free(&latest);
}

static void write_messages(const struct scene *scene, struct json *json)
{
    static const char *const level_names[] = {"zone", "info", "warning", "error"};
    json_open_array(json, "messages");
    array_each (message, &scene->messages) {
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

static void write_found(const struct scene *scene, struct json *json)
{
    if (!scene->found.count || scene->is_omitted[OMITTED_FIND]) {
        json_null(json, "found");
        return;
    }
    json_open_object(json, "found");
    json_integer(json, "count", (int64_t)scene->found.count);
    json_integer(json, "total_ns", scene->found.total_ns);
    json_integer(json, "track", scene->found.track);
    json_integer(json, "start_ns", scene->found.longest.start_ns);
    json_integer(json, "end_ns", scene->found.longest.end_ns);
    json_close_object(json);
}

void scene_write_json(struct scene *scene, struct json *json)
{
    static const char *const omission_names[OMISSIONS] = {"samples", "spans", "notes", "find"};
    struct writing writing = {.scene = scene, .json = json};
    json_integer(json, "start_ns", scene->is.window.start_ns);
    json_integer(json, "end_ns", scene->is.window.end_ns);
    json_bool(json, "pending", scene->is_pending);
    json_open_array(json, "omitted");
    for (enum omission omission = 0; omission < OMISSIONS; omission++)
        if (scene->is_omitted[omission])
            json_string(json, NULL, omission_names[omission]);
    json_close_array(json);
    write_frames(scene, json);
    write_gaps(scene, json);
    write_tracks(&writing);
    lines_write(&scene->values, json, "values", true);
    write_messages(scene, json);
    write_found(scene, json);
    map_free(&writing.positions);
    array_free(&writing.labels);
}
