/* Sends the watcher a request, and takes the steps that it answers with. */
#ifndef JUDDER_TARGET_JUMPS_CONVERSATION_H
#define JUDDER_TARGET_JUMPS_CONVERSATION_H

#include "wire/watcher.h"

#include <stdbool.h>

/* Fills in the request's sites itself. Returns false if the watcher is gone, stopped or out of reach. */
bool conversation_hold(const struct socket_locator *locator, struct watcher_request *request,
                       const char *path);

#endif
