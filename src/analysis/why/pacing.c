#include "analysis/why/pacing.h"

#include "analysis/frames/patterns.h"

#include <math.h>

static const struct finding *finding_of(const struct culprit *culprit)
{
    return culprit->function.path ? &culprit->function : &culprit->zone;
}

static bool is_wait_for_time(const struct cause *cause, const struct comparison *comparison)
{
    const struct culprit *culprit = &cause->culprit;
    enum object_type type = culprit->object.type;
    if (culprit->state == TIME_UNKNOWN)
        return comparison_allows_wait(comparison, culprit->excess_ns);
    if (culprit->state == TIME_RUNNING)
        return culprit->kind == CAUSE_CPU &&
               facts_of(comparison->paths, culprit->function.path)->role == ROLE_WAITER;
    return culprit->kind == CAUSE_GPU ||
           (culprit->kind == CAUSE_BLOCKED && type != OBJECT_FILE && type != OBJECT_PROCESS);
}

static bool may_pace(const struct cause *cause, const struct comparison *comparison)
{
    const struct culprit *culprit = &cause->culprit;
    const struct finding *finding = finding_of(culprit);
    const struct frame *frame = comparison->slow->frame;
    int64_t beat_ns = comparison->typical->duration_ns;
    /* The wait comes last in a frame, or first. */
    bool is_at_edge = culprit->end_ns >= frame_end_ns(frame) - beat_ns / 8 ||
                      culprit->end_ns - finding->total_ns <= frame->start_ns + beat_ns / 8;
    return finding->path && is_at_edge && finding->typical_ns >= beat_ns / 50 &&
           culprit->excess_ns <= beat_ns - finding->typical_ns + beat_ns / 8 &&
           is_wait_for_time(cause, comparison);
}

int64_t take_pacing(cause_array *causes, const struct comparison *comparison)
{
    if (!missed_beats(comparison->slow->frame->duration_ns, comparison->typical->duration_ns))
        return 0;
    int64_t all_ns = 0;
    array_each (cause, causes)
        all_ns += cause->culprit.excess_ns;
    array_each (cause, causes) {
        /* The others must have used up its usual slack. */
        int64_t excess_ns = cause->culprit.excess_ns;
        if (!may_pace(cause, comparison) ||
            all_ns - excess_ns < finding_of(&cause->culprit)->typical_ns / 3 * 2)
            continue;
        memmove(cause, cause + 1, (size_t)(array_last(causes) - cause) * sizeof *cause);
        causes->count--;
        return excess_ns;
    }
    return 0;
}

/* How long typical frames wait there, or 0 if that is next to nothing. */
static double usual_wait_ns(const struct comparison *comparison, const struct slice *slice)
{
    each_usual_time (usual, comparison, OWN_TRACK)
        if (usual->path == slice->path && 50 * usual->amount >= (double)comparison->typical->duration_ns)
            return usual->amount;
    return 0;
}

/* A frame may have the end of one such wait and the start of the next. */
static double time_waited_ns(const struct comparison *comparison, const struct slice *wait)
{
    double ns = 0;
    array_each (slice, &comparison->slow->slices)
        ns += slice->track == wait->track && slice->path == wait->path ? slice->ns : 0;
    return ns;
}

struct beats count_missed_beats(const struct comparison *comparison, int64_t pacing_ns)
{
    const struct frame *frame = comparison->slow->frame;
    double beat_ns = (double)comparison->typical->duration_ns;
    uint32_t missed = (uint32_t)missed_beats(frame->duration_ns, comparison->typical->duration_ns);
    if (!missed || pacing_ns)
        return (struct beats){missed, missed};
    array_each (slice, &comparison->slow->slices) {
        bool may_wait_for_beat = slice->track == frame->track && slice->state == TIME_BLOCKED &&
                                 50 * slice->ns >= beat_ns && slice->ns <= beat_ns;
        double usual_ns = may_wait_for_beat ? usual_wait_ns(comparison, slice) : 0;
        if (usual_ns > 0)
            return (struct beats){missed, slice->kind == CAUSE_GPU || fabs(time_waited_ns(comparison, slice) -
                                                                           usual_ns) > beat_ns / 8};
    }
    return (struct beats){0};
}
