/* Learns, from all the waits so far, at which place each thread is idle. docs/internals/loop-method.md gives
 * the rules and their reasons. */
#ifndef JUDDER_ANALYSIS_LOOPS_IDLE_PLACES_H
#define JUDDER_ANALYSIS_LOOPS_IDLE_PLACES_H

#include "analysis/loops/wait_places.h"

enum {
    WAIT_LENGTHS = 48 /* one class for each power of two */
};

/* Threads whose names, and those of their processes, differ only in digits. */
struct thread_group {
    uint32_t name;       /* a number in `names` */
    uint32_t process;    /* likewise */
    size_t tasks;        /* threads that began once the program served clients */
    uint32_t client_use; /* the most frequent of WAIT_CLIENT, or 0 */
};

/* The waits of one group at one place. */
struct place_use {
    uint32_t group, place;
    uint64_t count, repeats; /* a repeat follows a wait at the same place */
    int64_t ns;
    uint64_t threads, slots; /* a slot is a stretch of the recording in which any of them waited there */
    int64_t last_slot;
    uint32_t next;     /* the use other than this at which its threads most often wait right afterwards */
    int64_t next_lead; /* by how many waits that leads all other outcomes together */
    uint64_t of_length[WAIT_LENGTHS];
};

struct own_use {
    uint32_t use;
    uint64_t count;
    int64_t ns;
};

struct waiting_thread {
    uint32_t name, group;
    uint32_t last_use; /* of its last seen wait, which ended at `woken_ns` */
    int64_t woken_ns;
    bool is_task;
    ARRAY(struct own_use) uses;
};

/* The processes of one name. */
struct program {
    int64_t serving_since_ns;      /* when a thread first waited for clients or events, or 0 */
    uint32_t accept_use, acceptor; /* where a thread first waited for clients, and its track */
    int64_t accepting_since_ns;
};

/* Zeroed but for `places`, it is ready. Groups and uses count from 1. */
struct idle_places {
    struct wait_places places;
    struct intern names;
    ARRAY(struct thread_group) groups;
    ARRAY(struct place_use) uses;
    ARRAY(struct waiting_thread) threads; /* by track */
    struct map group_numbers, use_numbers;
    ARRAY(struct program) programs; /* by name */
    bool is_polled;                 /* so short threads go unseen */
};

void idle_places_learn(struct idle_places *idle, const entry_array *waits);

/* Makes a thread known that may never wait. */
struct waiting_thread *idle_places_meet(struct idle_places *idle, uint32_t track);

/* Where a thread is idle. */
struct idling {
    uint32_t use;      /* 0: it has no loop */
    int64_t mean_ns;   /* of its own waits there */
    bool is_task;      /* its start and its end bound turns too */
    uint32_t acceptor; /* the track that may have started it, or 0 */
};

struct idling idle_places_choose(struct idle_places *idle, uint32_t track);

enum idleness {
    NOT_IDLE,
    IDLE,
    IDLE_AT_GATE, /* in the queue for the right to wait at the idle place, so no work follows */
};

/* What a wait at this place is to a thread that is idle at `use`. */
enum idleness idle_places_judge(const struct idle_places *idle, const struct place_use *use, uint32_t place);

/* Whether waits there have been seen to be about this short. */
bool place_use_is_ever_as_short(const struct place_use *use, int64_t ns);

static inline const struct wait_place *place_of_use(const struct idle_places *idle,
                                                    const struct place_use *use)
{
    return &idle->places.all.items[use->place];
}

void idle_places_free(struct idle_places *idle);

#endif
