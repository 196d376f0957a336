/* What the recorder and the watcher say to each other, one packet at a time.
 *
 * The watcher is run as: frame-watcher FUNCTION entries|calls DEBUG_FOLDER local|debuginfod */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_PROTOCOL_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_PROTOCOL_H

#include <limits.h>
#include <stdint.h>

#define WATCHER_NAME "frame-watcher"

enum {
    WATCHER_SOCKET_FD = 3,
    MAX_PACKET_CALLS = 100,
    PACKET_TEXT_BYTES = 2048,
};

/* Each but the last gets a PACKET_REPLY. So does the watcher's start, with its pid as the result and the
 * value of WATCHER_VARIABLE as the text. */
struct request {
    enum request_kind {
        REQUEST_LAUNCHED,
        REQUEST_RUNNING,
        REQUEST_FINISH,
        REQUEST_PROCEED, /* a notice has been shown */
    } kind;
    int32_t pid;
    char path[PATH_MAX]; /* of the program that is to be launched */
};

struct packed_call {
    int32_t kind; /* enum watch_event_kind, up to WATCH_MISSED */
    int32_t pid, tid;
    uint32_t count;
    int64_t time_ns, duration_ns;
    uint64_t fiber;
};

/* Only the part in use is sent. */
struct packet {
    enum packet_kind {
        PACKET_CALLS,
        PACKET_WARNING,
        PACKET_NOTICE,
        PACKET_VERDICT, /* on a launched program as it starts; with a result, a PACKET_REPLY says why it is
                           refused */
        PACKET_REPLY,
    } kind;
    int32_t result; /* of a request, or the number of calls */
    union {
        struct packed_call calls[MAX_PACKET_CALLS];
        char text[PACKET_TEXT_BYTES];
    };
};

#endif
