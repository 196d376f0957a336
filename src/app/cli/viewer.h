/* What `judder view` and `judder record --live` share: their options, the server and the browser. */
#ifndef JUDDER_CLI_VIEWER_H
#define JUDDER_CLI_VIEWER_H

#include "server/server.h"

#define PORT_HELP                                                         \
    {                                                                     \
        "port", "N", "serve the viewer on this port, not on any free one" \
    }
#define NO_OPEN_HELP                                                            \
    {                                                                           \
        "no-open", NULL, "only print the viewer's address, and open no browser" \
    }

/* Zeroed, it holds the defaults. */
struct viewer {
    uint64_t port;
    bool opens_no_browser;
    parameter_array settings;

    struct server *server;
    int opener; /* a pipe to the process that will open the browser, or 0 */
};

int viewer_set_port(struct viewer *viewer, const char *value);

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
