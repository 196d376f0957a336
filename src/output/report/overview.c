#include "output/report/overview.h"

#include "capture/read/series_reader.h"

enum {
    SHOWN_ROWS = 6
};

static void write_series(const struct report *report, const char *series, const char *heading)
{
    struct query query = *report->query;
    query.series = (char *)series;
    query.view = VIEW_STACKS;
    query.folds_system = true;
    query.limit = query.limit ?: SHOWN_ROWS;
    struct report part = {report->capture, report->capture, &query, .results = report->results};
    if (selection_make(&part.selection, report->capture, &query, false) < 0)
        return;
    report_line(&part, "%s", "");
    report_line(&part, "%s", heading);
    stats_report.write(&part);
    selection_free(&part.selection);
}

void report_overview(struct report *report)
{
    const struct capture_series *samples = capture_find_series(report->capture, "samples"),
                                *waits = capture_find_series(report->capture, "waits");
    if (!report_is(report, FORMAT_TEXT) || !waits)
        return;
    if (samples && samples->total)
        write_series(report, "samples", "Where it computed, as `judder stats --view stacks` tells it:");
    /* A program that mostly computes has only idle threads to show here. */
    if (waits->total && (!samples || samples->total < report->capture->duration_ns / 4 * 3))
        write_series(report, "waits",
                     "Where its threads waited, as `judder stats --view stacks --of waits` tells it:");
}
