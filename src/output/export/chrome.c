/* Chrome's Trace Event Format, as Perfetto reads it. A selection is trimmed first, and then written whole. */
#include "analysis/frames/hang.h"
#include "analysis/query/coverage.h"
#include "analysis/query/stack_paths.h"
#include "analysis/query/walk.h"
#include "analysis/query/walk_entries.h"
#include "capture/read/event_order.h"
#include "import/core/importers.h"
#include "output/export/export.h"
#include "output/export/outline.h"
#include "output/export/trim.h"

#include <inttypes.h>
#include <math.h>

enum {
    FIRST_OWN_TID = 1 << 30 /* above any of Linux */
};

struct trace {
    struct capture *capture;
    struct json *json;
    i64_array tids; /* by track */
    ARRAY(struct whole_zone) twins;
    uint64_t span_count;

    const struct capture_series *series;
    struct paths paths;
    struct stack_paths stacks;
};

static const interval_array always = {.items = &(struct interval){0, INT64_MAX}, .count = 1};

/* In microseconds, to the nanosecond. */
static void write_time(struct json *json, const char *key, int64_t ns)
{
    char text[32];
    snprintf(text, sizeof text, "%" PRId64 ".%03d", ns / 1000, (int)(ns % 1000));
    json_spelled_number(json, key, text);
}

static void open_event(struct trace *trace, const char *phase, const char *name, uint32_t track,
                       int64_t time_ns)
{
    json_open_object(trace->json, NULL);
    json_string(trace->json, "ph", phase);
    json_string(trace->json, "name", name);
    json_integer(trace->json, "pid", MAX(trace->capture->tracks.items[track].is.pid, 0));
    json_integer(trace->json, "tid", trace->tids.items[track]);
    write_time(trace->json, "ts", time_ns);
}

static void write_name(struct trace *trace, const char *kind, uint32_t track, uint32_t name)
{
    if (!name)
        return;
    open_event(trace, "M", kind, track, 0);
    json_open_object(trace->json, "args");
    json_string(trace->json, "name", capture_text(trace->capture, name));
    json_close_object(trace->json);
    json_close_object(trace->json);
}

/* Each track needs a tid of its own, even where it has none or one that was used before. */
static void write_tracks(struct trace *trace)
{
    struct map taken = {0};
    array_extend(&trace->tids, trace->capture->tracks.count);
    for (uint32_t id = 1; id < trace->capture->tracks.count; id++) {
        const struct track *track = &trace->capture->tracks.items[id].is;
        int64_t tid = track->tid >= 0 && track->kind == TRACK_THREAD ? track->tid : FIRST_OWN_TID + id;
        for (int64_t own = FIRST_OWN_TID + id; map_get(&taken, (uint64_t)tid); own += ID_LIMIT)
            tid = own;
        map_put(&taken, (uint64_t)(trace->tids.items[id] = tid), true);
        write_name(trace, "process_name", id, track->process_name);
        write_name(trace, "thread_name", id, track->name);
    }
    map_free(&taken);
}

static void write_zone_event(struct trace *trace, const struct whole_zone *zone, const char *phase,
                             int64_t time_ns)
{
    struct site site = capture_site(trace->capture, zone->site);
    open_event(trace, phase, capture_text(trace->capture, site.name), zone->track, time_ns);
    if (site.category || *phase != 'X')
        json_string(trace->json, "cat",
                    site.category ? capture_text(trace->capture, site.category) : "async");
    if (*phase == 'X')
        write_time(trace->json, "dur", zone->end_ns - zone->start_ns);
    else
        json_integer(trace->json, "id", (int64_t)trace->span_count);
    if (!zone->is_finished) {
        json_open_object(trace->json, "args");
        json_bool(trace->json, "unfinished", true);
        json_close_object(trace->json);
    }
    json_close_object(trace->json);
}

static void write_twins(struct trace *trace)
{
    for (; trace->twins.count; trace->twins.count--)
        write_zone_event(trace, array_last(&trace->twins), "X", array_last(&trace->twins)->start_ns);
}

/* Zones come as they end, but of those with equal times the outer one must be written first. */
static void take_zone(void *context, const struct whole_zone *zone)
{
    struct trace *trace = context;
    const struct whole_zone *last = trace->twins.count ? array_last(&trace->twins) : NULL;
    if (last && (last->track != zone->track || last->start_ns != zone->start_ns ||
                 last->end_ns != zone->end_ns || last->depth <= zone->depth))
        write_twins(trace);
    array_push(&trace->twins, *zone);
}

static void take_span(void *context, const struct event *span)
{
    struct trace *trace = context;
    struct whole_zone zone = {span->track, span->subject, .start_ns = span->time_ns,
                              .end_ns = span->time_ns + span->duration_ns,
                              .is_finished = span->kind == EVENT_SPAN};
    bool is_async = trace->capture->tracks.items[span->track].is.kind == TRACK_ASYNC;
    trace->span_count++;
    write_zone_event(trace, &zone, is_async ? "b" : "X", zone.start_ns);
    if (is_async)
        write_zone_event(trace, &zone, "e", zone.end_ns);
}

/* Values become counters. Messages, and what was noted on a zone, become instants. */
static void take_note(void *context, const struct event *note)
{
    struct trace *trace = context;
    const struct capture *capture = trace->capture;
    bool is_value = note->kind == EVENT_INTEGER || note->kind == EVENT_REAL;
    double real;
    memcpy(&real, &note->value, sizeof real);
    if (note->kind > EVENT_ZONE_TEXT || (note->kind == EVENT_REAL && !isfinite(real)))
        return;
    uint32_t name =
        is_value ? capture_text_of_string(capture, note->subject) : capture_site(capture, note->subject).name;
    open_event(trace, is_value ? "C" : "i",
               note->kind == EVENT_MESSAGE ? (note->text ? note->text : "") : capture_text(capture, name),
               note->track, note->time_ns);
    json_open_object(trace->json, "args");
    if (note->kind == EVENT_INTEGER || note->kind == EVENT_ZONE_INTEGER)
        json_integer(trace->json, "value", (int64_t)note->value);
    else if (note->kind == EVENT_REAL || note->kind == EVENT_ZONE_REAL)
        json_real(trace->json, "value", real);
    else if (note->kind == EVENT_ZONE_TEXT)
        json_string(trace->json, "text", note->text);
    json_close_object(trace->json);
    json_close_object(trace->json);
}

/* As a zone, it would add to the totals. */
static void write_stretch(struct trace *trace, const char *name, const char *category,
                          const struct frame *frame)
{
    open_event(trace, "i", name,
               frame->track && frame->track < trace->tids.count ? frame->track : trace->tids.count > 1,
               frame->start_ns);
    json_string(trace->json, "s", "g");
    json_string(trace->json, "cat", category);
    json_open_object(trace->json, "args");
    json_integer(trace->json, "duration_ns", frame->duration_ns);
    json_close_object(trace->json);
    json_close_object(trace->json);
}

static void write_frames(struct trace *trace, const struct selection *selection)
{
    for (size_t position = 0; position < selection->numbers.count; position++) {
        char name[32];
        snprintf(name, sizeof name, "frame %zu", selection->numbers.items[position]);
        write_stretch(trace, name, CHROME_FRAME_CATEGORY, selected_frame(selection, position));
    }
    struct hang hang = hang_find(selection, 0);
    if (hang.is_stuck)
        write_stretch(trace, "hang", CHROME_HANG_CATEGORY, &hang.frame);
}

/* Without these, frames that lack their detail would read back as empty ones. */
static void write_kept(struct trace *trace, const struct selection *selection)
{
    struct coverage coverage = coverage_of(selection);
    if (coverage.left_out_ns && !coverage.kept.count)
        array_push(&coverage.kept,
                   (struct interval){selection->windows.items->start_ns, selection->windows.items->start_ns});
    array_each (stretch, &coverage.kept)
        if (coverage.left_out_ns)
            write_stretch(
                trace, "detail kept", CHROME_KEPT_CATEGORY,
                &(struct frame){stretch->start_ns, stretch->end_ns - stretch->start_ns, .track = 0});
    array_free(&coverage.kept);
}

static void take_entry(void *context, const struct entry *entry, uint32_t zone)
{
    (void)zone;
    struct trace *trace = context;
    json_open_object(trace->json, NULL);
    json_string(trace->json, "name", capture_text(trace->capture, trace->series->is.name));
    json_integer(trace->json, "tid", trace->tids.items[entry->track]);
    write_time(trace->json, "ts", entry->time_ns);
    if (entry->stack)
        json_integer(trace->json, "sf", stack_path(&trace->stacks, ROOT_PATH, entry->stack));
    json_spelled_number(trace->json, "weight",
                        spell_decimal(entry->weight / powl(10, trace->series->is.decimals)).text);
    json_string(trace->json, "unit", capture_text(trace->capture, trace->series->is.unit));
    if (entry->count != 1)
        json_integer(trace->json, "count", (int64_t)entry->count);
    json_close_object(trace->json);
}

static void write_samples(struct trace *trace)
{
    struct json *json = trace->json;
    paths_start(&trace->paths, trace->capture);
    trace->stacks.paths = &trace->paths;
    json_open_array(json, "samples");
    walk_entries(&(struct entry_walk){trace->capture, trace->series, &always, .on_entry = take_entry,
                                      .context = trace});
    json_close_array(json);
    json_open_object(json, "stackFrames");
    for (uint32_t id = 1; id < trace->paths.all.count; id++) {
        const struct path *path = &trace->paths.all.items[id];
        char key[16];
        snprintf(key, sizeof key, "%u", id);
        json_open_object(json, key);
        json_string(json, "name", paths_name(&trace->paths, id));
        json_string(json, "category",
                    capture_text(trace->capture, capture_site(trace->capture, path->site).category));
        if (path->parent)
            json_integer(json, "parent", path->parent);
        json_close_object(json);
    }
    json_close_object(json);
    stack_paths_free(&trace->stacks);
    paths_free(&trace->paths);
}

static int write_chrome(struct report *report)
{
    struct capture *trimmed = NULL;
    int rc = selection_find_frames(&report->selection);
    if (rc < 0 || (rc = trim_open(&trimmed, &report->selection)) < 0)
        return rc;
    struct trace trace = {trimmed ? trimmed : report->capture, .json = json_begin(report->results)};
    json_string(trace.json, "displayTimeUnit", "ns");
    json_open_array(trace.json, "traceEvents");
    write_tracks(&trace);
    walk_zones(&(struct walk){trace.capture, .windows = &always, .on_zone = take_zone, .context = &trace});
    write_twins(&trace);
    capture_visit_spans(trace.capture, 0, INT64_MAX, take_span, &trace);
    capture_visit_notes(trace.capture, 0, INT64_MAX, take_note, &trace);
    write_frames(&trace, &report->selection);
    write_kept(&trace, &report->selection);
    json_close_array(trace.json);
    trace.series = report->query->series         ? capture_find_series(trace.capture, report->query->series)
                   : trace.capture->series.count ? trace.capture->series.items
                                                 : NULL;
    if (trace.series)
        write_samples(&trace);
    json_finish(trace.json);
    array_free(&trace.tids);
    array_free(&trace.twins);
    capture_close(trimmed);
    return 0;
}

/* Other programs may begin alike, but go on differently. */
static bool wrote_chrome(const char *head, size_t bytes)
{
    (void)bytes;
    static const char start[] = "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", event[] = "{\"ph\":\"";
    return !strncmp(head, start, strlen(start)) &&
           (head[strlen(start)] == ']' || !strncmp(head + strlen(start), event, strlen(event)));
}

const struct exporter chrome_exporter = {
    "chrome", {".json"}, .write_timeline = write_chrome, .wrote = wrote_chrome};
