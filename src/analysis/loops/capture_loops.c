#include "analysis/loops/capture_loops.h"

#include "analysis/loops/loop_ranking.h"
#include "capture/read/series_reader.h"

#define LOOK_AHEAD_NS (500 * MILLISECOND_NS)
#define LIVE_LAG_NS (50 * MILLISECOND_NS)
#define OPEN_TURN_NS (500 * MILLISECOND_NS)

static int by_start(const void *first, const void *second)
{
    const struct block *a = *(const struct block *const *)first, *b = *(const struct block *const *)second;
    return COMPARE(a->first_ns, b->first_ns) ?: COMPARE(a->offset, b->offset);
}

/* All new waits are learned from before any is cut at. */
static void read_new_blocks(struct capture_loops *loops, struct capture *capture,
                            const struct capture_series *waits)
{
    const struct capture_series *series[] = {capture_find_series(capture, "samples"), waits};
    uint16_t id_of_waits = (uint16_t)(waits - capture->series.items + 1);
    ARRAY(const struct block *) blocks = {0};
    for (size_t i = 0; i < COUNT_OF(series); i++)
        for (; series[i] && !series[i]->is.is_heap && loops->blocks[i] < series[i]->blocks.count;
             loops->blocks[i]++)
            array_push(&blocks, &series[i]->blocks.items[loops->blocks[i]]);
    array_sort(&blocks, by_start);
    entry_array entries = {0};
    array_each (block, &blocks) {
        if ((*block)->series != id_of_waits)
            continue;
        capture_load_entries(capture, *block, &entries);
        idle_places_learn(&loops->finder.idle, &entries);
    }
    int64_t cut_ns = blocks.count ? blocks.items[0]->first_ns : 0;
    array_each (block, &blocks) {
        if ((*block)->first_ns > cut_ns + SECOND_NS)
            loop_finder_cut(&loops->finder, (cut_ns = (*block)->first_ns) - LOOK_AHEAD_NS, false);
        capture_load_entries(capture, *block, &entries);
        loop_finder_take(&loops->finder, &entries, (*block)->series == id_of_waits);
    }
    array_free(&entries);
    array_free(&blocks);
}

static bool lacks_waits(const struct capture *capture)
{
    array_each (gap, &capture->gaps)
        if (gap->kind == EVENT_TRIMMED)
            return true;
    return capture->turns.count || capture_property(capture, PROPERTY_THINNED);
}

/* What it learns of a growing capture may change its mind about the start. In the end it agrees with any
 * other reader. */
static bool should_start_over(const struct capture_loops *loops, const struct capture *capture, bool is_final)
{
    return !loops->edition || is_final ||
           (loops->finder.has_changed_mind &&
            capture->duration_ns > loops->started_at_ns + loops->started_at_ns / 4);
}

void capture_loops_update(struct capture_loops *loops, struct capture *capture)
{
    if (loops->is_final)
        return;
    const struct capture_series *waits = capture_find_series(capture, "waits");
    bool is_final = capture->is_complete || capture->has_ended;
    loop_facts_free(&loops->all);
    if ((loops->are_stored = lacks_waits(capture))) {
        loop_facts_load(capture, &loops->all);
        return;
    }
    if (!waits || !waits->is.weights_last || waits->is.is_heap)
        return;
    if (should_start_over(loops, capture, is_final)) {
        loop_finder_free(&loops->finder);
        *loops = (struct capture_loops){
            .edition = loops->edition + 1, .is_final = is_final, .started_at_ns = capture->duration_ns};
        loop_finder_start(&loops->finder, capture);
    }
    read_new_blocks(loops, capture, waits);
    loop_finder_cut(&loops->finder, capture->duration_ns - LIVE_LAG_NS, is_final);
    loop_ranking_list(&loops->finder, &loops->all);
}

void capture_loops_add_frames(const struct capture_loops *loops, const struct capture *capture,
                              const struct loop_facts *loop, size_t *position, event_array *frames)
{
    if (loops->are_stored) {
        uint32_t name = intern_find(&capture->texts, loop_key_of(loop->number).text);
        for (; *position < capture->turns.count; ++*position)
            if (capture_text_of_string(capture, capture->turns.items[*position].subject) == name)
                array_push(frames, capture->turns.items[*position]);
        return;
    }
    const turn_array *turns = &loops->finder.loops.items[loop->number].turns;
    for (; *position < turns->count; ++*position) {
        const struct turn *turn = &turns->items[*position];
        if (turn_is_frame(turn, loop))
            array_push(frames, (struct event){EVENT_MARK, turn->track, turn->start_ns, turn->duration_ns,
                                              .value = MARK_TURN});
    }
}

struct turn capture_loops_open_turn(const struct capture_loops *loops, const struct loop_facts *loop,
                                    const bool *chosen)
{
    struct turn oldest = {0};
    for (uint32_t track = 1; !loops->are_stored && track < loops->finder.threads.count; track++) {
        if (loops->finder.threads.items[track].loop != loop->number + 1 || (chosen && !chosen[track]))
            continue;
        struct turn open = loop_finder_open_turn(&loops->finder, track, OPEN_TURN_NS);
        oldest = open.track && (!oldest.track || open.start_ns < oldest.start_ns) ? open : oldest;
    }
    return oldest;
}

void capture_loops_free(struct capture_loops *loops)
{
    loop_facts_free(&loops->all);
    loop_finder_free(&loops->finder);
    *loops = (struct capture_loops){0};
}
