#include "record/retention/found_turns.h"

#include "analysis/loops/loop_ranking.h"
#include "capture/read/series_reader.h"

/* No turn can be taken back, so it looks for this long before it cuts the first. */
#define LEARNING_NS SECOND_NS
#define ROUND_NS (200 * MILLISECOND_NS)
#define LAG_NS (100 * MILLISECOND_NS)
#define OPEN_TURN_NS (250 * MILLISECOND_NS)
#define HOLDING_NS (5 * SECOND_NS)

enum {
    KEPT_LOOPS = 4 /* at a time: the turns of a busy pool would fill the file */
};

void found_turns_take(struct found_turns *turns, uint16_t series, const entry_array *entries)
{
    const struct capture *known = turns->finder.idle.places.capture;
    const struct capture_series *own = &known->series.items[series - 1],
                                *waits = capture_find_series(known, "waits");
    if (own == waits)
        idle_places_learn(&turns->finder.idle, entries);
    if (own == waits || (waits && own == capture_find_series(known, "samples")))
        loop_finder_take(&turns->finder, entries, own == waits);
}

static struct stored_loop *stored_of(struct found_turns *turns, const struct loop_facts *loop, bool may_add)
{
    for (struct stored_loop *stored = turns->stored; stored < turns->stored + MAX_STORED_LOOPS; stored++) {
        if (!stored->loop && may_add)
            stored->loop = loop->number + 1;
        if (stored->loop == loop->number + 1)
            return stored;
    }
    return NULL;
}

static void add_open_turns(const struct loop_finder *finder, const struct loop_facts *loop,
                           event_array *marks)
{
    array_each (track, &finder->listed) {
        struct turn open = finder->threads.items[*track].loop == loop->number + 1
                               ? loop_finder_open_turn(finder, *track, OPEN_TURN_NS)
                               : (struct turn){0};
        if (open.track)
            array_push(marks, (struct event){EVENT_FRAME_OPEN, open.track, .time_ns = open.start_ns});
    }
}

static int by_end(const void *first, const void *second)
{
    const struct turn *a = first, *b = second;
    return COMPARE(a->start_ns + a->duration_ns, b->start_ns + b->duration_ns);
}

static void add_marks(turn_array *turns, const struct loop_facts *loop, uint32_t name, event_array *marks)
{
    array_sort(turns, by_end);
    array_each (turn, turns)
        if (turn_is_frame(turn, loop))
            array_push(marks, (struct event){EVENT_MARK, turn->track, turn->start_ns, turn->duration_ns, name,
                                             .value = MARK_TURN});
    turns->count = 0;
}

/* A loop may yet come to be kept, with its first turns. */
static void drop_old_turns(struct loop_finder *finder, int64_t before_ns)
{
    array_each (loop, &finder->loops) {
        size_t kept = 0;
        array_each (turn, &loop->turns)
            if (turn->start_ns + turn->duration_ns >= before_ns)
                loop->turns.items[kept++] = *turn;
        loop->turns.count = kept;
    }
}

void found_turns_round(struct found_turns *turns, int64_t now_ns, bool is_end, struct keep_policy *policy,
                       struct thinned_writer *thinned, struct dictionary *dictionary, event_array *marks)
{
    if (!is_end && now_ns < MAX(turns->cut_ns + ROUND_NS, LEARNING_NS))
        return;
    turns->cut_ns = now_ns;
    loop_finder_cut(&turns->finder, now_ns - LAG_NS, is_end);
    loop_facts_array loops = {0};
    loop_ranking_list(&turns->finder, &loops);
    array_each (loop, &loops) {
        size_t rank = (size_t)(loop - loops.items);
        struct stored_loop *stored = stored_of(
            turns, loop, loop->is_audio || (!turns->is_beside_marks && loop->weight && rank < KEPT_LOOPS));
        if (!stored || (turns->is_beside_marks && !loop->is_audio))
            continue;
        if (is_end || now_ns >= 2 * stored->told_ns || !loop->period_ns != !stored->period_ns) {
            char *facts = loop_facts_spell(loop);
            thinned_writer_property(thinned, dictionary, loop_key_of((uint32_t)(stored - turns->stored)).text,
                                    facts);
            free(facts);
            stored->told_ns = now_ns;
            stored->period_ns = loop->period_ns;
        }
        keep_policy_set_rule(policy, stored->name, spike_rule_of_loop(loop));
        add_marks(&turns->finder.loops.items[loop->number].turns, loop, stored->name, marks);
        if (!rank && !turns->is_beside_marks)
            add_open_turns(&turns->finder, loop, marks);
    }
    drop_old_turns(&turns->finder, now_ns - HOLDING_NS);
    loop_facts_free(&loops);
}
