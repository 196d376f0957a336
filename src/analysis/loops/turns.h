/* Cuts one thread's time into turns: the busy stretches between its idle waits. */
#ifndef JUDDER_ANALYSIS_LOOPS_TURNS_H
#define JUDDER_ANALYSIS_LOOPS_TURNS_H

#include "analysis/loops/idle_places.h"
#include "analysis/loops/thread_history.h"
#include "base/units.h"

/* Waits are timed to about 1 ms at worst, and a cause takes three samples to name. */
#define LEAST_STALL_NS (3 * MILLISECOND_NS)

struct turn {
    int64_t start_ns, duration_ns;
    uint32_t track;
    bool is_tick;  /* a timer or a device began it */
    bool has_work; /* more than a look for some */
};
typedef ARRAY(struct turn) turn_array;

/* What tells the main loop from the others. */
struct turn_sums {
    uint64_t turns;
    uint64_t working_turns;
    double work_ns, ticks_ns, working_ns; /* without the run queue, and without most of any stall */
    int64_t unparted_ns;                  /* of full load, in which turns could not be told apart */
};

/* Zeroed, it is ready. */
struct turn_cutter {
    struct thread_history history;
    size_t cut_waits, seen_samples; /* how many of those have been dealt with */
    bool has_begun, is_open, is_past_gate, is_under_full_load;
    struct turn open;  /* without a duration */
    int64_t known_ns;  /* where the latest entry ends */
    int64_t first_ns;  /* where the earliest one starts */
    int64_t queued_ns; /* of the open turn */
};

struct cutting {
    struct idle_places *idle;
    struct idling idling;
    uint32_t track;
    int64_t until_ns; /* the thread's entries are known for a little longer than this */
    int64_t ended_ns; /* when the thread ended, if nothing more will come of it; or 0 */
    bool ends_with_program;
    int64_t born_ns;   /* of a task, if that is known better than from its first entry; or 0 */
    int64_t period_ns; /* between samples, or 0 */
};

void turn_cutter_take(struct turn_cutter *cutter, struct idle_places *idle, const struct entry *entry,
                      bool is_wait);

/* Adds the turns that have ended. A thread without a loop only forgets its oldest entries. */
void turn_cutter_run(struct turn_cutter *cutter, const struct cutting *cutting, turn_array *turns,
                     struct turn_sums *sums);

#endif
