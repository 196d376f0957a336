#include "analysis/why/wakers.h"

#include "analysis/query/wait_objects.h"
#include "analysis/why/zone_blame.h"
#include "base/units.h"

#define BUSY_SHARE 0.4

enum reach {
    REACH_NOBODY,
    REACH_PROCESS,
    REACH_RECORDING,
};

static bool is_spinning(const struct profile_paths *paths, const struct culprit *culprit)
{
    for (uint32_t path = culprit->leaf; path && path >= culprit->function.path;
         path = paths->functions.all.items[path].parent)
        if (facts_of(paths, path)->role == ROLE_WAITER)
            return true;
    return false;
}

/* Of a parked goroutine. */
static bool is_ended_by_goroutine(const struct culprit *waiter)
{
    enum object_type type = waiter->object.type;
    return !type || type == OBJECT_LOCK || type == OBJECT_CHANNEL || type == OBJECT_CONDITION;
}

/* Who could have ended such a wait. */
static enum reach reach_of(const struct profile_paths *paths, const struct culprit *waiter)
{
    static const enum reach by_object[OBJECT_TYPES] = {
        [OBJECT_PIPE] = REACH_RECORDING,      [OBJECT_DESCRIPTORS] = REACH_RECORDING,
        [OBJECT_SEMAPHORE] = REACH_RECORDING, [OBJECT_PROCESS] = REACH_RECORDING,
        [OBJECT_LOCK] = REACH_RECORDING,      [OBJECT_CONDITION] = REACH_PROCESS};
    enum role call = facts_of(paths, waiter->leaf)->role;
    if (waiter->state == TIME_RUNNING)
        return waiter->kind != CAUSE_FAULTS && is_spinning(paths, waiter) ? REACH_PROCESS : REACH_NOBODY;
    if (waiter->state != TIME_BLOCKED || call == ROLE_NO_STACK || call == ROLE_DISK || call == ROLE_TRACED ||
        waiter->kind == CAUSE_FAULTS)
        return REACH_NOBODY;
    /* Which of the collector's workers finished last is chance. */
    if (waiter->kind == CAUSE_GC && track_is_fiber(paths->zones.capture, waiter->track))
        return REACH_NOBODY;
    if (call == ROLE_WORLD_STOPPED || (call == ROLE_PARKED && is_ended_by_goroutine(waiter)))
        return REACH_PROCESS;
    if ((call == ROLE_FUTEX && waiter->object.type != OBJECT_SEMAPHORE) || call == ROLE_JAVA_WAIT)
        return waiter->object.type == OBJECT_TIMER ? REACH_NOBODY : REACH_PROCESS;
    return waiter->object.type ? by_object[waiter->object.type] : REACH_RECORDING;
}

struct inference {
    struct chain *chain;
    const struct comparison *comparison;
    const struct stretch *waiter;
    int64_t length_ns;
    int64_t error_ns;     /* of the moment at which the wait ended */
    bool may_be_deadlock; /* which has no end */
};

struct suspect {
    struct stretch stretch;
    uint32_t waits_for; /* a track, or 0 */
};
typedef ARRAY(struct suspect) suspect_array;

/* A quick look, before any function is named. */
static bool was_busy(const struct inference *inference, struct track_slices run)
{
    struct interval window = inference->waiter->window;
    double busy_ns = 0;
    for (const struct slice *slice = run.first; slice < run.end; slice++) {
        bool outlasts = slice->state == TIME_BLOCKED && slice->end_ns > window.end_ns + inference->error_ns &&
                        !(inference->may_be_deadlock && slice->kind == CAUSE_LOCK);
        if (!outlasts && !slice_is_idle(inference->comparison, slice))
            busy_ns += slice_time_within(slice, window);
    }
    return busy_ns >= BUSY_SHARE * (double)inference->length_ns;
}

/* Whoever ends a wait is on a processor at that moment. */
static bool was_awake(const struct inference *inference, struct track_slices run, int64_t error_ns)
{
    const struct track *track =
        &inference->comparison->paths->zones.capture->tracks.items[run.first->track].is;
    int64_t end_ns = inference->waiter->window.end_ns;
    for (const struct slice *slice = run.first; slice < run.end; slice++)
        if (slice->state == TIME_BLOCKED && slice->start_ns < end_ns - error_ns &&
            slice->end_ns > end_ns + error_ns)
            return false;
    return !track->has_ended || track->end_ns >= end_ns - error_ns;
}

/* Work that a thread waited for stops when the wait does. A thread that is always at the same work, as one
 * that spins for jobs, goes on with it. */
static bool fits_as_work(const struct inference *inference, const struct stretch *other)
{
    const struct profile_paths *paths = inference->comparison->paths;
    const struct culprit *waiter = &inference->waiter->culprit;
    int64_t end_ns = inference->waiter->window.end_ns, period_ns = MAX(paths->period_ns, MILLISECOND_NS / 2);
    /* The thread that delays a safepoint stops there for a moment only, and so does the holder of the GIL. */
    bool goes_on =
        other->last_seen_ns > end_ns + MAX(inference->error_ns, period_ns) &&
        !path_has_role(paths, waiter->leaf, ROLE_SAFEPOINT) &&
        !(path_has_role(paths, waiter->leaf, ROLE_GIL) && facts_of(paths, other->culprit.leaf)->is_in_script);
    int64_t last_ns = MAX(MAX(other->last_seen_ns, other->last_ready_ns), other->culprit.end_ns);
    if (goes_on || last_ns < end_ns - MAX(inference->length_ns / 4, 2 * period_ns))
        return false;
    /* Two threads at the same work share a job; neither waits. */
    return waiter->state != TIME_RUNNING ||
           (100 * other->usual_ns < BULK_PERCENT * (double)other->culprit.excess_ns &&
            paths->functions.all.items[other->culprit.function.path].name !=
                paths->functions.all.items[waiter->function.path].name);
}

static bool awaits_clients(const struct capture *capture, const struct culprit *culprit)
{
    const char *name = capture_text(capture, wait_object_of(capture, culprit->object.label).name);
    return culprit->object.type == OBJECT_SOCKET && !strncmp(name, "TCP port ", strlen("TCP port "));
}

/* A thread that waits for some other one is idle, unless that one can be found. */
static bool fits_as_wait(const struct inference *inference, struct track_slices run, struct suspect *suspect)
{
    struct chain *chain = inference->chain;
    const struct stretch *other = &suspect->stretch;
    enum role call = facts_of(inference->comparison->paths, other->culprit.leaf)->role;
    if (inference->may_be_deadlock && other->culprit.kind == CAUSE_LOCK)
        return true;
    if (inference->waiter->culprit.state == TIME_RUNNING || call == ROLE_NO_STACK ||
        awaits_clients(inference->comparison->paths->zones.capture, &other->culprit) ||
        other->longest->end_ns > inference->waiter->window.end_ns + inference->error_ns ||
        !was_awake(inference, run, inference->error_ns))
        return false;
    struct stretch next;
    struct link link;
    chain->tracks[chain->length++] = other->culprit.track;
    if (chain->length < MAX_CHAIN && chain_find_link(chain, other, &next, &link) &&
        !chain_has(chain, link.culprit.track))
        suspect->waits_for = link.culprit.track;
    chain->length--;
    if (call == ROLE_PARKED)
        return suspect->waits_for || !is_ended_by_goroutine(&other->culprit);
    return suspect->waits_for || (call != ROLE_FUTEX && call != ROLE_JAVA_WAIT) ||
           other->culprit.object.type == OBJECT_TIMER;
}

static bool has_own_code(const struct profile_paths *paths, const struct culprit *culprit)
{
    uint32_t path = culprit->leaf;
    while (path && paths->functions.all.items[path].is_system)
        path = paths->functions.all.items[path].parent;
    return path;
}

/* Only a thread that runs Python holds the GIL. Only Java code ends a park or an Object.wait(), however busy
 * the JVM's own threads are meanwhile. Likewise Go's scheduler and collector unlock no mutex. */
static bool can_wake(const struct profile_paths *paths, const struct culprit *other,
                     const struct culprit *waiter)
{
    if (path_has_role(paths, other->leaf, ROLE_SCHEDULER))
        return false;
    if (facts_of(paths, waiter->leaf)->role == ROLE_PARKED && is_ended_by_goroutine(waiter))
        return track_is_fiber(paths->zones.capture, other->track) &&
               (other->kind != CAUSE_GC || has_own_code(paths, other));
    if (path_has_role(paths, waiter->leaf, ROLE_GIL))
        return other->state != TIME_BLOCKED && facts_of(paths, other->leaf)->is_in_script;
    return waiter->kind == CAUSE_GC || facts_of(paths, waiter->leaf)->role != ROLE_JAVA_WAIT ||
           capture_site_is_java(paths->functions.capture,
                                paths->functions.all.items[other->function.path].site);
}

static bool examine_suspect(const struct inference *inference, struct track_slices run,
                            struct suspect *suspect)
{
    struct chain *chain = inference->chain;
    if (chain_has(chain, run.first->track) || !was_busy(inference, run) || chain->examinations_left-- <= 0)
        return false;
    *suspect = (struct suspect){.stretch = thread_examine(inference->comparison, run.first->track,
                                                          inference->waiter->window, EXAMINE_BUSY)};
    const struct stretch *other = &suspect->stretch;
    if (!other->longest ||
        !can_wake(inference->comparison->paths, &other->culprit, &inference->waiter->culprit))
        return false;
    return other->culprit.state == TIME_BLOCKED ? fits_as_wait(inference, run, suspect)
                                                : fits_as_work(inference, other);
}

/* Whether it comes later in the chain. A thread that waits in the very place of our own only waits with it.
 */
static bool is_awaited(const suspect_array *suspects, const struct stretch *waiter, uint32_t track)
{
    array_each (suspect, suspects)
        if (suspect->waits_for == track && suspect->stretch.culprit.leaf != waiter->culprit.leaf)
            return true;
    return false;
}

/* Of several that woke at that moment in different places, any may have woken the others. */
static const struct stretch *likeliest(const suspect_array *suspects, const struct stretch *waiter)
{
    const struct stretch *best[2] = {0}; /* by whether it was blocked */
    bool is_ambiguous = false;
    array_each (suspect, suspects) {
        const struct culprit *other = &suspect->stretch.culprit;
        bool is_blocked = other->state == TIME_BLOCKED;
        if (is_awaited(suspects, waiter, other->track) ||
            (suspect->waits_for && other->leaf == waiter->culprit.leaf && suspects->count > 1))
            continue;
        is_ambiguous |= is_blocked && best[true] && best[true]->culprit.leaf != other->leaf;
        if (!best[is_blocked] || other->excess_ns > best[is_blocked]->culprit.excess_ns)
            best[is_blocked] = &suspect->stretch;
    }
    return best[false] ?: is_ambiguous ? NULL : best[true];
}

bool infer_waker(struct chain *chain, const struct stretch *waiter, uint32_t pid, struct stretch *waker)
{
    const struct comparison *comparison = chain->comparison;
    const struct profile_paths *paths = comparison->paths;
    const struct capture_track *tracks = paths->zones.capture->tracks.items;
    const struct culprit *culprit = &waiter->culprit;
    enum reach reach = pid && culprit->state == TIME_BLOCKED ? REACH_RECORDING : reach_of(paths, culprit);
    int64_t error_ns =
        track_is_fiber(paths->zones.capture, culprit->track) ? POLLING_ERROR_NS : paths->wait_error_ns;
    /* The last sample of a spinning thread comes up to a period before it stops. */
    struct inference inference = {chain,
                                  comparison,
                                  waiter,
                                  waiter->window.end_ns - waiter->window.start_ns,
                                  MAX(error_ns, culprit->state == TIME_RUNNING ? paths->period_ns : 0),
                                  culprit->kind == CAUSE_LOCK &&
                                      culprit->end_ns >= frame_end_ns(comparison->slow->frame)};
    suspect_array suspects = {0};
    struct suspect suspect;
    for (struct track_slices run = {0}; reach && track_slices_next(comparison->slow, &run);) {
        const struct track *track = &tracks[run.first->track].is;
        if (track->kind != TRACK_UNSEEN && (!pid || track->pid == pid) &&
            (reach != REACH_PROCESS || track->process == tracks[culprit->track].is.process) &&
            examine_suspect(&inference, run, &suspect))
            array_push(&suspects, suspect);
    }
    const struct stretch *found = likeliest(&suspects, waiter);
    if (found)
        *waker = *found;
    bool is_found = found;
    array_free(&suspects);
    return is_found;
}

static bool ends_between(const struct zone_cell *cell, int64_t from_ns, int64_t to_ns)
{
    return (cell->longest_end_ns >= from_ns && cell->longest_end_ns <= to_ns) ||
           (cell->last_end_ns >= from_ns && cell->last_end_ns <= to_ns);
}

/* A thread that works at its own pace does more in any longer frame. */
static bool keeps_its_pace(const struct comparison *comparison, const struct culprit *other)
{
    double share = (double)other->zone.total_ns / (double)comparison->slow->frame->duration_ns;
    return other->zone.manner == MANNER_MORE_OFTEN &&
           share < 1.5 * (double)other->zone.typical_ns / (double)MAX(comparison->typical->duration_ns, 1);
}

/* Work that a thread waited for is late by about as much, and ends just before the wait does. */
static bool zone_may_have_ended(const struct comparison *comparison, const struct culprit *other,
                                int64_t excess_ns, int64_t wait_end_ns)
{
    if (other->excess_ns < excess_ns / 2 || keeps_its_pace(comparison, other) || other->end_ns > wait_end_ns)
        return false;
    array_each (cell, &comparison->slow->cells)
        if (cell->track == other->track &&
            ends_between(cell, wait_end_ns - MAX(excess_ns / 4, MILLISECOND_NS), wait_end_ns))
            return true;
    return false;
}

bool infer_waker_of_zone(const struct comparison *comparison, const struct culprit *waiter,
                         struct culprit *waker)
{
    if (waiter->zone.manner == MANNER_MORE_OFTEN || !comparison_allows_wait(comparison, waiter->excess_ns))
        return false;
    int64_t wait_end_ns =
        waiter->zone.path == ROOT_PATH ? frame_end_ns(comparison->slow->frame) : waiter->end_ns;
    culprit_array others = {0};
    find_slow_zones(comparison, OTHER_TRACKS, (double)waiter->excess_ns / 2, &others);
    *waker = (struct culprit){0};
    array_each (other, &others)
        if (other->excess_ns > waker->excess_ns &&
            zone_may_have_ended(comparison, other, waiter->excess_ns, wait_end_ns))
            *waker = *other;
    array_free(&others);
    return waker->track;
}
