/* `judder view`. */
#include "base/error.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/viewer.h"

#include <errno.h>

enum {
    PORT,
    NO_OPEN
};

struct view {
    const struct command *command;
    struct query input;
    struct viewer viewer;
};

static int set_option(void *context, size_t option, const char *value)
{
    struct view *view = context;
    const char *name = view->command->options.items[option].help.name;
    view->viewer.opens_no_browser |= option == NO_OPEN;
    if (option == PORT && viewer_set_port(&view->viewer, value) < 0)
        return fail(-EINVAL, "--port: %s", error_message());
    if (option_is_setting(name))
        array_push(&view->viewer.settings, (struct parameter){name, value ? value : ""});
    return option > NO_OPEN ? query_set(&view->input, name, value) : 0;
}

static int view_files(struct view *view, char **files, int count)
{
    struct viewer *viewer = &view->viewer;
    bool are_threads = view->input.from && !strcmp(view->input.from, "tharsis"),
         compares = count > 1 && !are_threads;
    if (!count)
        return fail(-EINVAL, "name a capture to view: judder view FILE");
    if (compares && count > 2)
        return fail(-EINVAL, "view takes one capture or two, but got '%s' after '%s'", files[2], files[1]);
    struct capture *capture = NULL, *old_capture = NULL;
    int rc = viewer_prepare(viewer);
    rc = rc < 0 || !compares ? rc : open_files(&old_capture, &view->input, files, 1, 0);
    rc = rc < 0 ? rc
                : open_files(&capture, &view->input, files + compares, count - compares, JUDDER_OPEN_FOLLOW);
    if (rc < 0)
        capture_close(old_capture);
    if (rc < 0 || (rc = viewer_start(viewer, capture, old_capture, false)) < 0)
        return rc;
    puts(server_address(viewer->server));
    fflush(stdout);
    fputs("judder: the viewer is at that address until Ctrl-C\n", stderr);
    return viewer_wait(viewer, false);
}

static int run_view(const struct command *command, int argc, char **argv)
{
    struct view view = {.command = command};
    int rc = arguments_parse(command, argc, argv, set_option, &view);
    if (rc > 0)
        rc = view_files(&view, argv + rc, argc - rc);
    int status = rc < 0 ? complain() : 0;
    viewer_close(&view.viewer);
    query_free(&view.input);
    return status;
}

struct command command_view(void)
{
    struct command command = {.name = "view",
                              .operands = "(FILE | OLD NEW)",
                              .purpose = "explore a capture in the browser, or compare two",
                              .run = run_view};
    array_push(&command.options, (struct command_option){PORT_HELP, 0});
    array_push(&command.options, (struct command_option){NO_OPEN_HELP, 0});
    for (size_t i = 0; i < query_option_count; i++)
        if (option_is_setting(query_options[i].help.name) || query_options[i].group & OPTIONS_INPUT)
            array_push(&command.options, (struct command_option){query_options[i].help, 0});
    return command;
}
