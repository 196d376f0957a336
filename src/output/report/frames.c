#include "analysis/frames/gpu_times.h"
#include "analysis/query/coverage.h"
#include "analysis/query/percentile.h"
#include "base/units.h"
#include "output/report/frame_charts.h"
#include "output/report/hangs.h"
#include "output/report/loops.h"
#include "output/report/requests.h"
#include "output/report/table.h"

enum {
    TEXT_ROWS = 10
};

static const struct {
    const char *key, *heading;
} part_columns[FRAME_PARTS] = {{"cpu_ns", "CPU"},
                               {"gpu_ns", "GPU"},
                               {"gpu_wait_ns", "Wait for GPU"},
                               {"display_wait_ns", "Wait for display"}};

static int64_t p999_of(const i64_array *sorted)
{
    return sorted->items[(sorted->count * 999 + 999) / 1000 - 1];
}

/* The mean time of the slowest frames, of which there is at least one. */
static double slowest_percent_ns(const i64_array *sorted)
{
    size_t count = (sorted->count + 99) / 100;
    double sum_ns = 0;
    for (size_t at = sorted->count - count; at < sorted->count; at++)
        sum_ns += (double)sorted->items[at];
    return sum_ns / (double)count;
}

static void write_summary(struct report *report, const i64_array *sorted)
{
    static const struct {
        const char *key;
        unsigned percent;
    } percentiles[] = {{"p50_ns", 50}, {"p95_ns", 95}, {"p99_ns", 99}, {"max_ns", 100}};
    const struct selection *selection = &report->selection;
    struct json *json = report_json(report);
    json_integer(json, "count", (int64_t)sorted->count);
    if (sorted->count)
        json_integer(json, "worst", (int64_t)selection->numbers.items[selection_worst(selection)]);
    else
        json_null(json, "worst");
    for (size_t i = 0; i < COUNT_OF(percentiles); i++) {
        if (sorted->count)
            json_integer(json, percentiles[i].key,
                         percentile_of_sorted(sorted->items, sorted->count, percentiles[i].percent));
        else
            json_null(json, percentiles[i].key);
    }
    if (sorted->count) {
        json_integer(json, "p999_ns", p999_of(sorted));
        json_integer(json, "low_1_percent_ns", (int64_t)slowest_percent_ns(sorted));
    } else {
        json_null(json, "p999_ns");
        json_null(json, "low_1_percent_ns");
    }
    json_string(json, "source", selection->frames.origin);
    json_integer(json, "left_out", (int64_t)selection->frames.left_out);
}

static void write_rows(struct report *report, const size_t *numbers, size_t count, int64_t median_ns,
                       const struct frame_parts *parts)
{
    struct table table = table_begin(report, "frames");
    table_column(&table, "index", "Frame");
    table_column(&table, "start_ns", "Start");
    table_column(&table, "duration_ns", "Duration");
    table_column(&table, NULL, "Against p50");
    for (size_t part = 0; parts && part < FRAME_PARTS; part++)
        table_column(&table, part_columns[part].key, part_columns[part].heading);
    const struct selection *selection = &report->selection;
    if (selection->is_thinned) {
        table_column(&table, "detail", NULL);
        table_column(&table, "averaged", NULL);
        table_column(&table, NULL, "Detail");
    }
    for (size_t i = 0; i < count; i++) {
        const struct frame *frame = &selection->frames.all.items[numbers[i]];
        char ratio[32] = "";
        if (median_ns)
            snprintf(ratio, sizeof ratio, "%.1fx", (double)frame->duration_ns / (double)median_ns);
        cell_integer(&table, (int64_t)numbers[i]);
        cell_time(&table, frame->start_ns);
        cell_duration(&table, frame->duration_ns);
        cell_text(&table, ratio);
        for (size_t part = 0; parts && part < FRAME_PARTS; part++) {
            if (parts[numbers[i]].ns[part] < 0)
                cell_null(&table);
            else
                cell_duration(&table, parts[numbers[i]].ns[part]);
        }
        if (selection->is_thinned) {
            bool has_detail = frame_has_detail(&selection->kept, frame);
            cell_bool(&table, has_detail);
            cell_bool(&table, frame->is_averaged);
            cell_text(&table, has_detail ? "kept"
                              : intervals_overlap(&selection->kept, frame->start_ns + 1, frame_end_ns(frame))
                                  ? "in part"
                                  : "left out");
        }
    }
    table_end(&table);
}

static int compare_worst_first(const void *first, const void *second, void *frames)
{
    const struct frame *all = frames;
    size_t a = *(const size_t *)first, b = *(const size_t *)second;
    return all[a].duration_ns != all[b].duration_ns ? COMPARE(all[b].duration_ns, all[a].duration_ns)
                                                    : COMPARE(a, b);
}

static void write_worst(struct report *report, int64_t least_ns, size_t count, int64_t median_ns,
                        const struct frame_parts *parts)
{
    const struct selection *selection = &report->selection;
    ARRAY(size_t) worst = {0};
    array_reserve(&worst, count);
    array_each (number, &selection->numbers)
        if (selection->frames.all.items[*number].duration_ns >= least_ns)
            array_push(&worst, *number);
    qsort_r(worst.items, worst.count, sizeof *worst.items, compare_worst_first, selection->frames.all.items);
    report_line(report, "The worst frame%s", plural(count));
    write_rows(report, worst.items, MIN(count, worst.count), median_ns, parts);
    array_free(&worst);
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static struct spelled spell_median(const struct selection *selection, const struct frame_parts *parts,
                                   enum frame_part part)
{
    i64_array known = {0};
    array_each (number, &selection->numbers)
        if (parts[*number].ns[part] >= 0)
            array_push(&known, parts[*number].ns[part]);
    array_sort(&known, compare_times);
    struct spelled median = known.count ? spell_duration(percentile_of_sorted(known.items, known.count, 50))
                                        : (struct spelled){"unknown"};
    array_free(&known);
    return median;
}

static void write_text(struct report *report, const i64_array *sorted, const struct frame_parts *parts)
{
    const struct selection *selection = &report->selection;
    int64_t median_ns = percentile_of_sorted(sorted->items, sorted->count, 50);
    report->has_told_frames = true;
    report_line(report, "%s frame%s, from %s", spell_count(sorted->count).text, plural(sorted->count),
                selection->frames.origin);
    report_line(report, "p50 %s   p95 %s   p99 %s   p99.9 %s   worst %s (frame %zu)",
                spell_duration(median_ns).text,
                spell_duration(percentile_of_sorted(sorted->items, sorted->count, 95)).text,
                spell_duration(percentile_of_sorted(sorted->items, sorted->count, 99)).text,
                spell_duration(p999_of(sorted)).text, spell_duration(*array_last(sorted)).text,
                selection->numbers.items[selection_worst(selection)]);
    double low_ns = MAX(slowest_percent_ns(sorted), 1);
    report_line(report,
                "1 %% low %.1f fps: the slowest 1 %% of the frames take %s on average. One in a thousand "
                "exceeds p99.9.",
                (double)SECOND_NS / low_ns, spell_duration((int64_t)low_ns).text);
    if (parts)
        report_line(report, "At p50: CPU %s, GPU %s, waiting for the GPU %s, waiting for the display %s",
                    spell_median(selection, parts, PART_CPU).text,
                    spell_median(selection, parts, PART_GPU).text,
                    spell_median(selection, parts, PART_GPU_WAIT).text,
                    spell_median(selection, parts, PART_DISPLAY_WAIT).text);
    report_pace(report);
    report_line(report, "%s", "");
    chart_strip(report, sorted);
    report_line(report, "%s", "");
    chart_histogram(report, sorted);
    report_line(report, "%s", "");
    size_t shown = report_row_limit(report, sorted->count, TEXT_ROWS);
    write_worst(report, sorted->items[sorted->count - shown], shown, median_ns, parts);
    report_line(report, "%s", "");
    report_found_loops(report, "frames");
    report_suggest(report, "To explain the spikes", "why", "");
}

static void write_hang(struct report *report)
{
    struct hang hang = hang_find(&report->selection, 0);
    if (!hang.frame.track)
        return;
    report_hang(report, &hang);
    report_line(report, "%s", "");
    if (report_is(report, FORMAT_CSV) && hang.is_stuck)
        report_warn(report, "frame %zu has no row, since it had not ended after %s", hang.number,
                    spell_duration(hang.frame.duration_ns).text);
    if (!report_is(report, FORMAT_JSON))
        return;
    struct json *json = report_json(report);
    json_open_object(json, "hang");
    json_integer(json, "frame", (int64_t)hang.number);
    json_integer(json, "start_ns", hang.frame.start_ns);
    json_integer(json, "duration_ns", hang.frame.duration_ns);
    json_bool(json, "stuck", hang.is_stuck);
    json_close_object(json);
}

static int write_frames(struct report *report)
{
    const struct selection *selection = &report->selection;
    i64_array sorted = {0};
    report->covers = COVERS_FRAMES;
    selection_sorted_durations(selection, &sorted);
    if (report_is(report, FORMAT_JSON))
        write_summary(report, &sorted);
    write_hang(report);
    report_other_loops(report, "frames");
    report_loops_json(report);
    struct frame_parts *parts = gpu_times_of(selection);
    if (!report_is(report, FORMAT_TEXT))
        write_rows(report, selection->numbers.items, report_row_limit(report, sorted.count, 0), 0, parts);
    else if (sorted.count)
        write_text(report, &sorted, parts);
    else
        report_no_frames(report);
    if (selection->frames.left_out)
        report_warn(report, "left out %s frame%s that overlap%s a pause, a stop or lost marks",
                    spell_count(selection->frames.left_out).text, plural(selection->frames.left_out),
                    selection->frames.left_out == 1 ? "s" : "");
    report_requests(report);
    free(parts);
    array_free(&sorted);
    return 0;
}

const struct report_kind frames_report = {"frames", "show frame times and the worst frames",
                                          OPTIONS_SHARED | OPTIONS_LIMIT, true, write_frames};
