#include "analysis/heap/heap_summary.h"
#include "analysis/query/coverage.h"
#include "analysis/query/gaps.h"
#include "base/units.h"
#include "capture/codec/totals.h"
#include "capture/read/series_reader.h"
#include "output/report/frame_charts.h"
#include "output/report/site_names.h"
#include "output/report/table.h"

enum {
    TEXT_ROWS = 5,
    STRETCHES = 500,
};

static size_t frame_at(const struct selection *selection, int64_t time_ns)
{
    for (size_t position = 0; position < selection->numbers.count; position++)
        if (selected_frame(selection, position)->start_ns <= time_ns &&
            time_ns < frame_end_ns(selected_frame(selection, position)))
            return selection->numbers.items[position];
    return SIZE_MAX;
}

static void json_amount(struct json *json, struct heap_amount amount)
{
    json_integer(json, "count", (int64_t)amount.count);
    json_integer(json, "bytes", amount.bytes);
}

static void write_json_totals(struct report *report, const struct heap_summary *summary)
{
    struct json *json = report_json(report);
    size_t frame = frame_at(&report->selection, summary->peak_ns);
    json_amount(json, summary->allocated);
    json_integer(json, "interval_bytes", (int64_t)capture_alloc_interval(report->capture));
    json_open_object(json, "temporary");
    json_amount(json, summary->temporary);
    json_close_object(json);
    json_open_object(json, "leaked");
    json_amount(json, summary->leaked);
    json_close_object(json);
    json_open_object(json, "peak");
    json_amount(json, summary->peak);
    json_integer(json, "time_ns", summary->peak_ns);
    if (frame == SIZE_MAX)
        json_null(json, "frame");
    else
        json_integer(json, "frame", (int64_t)frame);
    json_close_object(json);
}

static void write_text_totals(struct report *report, const struct heap_summary *summary)
{
    uint64_t interval = capture_alloc_interval(report->capture);
    size_t frame = frame_at(&report->selection, summary->peak_ns);
    char *in_frame = frame == SIZE_MAX ? string_copy("") : string_format(", in frame %zu", frame);
    if (interval)
        report_line(report, "These are estimates, from one allocation in every %s.",
                    spell_size(interval).text);
    bool is_of_jvm = capture_is_of_jvm(report->capture);
    bool has_dropped =
        gaps_sum(report->capture, &(interval_array){&(struct interval){0, INT64_MAX}, 1, 1}, NULL).events;
    char *temporary = string_format(", of which %s temporary", spell_count(summary->temporary.count).text);
    report_line(report, "%s allocation%s of %s in all%s.", spell_count(summary->allocated.count).text,
                plural(summary->allocated.count), spell_size((uint64_t)summary->allocated.bytes).text,
                is_of_jvm ? "" : temporary);
    report_line(report, "The peak was %s in %s block%s, after %s%s.",
                spell_size((uint64_t)summary->peak.bytes).text, spell_count(summary->peak.count).text,
                plural(summary->peak.count), spell_duration(summary->peak_ns).text, in_frame);
    if (summary->leaked.count)
        report_line(report, "%s in %s block%s leaked: still live at exit.",
                    spell_size((uint64_t)summary->leaked.bytes).text, spell_count(summary->leaked.count).text,
                    plural(summary->leaked.count));
    else if (is_of_jvm)
        report_line(
            report,
            "Java objects are live until they are collected, and never count as leaked or temporary.");
    else if (!has_dropped)
        report_line(report, "No process has exited with any of them live.");
    if (has_dropped && !is_of_jvm)
        report_line(report, "Events were dropped, so blocks from before then are not known to have leaked.");
    free(temporary);
    free(in_frame);
}

static struct heap_amount total_in(struct capture *capture, enum entry_state state)
{
    struct total total = capture_sum_totals(capture, capture_heap(capture), state, state);
    return (struct heap_amount){.count = total.count, .bytes = total.amount};
}

/* The rest of the report knows only the blocks that a thinned capture has kept. */
static void write_whole_run(struct report *report)
{
    const struct query *query = report->query;
    if (selection_has_totals(&report->selection) && !query->label && !query->threads.count) {
        struct heap_amount allocated = total_in(report->capture, STATE_ALLOCATED),
                           leaked = total_in(report->capture, STATE_LEAKED);
        bool has_leaks = leaked.count || !capture_is_of_jvm(report->capture);
        report_line(report, "The whole run made %s allocation%s of %s%s%s.",
                    spell_count(allocated.count).text, plural(allocated.count),
                    spell_size((uint64_t)allocated.bytes).text, has_leaks ? ", and leaked " : "",
                    has_leaks ? spell_size((uint64_t)leaked.bytes).text : "");
        report_line(report, "%s", "");
        if (report_is(report, FORMAT_JSON)) {
            struct json *json = report_json(report);
            json_open_object(json, "whole_run");
            json_amount(json, allocated);
            json_open_object(json, "leaked");
            json_amount(json, leaked);
            json_close_object(json);
            json_close_object(json);
        }
    }
    report_line(report, "Of the blocks that were allocated while detail was kept:");
}

static void write_chart(struct report *report, const struct heap_summary *summary)
{
    int64_t sizes[CHART_COLUMNS], top = 0;
    size_t columns = 0;
    array_each (stretch, &summary->stretches) {
        sizes[columns++] = stretch->largest;
        top = MAX(top, stretch->largest);
    }
    if (!top)
        return;
    const interval_array *windows = &report->selection.windows;
    report_line(report, "%s", "");
    chart_columns(report, sizes, columns, top, spell_size((uint64_t)top).text);
    report_line(report, "%12sthe heap from %s to %s", "", spell_duration(windows->items[0].start_ns).text,
                spell_duration(MIN(array_last(windows)->end_ns, report->capture->duration_ns)).text);
}

static void write_sizes(struct report *report, const struct heap_summary *summary)
{
    struct table table = table_begin(report, "sizes");
    table_column(&table, "start_ns", NULL);
    table_column(&table, "largest", NULL);
    table_column(&table, "last", NULL);
    array_each (stretch, &summary->stretches) {
        cell_integer(&table, stretch->start_ns);
        cell_integer(&table, stretch->largest);
        cell_integer(&table, stretch->last);
    }
    table_end(&table);
}

static void write_sites(struct report *report, const char *key, const char *heading,
                        const heap_site_array *sites)
{
    const struct capture *capture = report->capture;
    size_t shown = report_row_limit(report, sites->count, TEXT_ROWS);
    struct table table = table_begin(report, key);
    table_column(&table, "bytes", heading);
    table_column(&table, "count", "Blocks");
    table_column(&table, "name", NULL);
    table_column(&table, "file", NULL);
    table_column(&table, "line", NULL);
    table_column(&table, NULL, "Allocated in");
    if (shown)
        report_line(report, "%s", "");
    for (size_t i = 0; i < shown; i++) {
        struct site site = capture_site(capture, sites->items[i].site);
        char *place = site_spell(capture, site);
        cell_amount(&table, sites->items[i].amount.bytes, "bytes");
        cell_count(&table, sites->items[i].amount.count);
        cell_text(&table, capture_text(capture, site.name));
        cell_text(&table, site.file ? capture_text(capture, site.file) : NULL);
        cell_integer(&table, site.line);
        cell_text(&table, place);
        free(place);
    }
    table_end(&table);
    report_rest(report, shown, sites->count, "place");
}

static void write_growths(struct report *report, const struct heap_summary *summary)
{
    size_t shown = report_row_limit(report, summary->growths.count, TEXT_ROWS);
    struct table table = table_begin(report, "zones");
    name_array names = {0};
    table_column(&table, "name", NULL);
    table_column(&table, "growth", "Growth");
    table_column(&table, "self", "Its own");
    table_column(&table, "allocated", "Allocated");
    table_column(&table, "freed", "Freed");
    table_column(&table, "path", "Zone");
    if (shown)
        report_line(report, "%s", "");
    for (size_t i = 0; i < shown; i++) {
        const struct zone_growth *growth = &summary->growths.items[i];
        paths_names(&summary->zones, growth->path, &names);
        cell_text(&table, *array_last(&names));
        cell_amount(&table, growth->allocated - growth->freed, "bytes");
        cell_amount(&table, growth->self, "bytes");
        cell_amount(&table, growth->allocated, "bytes");
        cell_amount(&table, growth->freed, "bytes");
        cell_path(&table, &names);
    }
    table_end(&table);
    report_rest(report, shown, summary->growths.count, "zone");
    array_free(&names);
}

static int write_heap(struct report *report)
{
    struct heap_summary summary;
    bool is_text = report_is(report, FORMAT_TEXT);
    int rc = heap_summarize(&summary, &report->selection, is_text ? CHART_COLUMNS : STRETCHES);
    if (rc < 0)
        return rc;
    if (!report_is(report, FORMAT_CSV) && report->selection.is_thinned)
        write_whole_run(report);
    if (!report_is(report, FORMAT_CSV))
        (is_text ? write_text_totals : write_json_totals)(report, &summary);
    (is_text ? write_chart : write_sizes)(report, &summary);
    /* CSV has room for one table. */
    if (!report_is(report, FORMAT_CSV)) {
        write_sites(report, "holders", "At the peak", &summary.holders);
        write_sites(report, "leaks", "Leaked", &summary.leakers);
        write_growths(report, &summary);
    }
    report_line(report, "%s", "");
    if (report->selection.is_thinned)
        report_suggest(report, "For the whole run's allocs, leaks or temporary", "stats", "--of allocs");
    report_suggest(report, "For whole stacks, of allocs, peak, leaks or temporary", "stats",
                   "--of peak --view tree");
    heap_summary_free(&summary);
    return 0;
}

const struct report_kind heap_report = {"heap", "show the heap's growth, peak and leaks",
                                        OPTIONS_SHARED | OPTIONS_HEAP | OPTIONS_LIMIT, true, write_heap};
