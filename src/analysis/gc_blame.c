#include "analysis/gc_blame.h"

/* The outermost zone of a collector in the path, or 0. */
static uint32_t collection_in(const struct paths *zones, uint32_t category, uint32_t path)
{
    uint32_t outermost = 0;
    for (; path; path = zones->all.items[path].parent)
        outermost =
            capture_site(zones->capture, zones->all.items[path].site).category == category ? path : outermost;
    return outermost;
}

/* Its excess is all the time in the frame's collections, and the rest tells of the longest. */
static struct culprit collections_of(const struct paths *zones, uint32_t category,
                                     const struct ledger *ledger)
{
    const struct capture_track *tracks = zones->capture->tracks.items;
    struct culprit culprit = {.kind = CAUSE_GC};
    int64_t longest_ns = 0;
    array_each (cell, &ledger->cells) {
        uint32_t path = collection_in(zones, category, cell->path), own_track = ledger->frame->track;
        if (!path || (own_track && tracks[own_track].is.process != tracks[cell->track].is.process))
            continue;
        culprit.excess_ns += cell->ns;
        if (cell->ns >= longest_ns) {
            longest_ns = cell->ns;
            culprit.track = cell->track;
            culprit.zone.path = path;
        }
    }
    return culprit;
}

bool awaits_safepoint(const struct paths *functions, uint32_t path)
{
    for (; path; path = functions->all.items[path].parent)
        if (!strcmp(paths_name(functions, path), "VMThread::execute") ||
            !strcmp(paths_name(functions, path), "SafepointSynchronize::block"))
            return true;
    return false;
}

/* A pause starts only when the last thread has stopped, but the others wait from the start. Those waits
 * become the collector's, unless they name a Java method. Returns how long they were. */
static int64_t take_stalls(const struct paths *functions, cause_array *causes, struct cause *collector)
{
    int64_t stalled_ns = 0;
    array_each (cause, causes) {
        struct culprit *stall = &cause->culprit;
        if (capture_site_is_java(functions->capture, functions->all.items[stall->function.path].site) ||
            !(stall->kind == CAUSE_GC ||
              (stall->kind == CAUSE_BLOCKED && awaits_safepoint(functions, stall->leaf))))
            continue;
        if (!collector->behind.track && stall->excess_ns > 2 * collector->culprit.excess_ns) {
            collector->behind = cause->behind;
            collector->is_behind_inferred = cause->is_behind_inferred;
        }
        stalled_ns += stall->excess_ns;
        stall->excess_ns = 0;
    }
    return stalled_ns;
}

void blame_collections(const struct comparison *comparison, cause_array *causes)
{
    const struct paths *zones = &comparison->paths->zones;
    uint32_t category = intern_find(&zones->capture->texts, "gc");
    int64_t least_ns = (comparison->slow->frame->duration_ns - comparison->typical_ns) / LEAST_SHARE_DIVISOR;
    if (!category || least_ns <= 0)
        return;
    struct cause collector = {.culprit = collections_of(zones, category, comparison->slow)};
    int64_t stalled_ns =
                collector.culprit.track ? take_stalls(&comparison->paths->functions, causes, &collector) : 0,
            paused_ns = collector.culprit.excess_ns;
    for (size_t i = 0; i < comparison->typical_count; i++)
        paused_ns -= collections_of(zones, category, comparison->typical[i]).excess_ns /
                     (int64_t)comparison->typical_count;
    collector.culprit.excess_ns = MAX(paused_ns, stalled_ns);
    if (!stalled_ns && paused_ns < least_ns)
        return;
    int64_t owed_ns = collector.culprit.excess_ns - stalled_ns;
    for (int is_inside = 1; is_inside >= 0; is_inside--) {
        size_t kept = 0;
        array_each (cause, causes) {
            if ((collection_in(zones, category, cause->culprit.zone.path) != 0) == is_inside) {
                int64_t taken_ns = MIN(owed_ns, cause->culprit.excess_ns);
                owed_ns -= taken_ns;
                cause->culprit.excess_ns = is_inside ? 0 : cause->culprit.excess_ns - taken_ns;
            }
            if (cause->culprit.excess_ns >= least_ns)
                causes->items[kept++] = *cause;
        }
        causes->count = kept;
    }
    array_push(causes, collector);
    array_sort(causes, compare_causes);
}
