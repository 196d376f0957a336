#include "app/cli/live.h"

#include "app/cli/commands.h"
#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

int live_prepare(struct live *live, const char *output)
{
    struct stat file;
    if (!live->is_wanted)
        return live->viewer.port || live->viewer.opens_no_browser
                   ? fail(-EINVAL, "--port and --no-open go with --live")
                   : 0;
    if (!stat(output, &file) && !S_ISREG(file.st_mode))
        return fail(-EINVAL, "--live reads the capture back, so %s must be a file", output);
    live->output = output;
    return viewer_prepare(&live->viewer);
}

void live_show(struct live *live)
{
    struct capture *capture;
    if (!live->output)
        return;
    live->is_served =
        capture_open(&capture, live->output) >= 0 && viewer_start(&live->viewer, capture, NULL, true) >= 0;
    live->output = NULL;
    /* Standard output is the program's. */
    if (live->is_served)
        fprintf(stderr, "judder: the viewer is at %s\n", server_address(live->viewer.server));
    else
        print_warning(NULL, error_message());
}

bool live_wants_pause(const struct live *live)
{
    return live->is_served && server_wants_pause(live->viewer.server);
}

void live_finish(struct live *live, bool may_stay)
{
    if (live->is_served)
        server_end_recording(live->viewer.server);
    if (live->is_served && may_stay && server_is_watched(live->viewer.server)) {
        fputs("judder: the viewer stays until you close its page or press Ctrl-C\n", stderr);
        viewer_wait(&live->viewer, true);
    }
    viewer_close(&live->viewer);
}
