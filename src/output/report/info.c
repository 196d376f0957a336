#include "analysis/loops/capture_loops.h"
#include "analysis/query/coverage.h"
#include "analysis/query/gaps.h"
#include "analysis/query/tracks.h"
#include "analysis/query/walk.h"
#include "analysis/stats/measure.h"
#include "base/units.h"
#include "capture/codec/totals.h"
#include "output/report/table.h"

enum {
    TEXT_ROWS = 20
};

static void write_scripts(struct report *report)
{
    static const char *const languages[] = {SCRIPT_CATEGORIES};
    struct json *json = report_is(report, FORMAT_JSON) ? report_json(report) : NULL;
    if (json)
        json_open_array(json, "scripts");
    for (size_t i = 0; i < COUNT_OF(languages); i++) {
        char *key = string_format(PROPERTY_SCRIPT_STACKS "%s", languages[i]), *rest;
        const char *counts = capture_property(report->capture, key);
        free(key);
        if (!counts)
            continue;
        long long found = strtoll(counts, &rest, 10), missed = strtoll(rest, NULL, 10);
        report_line(report, "%-11s %s stacks: %lld read, %lld missed", "Scripts", languages[i], found,
                    missed);
        if (!json)
            continue;
        json_open_object(json, NULL);
        json_string(json, "language", languages[i]);
        json_integer(json, "read", found);
        json_integer(json, "missed", missed);
        json_close_object(json);
    }
    if (json)
        json_close_array(json);
}

static void write_overview(struct report *report)
{
    static const char *const properties[][2] = {{"title", "Program"},     {"started", "Started"},
                                                {"clock", "Clock"},       {"sampler", "Sampler"},
                                                {"no_stack", "No stack"}, {"writer", "Written by"}};
    const struct capture *capture = report->capture;
    const struct selection *selection = &report->selection;
    const char *hz = capture_property(capture, "hz"),
               *frames_hz = capture_property(capture, PROPERTY_FRAMES_HZ);
    if (report_is(report, FORMAT_JSON)) {
        struct json *json = report_json(report);
        json_string(json, "format", capture->format ? capture->format : "judder");
        json_bool(json, "complete", capture->is_complete);
        json_integer(json, "duration_ns", capture->duration_ns);
        json_integer(json, "frames", (int64_t)selection->numbers.count);
        if (hz)
            json_integer(json, "hz", strtol(hz, NULL, 10));
        if (frames_hz)
            json_integer(json, PROPERTY_FRAMES_HZ, strtol(frames_hz, NULL, 10));
        json_string(json, "default_series", measure_series_name(capture, &(struct query){0}));
        json_integer(json, "file_bytes", (int64_t)capture->file_bytes);
        for (size_t i = 0; i < COUNT_OF(properties); i++)
            json_string(json, properties[i][0], capture_property(capture, properties[i][0]));
    }
    report_line(report, "%-11s %s (%s, %s)", "Capture", capture->path,
                capture->format ? capture->format : spell_size(capture->file_bytes).text,
                capture->is_complete ? "complete" : "incomplete");
    for (size_t i = 0; i < COUNT_OF(properties); i++)
        if (capture_property(capture, properties[i][0]))
            report_line(report, "%-11s %s", properties[i][1], capture_property(capture, properties[i][0]));
    if (hz)
        report_line(report, "%-11s %s Hz, %s missed", "Samples", hz,
                    spell_count(gaps_sum(capture, &selection->windows, NULL).samples).text);
    if (hz && frames_hz && strcmp(hz, frames_hz) != 0)
        report_line(report, "%-11s %s Hz in Java threads", "", frames_hz);
    write_scripts(report);
    report_line(report, "%-11s %s", "Duration", spell_duration(capture->duration_ns).text);
    report->has_told_frames = true;
    report_line(report, "%-11s %s%s%s", "Frames", spell_count(selection->numbers.count).text,
                selection->frames.origin ? ", from " : "",
                selection->frames.origin ? selection->frames.origin : "");
}

static void add_series(struct table *table, const char *name, const char *unit, struct total total,
                       int64_t divisor)
{
    cell_text(table, name);
    cell_text(table, unit);
    cell_count(table, total.count);
    long double amount = (long double)total.amount / divisor;
    cell_value(table, amount, divisor > 1, spell_amount(amount, unit).text);
}

static struct total total_of(struct report *report, const struct capture_series *series)
{
    struct total total = {series ? series->count : 0, series ? series->total : 0};
    if (report->covers == COVERS_TOTALS)
        return capture_sum_totals(report->capture, series, STATE_USER, STATE_ALLOCATED);
    if (!series)
        walk_summarize_zones(report->capture, &total.count, &total.amount);
    return total;
}

static void write_series(struct report *report)
{
    report->covers =
        report->selection.is_thinned && report->capture->totals.count ? COVERS_TOTALS : COVERS_KEPT;
    struct total zones = total_of(report, NULL);
    struct table table = table_begin(report, "series");
    table_column(&table, "name", "Series");
    table_column(&table, "unit", NULL);
    table_column(&table, "count", "Count");
    table_column(&table, "total", "Total");
    if (zones.count || report->capture->series.count)
        report_line(report, "%s", "");
    if (zones.count)
        add_series(&table, "zones", "ns", zones, 1);
    array_each (series, &report->capture->series)
        add_series(&table, capture_text(report->capture, series->is.name),
                   capture_text(report->capture, series->is.unit), total_of(report, series),
                   series_divisor(&series->is));
    table_end(&table);
}

static void add_found_loops(struct table *table, const struct capture_loops *found, size_t count)
{
    const struct capture *capture = table->report->capture;
    for (const struct loop_facts *loop = found->all.items; count--; loop++) {
        event_array turns = {0};
        capture_loops_add_frames(found, capture, loop, &(size_t){0}, &turns);
        cell_count(table, turns.count);
        cell_text(table, mark_source_names[MARK_TURN]);
        cell_text(table, loop->name);
        cell_text(table, turns.count ? track_name(capture, turns.items->track) : NULL);
        array_free(&turns);
    }
}

static void write_loops(struct report *report)
{
    const struct capture_loops *found = report->selection.frames.progress.found;
    loop_array loops = {0};
    frames_list_loops(report->capture, &loops);
    size_t count = loops.count + (found ? found->all.count : 0),
           shown = report_row_limit(report, count, TEXT_ROWS);
    struct table table = table_begin(report, "loops");
    table_column(&table, "marks", "Marks");
    table_column(&table, "source", "Source");
    table_column(&table, "name", "Loop");
    table_column(&table, "thread", "Thread");
    for (const struct loop *loop = loops.items; loop && loop < loops.items + MIN(shown, loops.count);
         loop++) {
        cell_count(&table, loop->mark_count);
        cell_text(&table, mark_source_names[loop->source]);
        cell_text(&table, loop->name ? capture_text(report->capture, loop->name) : NULL);
        cell_text(&table, track_name(report->capture, loop->track));
    }
    if (found && shown > loops.count)
        add_found_loops(&table, found, shown - loops.count);
    if (shown)
        report_line(report, "%s", "");
    table_end(&table);
    report_rest(report, shown, count, "loop");
    array_free(&loops);
}

static void cell_number(struct table *table, int64_t number)
{
    if (number == NO_NUMBER)
        cell_null(table);
    else
        cell_integer(table, number);
}

/* The recorder may hear of a process's threads in any order. */
static void put_first_threads_first(const struct capture *capture, u32_array *listed)
{
    struct map firsts = {0}; /* by process, its first position plus 1 */
    for (uint32_t at = 0; at < listed->count; at++) {
        uint32_t number = listed->items[at];
        const struct track *track = &capture->tracks.items[number].is;
        uint32_t first = map_get(&firsts, track->process + UINT64_C(1));
        if (!first) {
            map_put(&firsts, track->process + UINT64_C(1), at + 1);
        } else if (track->tid == track->pid &&
                   capture->tracks.items[listed->items[first - 1]].is.tid != track->pid) {
            listed->items[at] = listed->items[first - 1];
            listed->items[first - 1] = number;
        }
    }
    map_free(&firsts);
}

/* Threads are listed apart from the tracks that the system knows nothing of. */
static void write_tracks(struct report *report, bool are_threads)
{
    const struct capture *capture = report->capture;
    u32_array listed = {0};
    for (uint32_t track = 1; track < capture->tracks.count; track++)
        if ((capture->tracks.items[track].is.kind == TRACK_THREAD) == are_threads &&
            !(report->selection.is_thinned &&
              capture->tracks.items[track].is.name == capture->unknown_text) &&
            selection_has_track(&report->selection, track))
            array_push(&listed, track);
    if (are_threads)
        put_first_threads_first(capture, &listed);
    size_t shown = report_row_limit(report, listed.count, TEXT_ROWS);
    struct table table = table_begin(report, are_threads ? "threads" : "tracks");
    table_column(&table, "pid", "PID");
    table_column(&table, are_threads ? "tid" : "kind", are_threads ? "TID" : "Kind");
    table_column(&table, "process", "Process");
    table_column(&table, "name", are_threads ? "Thread" : "Track");
    for (size_t i = 0; i < shown && i < listed.count; i++) {
        const struct track *track = &capture->tracks.items[listed.items[i]].is;
        cell_number(&table, track->pid);
        if (are_threads)
            cell_number(&table, track->tid);
        else
            cell_text(&table, track_kind_name(track->kind));
        cell_text(&table, capture_text(capture, track->process_name));
        cell_text(&table, capture_text(capture, track->name));
    }
    if (shown)
        report_line(report, "%s", "");
    table_end(&table);
    report_rest(report, shown, listed.count, are_threads ? "thread" : "track");
    array_free(&listed);
}

/* JSON has them under "detail". */
static void write_kept(struct report *report)
{
    const struct frames *frames = &report->selection.frames;
    struct coverage coverage = coverage_of(&report->selection);
    size_t shown = report_row_limit(report, coverage.kept.count, TEXT_ROWS);
    struct table table = table_begin(report, NULL);
    table_column(&table, NULL, "Detail from");
    table_column(&table, NULL, "For");
    table_column(&table, NULL, "Frames");
    for (size_t i = 0; i < shown; i++) {
        struct interval kept = coverage.kept.items[i];
        size_t first = frames_first_after(frames, kept.start_ns),
               end = frames_first_after(frames, kept.end_ns);
        char numbers[48] = "";
        if (first < end)
            snprintf(numbers, sizeof numbers, "%zu-%zu", first, end - 1);
        cell_time(&table, kept.start_ns);
        cell_duration(&table, kept.end_ns - kept.start_ns);
        cell_text(&table, numbers);
    }
    if (shown)
        report_line(report, "%s", "");
    table_end(&table);
    report_rest(report, shown, coverage.kept.count, "part");
    array_free(&coverage.kept);
}

static int write_info(struct report *report)
{
    /* CSV has room for one table. */
    if (!report_is(report, FORMAT_CSV)) {
        write_overview(report);
        write_series(report);
        write_loops(report);
    }
    write_tracks(report, true);
    if (!report_is(report, FORMAT_CSV))
        write_tracks(report, false);
    if (report_is(report, FORMAT_TEXT) && report->selection.is_thinned)
        write_kept(report);
    return 0;
}

const struct report_kind info_report = {"info", "show what a capture holds", OPTIONS_SHARED | OPTIONS_LIMIT,
                                        true, write_info};
