/* Where slow work is done without the viewing's lock: each worker has its own readers of the captures, and
 * keeps what it last worked out. */
#ifndef JUDDER_APP_SERVER_QUERY_WORKERS_H
#define JUDDER_APP_SERVER_QUERY_WORKERS_H

#include "app/server/viewing.h"

enum {
    QUERY_WORKERS = 6
};

/* Zeroed, it is ready. */
struct query_worker {
    struct capture *capture, *old_capture; /* the latter is the former if there is only one */
    struct snapshot *snapshot;
    struct frames frames; /* the snapshot's, as those of this reader */
    uint64_t data_version, settings_version;

    void *kept;
    void (*free_kept)(void *kept);
    bool can_follow; /* what is kept takes in new data, so it is worth a worker of its own */

    /* Under the lock of all workers. */
    char *key; /* of what is kept */
    bool is_taken;
    int64_t cost_ns, worth_ns;
};

struct query_workers {
    pthread_mutex_t lock;
    pthread_cond_t has_room;
    struct query_worker all[QUERY_WORKERS];
    int64_t base_worth_ns;
};

/* Brings the worker up to date with the viewing, and adds the settings and the frames to the query. */
int query_worker_refresh(struct query_worker *worker, struct viewing *viewing, struct query *query);

/* Follows each refresh, when the work is done. */
void query_worker_leave(struct query_worker *worker);

/* Frees what it kept before. */
void query_worker_keep(struct query_worker *worker, void *kept, void (*free_kept)(void *kept));
void query_worker_free(struct query_worker *worker);

/* Has `work` answer on the worker that keeps the result with this key, which it frees, or else on another. */
int query_workers_answer(struct request *request, char *key,
                         int (*work)(struct request *request, struct query_worker *worker));

#endif
