#include "analysis/behind.h"

#include "analysis/gc_blame.h"
#include "analysis/intervals.h"
#include "analysis/stack_tree.h"
#include "base/units.h"

struct suspect {
    struct culprit culprit;
    double usual_share; /* of a typical frame, that threads like it spend there */
    bool goes_on;       /* after the wait has ended */
};

static double time_within(const struct piece *piece, struct interval window)
{
    if (piece->activity == ACTIVITY_RUNNING)
        return piece->start_ns >= window.start_ns && piece->start_ns <= window.end_ns ? piece->ns : 0;
    return piece->ns > 0
               ? (double)MAX(MIN(piece->end_ns, window.end_ns) - MAX(piece->start_ns, window.start_ns), 0)
               : 0;
}

/* All threads of typical frames tell which functions are new and which are shared. */
static uint32_t name_main_function(const struct comparison *comparison, struct stack_tree *tree,
                                   uint32_t track, struct interval window)
{
    array_each (piece, &comparison->slow->pieces)
        if (piece->track == track && time_within(piece, window) > 0)
            stack_tree_node(tree, piece->path)->total += time_within(piece, window);
    for (size_t i = 0; i < comparison->typical_count; i++)
        array_each (piece, &comparison->typical[i]->pieces)
            if (ledger_holds_whole(comparison->typical[i], piece))
                stack_tree_node(tree, piece->path)->seen += piece->ns / (double)comparison->typical_count;
    stack_tree_name(tree, (double)(window.end_ns - window.start_ns) / 4);
    return stack_tree_largest_claim(tree);
}

static struct suspect examine(const struct comparison *comparison, uint32_t track, struct interval window,
                              int64_t slack_ns)
{
    struct stack_tree tree = {.paths = &comparison->paths->functions};
    uint32_t position = name_main_function(comparison, &tree, track, window);
    struct suspect suspect = {.usual_share =
                                  tree.nodes.items[position].seen / (double)MAX(comparison->typical_ns, 1)};
    struct piece_sums sums = {0};
    /* The moment of waking is only estimated where the waiter then had to wait for a processor. */
    int64_t after_ns = window.end_ns + MAX(slack_ns, comparison->paths->period_ns);
    array_each (piece, &comparison->slow->pieces) {
        uint32_t number = piece->track == track ? map_get(&tree.index, piece->path) : 0;
        if (!number || tree.nodes.items[number - 1].named != position)
            continue;
        if (time_within(piece, window) > 0)
            piece_sums_add(&sums, piece, time_within(piece, window));
        if (piece->activity == ACTIVITY_RUNNING)
            suspect.goes_on |=
                piece->start_ns > after_ns && piece->start_ns <= after_ns + comparison->paths->period_ns;
        else if (piece->activity == ACTIVITY_BLOCKED)
            suspect.goes_on |= piece->start_ns < (window.start_ns + window.end_ns) / 2 &&
                               piece->end_ns > window.end_ns + slack_ns;
    }
    stack_tree_describe(&tree, position, &suspect.culprit);
    piece_sums_describe(&sums, &suspect.culprit);
    suspect.culprit.end_ns = sums.end_ns;
    suspect.culprit.zone.path = piece_sums_main_zone(&sums);
    piece_sums_free(&sums);
    stack_tree_free(&tree);
    return suspect;
}

/* A thread that slept through the end of the wait cannot have ended it. But a deadlock has no end. */
static void list_awake(const struct ledger *slow, uint32_t waiter, struct interval window,
                       bool may_be_deadlock, u32_array *tracks)
{
    struct map listed = {0};
    int64_t late_ns = window.end_ns - (window.end_ns - window.start_ns) / 2;
    map_put(&listed, waiter, 1);
    array_each (piece, &slow->pieces) {
        if (piece->end_ns >= late_ns &&
            (piece->end_ns <= window.end_ns || (may_be_deadlock && piece->kind == CAUSE_LOCK)) &&
            !map_get(&listed, piece->track)) {
            map_put(&listed, piece->track, 1);
            array_push(tracks, piece->track);
        }
    }
    map_free(&listed);
}

/* Only Java code ends a park or an Object.wait(), however busy the JVM's own threads are meanwhile. */
static bool can_wake(const struct paths *functions, const struct culprit *other, const struct culprit *waiter)
{
    return waiter->kind == CAUSE_GC || !strstr(paths_name(functions, waiter->leaf), "WAITING]") ||
           capture_site_is_java(functions->capture, functions->all.items[other->function.path].site);
}

/* Work that a thread waited for fills most of the wait and stops when that does. A thread that is always at
 * the same work, as one that spins for jobs, goes on with it. */
static void infer(const struct comparison *comparison, struct interval window, struct cause *cause)
{
    int64_t length_ns = window.end_ns - window.start_ns,
            period_ns = MAX(comparison->paths->period_ns, MILLISECOND_NS / 2);
    /* The last sample of a spinning thread comes up to a period before it stops. */
    int64_t slack_ns = cause->is_sampled ? period_ns : 0;
    /* The thread that delays a safepoint stops there for a moment only. */
    bool may_go_on = awaits_safepoint(&comparison->paths->functions, cause->culprit.leaf);
    bool may_be_deadlock =
        cause->culprit.kind == CAUSE_LOCK && cause->culprit.end_ns >= frame_end_ns(comparison->slow->frame);
    u32_array tracks = {0};
    list_awake(comparison->slow, cause->culprit.track,
               (struct interval){window.start_ns, window.end_ns + slack_ns}, may_be_deadlock, &tracks);
    array_each (track, &tracks) {
        struct suspect suspect = examine(comparison, *track, window, slack_ns);
        const struct culprit *other = &suspect.culprit;
        bool is_unusual =
            suspect.usual_share * (double)comparison->typical_ns < 0.75 * (double)other->excess_ns ||
            !cause->is_sampled;
        /* An idle thread waits as it always does, or for some other thread, and is woken when the work is
         * done. */
        bool is_idle = (other->kind == CAUSE_BLOCKED || other->kind == CAUSE_PREEMPTED) &&
                       (suspect.usual_share > 0.2 ||
                        !strcmp(paths_name(&comparison->paths->functions, other->leaf), "[futex]") ||
                        !strcmp(paths_name(&comparison->paths->functions, other->leaf), "[WAITING]"));
        /* Two threads at the same work share a job; neither waits. */
        bool is_alike = comparison->paths->functions.all.items[other->function.path].name ==
                        comparison->paths->functions.all.items[cause->culprit.function.path].name;
        if (other->track && other->excess_ns >= MAX(length_ns * 2 / 5, cause->behind.excess_ns) &&
            (!suspect.goes_on || may_go_on || (may_be_deadlock && other->kind == CAUSE_LOCK)) &&
            can_wake(&comparison->paths->functions, other, &cause->culprit) && !is_idle && is_unusual &&
            !(is_alike && cause->is_sampled) &&
            other->end_ns >= window.end_ns - MAX(length_ns / 4, 2 * period_ns))
            cause->behind = *other;
    }
    cause->is_behind_inferred = cause->behind.track != 0;
    array_free(&tracks);
}

static bool sleeps_by_the_clock(const struct comparison *comparison, const struct piece *wait)
{
    const struct paths *functions = &comparison->paths->functions;
    return strstr(paths_name(functions, wait->path), "nanosleep]") ||
           strstr(paths_name(functions, functions->all.items[wait->path].parent), "java.lang.Thread.sleep");
}

/* Samples tell what the holder did during one long wait. Of many short ones, only the release does. */
static void name_holder(const struct paths *functions, const struct piece *wait, bool is_one_wait,
                        struct cause *cause)
{
    uint32_t own = cause->release_path = wait->release_path;
    while (own && functions->all.items[own].is_system)
        own = functions->all.items[own].parent;
    if (cause->release_path && !(is_one_wait && cause->behind.function.path))
        cause->behind =
            (struct culprit){wait->other_track, cause->culprit.excess_ns,
                             .function.path = own ? own : cause->release_path, .leaf = cause->release_path};
}

void find_behind(const struct comparison *comparison, const struct piece_sums *waited, struct cause *cause)
{
    const struct frame *frame = comparison->slow->frame;
    const struct piece *longest = waited->longest;
    /* Of many short waits or samples, none stands for the whole. */
    bool is_one_wait = !cause->is_sampled && 2 * longest->ns >= waited->ns;
    struct interval window = {MAX(is_one_wait ? longest->start_ns : waited->start_ns, frame->start_ns),
                              MIN(is_one_wait ? longest->end_ns : waited->end_ns, frame_end_ns(frame))};
    enum cause_kind kind = cause->culprit.kind;
    if (window.end_ns <= window.start_ns)
        return;
    if (longest->other_track) {
        cause->behind = examine(comparison, longest->other_track, window, 0).culprit;
        cause->behind.track = longest->other_track;
        name_holder(&comparison->paths->functions, longest, is_one_wait, cause);
        /* The thread that took the processor may have passed it on to a stranger at once. */
        if (kind == CAUSE_PREEMPTED && (cause->behind.kind == CAUSE_BLOCKED ||
                                        cause->behind.kind == CAUSE_PREEMPTED || !cause->behind.kind))
            cause->behind = (struct culprit){0};
    } else if (kind != CAUSE_PREEMPTED && kind != CAUSE_FAULTS && kind != CAUSE_ALLOC && kind != CAUSE_GPU &&
               !cause->culprit.is_caller_guessed && !sleeps_by_the_clock(comparison, longest)) {
        infer(comparison, window, cause);
    }
}
