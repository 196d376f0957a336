/* Writes a selection, or a table of statistics, in a format that other tools read. */
#ifndef JUDDER_OUTPUT_EXPORT_EXPORT_H
#define JUDDER_OUTPUT_EXPORT_EXPORT_H

#include "analysis/stats/stats.h"
#include "output/report/report.h"

struct outline;

/* It has one of the two writers. */
struct exporter {
    const char *name;
    const char *endings[4]; /* of the file names that ask for it */
    bool is_binary;
    enum stats_grouping default_grouping;
    int (*write_timeline)(struct report *report);
    void (*write_stacks)(const struct outline *outline, struct report *report);
    bool is_private; /* it holds the title, which is the program's command line */
    /* Whether a file that starts so is its output. An extra 0 follows the bytes. NULL for captures. */
    bool (*wrote)(const char *head, size_t bytes);
};

extern const struct exporter judder_exporter, chrome_exporter, pprof_exporter, folded_exporter,
    speedscope_exporter, svg_exporter;
extern const struct exporter *const exporters[];
extern const size_t exporter_count;

/* Fails, with a list, for an unknown name. */
int exporter_find(const char *name, const struct exporter **out);

/* The one that the path's ending asks for, or else judder's own. */
const struct exporter *exporter_for_path(const char *path);

/* Takes a report as for report_write(). With an `old_capture` it writes a diff. */
int export_report(const struct exporter *exporter, struct report *report);

/* The table's rows must be paths from the root. */
int export_stats(const struct exporter *exporter, const struct stats *stats, struct report *report);

#endif
