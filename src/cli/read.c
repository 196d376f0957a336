/* Every command that reads one capture and writes a report. */
#include "base/error.h"
#include "cli/arguments.h"
#include "cli/commands.h"

#include <errno.h>

struct reading {
    ARRAY(struct command_option) options;
    struct query query;
};

static int set_option(void *context, size_t option, const char *value)
{
    struct reading *reading = context;
    return query_set(&reading->query, reading->options.items[option].help.name, value);
}

static int report_on(const struct report_kind *kind, const struct query *query, char **files, int file_count)
{
    if (!file_count)
        return fail(-EINVAL, "name a capture to read: judder %s FILE", kind->name);
    if (file_count > 1)
        return fail(-EINVAL, "%s reads one capture, but got '%s' after '%s'", kind->name, files[1], files[0]);
    struct capture *capture;
    int rc = capture_open(&capture, files[0]);
    if (rc < 0)
        return rc;
    rc = report_run(kind, capture, query, stdout, stderr);
    capture_close(capture);
    return rc;
}

int command_read(const struct report_kind *kind, int argc, char **argv)
{
    struct reading reading = {0};
    for (size_t i = 0; i < query_option_count; i++)
        if (query_options[i].group & kind->option_groups)
            array_push(&reading.options, (struct command_option){query_options[i].help, 0});
    struct command_syntax syntax = {"FILE", kind->purpose, reading.options.items, reading.options.count,
                                    false,  set_option};
    int rc = arguments_parse(&syntax, argc, argv, &reading);
    if (rc > 0)
        rc = report_on(kind, &reading.query, argv + rc, argc - rc);
    query_free(&reading.query);
    array_free(&reading.options);
    return rc < 0 ? complain() : 0;
}
