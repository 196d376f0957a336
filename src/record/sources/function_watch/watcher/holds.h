/* Owns up to the time for which a thread has waited for the watcher, so that it is not taken for a spike. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_HOLDS_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_HOLDS_H

#include <poll.h>
#include <stdint.h>
#include <sys/types.h>

/* poll(), which also notes the earliest time at which a thread can have begun to wait for us. */
int holds_poll(struct pollfd *sources, nfds_t count, int timeout_ms);

/* Call it as a thread is sent on. `resumed_ns` keeps when that last happened, or is 0. */
void holds_end(pid_t pid, pid_t tid, int64_t *resumed_ns);

#endif
