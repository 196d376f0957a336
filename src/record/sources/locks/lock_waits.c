#include "record/sources/locks/lock_waits.h"

#include "base/units.h"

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
static void weigh_release(struct lock_wait *wait, const struct traced_event *release)
{
    if (wait->process != release->process || wait->address != release->address ||
        release->time_ns < wait->entry.time_ns)
        return;
    if (release->time_ns - wait->handed_over_ns >= wait->longest_hold_ns) {
        wait->longest_hold_ns = release->time_ns - wait->handed_over_ns;
        wait->entry.other_track = release->track;
        wait->entry.other_stack = release->stack;
    }
    wait->handed_over_ns = release->time_ns;
}

static void take_release(struct lock_waits *waits, const struct traced_event *event)
{
    array_each (wait, &waits->open)
        weigh_release(wait, event);
    waits->releases[waits->release_count++ % KEPT_RELEASES] = *event;
}

static struct lock_wait *wait_of(const struct lock_waits *waits, uint32_t track)
{
    array_each (wait, &waits->open)
        if (wait->entry.track == track)
            return wait;
    return NULL;
}

static void begin_wait(struct lock_waits *waits, const struct traced_event *event)
{
    int64_t start_ns = MAX(event->time_ns - event->waited_us * MICROSECOND_NS, 0);
    struct entry entry = {start_ns,
                          0,
                          event->track,
                          event->stack,
                          1,
                          event->holder_track,
                          STATE_LOCK,
                          .label = event->lock_label};
    array_push(&waits->open,
               (struct lock_wait){event->process, event->address, entry, .handed_over_ns = start_ns});
    if (!event->waited_us)
        return;
    size_t first = waits->release_count;
    while (first && waits->release_count - first < KEPT_RELEASES &&
           waits->releases[(first - 1) % KEPT_RELEASES].time_ns >= start_ns)
        first--;
    for (; first < waits->release_count; first++)
        weigh_release(array_last(&waits->open), &waits->releases[first % KEPT_RELEASES]);
    end_wait(waits, array_last(&waits->open), event->time_ns);
}

void lock_waits_apply(struct lock_waits *waits, const struct traced_event *event)
{
    if (event->operation == WIRE_LOCK_RELEASE) {
        take_release(waits, event);
        return;
    }
    struct lock_wait *wait = wait_of(waits, event->track);
    if (wait && event->operation == WIRE_LOCK_WAIT_END && wait->address == event->address)
        end_wait(waits, wait, event->time_ns);
    else if (wait) /* it was taken back, or its end was dropped */
        remove_wait(waits, wait);
    if (event->operation == WIRE_LOCK_WAIT)
        begin_wait(waits, event);
}

void lock_waits_end_process(struct lock_waits *waits, const struct process *process)
{
    for (size_t at = waits->open.count; at--;)
        if (waits->open.items[at].process == process)
            end_wait(waits, &waits->open.items[at], process->end_ns);
}
