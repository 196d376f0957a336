#include "output/export/export.h"

#include "api/kit/stats.h"

int judder_export(struct judder_capture *capture, const char *format, const struct judder_query *query,
                  FILE *to, FILE *warnings)
{
    const struct exporter *exporter;
    struct report report = {capture->capture, NULL, query_or_defaults(query), .results = to,
                            .warnings = warnings};
    int rc = exporter_find(format, &exporter);
    return rc < 0 ? rc : export_report(exporter, &report);
}

int judder_stats_export(const struct judder_stats *stats, const char *format, FILE *to, FILE *warnings)
{
    const struct exporter *exporter;
    int rc = exporter_find(format, &exporter);
    return rc < 0
               ? rc
               : export_stats(exporter, stats->table, &(struct report){.results = to, .warnings = warnings});
}
