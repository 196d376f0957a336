/* What the watcher tells the recorder. It is queued, so that a slow reader never holds up a stopped thread.
 */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_OUTBOX_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_OUTBOX_H

#include "record/sources/function_watch/protocol.h"
#include "record/sources/function_watch/watch.h"

/* Who makes a call. */
struct runner {
    pid_t pid, tid;
    uint64_t fiber; /* the address of a goroutine, or 0 */
};

void outbox_fiber_call(enum watch_event_kind kind, struct runner runner, int64_t start_ns, int64_t end_ns);
void outbox_call(enum watch_event_kind kind, pid_t pid, pid_t tid, int64_t start_ns, int64_t end_ns);
void outbox_missed(pid_t pid, pid_t tid, int64_t start_ns, int64_t end_ns, uint64_t count);

/* These send error_message(). A warning is sent once, however often it is given. */
void outbox_warning(void);
void outbox_notice(void); /* a warning that waits until it has been shown */
void outbox_verdict(bool is_refused);
void outbox_reply(int result);

/* Sends what the socket will take, and returns whether that was everything. */
bool outbox_flush(void);

/* For a forked child, which has no queue of its own. It may block. */
void outbox_send_warning_now(void);

#endif
