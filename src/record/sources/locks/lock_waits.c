#include "record/lock_waits.h"

struct lock_wait {
    const struct process *process;
    uint64_t address;
    struct entry entry;
    int64_t handed_over_ns, longest_hold_ns;
};

static void remove_wait(struct lock_waits *waits, struct lock_wait *wait)
{
    *wait = waits->open.items[--waits->open.count];
}

static void end_wait(struct lock_waits *waits, struct lock_wait *wait, int64_t end_ns)
{
    sampled_write_entry(waits->sampled, waits->series, wait->process->serial, wait->entry, end_ns);
    remove_wait(waits, wait);
}

/* A wait may see several holders come and go. The one that kept it waiting longest answers for it. */
static void take_release(struct lock_waits *waits, const struct traced_event *event, int64_t time_ns)
{
    array_each (wait, &waits->open) {
        if (wait->process != event->process || wait->address != event->address)
            continue;
        if (time_ns - wait->handed_over_ns >= wait->longest_hold_ns) {
            wait->longest_hold_ns = time_ns - wait->handed_over_ns;
            wait->entry.other_track = event->track;
            wait->entry.other_stack = event->stack;
        }
        wait->handed_over_ns = time_ns;
    }
}

static struct lock_wait *wait_of(const struct lock_waits *waits, uint32_t track)
{
    array_each (wait, &waits->open)
        if (wait->entry.track == track)
            return wait;
    return NULL;
}

void lock_waits_apply(struct lock_waits *waits, const struct traced_event *event, int64_t time_ns)
{
    if (event->operation == WIRE_LOCK_RELEASE) {
        take_release(waits, event, time_ns);
        return;
    }
    struct lock_wait *wait = wait_of(waits, event->track);
    if (wait && event->operation == WIRE_LOCK_WAIT_END && wait->address == event->address)
        end_wait(waits, wait, time_ns);
    else if (wait) /* it was taken back, or its end was dropped */
        remove_wait(waits, wait);
    struct entry entry = {time_ns,
                          0,
                          event->track,
                          event->stack,
                          1,
                          event->holder_track,
                          STATE_LOCK,
                          .label = event->lock_label};
    if (event->operation == WIRE_LOCK_WAIT)
        array_push(&waits->open,
                   (struct lock_wait){event->process, event->address, entry, .handed_over_ns = time_ns});
}

void lock_waits_end_process(struct lock_waits *waits, const struct process *process)
{
    for (size_t at = waits->open.count; at--;)
        if (waits->open.items[at].process == process)
            end_wait(waits, &waits->open.items[at], process->end_ns);
}
