/* Where slow work is done without the viewing's lock: each desk has its own readers of the captures, and
 * keeps what it last worked out. */
#ifndef JUDDER_SERVER_DESKS_H
#define JUDDER_SERVER_DESKS_H

#include "server/viewing.h"

enum {
    DESKS = 6
};

/* Zeroed, it is ready. */
struct desk {
    struct capture *capture, *old_capture; /* the latter is the former if there is only one */
    struct snapshot *snapshot;
    struct frames frames; /* the snapshot's, as those of this reader */
    uint64_t data_version, settings_version;

    void *kept;
    void (*free_kept)(void *kept);
    bool can_follow; /* what is kept takes in new data, so it is worth a desk of its own */

    /* Under the lock of all desks. */
    char *key; /* of what is kept */
    bool is_taken;
    int64_t cost_ns, worth_ns;
};

struct desks {
    pthread_mutex_t lock;
    pthread_cond_t has_room;
    struct desk all[DESKS];
    int64_t base_worth_ns;
};

/* Brings the desk up to date with the viewing, and adds the settings and the frames to the query. */
int desk_refresh(struct desk *desk, struct viewing *viewing, struct query *query);

/* Follows each refresh, when the work is done. */
void desk_leave(struct desk *desk);

/* Frees what it kept before. */
void desk_keep(struct desk *desk, void *kept, void (*free_kept)(void *kept));
void desk_free(struct desk *desk);

/* Has `work` answer at the desk that keeps the result with this key, which it frees, or else at another. */
int desks_answer(struct request *request, char *key, int (*work)(struct request *request, struct desk *desk));

#endif
