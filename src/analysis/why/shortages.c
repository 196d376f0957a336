#include "analysis/why/shortages.h"

#include "analysis/query/wait_objects.h"
#include "base/units.h"

#define STEAL_STEP_NS (10 * MILLISECOND_NS)

/* The readings of one resource. They do not overlap. */
struct shortage {
    interval_array times;
    i64_array lost_ns;
};

static void gather(struct shortage *shortage, const struct capture *capture, enum object_type type)
{
    array_each (event, &capture->gaps) {
        if (event->kind != EVENT_SHORTAGE ||
            object_type_named(capture_text(capture, capture_text_of_string(capture, event->subject))) !=
                type ||
            (shortage->times.count && event->time_ns < array_last(&shortage->times)->end_ns))
            continue;
        array_push(&shortage->times, (struct interval){event->time_ns, event->time_ns + event->duration_ns});
        array_push(&shortage->lost_ns, (int64_t)MIN(event->value, (uint64_t)event->duration_ns));
    }
}

/* The most that can have fallen in the frame. The readings may be too high by `step_ns` in all. */
static int64_t lost_within(const struct shortage *shortage, const struct frame *frame, int64_t step_ns)
{
    int64_t lost_ns = 0, read_ns = 0;
    for (size_t at = intervals_first_after(&shortage->times, frame->start_ns);
         at < shortage->times.count && shortage->times.items[at].start_ns < frame_end_ns(frame); at++) {
        struct interval time = shortage->times.items[at];
        read_ns += shortage->lost_ns.items[at];
        lost_ns += MIN(shortage->lost_ns.items[at],
                       MIN(time.end_ns, frame_end_ns(frame)) - MAX(time.start_ns, frame->start_ns));
    }
    return MAX(MIN(lost_ns, read_ns - step_ns), 0);
}

/* Time that nothing else accounts for. */
static bool may_be_stolen(const struct cause *cause)
{
    const struct culprit *culprit = &cause->culprit;
    return culprit->is_caller_guessed || culprit->kind == CAUSE_LATE ||
           (culprit->kind == CAUSE_UNKNOWN && !culprit->zone.path) ||
           (culprit->kind == CAUSE_PREEMPTED && !culprit->object.type && !cause->link_count);
}

static bool may_lack_memory(const struct culprit *culprit)
{
    return culprit->kind == CAUSE_FAULTS || culprit->kind == CAUSE_KERNEL ||
           culprit->object.type == OBJECT_FILE;
}

void blame_shortages(struct why *why)
{
    struct shortage steal = {0}, memory = {0};
    gather(&steal, why->paths.zones.capture, OBJECT_HYPERVISOR);
    gather(&memory, why->paths.zones.capture, OBJECT_MEMORY);
    array_each (spike, &why->spikes) {
        spike->stolen_ns = lost_within(&steal, &spike->seen, STEAL_STEP_NS);
        int64_t stolen_ns = spike->stolen_ns, stalled_ns = lost_within(&memory, &spike->seen, 0);
        array_each (cause, &spike->causes) {
            int64_t excess_ns = cause->culprit.excess_ns;
            if (may_be_stolen(cause) && stolen_ns > excess_ns / 2) {
                cause->shortage = OBJECT_HYPERVISOR;
                stolen_ns -= excess_ns;
            } else if (may_lack_memory(&cause->culprit) && stalled_ns > excess_ns / 2) {
                cause->shortage = OBJECT_MEMORY;
                stalled_ns -= excess_ns;
            }
        }
    }
    array_free(&steal.times);
    array_free(&steal.lost_ns);
    array_free(&memory.times);
    array_free(&memory.lost_ns);
}
