#include "analysis/check/check.h"
#include "base/error.h"
#include "import/core/import.h"
#include "output/report/loops.h"
#include "output/report/table.h"

#include <errno.h>
#include <math.h>

static const char *const verdict_names[] = {"pass", "inconclusive", "fail"};

static void cell_number(struct table *table, double value)
{
    cell_value(table, value, value != round(value) || fabs(value) > 1e18, "");
}

static void write_table(struct report *report, const finding_array *findings)
{
    static const char *const keys[] = {"rule",  "verdict",  "name",    "unit",  "value",
                                       "limit", "baseline", "percent", "frame", "detail"};
    static const char *const units[] = {[IN_NS] = "ns", [IN_BYTES] = "bytes", [IN_NUMBERS] = "count"};
    struct table table = table_begin(report, "findings");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        table_column(&table, keys[i], NULL);
    array_each (finding, findings) {
        cell_text(&table, finding->rule);
        cell_text(&table, verdict_names[finding->verdict]);
        cell_text(&table, finding->name);
        cell_text(&table, units[finding->unit]);
        cell_number(&table, finding->value);
        cell_number(&table, finding->limit);
        cell_number(&table, finding->baseline);
        cell_number(&table, finding->percent);
        cell_number(&table, finding->frame == SIZE_MAX ? NAN : (double)finding->frame);
        cell_text(&table, finding->detail);
    }
    table_end(&table);
}

/* No table, since a terminal's edge would cut off the reasons. */
static void write_text(struct report *report, const struct check *check, enum verdict verdict)
{
    size_t slow_frame = SIZE_MAX;
    array_each (finding, &check->findings) {
        bool is_budget = (size_t)(finding - check->findings.items) < check->budgets.count;
        bool adds_name = !is_budget && *finding->name;
        report_line(report, "%-12s  %s%s%s", verdict_names[finding->verdict], finding->rule,
                    adds_name ? ": " : "", adds_name ? finding->name : "");
        report_line(report, "%-12s    %s", "", finding->detail);
        if (finding->verdict == VERDICT_FAIL && finding->unit == IN_NS && slow_frame == SIZE_MAX)
            slow_frame = finding->frame;
    }
    report_line(report, "%s", "");
    if (report->selection.frames.all.count)
        report_frames_origin(report);
    if (report->selection.frames.are_turns)
        report_found_loops(report, "why");
    if (slow_frame != SIZE_MAX) {
        char *option = string_format("--frame %zu", slow_frame);
        report_suggest(report, "For the cause", "why", option);
        free(option);
    }
    report_line(report, "Verdict: %s", verdict_names[verdict]);
}

static int open_baseline(struct selection *out, const char *path, const struct query *query)
{
    struct capture *capture;
    int rc = import_open(
        &capture, &(struct judder_open_options){.paths = (const char *[]){path, NULL},
                                                .format = query->from,
                                                .flags = query->shows_hidden ? JUDDER_OPEN_SHOW_HIDDEN : 0});
    if (rc >= 0 && (rc = selection_make(out, capture, query, true)) < 0)
        capture_close(capture);
    return rc;
}

static int run_with_baselines(struct check *check, const struct selection *selection)
{
    struct selection *runs = memory_zeroed(1 + check->baselines.count, sizeof *runs);
    runs[0] = *selection;
    size_t count = 1;
    int rc = 0;
    while (count <= check->baselines.count &&
           (rc = open_baseline(&runs[count], check->baselines.items[count - 1], selection->query)) >= 0)
        count++;
    if (rc >= 0)
        rc = check_run(check, runs);
    else
        findings_free(&check->findings);
    for (size_t i = 1; i < count; i++) {
        struct capture *capture = runs[i].capture;
        selection_free(&runs[i]);
        capture_close(capture);
    }
    free(runs);
    return rc;
}

static int write_check(struct report *report)
{
    struct check *check = report->query->check;
    if (!check)
        return fail(-EINVAL, "a check needs its rules: use judder_check_run()");
    int rc = run_with_baselines(check, &report->selection);
    if (rc < 0)
        return rc;
    report->covers = COVERS_FRAMES;
    enum verdict verdict = findings_verdict(&check->findings);
    if (report_is(report, FORMAT_JSON))
        json_string(report_json(report), "verdict", verdict_names[verdict]);
    if (report_is(report, FORMAT_TEXT))
        write_text(report, check, verdict);
    else
        write_table(report, &check->findings);
    return verdict_status(verdict);
}

const struct report_kind check_report = {"check", "hold a capture to budgets and baselines, for CI",
                                         OPTIONS_SHARED, true, write_check};
