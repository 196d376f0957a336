#include "output/report/frame_charts.h"

#include "base/units.h"

#include <math.h>

enum {
    STRIP_ROWS = 4,
    EIGHTHS = 8,
    HISTOGRAM_BINS = 8,
    BAR_COLUMNS = 40,
};

static int64_t worst_between(const struct selection *selection, size_t first, size_t end)
{
    int64_t worst_ns = 0;
    for (size_t position = first; position < end; position++)
        worst_ns = MAX(worst_ns, selected_frame(selection, position)->duration_ns);
    return worst_ns;
}

void chart_columns(struct report *report, const int64_t *values, size_t columns, int64_t top,
                   const char *top_label)
{
    static const char *const blocks[EIGHTHS + 1] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    int heights[CHART_COLUMNS];
    for (size_t column = 0; column < columns; column++)
        heights[column] = MAX(1, (int)lround((double)values[column] / (double)top * STRIP_ROWS * EIGHTHS));
    for (int row = STRIP_ROWS - 1; row >= 0; row--) {
        fprintf(report->results, "%10s │", row == STRIP_ROWS - 1 ? top_label : row ? "" : "0");
        size_t end = columns;
        while (end && heights[end - 1] <= row * EIGHTHS)
            end--;
        for (size_t column = 0; column < end; column++)
            fputs(blocks[MIN(MAX(heights[column] - row * EIGHTHS, 0), EIGHTHS)], report->results);
        fputc('\n', report->results);
    }
}

void chart_strip(struct report *report, const i64_array *sorted)
{
    const struct selection *selection = &report->selection;
    size_t count = sorted->count, columns = MIN(count, CHART_COLUMNS);
    int64_t top_ns = MAX(*array_last(sorted), 1), worst_ns[CHART_COLUMNS] = {0};
    for (size_t column = 0; column < columns; column++)
        worst_ns[column] = worst_between(selection, column * count / columns, (column + 1) * count / columns);
    chart_columns(report, worst_ns, columns, top_ns, spell_duration(top_ns).text);
    report_line(report, "%12sframes %zu to %zu%s", "", selection->numbers.items[0],
                *array_last(&selection->numbers),
                count > columns ? "; a column shows the worst of its frames" : "");
}

void chart_histogram(struct report *report, const i64_array *sorted)
{
    double least = (double)MAX(sorted->items[0], 1), ratio = (double)MAX(*array_last(sorted), 1) / least;
    /* Bins narrower than two percent would have equal labels. */
    size_t bins = MIN(MIN(sorted->count, HISTOGRAM_BINS), 1 + (size_t)(log(ratio) / log(1.02)));
    size_t counts[HISTOGRAM_BINS] = {0}, fullest = 1, next = 0;
    int64_t edges_ns[HISTOGRAM_BINS + 1] = {sorted->items[0]};
    for (size_t bin = 0; bin < bins; bin++) {
        edges_ns[bin + 1] = bin + 1 == bins ? *array_last(sorted)
                                            : (int64_t)(least * pow(ratio, (double)(bin + 1) / (double)bins));
        for (; next < sorted->count && sorted->items[next] <= edges_ns[bin + 1]; next++)
            counts[bin]++;
        fullest = MAX(fullest, counts[bin]);
    }
    for (size_t bin = 0; bin < bins; bin++) {
        fprintf(report->results, "%10s to %8s %9s%s", spell_duration(edges_ns[bin]).text,
                spell_duration(edges_ns[bin + 1]).text, spell_count(counts[bin]).text,
                counts[bin] ? " " : "");
        size_t length = counts[bin] * BAR_COLUMNS / fullest;
        for (size_t i = 0; i < length; i++)
            fputs("█", report->results);
        fputs(counts[bin] && !length ? "▏\n" : "\n", report->results);
    }
}
