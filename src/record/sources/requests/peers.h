/* Infers which peer a request waited for, from the times at which its process asked others. */
#ifndef JUDDER_RECORD_SOURCES_REQUESTS_PEERS_H
#define JUDDER_RECORD_SOURCES_REQUESTS_PEERS_H

#include "base/intervals.h"
#include "capture/model/request_model.h"
#include "os/procfs.h"

struct peer {
    char address[56]; /* "" for none */
    pid_t pid;        /* 0 unless it is known */
    struct task_name name;
};

/* A question and its answer. Times are on CLOCK_MONOTONIC. */
struct exchange {
    struct interval time;
    pid_t pid;
    uint64_t connection;
    struct peer peer;  /* whom the program asked, or whom a client's request waited for */
    int64_t waited_ns; /* of a request, for that peer */
    struct request_errors errors;
};

typedef ARRAY(struct exchange) exchange_array;

/* With the first field set, it is ready. */
struct peer_matching {
    int64_t slack_ns; /* how far off the times may be */
    exchange_array requests, calls;
    size_t settled; /* the first requests, which stay only as rivals of later ones */
};

/* Adds the requests that ended by `limit_ns` to `settled`, each once and with its peer. */
void peer_matching_settle(struct peer_matching *matching, int64_t limit_ns, exchange_array *settled);
void peer_matching_free(struct peer_matching *matching);

#endif
