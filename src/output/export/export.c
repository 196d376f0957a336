#include "output/export/export.h"

#include "analysis/stats/diff.h"
#include "base/error.h"
#include "output/export/outline.h"

#include <errno.h>

/* speedscope's ending is asked before Chrome's, which it ends in. */
const struct exporter *const exporters[] = {&judder_exporter, &speedscope_exporter, &chrome_exporter,
                                            &pprof_exporter,  &folded_exporter,     &svg_exporter};
const size_t exporter_count = COUNT_OF(exporters);

/* report_write() makes the selection and warns of what it lacks. */
struct job {
    struct report report;
    const struct exporter *exporter;
};

int exporter_find(const char *name, const struct exporter **out)
{
    for (size_t i = 0; i < exporter_count; i++)
        if (!strcasecmp((*out = exporters[i])->name, name))
            return 0;
    error_set("judder cannot write '%s'; choose from", name);
    for (size_t i = 0; i < exporter_count; i++)
        error_list(i, exporters[i]->name);
    return -EINVAL;
}

const struct exporter *exporter_for_path(const char *path)
{
    for (size_t i = 0; i < exporter_count; i++)
        for (const char *const *ending = exporters[i]->endings; *ending; ending++)
            if (strlen(path) > strlen(*ending) && !strcasecmp(path + strlen(path) - strlen(*ending), *ending))
                return exporters[i];
    return &judder_exporter;
}

static int refuse_table(const struct exporter *exporter)
{
    return fail(-EINVAL,
                "%s is a format for one timeline; diffs and other statistics go to pprof, folded, "
                "speedscope or svg",
                exporter->name);
}

int export_stats(const struct exporter *exporter, const struct stats *stats, struct report *report)
{
    struct outline outline;
    int rc = exporter->write_stacks ? outline_make(&outline, stats) : refuse_table(exporter);
    if (rc < 0)
        return rc;
    report->covers = stats->covers;
    if (outline.nodes.count == 1)
        report_warn(report, "the selection holds no %s", stats->series);
    exporter->write_stacks(&outline, report);
    outline_free(&outline);
    return report_finish(report);
}

static int write_diff(struct report *report)
{
    struct diff diff;
    int rc = diff_start(&diff, report->old_capture, report->capture, report->query);
    rc = rc < 0 ? rc : export_stats(((struct job *)report)->exporter, &diff.stats, report);
    if (rc >= 0 && report->old_capture != report->capture) {
        report->old_selection = diff.selections[SIDE_OLD];
        diff.selections[SIDE_OLD] = (struct selection){0};
    }
    diff_free(&diff);
    return rc;
}

static int write_stacks(struct report *report)
{
    struct measure *measure = NULL;
    int rc = measure_start(&measure, report->capture, report->query, (struct measure_options){0});
    rc = rc < 0 ? rc : measure_update(measure, &report->selection);
    rc = rc < 0 ? rc : measure_check_names(measure);
    rc = rc < 0 ? rc : export_stats(((struct job *)report)->exporter, measure_stats(measure), report);
    measure_free(measure);
    return rc;
}

static int write_timeline(struct report *report)
{
    const struct query *query = report->query;
    const struct exporter *exporter = ((struct job *)report)->exporter;
    if (query->by || query->path || query->depth || query->hidden.count || query->folds_system ||
        query->label)
        return fail(-EINVAL,
                    "--by, --path, --depth, --hide, --fold-system, --type and --lock shape stacks, so "
                    "they go with pprof, folded, speedscope or svg, not with %s",
                    exporter->name);
    struct measure *measure = NULL; /* for its check of --of */
    int rc = query->series ? measure_start(&measure, report->capture, query, (struct measure_options){0}) : 0;
    measure_free(measure);
    return rc < 0 ? rc : exporter->write_timeline(report);
}

int export_report(const struct exporter *exporter, struct report *report)
{
    if (report->old_capture && !exporter->write_stacks)
        return refuse_table(exporter);
    struct query query = *report->query;
    query.view = VIEW_TREE;
    query.by = query.by || report->old_capture ? query.by : exporter->default_grouping;
    struct job job = {*report, exporter};
    job.report.query = &query;
    job.report.is_export = true;
    return report_write(&(struct report_kind){.write = report->old_capture      ? write_diff
                                                       : exporter->write_stacks ? write_stacks
                                                                                : write_timeline},
                        &job.report);
}
