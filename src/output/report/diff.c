#include "analysis/stats/diff.h"

#include "analysis/query/percentile.h"
#include "output/report/stats.h"

#include <math.h>

enum {
    MAX_BINS = 8,
    BAR_COLUMNS = 20,
};

static const char *const side_names[SIDES] = {"old", "new"};
static const struct {
    const char *key, *heading;
    unsigned percent;
} ranks[] = {{"p50_ns", "p50", 50}, {"p95_ns", "p95", 95}, {"p99_ns", "p99", 99}, {"max_ns", "Max", 100}};

/* The frames of both sides, in bins of equal ratio. */
struct histogram {
    size_t bins;
    int64_t edges_ns[MAX_BINS + 1];
    size_t counts[SIDES][MAX_BINS];
};

static struct histogram histogram_of(const struct stats *stats)
{
    const i64_array *old = &stats->sides[SIDE_OLD].durations, *new_side = &stats->sides[SIDE_NEW].durations;
    if (!old->count || !new_side->count)
        return (struct histogram){0};
    int64_t shortest_ns = MIN(old->items[0], new_side->items[0]),
            longest_ns = MAX(*array_last(old), *array_last(new_side));
    double least = (double)MAX(shortest_ns, 1), ratio = (double)MAX(longest_ns, 1) / least;
    /* Bins narrower than two percent would have equal labels. */
    struct histogram histogram = {MIN(MAX_BINS, 1 + (size_t)(log(ratio) / log(1.02))),
                                  .edges_ns = {shortest_ns}};
    for (size_t bin = 1; bin <= histogram.bins; bin++)
        histogram.edges_ns[bin] = bin == histogram.bins
                                      ? longest_ns
                                      : (int64_t)(least * pow(ratio, (double)bin / (double)histogram.bins));
    for (enum side side = 0; side < SIDES; side++) {
        size_t bin = 0;
        array_each (duration, &stats->sides[side].durations) {
            while (*duration > histogram.edges_ns[bin + 1])
                bin++;
            histogram.counts[side][bin]++;
        }
    }
    return histogram;
}

static long double rank_of(const i64_array *durations, unsigned percent)
{
    return durations->count ? (long double)percentile_of_sorted(durations->items, durations->count, percent)
                            : NAN;
}

static long double mean_of(const i64_array *durations)
{
    long double sum = 0;
    array_each (duration, durations)
        sum += *duration;
    return roundl(sum / durations->count);
}

static void json_duration(struct json *json, const char *key, long double ns)
{
    if (isnan(ns))
        json_null(json, key);
    else
        json_integer(json, key, (int64_t)ns);
}

static void write_json(struct report *report, const struct stats *stats)
{
    struct json *json = report_json(report);
    json_bool(json, "per_frame", stats->is_per_frame);
    json_string(json, "compare", stats->compared);
    for (enum side side = 0; side < SIDES; side++) {
        const struct stats_side *of = &stats->sides[side];
        json_open_object(json, side_names[side]);
        json_string(json, "title", of->title);
        json_string(json, "file", of->file);
        stats_json_overall(report, stats, "value", (int)side);
        json_integer(json, "frames", (int64_t)of->frames.count);
        json_duration(json, "mean_ns", mean_of(&of->durations));
        for (size_t i = 0; i < COUNT_OF(ranks); i++)
            json_duration(json, ranks[i].key, rank_of(&of->durations, ranks[i].percent));
        json_close_object(json);
    }
    struct histogram histogram = histogram_of(stats);
    json_open_array(json, "histogram");
    for (size_t bin = 0; bin < histogram.bins; bin++) {
        json_open_object(json, NULL);
        json_integer(json, "from_ns", histogram.edges_ns[bin]);
        json_integer(json, "to_ns", histogram.edges_ns[bin + 1]);
        for (enum side side = 0; side < SIDES; side++)
            json_integer(json, side_names[side], (int64_t)histogram.counts[side][bin]);
        json_close_object(json);
    }
    json_close_array(json);
}

static void print_sides(struct report *report, const struct stats *stats)
{
    struct table table = table_begin(report, NULL);
    bool has_frames = stats->sides[SIDE_OLD].frames.count || stats->sides[SIDE_NEW].frames.count;
    table_column(&table, NULL, "");
    table_column(&table, NULL, has_frames ? "Frames" : NULL);
    table_column(&table, NULL, has_frames ? "Mean" : NULL);
    for (size_t i = 0; i < COUNT_OF(ranks); i++) {
        table_column(&table, NULL, has_frames ? ranks[i].heading : NULL);
        array_last(&table.columns)->is_optional = ranks[i].percent == 95;
    }
    table_column(&table, NULL, "Capture");
    for (enum side side = 0; side < SIDES; side++) {
        const struct stats_side *of = &stats->sides[side];
        cell_text(&table, side ? "New" : "Old");
        cell_count(&table, of->frames.count);
        for (size_t i = 0; i <= COUNT_OF(ranks); i++) {
            long double ns = i ? rank_of(&of->durations, ranks[i - 1].percent) : mean_of(&of->durations);
            cell_value(&table, ns, false, spell_amount(ns, "ns").text);
        }
        bool is_one_file =
            of->frames.count && !strcmp(stats->sides[SIDE_OLD].file, stats->sides[SIDE_NEW].file);
        char *source = is_one_file
                           ? string_format("%s, frames %zu-%zu", of->file, of->frames.first, of->frames.last)
                       : strcmp(of->file, of->title) ? string_format("%s (%s)", of->file, of->title)
                                                     : string_copy(of->file);
        cell_text(&table, source);
        free(source);
    }
    table_end(&table);
}

/* Bars are shares of their side's frames, since the sides may differ in length. */
static void print_histogram(struct report *report, const struct stats *stats)
{
    struct histogram histogram = histogram_of(stats);
    if (histogram.bins)
        fprintf(report->results, "\n%22s %7s %*s %7s\n", "", "Old", BAR_COLUMNS, "", "New");
    for (size_t bin = 0; bin < histogram.bins; bin++) {
        fprintf(report->results, "%10s to %8s", spell_duration(histogram.edges_ns[bin]).text,
                spell_duration(histogram.edges_ns[bin + 1]).text);
        for (enum side side = 0; side < SIDES; side++) {
            size_t count = histogram.counts[side][bin],
                   length = count * BAR_COLUMNS / stats->sides[side].frames.count;
            fprintf(report->results, " %7s%s%s", spell_count(count).text,
                    count || side == SIDE_OLD ? " " : "", count && !length ? "▏" : "");
            for (size_t i = count && !length; i < (side == SIDE_OLD ? BAR_COLUMNS : length); i++)
                fputs(i < length ? "█" : " ", report->results);
        }
        fputc('\n', report->results);
    }
}

void diff_write_heading(struct report *report, const struct stats *stats)
{
    if (report_is(report, FORMAT_JSON))
        write_json(report, stats);
    if (!report_is(report, FORMAT_TEXT))
        return;
    print_sides(report, stats);
    print_histogram(report, stats);
    const struct stats_column *compared = stats->columns.items;
    report_line(report, "%s", "");
    report_line(report, "%s, %s%s: %s to %s%s", stats->series, stats->compared,
                stats->is_per_frame && column_population(compared->id) == POPULATIONS ? " per frame" : "",
                spell_amount(stats_get(stats, ALL_ROWS, SIDE_OLD), compared->is->unit).text,
                spell_amount(stats_get(stats, ALL_ROWS, SIDE_NEW), compared->is->unit).text,
                isnan(stats_get(stats, ALL_ROWS, stats_column(stats, "noise")))
                    ? ""
                    : "; * marks a change beyond the noise");
}

static int write_diff(struct report *report)
{
    struct diff diff;
    int rc = diff_start(&diff, report->old_capture, report->capture, report->query);
    rc = rc < 0 ? rc : stats_write(report, &diff.stats, NULL);
    if (rc >= 0) { /* so that the losses of both sides are told */
        array_swap(&report->selection, &diff.selections[SIDE_NEW]);
        array_swap(&report->old_selection, &diff.selections[SIDE_OLD]);
    }
    diff_free(&diff);
    return rc;
}

const struct report_kind diff_report = {
    "diff", "compare two captures, or two ranges of frames",
    OPTIONS_SHARED | OPTIONS_FILTER | OPTIONS_STATS | OPTIONS_DIFF | OPTIONS_LIMIT, false, write_diff};
