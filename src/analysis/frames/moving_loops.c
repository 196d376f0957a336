#include "analysis/frames/moving_loops.h"

#include "analysis/query/percentile.h"
#include "analysis/query/wait_objects.h"
#include "analysis/query/walk_entries.h"

enum {
    LEAST_TURNS = 6,        /* to tell a rhythm */
    EXAMINED_ABSENCES = 16, /* each may cost a block of waits */
};

/* From a thread's mark to its next, where other threads marked in between. */
struct absence {
    uint32_t track;
    struct interval time;
    struct interval away; /* from the first of those marks to the thread's next */
    size_t steps;
};

/* A step lies between two marks in a row. */
struct steps {
    i64_array stays, moves; /* by whether the thread is the same */
    ARRAY(struct absence) absences;
};

static int by_time(const void *first, const void *second)
{
    const struct mark *a = first, *b = second;
    return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->track, b->track);
}

static int64_t percentile_of(i64_array *values, unsigned percent)
{
    return percentile_by_selection(values->items, values->count, percent);
}

static void measure(const mark_array *marks, struct steps *steps)
{
    struct map latest = {0}; /* by track: the position of its latest mark, plus 1 */
    for (size_t at = 0; at < marks->count; at++) {
        const struct mark *mark = &marks->items[at];
        size_t before = map_get(&latest, mark->track);
        map_put(&latest, mark->track, (uint32_t)at + 1);
        if (at)
            array_push(before == at ? &steps->stays : &steps->moves, mark->time_ns - mark[-1].time_ns);
        if (before && before != at)
            array_push(&steps->absences, (struct absence){mark->track,
                                                          {marks->items[before - 1].time_ns, mark->time_ns},
                                                          {marks->items[before].time_ns, mark->time_ns},
                                                          at + 1 - before});
    }
    map_free(&latest);
}

/* Loops of their own keep their pace while another marks in between. One loop takes a step for each mark. */
static bool fits_stays(struct steps *steps)
{
    int64_t stay_ns = percentile_of(&steps->stays, 50), move_ns = percentile_of(&steps->moves, 50);
    size_t fitting = 0;
    array_each (absence, &steps->absences)
        fitting += (double)(absence->time.end_ns - absence->time.start_ns) >=
                   0.7 * (double)absence->steps * (double)stay_ns;
    /* A thread that starts the loop anew, some time after another has ended it, is a second run. */
    return 4 * fitting >= 3 * steps->absences.count && percentile_of(&steps->moves, 25) >= stay_ns / 2 &&
           (steps->absences.count || move_ns / 4 <= stay_ns);
}

/* Where threads always take turns, only an even rhythm tells. Loops of their own stand at any distance. */
static bool fits_rhythm(struct steps *steps)
{
    return steps->moves.count >= LEAST_TURNS &&
           (double)percentile_of(&steps->moves, 30) >= 0.85 * (double)percentile_of(&steps->moves, 70);
}

struct examination {
    const struct capture *capture;
    const struct absence *absences[EXAMINED_ABSENCES];
    bool has_waits[EXAMINED_ABSENCES]; /* of any thread; a thinned capture lacks most */
    size_t count;
    bool counts_sleep;
    int64_t held_ns;
};

static void take_wait(void *context, const struct entry *wait, uint32_t zone)
{
    (void)zone;
    struct examination *examination = context;
    bool holds_up =
        wait->state == STATE_PREEMPTED || wait->state == STATE_LOCK ||
        (examination->counts_sleep && wait_object_of(examination->capture, wait->label).type == OBJECT_TIMER);
    for (size_t i = 0; i < examination->count; i++) {
        const struct absence *absence = examination->absences[i];
        int64_t ns = MIN(wait->time_ns + wait->weight, absence->away.end_ns) -
                     MAX(wait->time_ns, absence->away.start_ns);
        examination->has_waits[i] |= ns > 0;
        examination->held_ns += ns > 0 && holds_up && absence->track == wait->track ? ns : 0;
    }
}

/* Loops that share a processor or a lock take turns too, and so do those that sleep at an even distance. But
 * they do not wait for work meanwhile. */
static bool may_have_been_held_up(struct capture *capture, const struct steps *steps, bool counts_sleep)
{
    struct examination examination = {capture, .count = MIN(steps->absences.count, EXAMINED_ABSENCES),
                                      .counts_sleep = counts_sleep};
    interval_array windows = {0};
    int64_t away_ns = 0;
    for (size_t i = 0; i < examination.count; i++) {
        const struct absence *absence = &steps->absences.items[i * steps->absences.count / examination.count];
        examination.absences[i] = absence;
        array_push(&windows, absence->away);
    }
    intervals_merge(&windows);
    walk_entries(&(struct entry_walk){capture, capture_find_series(capture, "waits"), &windows, NULL,
                                      take_wait, .context = &examination});
    array_free(&windows);
    for (size_t i = 0; i < examination.count; i++)
        away_ns += examination.has_waits[i]
                       ? examination.absences[i]->away.end_ns - examination.absences[i]->away.start_ns
                       : 0;
    return examination.count && examination.held_ns >= away_ns / 2;
}

bool marks_are_one_loop(struct capture *capture, mark_array *marks)
{
    struct steps steps = {0};
    array_sort(marks, by_time);
    measure(marks, &steps);
    bool stays_often = 4 * steps.stays.count >= steps.moves.count;
    bool is_one = steps.moves.count && (stays_often ? fits_stays(&steps) : fits_rhythm(&steps)) &&
                  !may_have_been_held_up(capture, &steps, !stays_often);
    array_free(&steps.stays);
    array_free(&steps.moves);
    array_free(&steps.absences);
    return is_one;
}
