#include "app/server/explainer.h"

#include "analysis/why/why.h"
#include "app/server/query_workers.h"
#include "base/units.h"

#include <sys/resource.h>
#include <unistd.h>

#define PERIOD_NS (250 * MILLISECOND_NS)
#define RIPENESS_NS (500 * MILLISECOND_NS) /* by then a spike has its samples and their names */

enum {
    MAX_SPIKES = 2000, /* at a time, which bounds the memory and the wait for the first ones */
    NICENESS = 10,
};

static uint64_t key_of(const struct frames *frames, size_t frame)
{
    return (uint64_t)frame_end_ns(&frames->all.items[frame]);
}

/* Sets the query to the frames that hold the next spikes without a kind. Returns whether there are any. */
static bool choose_frames(const struct viewing *viewing, struct query *query, i64_array *keys)
{
    const struct navigator *navigator = &viewing->navigator;
    const byte_array *is_spike = &navigator->landmarks.is_spike;
    size_t end = viewing->source == SOURCE_GROWING
                     ? frames_first_after(&navigator->frames, navigator->capture->watermark_ns - RIPENESS_NS)
                     : is_spike->count;
    keys->count = 0;
    for (size_t frame = end && is_spike->items[0] ? 0
                                                  : landmarks_spike_beside(&navigator->landmarks, 0, false);
         frame < end && keys->count < MAX_SPIKES;
         frame = landmarks_spike_beside(&navigator->landmarks, frame, false)) {
        if (map_get(&viewing->spike_kinds, key_of(&navigator->frames, frame)) ||
            !navigator_has_some_detail(navigator, frame))
            continue;
        query->first_frame = keys->count ? query->first_frame : frame;
        query->last_frame = frame;
        array_push(keys, (int64_t)key_of(&navigator->frames, frame));
    }
    return query->has_frame_range = keys->count && viewing->source != SOURCE_LOADING;
}

static void find_kinds(struct query_worker *worker, const struct query *query, struct map *kinds)
{
    struct selection selection;
    struct why why;
    if (selection_make(&selection, worker->capture, query, true) < 0)
        return;
    if (why_compute(&why, &selection) >= 0) {
        array_each (group, &why.groups)
            array_each (spike, &group->spikes)
                map_put(kinds, key_of(&worker->frames, (*spike)->frame), group->cause->culprit.kind + 1);
        why_free(&why);
    }
    selection_free(&selection);
}

void *explainer_run(void *context)
{
    struct viewing *viewing = context;
    struct query_worker worker = {0};
    i64_array keys = {0};
    bool is_final = false;
    setpriority(PRIO_PROCESS, (id_t)gettid(), NICENESS);
    pthread_mutex_lock(&viewing->lock);
    for (uint64_t version = 0; !viewing->is_closing;) {
        /* With all the spikes at hand some causes are clearer, and they are then those that `why` gives. */
        if (!is_final && viewing->source == SOURCE_COMPLETE)
            map_free(&viewing->spike_kinds);
        is_final |= viewing->source == SOURCE_COMPLETE;
        struct query query = {0};
        bool has_work = version != viewing->version && choose_frames(viewing, &query, &keys);
        uint64_t settings_version = viewing->settings_version;
        version = viewing->version;
        if (has_work) {
            struct map kinds = {0};
            pthread_mutex_unlock(&viewing->lock);
            if (query_worker_refresh(&worker, viewing, &query) >= 0)
                find_kinds(&worker, &query, &kinds);
            query_worker_leave(&worker);
            pthread_mutex_lock(&viewing->lock);
            for (size_t at = 0; at < keys.count && settings_version == viewing->settings_version; at++)
                map_put(&viewing->spike_kinds, (uint64_t)keys.items[at],
                        MAX(map_get(&kinds, (uint64_t)keys.items[at]), CAUSE_UNKNOWN + 1));
            viewing_announce(viewing);
            map_free(&kinds);
        }
        query_free(&query);
        for (int64_t until_ns = monotonic_ns() + PERIOD_NS; viewing_wait(viewing, until_ns);)
            continue;
    }
    pthread_mutex_unlock(&viewing->lock);
    array_free(&keys);
    query_worker_free(&worker);
    return NULL;
}
