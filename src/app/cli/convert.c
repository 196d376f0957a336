#include "base/error.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "export/export.h"
#include "formats/output.h"

#include <errno.h>
#include <unistd.h>

enum {
    OPTION_OUTPUT,
    OPTION_TO,
    OPTION_BASELINE,
    OWN_OPTIONS
};

static const struct command_option own_options[OWN_OPTIONS] = {
    {{"output", "OUT", "where to write; - is standard output"}, 'o'},
    {{"to", "FORMAT", "judder, chrome, pprof, folded, speedscope or svg; by default as OUT ends"}, 0},
    {{"baseline", "OLD", "write the difference from this file"}, 0},
};

struct conversion {
    const struct command *command;
    const char *values[OWN_OPTIONS];
    struct query query;
};

static int set_option(void *context, size_t option, const char *value)
{
    struct conversion *conversion = context;
    if (option >= OWN_OPTIONS)
        return query_set(&conversion->query, conversion->command->options.items[option].help.name, value);
    conversion->values[option] = value;
    return 0;
}

/* All that choose data, and none that lay out a report. */
static bool is_taken(const struct query_option *option)
{
    static const char *const of_reports[] = {"format", "view",    "name", "columns",
                                             "sort",   "reverse", "unit", "compare"};
    for (size_t i = 0; i < COUNT_OF(of_reports); i++)
        if (!strcmp(option->help.name, of_reports[i]))
            return false;
    return option->group & (OPTIONS_SHARED | OPTIONS_STATS | OPTIONS_FILTER | OPTIONS_DIFF);
}

static int write_files(const struct conversion *conversion, const struct exporter *exporter, char **files,
                       int count, FILE *to)
{
    const struct query *query = &conversion->query;
    char *baseline = (char *)conversion->values[OPTION_BASELINE];
    struct report report = {.query = query, .results = to, .warnings = stderr};
    int rc = open_files(&report.capture, query, files, count, 0);
    if (rc >= 0 && baseline)
        rc = open_files(&report.old_capture, query, &baseline, 1, 0);
    else if (query->side_frames[0].is_given || query->side_frames[1].is_given)
        report.old_capture = report.capture;
    rc = rc < 0 ? rc : export_report(exporter, &report);
    if (baseline)
        capture_close(report.old_capture);
    capture_close(report.capture);
    return rc;
}

static int convert(const struct conversion *conversion, char **files, int count)
{
    const char *path = conversion->values[OPTION_OUTPUT], *format = conversion->values[OPTION_TO];
    if (!count || !path)
        return fail(-EINVAL, "name a file to read and one to write: judder convert FILE -o OUT");
    const struct exporter *exporter = exporter_for_path(path);
    const char *ending = strrchr(path, '.');
    if (!format && exporter == &judder_exporter && ending &&
        (!strcmp(ending, ".gz") || !strcmp(ending, ".zst")))
        return fail(-EINVAL,
                    "judder does not compress to %s; write the plain file and compress that, or give --to",
                    ending);
    struct output output;
    int rc = format ? exporter_find(format, &exporter) : 0;
    if (rc < 0 || (rc = output_open(&output, path)) < 0)
        return rc;
    if (exporter->is_binary && isatty(fileno(output.file)))
        rc = fail(-EINVAL, "%s is a terminal; give -o a file name", output.path);
    return output_close(&output, rc < 0 ? rc : write_files(conversion, exporter, files, count, output.file));
}

static int run_convert(const struct command *command, int argc, char **argv)
{
    struct conversion conversion = {.command = command};
    int rc = arguments_parse(command, argc, argv, set_option, &conversion);
    if (rc > 0)
        rc = convert(&conversion, argv + rc, argc - rc);
    query_free(&conversion.query);
    return rc < 0 ? complain() : 0;
}

struct command command_convert(void)
{
    struct command command = {.name = "convert",
                              .operands = "FILE -o OUT",
                              .purpose = "write a file, or a part of it, in another format",
                              .run = run_convert};
    for (size_t i = 0; i < OWN_OPTIONS; i++)
        array_push(&command.options, own_options[i]);
    for (size_t i = 0; i < query_option_count; i++)
        if (is_taken(&query_options[i]))
            array_push(&command.options, (struct command_option){query_options[i].help, 0});
    return command;
}
