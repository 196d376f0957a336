#include "analysis/stats/long_waits.h"

#include "analysis/query/walk_entries.h"

struct long_wait {
    struct interval first_part;
    int64_t end_ns;
    uint32_t node;
};

/* Two ends share a key only if they are five hours apart. */
static uint64_t end_key(uint32_t track, int64_t end_ns)
{
    return (uint64_t)end_ns ^ (uint64_t)track << 44;
}

static void extend(struct long_waits *waits, uint32_t number, const struct entry *part)
{
    int64_t end_ns = waits->all.items[number - 1].end_ns = part->time_ns + part->weight;
    map_put(&waits->by_end, end_key(part->track, end_ns), number);
    waits->latest_end_ns = MAX(waits->latest_end_ns, end_ns);
}

void long_waits_add(struct long_waits *waits, const struct entry *first_part, uint32_t node)
{
    array_push(
        &waits->all,
        (struct long_wait){{first_part->time_ns, first_part->time_ns + first_part->weight}, .node = node});
    extend(waits, (uint32_t)waits->all.count, first_part);
}

static void take_part(void *context, const struct entry *entry, uint32_t zone)
{
    (void)zone;
    struct long_waits *waits = context;
    uint32_t number = entry_calls(entry) ? 0 : map_get(&waits->by_end, end_key(entry->track, entry->time_ns));
    if (number && waits->all.items[number - 1].end_ns == entry->time_ns)
        extend(waits, number, entry);
}

void long_waits_finish(struct long_waits *waits, struct worker *worker)
{
    /* Each stretch is as long as all before it, so that a wait of hours takes few walks. */
    int64_t start_ns = worker->reach.items[0].start_ns;
    for (struct interval next = {start_ns, start_ns};
         worker->measure->wants_calls && waits->all.count && waits->latest_end_ns >= next.end_ns;) {
        next =
            (struct interval){next.end_ns, MIN(2 * waits->latest_end_ns - start_ns, TIME_LIMIT_NS * 2) + 1};
        walk_entries(&(struct entry_walk){&worker->capture, worker->measure->series,
                                          &(interval_array){.items = &next, .count = 1}, NULL, take_part,
                                          .context = waits});
    }
    const interval_array *windows = &worker->measure->selection->windows;
    array_each (wait, &waits->all) {
        size_t at = intervals_first_after(windows, wait->first_part.start_ns);
        if (at < windows->count && wait->end_ns <= windows->items[at].end_ns)
            worker_take_call(worker, wait->node, wait->first_part, wait->end_ns - wait->first_part.start_ns,
                             1);
    }
    array_free(&waits->all);
    map_free(&waits->by_end);
}
