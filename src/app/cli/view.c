/* `judder view`. */
#include "app/cli/arguments.h"
#include "app/cli/commands.h"
#include "app/cli/viewer.h"
#include "base/error.h"

#include <errno.h>

struct view {
    struct query input;
    struct viewer viewer;
};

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
    struct view view = {0};
    int rc = arguments_parse(command, argc, argv, &view, &view.viewer.settings);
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
    command_add_options(&command, viewer_options, offsetof(struct view, viewer));
    command_add_query_options(&command, OPTIONS_SETTING | OPTIONS_INPUT, 0, offsetof(struct view, input));
    return command;
}
