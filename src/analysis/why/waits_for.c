#include "analysis/why/waits_for.h"

#include "analysis/query/wait_objects.h"
#include "analysis/why/wakers.h"

/* Samples tell what the holder did during one long wait. Of many short ones, only the release does. */
static void name_by_release(const struct profile_paths *paths, const struct stretch *waiter,
                            struct link *link)
{
    uint32_t own = link->release_path = waiter->longest->release_path;
    while (own && paths->functions.all.items[own].is_system)
        own = paths->functions.all.items[own].parent;
    own = own ?: link->release_path;
    if (own && !(waiter->is_one_wait && link->culprit.function.path))
        link->culprit = (struct culprit){
            link->culprit.track,  .state = TIME_UNKNOWN, .excess_ns = waiter->culprit.excess_ns,
            .function.path = own, .departure = own,      .leaf = link->release_path};
}

static bool is_preempted_by_namesake(const struct comparison *comparison, const struct stretch *stretch)
{
    const struct capture_track *tracks = comparison->paths->zones.capture->tracks.items;
    array_each (slice, &comparison->slow->slices)
        if (slice->track == stretch->culprit.track && slice->state == TIME_PREEMPTED && slice->other_track &&
            tracks[slice->other_track].is.name == tracks[slice->track].is.name)
            return true;
    return false;
}

/* The recorder knew the other thread. */
static bool take_recorded(struct chain *chain, const struct stretch *waiter, struct stretch *other,
                          struct link *link)
{
    enum cause_kind kind = waiter->culprit.kind;
    *other = thread_examine(chain->comparison, waiter->longest->other_track, waiter->window, EXAMINE_ALL);
    /* The threads of a pool take turns, so each is mostly preempted by the others. */
    if (kind == CAUSE_PREEMPTED && other->culprit.state == TIME_PREEMPTED &&
        is_preempted_by_namesake(chain->comparison, other))
        *other = thread_examine(chain->comparison, other->culprit.track, waiter->window, EXAMINE_RUNNING);
    *link = (struct link){other->culprit, .kind = kind == CAUSE_PREEMPTED ? LINK_RIVAL
                                                  : kind == CAUSE_LOCK    ? LINK_HOLDER
                                                                          : LINK_JOINED};
    name_by_release(chain->comparison->paths, waiter, link);
    /* The thread that took the processor may have passed it on to a stranger at once. */
    return kind != CAUSE_PREEMPTED || other->culprit.state == TIME_RUNNING;
}

/* Of a process that has but one thread, that is the peer for certain. It may have several tracks, one for
 * each program that it has been. */
static uint32_t sole_track_of(const struct comparison *comparison, int64_t pid, struct interval window)
{
    const struct capture_track *tracks = comparison->paths->zones.capture->tracks.items;
    uint32_t sole = 0;
    double most_ns = 0;
    for (struct track_slices run = {0}; track_slices_next(comparison->slow, &run);) {
        const struct track *track = &tracks[run.first->track].is;
        double ns = track->pid == pid && track->kind == TRACK_THREAD ? track_slices_time(run, window) : 0;
        if (ns > 0 && sole && tracks[sole].is.tid != track->tid)
            return 0;
        sole = ns > most_ns ? run.first->track : sole;
        most_ns = MAX(most_ns, ns);
    }
    return sole;
}

bool chain_find_link(struct chain *chain, const struct stretch *waiter, struct stretch *other,
                     struct link *link)
{
    const struct comparison *comparison = chain->comparison;
    const struct culprit *culprit = &waiter->culprit;
    if (!waiter->longest || waiter->window.end_ns <= waiter->window.start_ns ||
        culprit->state == TIME_UNKNOWN)
        return false;
    if (waiter->longest->other_track)
        return take_recorded(chain, waiter, other, link);
    uint32_t pid = wait_object_of(comparison->paths->zones.capture, culprit->object.label).peer_pid;
    uint32_t peer =
        pid && culprit->state == TIME_BLOCKED ? sole_track_of(comparison, pid, waiter->window) : 0;
    if (peer == culprit->track)
        return false;
    if (peer)
        *other = thread_examine(comparison, peer, waiter->window, EXAMINE_ALL);
    else if (!infer_waker(chain, waiter, pid, other))
        return false;
    *link = (struct link){other->culprit,
                          !pid                                  ? LINK_WAKER
                          : culprit->kind == CAUSE_LOCK && peer ? LINK_HOLDER
                                                                : LINK_PEER,
                          .is_inferred = !peer};
    return true;
}

/* Of the waits inside a graphics driver, only those for its compiler are the program's to fix. */
static bool is_worth_telling(const struct comparison *comparison, const struct cause *cause)
{
    return cause->culprit.kind != CAUSE_GPU ||
           (cause->link_count &&
            array_last(comparison->links)->culprit.activity_role == ROLE_SHADER_COMPILER);
}

void follow_waits(const struct comparison *comparison, const struct slice_sums *waited, struct cause *cause)
{
    const struct frame *frame = comparison->slow->frame;
    struct chain chain = {comparison, {cause->culprit.track}, 1, .examinations_left = MAX_EXAMINATIONS};
    struct stretch waiter =
        stretch_of(waited, &cause->culprit, (struct interval){frame->start_ns, frame_end_ns(frame)});
    cause->first_link = (uint32_t)comparison->links->count;
    struct link link;
    for (struct stretch other; chain.length < MAX_CHAIN && chain_find_link(&chain, &waiter, &other, &link);
         waiter = other) {
        if (chain_has(&chain, link.culprit.track)) {
            /* Threads that take turns wait for each other too, but not at the same time. */
            if (cause->link_count && link.culprit.kind == CAUSE_LOCK && waiter.culprit.kind == CAUSE_LOCK)
                array_last(comparison->links)->closes_cycle = waiter.is_one_wait;
            break;
        }
        array_push(comparison->links, link);
        cause->link_count++;
        chain.tracks[chain.length++] = link.culprit.track;
        other.culprit = link.culprit;
    }
    if (!is_worth_telling(comparison, cause)) {
        comparison->links->count = cause->first_link;
        cause->link_count = 0;
    }
}

void follow_zone(const struct comparison *comparison, struct cause *cause)
{
    struct link link = {.kind = LINK_WAKER, .is_inferred = true};
    if (!infer_waker_of_zone(comparison, &cause->culprit, &link.culprit))
        return;
    cause->first_link = (uint32_t)comparison->links->count;
    cause->link_count = 1;
    array_push(comparison->links, link);
}
