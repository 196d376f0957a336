/* What `judder view` and `judder record --live` share: their options, the server and the browser. */
#ifndef JUDDER_APP_CLI_VIEWER_H
#define JUDDER_APP_CLI_VIEWER_H

#include "app/server/server.h"
#include "base/options.h"

/* Zeroed, it holds the defaults. */
struct viewer {
    uint64_t port;
    bool opens_no_browser;
    parameter_array settings; /* the server skips other options among them */

    struct server *server;
    int opener; /* a pipe to the process that will open the browser, or 0 */
};

extern const struct option_spec viewer_options[];

/* Call it before there are threads or a recording, whose descendant the browser must not become. */
int viewer_prepare(struct viewer *viewer);

/* Starts the server as server_start() does, and opens the browser. */
int viewer_start(struct viewer *viewer, struct capture *capture, struct capture *old_capture,
                 bool is_recording);

/* Waits for a signal to end, or with `needs_page` also until no page is open. Fails if there is nothing to
 * show. */
int viewer_wait(struct viewer *viewer, bool needs_page);
void viewer_close(struct viewer *viewer);

#endif
