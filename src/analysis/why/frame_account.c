#include "analysis/why/frame_account.h"

#include "base/units.h"

/* Waits shorter than this get a stack only by chance. */
#define SHORT_WAIT_NS (2 * MILLISECOND_NS)

enum {
    MIN_FAIR_SAMPLE = 3, /* of short waits with a stack */
};

/* The slices of one track. */
struct run {
    struct slice *first, *end;
};

#define run_each(item, run) for (struct slice *item = (run).first; item < (run).end; item++)

static int compare_slices(const void *first, const void *second)
{
    const struct slice *a = first, *b = second;
    if (a->track != b->track)
        return COMPARE(a->track, b->track);
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns) : COMPARE(a->end_ns, b->end_ns);
}

/* The recorder hands a long wait over in parts. */
static void join_parts(slice_array *slices)
{
    size_t kept = 0;
    array_each (slice, slices) {
        struct slice *last = kept ? &slices->items[kept - 1] : NULL;
        if (last && last->track == slice->track && last->path == slice->path &&
            last->end_ns == slice->start_ns && last->state == slice->state && last->state != TIME_RUNNING &&
            last->label == slice->label) {
            last->end_ns = slice->end_ns;
            last->ns += slice->ns;
            last->count += slice->count;
        } else {
            slices->items[kept++] = *slice;
        }
    }
    slices->count = kept;
}

/* What --locks recorded is exact, and takes the place of the scheduler's account of the same time. The wait
 * for a processor after the lock was free stays a cause of its own. */
static void give_way_to_lock_waits(const struct frame *frame, struct run run)
{
    struct slice *from = run.first;
    run_each (wait, run) {
        while (wait->is_lock_wait && from < wait && from->end_ns <= wait->start_ns)
            from++;
        for (struct slice *slice = from;
             wait->is_lock_wait && slice < run.end && slice->start_ns < wait->end_ns; slice++) {
            int64_t shared_ns = MIN(MIN(wait->end_ns, slice->end_ns), frame_end_ns(frame)) -
                                MAX(MAX(wait->start_ns, slice->start_ns), frame->start_ns);
            struct slice *loser = slice->state == TIME_BLOCKED ? slice : wait;
            if (!slice->is_lock_wait && shared_ns > 0)
                loser->ns = MAX(loser->ns - (double)shared_ns, 0);
        }
    }
}

int64_t pauses_within(const struct pauses *pauses, int64_t start_ns, int64_t end_ns)
{
    int64_t ns = 0;
    for (size_t at = intervals_first_after(&pauses->times, start_ns);
         at < pauses->times.count && pauses->times.items[at].start_ns < end_ns; at++)
        ns += MIN(pauses->times.items[at].end_ns, end_ns) - MAX(pauses->times.items[at].start_ns, start_ns);
    return ns;
}

/* A pause starts only when the last thread has stopped, but the others wait from the start. */
static void give_way_to_pauses(struct frame_profile *profile, const struct profile_paths *paths,
                               struct run run)
{
    struct pauses *pauses = &profile->pauses;
    run_each (slice, run) {
        if (slice->track == profile->frame->track && slice->kind == CAUSE_GC &&
            pauses_within(pauses, slice->start_ns, slice->end_ns))
            pauses->trigger = slice->path;
        if (slice->state == TIME_RUNNING && pauses_within(pauses, slice->start_ns, slice->start_ns + 1))
            slice->ns = 0;
        slice->ns = MAX(slice->ns - (double)pauses_within(pauses, slice->start_ns, slice->end_ns), 0);
        if (slice->kind == CAUSE_BLOCKED && path_has_role(paths, slice->path, ROLE_SAFEPOINT))
            slice->kind = CAUSE_GC;
    }
}

static bool is_short_wait(const struct slice *slice)
{
    return slice->state == TIME_BLOCKED && !slice->is_lock_wait && slice->ns > 0 &&
           slice->end_ns - slice->start_ns < SHORT_WAIT_NS;
}

static bool lacks_stack(const struct profile_paths *paths, const struct slice *slice)
{
    return facts_of(paths, slice->path)->role == ROLE_NO_STACK;
}

/* Kernel time amid many waits in one call is that call's, though no look came in time to see it. */
static void give_kernel_time_to_call(const struct profile_paths *paths, struct run run)
{
    const struct slice *before = NULL;
    run_each (slice, run) {
        if (!is_short_wait(slice) || !slice->stands_for_others)
            continue;
        uint32_t call = paths->functions.all.items[slice->path].parent;
        for (struct slice *between = slice; before && before->path == slice->path && --between > before;) {
            if (between->kind != CAUSE_KERNEL ||
                !(between->is_caller_guessed || paths->functions.all.items[between->path].parent == call))
                continue;
            between->path = between->is_caller_guessed ? call : between->path;
            between->is_caller_guessed = false;
            between->label = before->label == slice->label ? slice->label : 0;
        }
        before = slice;
    }
}

/* Where enough short waits got a stack, they are a fair sample of those that did not. */
static void share_out_short_waits(const struct profile_paths *paths, struct run run)
{
    double ns[2] = {0}, counts[2] = {0};
    run_each (slice, run) {
        ns[lacks_stack(paths, slice)] += is_short_wait(slice) ? slice->ns : 0;
        counts[lacks_stack(paths, slice)] += is_short_wait(slice) ? slice->count : 0;
    }
    if (counts[false] < MIN_FAIR_SAMPLE || ns[true] <= 0)
        return;
    run_each (slice, run) {
        if (!is_short_wait(slice))
            continue;
        slice->stands_for_others = !lacks_stack(paths, slice);
        slice->ns *= slice->stands_for_others ? 1 + ns[true] / ns[false] : 0;
        slice->count *= (float)(1 + counts[true] / counts[false]);
    }
    give_kernel_time_to_call(paths, run);
}

static uint32_t shared_path(const struct paths *functions, uint32_t a, uint32_t b)
{
    while (a != b)
        *(a > b ? &a : &b) = functions->all.items[MAX(a, b)].parent;
    return a;
}

/* Without perf events most preemptions have no stack. They were in what the samples around them share. */
static void place_preemptions(const struct paths *functions, struct run run)
{
    struct slice *before = NULL;
    run_each (sample, run) {
        if (sample->state != TIME_RUNNING || !sample->path)
            continue;
        for (struct slice *slice = sample; before && --slice > before && slice->state != TIME_BLOCKED;)
            if (slice->state == TIME_PREEMPTED && functions->all.items[slice->path].depth < 2)
                slice->path = shared_path(functions, before->path, sample->path);
        before = sample;
    }
}

/* Samples are few, but the scheduler knows exactly how long the frame's thread ran. That would bias the sums
 * of typical frames, most of which may have no sample. */
static void fit_samples(const struct frame_profile *profile, const struct profile_paths *paths,
                        struct run run, int64_t paused_ns)
{
    double sampled_ns = 0, running_ns = (double)(profile->frame->duration_ns - paused_ns);
    run_each (slice, run) {
        sampled_ns += slice->state == TIME_RUNNING ? slice->ns : 0;
        running_ns -= slice->state == TIME_RUNNING ? 0 : slice->ns;
    }
    bool is_known = paths->has_waits && run.first->track == profile->frame->track;
    running_ns = MIN(MAX(running_ns, 0), sampled_ns + (is_known ? 2 * (double)paths->period_ns : 0));
    run_each (slice, run)
        slice->ns *= slice->state == TIME_RUNNING && sampled_ns > 0 ? running_ns / sampled_ns : 1;
}

void frame_account_settle(struct frame_profile *profile, const struct profile_paths *paths)
{
    slice_array *slices = &profile->slices;
    if (!slices->count)
        return;
    for (const struct slice *slice = slices->items; slice < array_last(slices); slice++) {
        if (compare_slices(slice, slice + 1) > 0) {
            array_sort(slices, compare_slices);
            break;
        }
    }
    join_parts(slices);
    for (size_t first = 0, end = 0; first < slices->count; first = end) {
        while (end < slices->count && slices->items[end].track == slices->items[first].track)
            end++;
        struct run run = {&slices->items[first], &slices->items[end]};
        bool is_paused = profile->pauses.ns &&
                         frame_shares_process(paths->zones.capture, profile->frame, run.first->track);
        give_way_to_lock_waits(profile->frame, run);
        if (is_paused)
            give_way_to_pauses(profile, paths, run);
        share_out_short_waits(paths, run);
        place_preemptions(&paths->functions, run);
        if (profile->depth == DEPTH_SLOW)
            fit_samples(profile, paths, run, is_paused ? profile->pauses.ns : 0);
    }
}
