#include "analysis/loops/turn_parts.h"

#include "analysis/query/walk_entries.h"

struct splitting {
    const struct capture_series *waits;
    const struct frame *turn;
    struct turn_parts parts;
};

static void take_wait(void *context, const struct entry *wait, uint32_t zone)
{
    (void)zone;
    struct splitting *splitting = context;
    const struct frame *turn = splitting->turn;
    if (wait->track != turn->track)
        return;
    int64_t ns =
        entry_weight_within(splitting->waits, wait, (struct interval){turn->start_ns, frame_end_ns(turn)});
    /* A sleep inside the work may be late as well, which is the work's own affair. */
    splitting->parts.timer_ns += wait->state == STATE_LATE && wait->time_ns <= turn->start_ns ? ns : 0;
    splitting->parts.queue_ns += wait->state == STATE_PREEMPTED ? ns : 0;
}

struct turn_parts turn_parts_of(struct capture *capture, const struct frame *turn)
{
    struct splitting splitting = {capture_find_series(capture, "waits"), .turn = turn};
    struct interval time = {turn->start_ns, frame_end_ns(turn)};
    walk_entries(&(struct entry_walk){capture, splitting.waits, &(interval_array){&time, 1, 0}, NULL,
                                      take_wait, .context = &splitting});
    splitting.parts.work_ns = MAX(turn->duration_ns - splitting.parts.timer_ns - splitting.parts.queue_ns, 0);
    return splitting.parts;
}
