/* Reports the calls of a named function in programs that nobody changed. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCH_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCH_H

#include "native/modules/debug_options.h"

#include <stdint.h>
#include <sys/types.h>

struct watch;

struct watch_options {
    const char *function;
    bool wants_returns;         /* whole calls, not only their entries */
    const char *library_folder; /* lib/judder of this installation */
    struct debug_options debug;
    /* Tells of a way of watching that disturbs the program, before it is used. It may be NULL. */
    void (*on_notice)(void *context, const char *text);
    void *context;
};

enum watch_event_kind {
    WATCH_ENTRY,
    WATCH_CALL,      /* from entry to return; of nested calls only the outermost */
    WATCH_LONG_CALL, /* began at `time_ns`, and has not returned yet */
    WATCH_HELD,      /* the thread was waiting for the watcher */
    WATCH_MISSED,  /* `count` entries or calls went unseen between `time_ns` and its end; tid 0: any thread's
                    */
    WATCH_WARNING, /* `text`, for the user */
};

/* Times are on CLOCK_MONOTONIC, and ids are those that the caller sees. A thread's events come in order. */
struct watch_event {
    enum watch_event_kind kind;
    pid_t pid, tid;
    int64_t time_ns, duration_ns;
    uint64_t count;
    uint64_t fiber;   /* the address of the goroutine that made the call, or 0 */
    const char *text; /* valid until the next call */
};

/* Call it before becoming a subreaper: the work is done by a process that is no child of the caller. */
int watch_open(struct watch **out, const struct watch_options *options);

/* That process, for a launched child to name in PR_SET_PTRACER. */
pid_t watch_tracer(const struct watch *watch);

/* The value of WATCHER_VARIABLE for launched programs. */
const char *watch_locator(const struct watch *watch);

/* Follows a child that has yet to call exec, and all its descendants. */
int watch_launched(struct watch *watch, pid_t pid, const char *command);

/* Once the child has called exec. Fails, with the nearest names, if it can never have the function; it was
 * then ended before main. */
int watch_await_verdict(struct watch *watch);

/* Follows a running process and its descendants. Fails, with the nearest names, if all lack the function. */
int watch_running(struct watch *watch, pid_t pid);

/* Takes the next event without blocking. Events are at most some 20 ms late. */
bool watch_next(struct watch *watch, struct watch_event *event);

/* Leaves every program as it was; watch_next() then gives what remains. Fails, with the nearest names or the
 * functions that it was inlined into, if no program ever had the function. */
int watch_finish(struct watch *watch);
void watch_free(struct watch *watch);

#endif
