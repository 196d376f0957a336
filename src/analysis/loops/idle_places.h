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
    uint64_t of_length[WAIT_LENGTHS];
};

struct own_use {
    uint32_t use;
    uint64_t count;
    int64_t ns;
};

struct waiting_thread {
    uint32_t name, group, last_place;
    bool is_task;
    ARRAY(struct own_use) uses;
};

/* Zeroed but for `places`, it is ready. Groups and uses count from 1. */
struct idle_places {
    struct wait_places places;
    struct intern names;
    ARRAY(struct thread_group) groups;
    ARRAY(struct place_use) uses;
    ARRAY(struct waiting_thread) threads; /* by track */
    struct map group_numbers, use_numbers;
    i64_array serving_since_ns; /* by the name of a process, or 0 */
};

void idle_places_learn(struct idle_places *idle, const entry_array *waits);

/* Makes a thread known that may never wait. */
struct waiting_thread *idle_places_meet(struct idle_places *idle, uint32_t track);

/* Where a thread is idle. */
struct idling {
    uint32_t use;    /* 0: it has no loop */
    int64_t mean_ns; /* of its own waits there */
    bool is_task;    /* its start and its end bound turns too */
};

struct idling idle_places_choose(struct idle_places *idle, uint32_t track);

/* Whether a thread that is idle at `use` is so at this other place too. */
bool idle_places_agree(const struct idle_places *idle, const struct place_use *use, uint32_t place);

/* Whether waits there have been seen to be about this short. */
bool place_use_is_ever_as_short(const struct place_use *use, int64_t ns);

static inline const struct wait_place *place_of_use(const struct idle_places *idle,
                                                    const struct place_use *use)
{
    return &idle->places.all.items[use->place];
}

void idle_places_free(struct idle_places *idle);

#endif
