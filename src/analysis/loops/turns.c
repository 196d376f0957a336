#include "analysis/loops/turns.h"

#include "analysis/loops/full_load.h"

/* A longer wait goes unseen only when the recorder is starved. */
#define SHORT_WAIT_NS (2 * MILLISECOND_NS)
#define UNSEEN_REACH_NS (10 * MILLISECOND_NS)
#define AROUND_NS (2 * MILLISECOND_NS)
/* A stall says nothing of what a loop is for. */
#define LONG_TURN_NS (20 * MILLISECOND_NS)
#define WORK_NS (250 * MICROSECOND_NS)
#define LEARNING_NS (5 * SECOND_NS)

enum {
    NEIGHBOURS = 8, /* seen short waits on either side of an unseen one */
    MAX_OPEN_SAMPLES = 1 << 14,
};

struct pass {
    struct turn_cutter *cutter;
    const struct cutting *cutting;
    const struct place_use *use;
    const struct wait_place *place;
    u32_array seen_short; /* positions of waits */
    struct full_load load;
    turn_array *turns;
    struct turn_sums *sums;
};

void turn_cutter_take(struct turn_cutter *cutter, struct idle_places *idle, const struct entry *entry,
                      bool is_wait)
{
    int64_t end_ns = entry->time_ns + (is_wait ? entry->weight : 0);
    cutter->first_ns =
        cutter->known_ns ? MIN(cutter->first_ns, end_ns - entry->weight) : end_ns - entry->weight;
    cutter->known_ns = MAX(cutter->known_ns, end_ns);
    if (is_wait)
        array_push(&cutter->history.waits,
                   (struct past_wait){entry->time_ns, end_ns, .place = wait_place_of(&idle->places, entry),
                                      .state = entry->state, .has_timed_out = entry->has_timed_out});
    else
        array_push(
            &cutter->history.samples,
            (struct past_sample){entry->time_ns, entry->stack, .is_in_kernel = entry->state != STATE_USER});
}

static int64_t length_of(const struct past_wait *wait)
{
    return wait->end_ns - wait->start_ns;
}

static int64_t rested_by(const struct thread_history *history, int64_t time_ns)
{
    size_t at = history_first_wait(history, time_ns);
    if (at == history->waits.count)
        return array_last(&history->waits)->rested_ns;
    const struct past_wait *wait = &history->waits.items[at];
    return wait->rested_ns - (past_wait_may_be_idle(wait) ? wait->end_ns - MAX(time_ns, wait->start_ns) : 0);
}

static bool is_amid_work(const struct thread_history *history, const struct past_wait *wait)
{
    return rested_by(history, wait->start_ns) - rested_by(history, wait->start_ns - AROUND_NS) <
               AROUND_NS / 2 &&
           rested_by(history, wait->end_ns + AROUND_NS) - wait->rested_ns < AROUND_NS / 2;
}

static bool is_paced(const struct wait_place *place)
{
    return place->kind == WAIT_SLEEP || place->kind == WAIT_HARDWARE || place->is_audio;
}

static bool takes_events(const struct wait_place *place)
{
    return (place->kind == WAIT_EVENTS || place->kind == WAIT_CLIENT || place->kind == WAIT_INPUT) &&
           !is_paced(place);
}

static void judge_seen_waits(struct pass *pass)
{
    struct thread_history *history = &pass->cutter->history;
    struct past_wait *waits = history->waits.items;
    for (size_t at = pass->cutter->cut_waits; at < history->waits.count; at++) {
        struct past_wait *wait = &waits[at];
        /* Entries may overlap by their rounding. */
        wait->start_ns = at ? MAX(wait->start_ns, wait[-1].end_ns) : wait->start_ns;
        wait->end_ns = MAX(wait->end_ns, wait->start_ns);
        enum idleness idleness = wait->place == PLACE_UNSEEN
                                     ? NOT_IDLE
                                     : idle_places_judge(pass->cutting->idle, pass->use, wait->place);
        if (wait->state == STATE_LATE) /* for a timeout that any event would have cut short */
            wait->is_idle = at && wait[-1].is_idle && takes_events(pass->place);
        else
            wait->is_idle = idleness != NOT_IDLE;
        wait->is_at_gate = idleness == IDLE_AT_GATE;
        wait->rested_ns = (at ? wait[-1].rested_ns : 0) + (past_wait_may_be_idle(wait) ? length_of(wait) : 0);
    }
    for (size_t at = 0; at < history->waits.count; at++) {
        struct past_wait *wait = &waits[at];
        if (length_of(wait) >= UNSEEN_REACH_NS || wait->state == STATE_PREEMPTED || wait->state == STATE_LATE)
            continue;
        if (at >= pass->cutter->cut_waits)
            wait->is_amid_work = is_amid_work(history, wait);
        if (wait->place != PLACE_UNSEEN && (wait->is_amid_work || length_of(wait) < 2 * SHORT_WAIT_NS))
            array_push(&pass->seen_short, (uint32_t)at);
    }
}

static bool are_alike(const struct past_wait *a, const struct past_wait *b)
{
    return a->is_amid_work == b->is_amid_work && length_of(a) <= 3 * length_of(b) &&
           length_of(b) <= 3 * length_of(a);
}

/* It is taken for the nearest seen wait that is like it. `next` is the first of `seen_short` that comes after
 * it. */
static bool is_unseen_wait_idle(const struct pass *pass, size_t at, size_t next)
{
    const struct past_wait *waits = pass->cutter->history.waits.items, *wait = &waits[at];
    bool is_one_turn = pass->cutting->idling.is_task && !pass->cutting->idling.mean_ns;
    if (pass->use->place == PLACE_UNSEEN || is_one_turn)
        return pass->use->place == PLACE_UNSEEN;
    if (!pass->cutter->is_open) /* it may still be starting up */
        return false;
    if (length_of(wait) >= SHORT_WAIT_NS && !wait->is_amid_work)
        return true;
    const struct past_wait *nearest = NULL;
    for (size_t i = next - MIN(next, NEIGHBOURS); i < MIN(next + NEIGHBOURS, pass->seen_short.count); i++) {
        const struct past_wait *seen = &waits[pass->seen_short.items[i]];
        if (are_alike(seen, wait) && (!nearest || labs(seen - wait) < labs(nearest - wait)))
            nearest = seen;
    }
    if (nearest)
        return nearest->is_idle;
    return (!wait->is_amid_work || is_paced(pass->place)) &&
           place_use_is_ever_as_short(pass->use, length_of(wait));
}

static bool is_under_full_load(struct pass *pass, struct interval stretch)
{
    return takes_events(pass->place) && pass->load.period_ns &&
           stretch.end_ns - stretch.start_ns >= LEAST_STALL_NS && full_load_covers(&pass->load, stretch);
}

static void add_stalls(struct pass *pass, struct interval stretch)
{
    interval_array stalls = {0};
    full_load_find_stalls(&pass->load, stretch, LEAST_STALL_NS, &stalls);
    pass->sums->unparted_ns += stretch.end_ns - stretch.start_ns;
    array_each (stall, &stalls) {
        array_push(pass->turns, (struct turn){stall->start_ns, stall->end_ns - stall->start_ns,
                                              .track = pass->cutting->track});
        pass->sums->unparted_ns -= stall->end_ns - stall->start_ns;
    }
    array_free(&stalls);
}

static void end_turn(struct pass *pass, int64_t end_ns)
{
    struct turn turn = pass->cutter->open;
    turn.duration_ns = end_ns - turn.start_ns;
    int64_t own_ns = MAX(turn.duration_ns - pass->cutter->queued_ns, 0);
    turn.has_work = own_ns >= WORK_NS;
    if (!pass->cutter->is_open || turn.duration_ns <= 0 || (pass->cutter->is_past_gate && !turn.has_work))
        return;
    if (is_under_full_load(pass, (struct interval){turn.start_ns, end_ns})) {
        add_stalls(pass, (struct interval){turn.start_ns, end_ns});
        return;
    }
    array_push(pass->turns, turn);
    double work_ns = (double)MIN(own_ns, LONG_TURN_NS);
    pass->sums->turns++;
    pass->sums->working_turns += turn.has_work;
    pass->sums->work_ns += work_ns;
    pass->sums->working_ns += turn.has_work ? work_ns : 0;
    pass->sums->ticks_ns += turn.is_tick ? work_ns : 0;
}

static void begin_turn(struct pass *pass, int64_t start_ns, bool is_tick)
{
    pass->cutter->open = (struct turn){start_ns, .track = pass->cutting->track, .is_tick = is_tick};
    pass->cutter->is_open = true;
    pass->cutter->queued_ns = 0;
}

static void cut_at_waits(struct pass *pass)
{
    struct turn_cutter *cutter = pass->cutter;
    for (size_t next = 0; cutter->cut_waits < cutter->history.waits.count; cutter->cut_waits++) {
        struct past_wait *wait = &cutter->history.waits.items[cutter->cut_waits];
        if (wait->start_ns > pass->cutting->until_ns && !pass->cutting->ended_ns)
            break;
        while (next < pass->seen_short.count && pass->seen_short.items[next] < cutter->cut_waits)
            next++;
        if (wait->place == PLACE_UNSEEN)
            wait->is_idle = is_unseen_wait_idle(pass, cutter->cut_waits, next);
        cutter->queued_ns += wait->state == STATE_PREEMPTED ? length_of(wait) : 0;
        if (!wait->is_idle)
            continue;
        end_turn(pass, wait->start_ns);
        begin_turn(pass, wait->end_ns,
                   is_paced(pass->place) || pass->place->has_timer || wait->has_timed_out ||
                       wait->state == STATE_LATE);
        cutter->is_past_gate = wait->is_at_gate;
    }
}

/* A loop that never rests must not gather samples for good, and nor must one that is stuck. */
static void shorten_open_turn(struct pass *pass)
{
    struct turn_cutter *cutter = pass->cutter;
    struct thread_history *history = &cutter->history;
    size_t first = history_first_sample(history, cutter->open.start_ns + LOAD_REACH_NS),
           last = history_first_sample(history, pass->cutting->until_ns);
    while (last > first && !history->samples.items[last - 1].is_at_idle_call)
        last--;
    int64_t pass_ns = last > first ? history->samples.items[last - 1].time_ns : 0;
    if (pass_ns && is_under_full_load(pass, (struct interval){cutter->open.start_ns, pass_ns})) {
        end_turn(pass, pass_ns);
        begin_turn(pass, pass_ns, false);
    } else if (history->samples.count > first + MAX_OPEN_SAMPLES) {
        size_t kept = first;
        for (size_t at = first; at < history->samples.count; at += 2)
            history->samples.items[kept++] = history->samples.items[at];
        cutter->seen_samples = history->samples.count = kept;
    }
}

static void forget_before(struct turn_cutter *cutter, int64_t waits_ns, int64_t samples_ns)
{
    struct thread_history *history = &cutter->history;
    size_t waits = history_first_wait(history, waits_ns), samples = history_first_sample(history, samples_ns);
    /* The last wait stays, since the next may be its late end. */
    waits = MIN(waits, history->waits.count - !!history->waits.count);
    history_forget(history, waits, samples);
    cutter->cut_waits -= MIN(cutter->cut_waits, waits);
    cutter->seen_samples -= MIN(cutter->seen_samples, samples);
}

static void mark_samples(struct pass *pass)
{
    struct turn_cutter *cutter = pass->cutter;
    uint32_t path = pass->place->path;
    for (; cutter->seen_samples < cutter->history.samples.count; cutter->seen_samples++) {
        struct past_sample *sample = &cutter->history.samples.items[cutter->seen_samples];
        sample->is_at_idle_call = path && pass->place->call &&
                                  wait_places_path(&pass->cutting->idle->places, sample->stack) == path;
    }
}

void turn_cutter_run(struct turn_cutter *cutter, const struct cutting *cutting, turn_array *turns,
                     struct turn_sums *sums)
{
    history_sort(&cutter->history, cutter->cut_waits, 0);
    if (!cutting->idling.use) {
        forget_before(cutter, cutting->until_ns - LEARNING_NS, cutting->until_ns - LEARNING_NS);
        return;
    }
    const struct place_use *use = &cutting->idle->uses.items[cutting->idling.use];

    struct pass pass = {
        cutter,
        cutting,
        use,
        place_of_use(cutting->idle, use),
        .load = {cutting->idle->places.capture, &cutter->history, .period_ns = cutting->period_ns},
        .turns = turns,
        .sums = sums};
    if (!cutter->has_begun && cutting->idling.is_task)
        begin_turn(&pass,
                   cutting->born_ns
                       ?: MAX(cutter->first_ns, pass.load.capture->tracks.items[cutting->track].is.start_ns),
                   false);
    cutter->has_begun = true;
    mark_samples(&pass);
    judge_seen_waits(&pass);
    cut_at_waits(&pass);
    if (cutting->ended_ns && cutting->idling.is_task) {
        if (!cutting->ends_with_program)
            end_turn(&pass, cutting->ended_ns);
        cutter->is_open = false;
    }
    if (cutter->is_open)
        shorten_open_turn(&pass);
    struct interval lately = {MAX(cutter->open.start_ns, cutter->known_ns - LEAST_STALL_NS),
                              cutter->known_ns};
    cutter->is_under_full_load = cutter->is_open && is_under_full_load(&pass, lately);
    int64_t oldest_ns = cutter->is_open ? MIN(cutter->open.start_ns, cutting->until_ns) : cutting->until_ns;
    forget_before(cutter, MAX(oldest_ns, cutting->until_ns - LEARNING_NS) - LOAD_REACH_NS,
                  oldest_ns - LOAD_REACH_NS);
    full_load_free(&pass.load);
    array_free(&pass.seen_short);
}
