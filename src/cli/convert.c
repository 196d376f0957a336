#include "base/error.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "formats/output.h"

#include <errno.h>
#include <unistd.h>

struct conversion {
    ARRAY(struct command_option) options;
    const char *output;
    struct query query;
};

static int set_option(void *context, size_t option, const char *value)
{
    struct conversion *conversion = context;
    if (option)
        return query_set(&conversion->query, conversion->options.items[option].help.name, value);
    conversion->output = value;
    return 0;
}

static int copy_capture(const struct capture *capture, FILE *to)
{
    char buffer[65536];
    ssize_t got = 0;
    for (off_t at = 0; !ferror(to) && (got = pread(capture->fd, buffer, sizeof buffer, at)) > 0; at += got)
        fwrite(buffer, 1, (size_t)got, to);
    return got < 0 ? fail(-EIO, "cannot read %s: %s", capture->path, strerror(errno)) : 0;
}

static int convert(const struct conversion *conversion, char **files, int count)
{
    if (!count || !conversion->output)
        return fail(-EINVAL, "name a file to read and one to write: judder convert FILE -o OUT");
    struct output output;
    int rc = output_open(&output, conversion->output);
    if (rc < 0)
        return rc;
    struct capture *capture = NULL;
    if (isatty(fileno(output.file)))
        rc = fail(-EINVAL, "%s is a terminal; give -o a file name", output.path);
    rc = rc < 0 ? rc : open_files(&capture, &conversion->query, files, count, false);
    rc = output_close(&output, rc < 0 ? rc : copy_capture(capture, output.file));
    if (rc >= 0 && capture && !capture->is_complete) {
        char *warning = string_format("%s was cut short%s; all its whole records were converted",
                                      capture->path, capture->has_ended ? "" : " or is still growing");
        print_warning(NULL, warning);
        free(warning);
    }
    capture_close(capture);
    return rc;
}

int command_convert(int argc, char **argv)
{
    struct conversion conversion = {0};
    array_push(&conversion.options,
               (struct command_option){{"output", "OUT", "where to write; - is standard output"}, 'o'});
    for (size_t i = 0; i < query_option_count; i++)
        if (query_options[i].group & OPTIONS_INPUT)
            array_push(&conversion.options, (struct command_option){query_options[i].help, 0});
    struct command_syntax syntax = {"FILE -o OUT",
                                    "write another profiler's file as a capture",
                                    conversion.options.items,
                                    conversion.options.count,
                                    false,
                                    set_option};
    int rc = arguments_parse(&syntax, argc, argv, &conversion);
    if (rc > 0)
        rc = convert(&conversion, argv + rc, argc - rc);
    query_free(&conversion.query);
    array_free(&conversion.options);
    return rc < 0 ? complain() : 0;
}
