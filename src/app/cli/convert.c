#include "app/cli/arguments.h"
#include "app/cli/commands.h"
#include "base/error.h"
#include "import/core/output.h"
#include "output/export/export.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

struct conversion {
    const char *output, *format, *baseline;
    struct query query;
};

static const struct option_spec options[] = {
    {"output", "OUT", "where to write; - is standard output", .letter = 'o',
     STORE_BORROWED_TEXT(conversion, output)},
    {"to", "FORMAT", "judder, chrome, pprof, folded, speedscope or svg; by default as OUT ends",
     STORE_BORROWED_TEXT(conversion, format)},
    {"baseline", "OLD", "write the difference from this file", STORE_BORROWED_TEXT(conversion, baseline)},
    {0},
};

static int write_files(const struct conversion *conversion, const struct exporter *exporter, char **files,
                       int count, FILE *to)
{
    const struct query *query = &conversion->query;
    char *baseline = (char *)conversion->baseline;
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

/* Folded stacks have no signature, and a list of the user's may look like them. */
static bool is_export(const void *wanted, const char *head, size_t bytes)
{
    for (size_t i = 0; i < exporter_count; i++)
        if (exporters[i]->wrote && (exporters[i] != &folded_exporter || wanted == &folded_exporter) &&
            exporters[i]->wrote(head, bytes))
            return true;
    return false;
}

int check_inputs_survive(const char *path, char **files, int count)
{
    char *real_path = realpath(path, NULL), *old = string_format("%s.old", real_path ? real_path : path);
    struct stat kept, input;
    int rc = 0;
    for (int i = 0; real_path && !rc && i < count; i++)
        if (!stat(old, &kept) && !stat(files[i], &input) && kept.st_dev == input.st_dev &&
            kept.st_ino == input.st_ino)
            rc = fail(-EEXIST, "the earlier %s would replace %s; choose a different file", path, files[i]);
    free(old);
    free(real_path);
    return rc;
}

static int convert(const struct conversion *conversion, char **files, int count)
{
    const char *path = conversion->output, *format = conversion->format;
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
    rc = rc < 0 ? rc : check_inputs_survive(path, files, count);
    if (rc < 0 || (rc = output_open(&output, path, exporter->is_private,
                                    (struct export_test){is_export, exporter})) < 0)
        return rc;
    if (exporter->is_binary && isatty(fileno(output.file)))
        rc = fail(-EINVAL, "%s is a terminal; give -o a file name", output.path);
    return output_close(&output, rc < 0 ? rc : write_files(conversion, exporter, files, count, output.file));
}

static int run_convert(const struct command *command, int argc, char **argv)
{
    struct conversion conversion = {0};
    int rc = arguments_parse(command, argc, argv, &conversion, NULL);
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
    command_add_options(&command, options, 0);
    command_add_query_options(&command, OPTIONS_SHARED | OPTIONS_STATS | OPTIONS_FILTER | OPTIONS_DIFF,
                              OPTIONS_LAYOUT, offsetof(struct conversion, query));
    return command;
}
