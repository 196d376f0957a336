/* Finds the loops of a program that marks no frames, from its waits and samples as they come. */
#ifndef JUDDER_ANALYSIS_LOOPS_LOOP_FINDER_H
#define JUDDER_ANALYSIS_LOOPS_LOOP_FINDER_H

#include "analysis/loops/loop_facts.h"
#include "analysis/loops/period.h"
#include "analysis/loops/turns.h"

/* The threads that are idle at one place. */
struct found_loop {
    uint32_t use;
    int64_t sleep_ns; /* sleepers share a loop only if they sleep about equally long */
    turn_array turns; /* in order for each thread; the caller may empty it */
    struct turn_sums sums;
    struct period_votes votes, working_votes; /* the latter of the ticks that have work */
    uint32_t first_track;
    size_t threads, tasks;
    bool has_main_thread, has_processes;
};

struct loop_thread {
    struct turn_cutter cutter;
    struct recent_ticks ticks, working_ticks;
    uint32_t loop; /* its position, plus 1 */
    bool is_listed;
};

struct loop_finder {
    struct idle_places idle;
    ARRAY(struct loop_thread) threads; /* by track */
    u32_array listed;                  /* the tracks that have entries to cut */
    ARRAY(struct found_loop) loops;
    uint32_t met_tracks;
    double cpu_ns;         /* of all threads */
    bool has_changed_mind; /* about a thread whose turns it had begun to cut */
};

void loop_finder_start(struct loop_finder *finder, const struct capture *capture);

/* Waits go to idle_places_learn() first, however long before. */
void loop_finder_take(struct loop_finder *finder, const entry_array *entries, bool are_waits);

/* Cuts the turns up to that time. With `is_end`, no entries follow. */
void loop_finder_cut(struct loop_finder *finder, int64_t until_ns, bool is_end);

/* Whether the turn is a frame. Between the ticks of a periodic loop, the handling of small events is none. */
static inline bool turn_is_frame(const struct turn *turn, const struct loop_facts *loop)
{
    if (loop->skips_glances)
        return turn->has_work && turn->duration_ns > loop->work_ns / 4;
    return !loop->period_ns || turn->is_tick || turn->duration_ns > loop->work_ns / 2;
}

/* The turn of a thread that has been busy for at least `least_ns`, and still is; or else one without a track.
 */
struct turn loop_finder_open_turn(const struct loop_finder *finder, uint32_t track, int64_t least_ns);
void loop_finder_free(struct loop_finder *finder);

#endif
