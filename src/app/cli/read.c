/* Every command that reads a capture or two and writes a report. */
#include "analysis/check/check.h"
#include "app/cli/arguments.h"
#include "app/cli/commands.h"
#include "base/error.h"

#include <errno.h>

struct reading {
    struct query query;
    struct check check;
};

static int check_files(const struct report_kind *kind, const struct query *query, char **files, int count)
{
    bool compares = kind->option_groups & OPTIONS_DIFF;
    if (!count)
        return fail(-EINVAL, "name a capture to read: judder %s %s", kind->name,
                    compares ? "OLD NEW" : "FILE");
    if (count > 1 + compares && (compares || !query->from))
        return fail(-EINVAL, "%s reads %s, but got '%s' after '%s'", kind->name,
                    compares ? "two captures" : "one capture", files[1 + compares], files[compares]);
    if (compares && count == 1 && !query->side_frames[0].is_given && !query->side_frames[1].is_given)
        return fail(-EINVAL,
                    "name a second capture, or two ranges of this one with --old-frames and --new-frames");
    return 0;
}

static int report_on(const struct report_kind *kind, const struct query *query, char **files, int count)
{
    struct report report = {.query = query, .results = stdout, .warnings = stderr};
    int rc = check_files(kind, query, files, count);
    bool compares = kind->option_groups & OPTIONS_DIFF;
    bool skims = kind == &stats_report && (query->has_frame_range || query->start_ns || query->end_ns);
    uint64_t flags = (query->follows ? JUDDER_OPEN_FOLLOW : 0) | (skims ? JUDDER_OPEN_SKIM : 0);
    rc = rc < 0 ? rc : open_files(&report.old_capture, query, files, compares ? 1 : count, flags);
    report.capture = report.old_capture;
    if (rc >= 0 && compares && count > 1 && strcmp(files[0], files[1]) != 0)
        rc = open_files(&report.capture, query, files + 1, 1, 0);
    rc = rc < 0 ? rc : report_write(kind, &report);
    if (report.capture != report.old_capture)
        capture_close(report.capture);
    capture_close(report.old_capture);
    return rc;
}

static int run_report(const struct command *command, int argc, char **argv)
{
    const struct report_kind *kind;
    report_find(command->name, &kind);
    struct reading reading = {.query.check = &reading.check, .check = check_with_defaults()};
    int rc = arguments_parse(command, argc, argv, &reading, NULL);
    if (rc > 0)
        rc = report_on(kind, &reading.query, argv + rc, argc - rc);
    check_free(&reading.check);
    query_free(&reading.query);
    return rc < 0 ? complain() : rc;
}

struct command command_read(const struct report_kind *kind)
{
    struct command command = {.name = kind->name,
                              .operands = kind->option_groups & OPTIONS_DIFF ? "OLD [NEW]" : "FILE",
                              .purpose = kind->purpose,
                              .run = run_report};
    if (kind == &check_report)
        command_add_options(&command, check_options, offsetof(struct reading, check));
    command_add_query_options(&command, kind->option_groups, 0, offsetof(struct reading, query));
    return command;
}
