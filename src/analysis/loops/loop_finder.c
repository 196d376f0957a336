#include "analysis/loops/loop_finder.h"

/* A thread's last entries may reach the file this long after its end. */
#define LATENESS_NS SECOND_NS

void loop_finder_start(struct loop_finder *finder, const struct capture *capture)
{
    *finder = (struct loop_finder){0};
    wait_places_start(&finder->idle.places, capture);
}

static struct loop_thread *thread_of(struct loop_finder *finder, uint32_t track)
{
    array_extend(&finder->threads, track + 1);
    struct loop_thread *thread = &finder->threads.items[track];
    if (!thread->is_listed) {
        array_push(&finder->listed, track);
        idle_places_meet(&finder->idle, track);
    }
    thread->is_listed = true;
    return thread;
}

void loop_finder_take(struct loop_finder *finder, const entry_array *entries, bool are_waits)
{
    const struct capture_track *tracks = finder->idle.places.capture->tracks.items;
    array_each (entry, entries) {
        finder->cpu_ns += are_waits ? 0 : (double)entry->weight;
        if (tracks[entry->track].is.kind == TRACK_THREAD)
            turn_cutter_take(&thread_of(finder, entry->track)->cutter, &finder->idle, entry, are_waits);
    }
}

static void join_loop(struct loop_finder *finder, uint32_t track, struct idling idling)
{
    struct loop_thread *thread = &finder->threads.items[track];
    if (thread->loop && finder->loops.items[thread->loop - 1].use == idling.use)
        return;
    finder->has_changed_mind |= thread->loop != 0;
    const struct wait_place *place = place_of_use(&finder->idle, &finder->idle.uses.items[idling.use]);
    int64_t sleep_ns = place->kind == WAIT_SLEEP ? idling.mean_ns : 0;
    /* A thread of audio has a deadline of its own, though the library's other threads wait in the same way.
     */
    size_t at = place->is_audio ? finder->loops.count : 0;
    for (; at < finder->loops.count; at++) {
        const struct found_loop *loop = &finder->loops.items[at];
        if (loop->use == idling.use && MAX(loop->sleep_ns, sleep_ns) / 3 <= MIN(loop->sleep_ns, sleep_ns) / 2)
            break;
    }
    if (at == finder->loops.count)
        array_push(&finder->loops, (struct found_loop){idling.use, sleep_ns, .first_track = track});
    const struct track *is = &finder->idle.places.capture->tracks.items[track].is;
    finder->loops.items[at].threads++;
    finder->loops.items[at].has_main_thread |= is->pid == is->tid && !idling.is_task;
    finder->loops.items[at].has_tasks |= idling.is_task;
    thread->loop = (uint32_t)at + 1;
}

/* Returns whether more may come of the thread. */
static bool cut_thread(struct loop_finder *finder, struct cutting cutting, bool is_end, bool is_polled)
{
    const struct track *is = &finder->idle.places.capture->tracks.items[cutting.track].is;
    struct loop_thread *thread = &finder->threads.items[cutting.track];
    bool is_over = is_end || (is->has_ended && is->end_ns < cutting.until_ns - LATENESS_NS);
    if (is->has_ended && (is_over || is->end_ns < cutting.until_ns))
        cutting.ended_ns = MAX(is_polled ? thread->cutter.known_ns : is->end_ns, 1);
    cutting.idling = idle_places_choose(&finder->idle, cutting.track);
    if (cutting.idling.use)
        join_loop(finder, cutting.track, cutting.idling);
    struct found_loop nothing = {0},
                      *loop = cutting.idling.use ? &finder->loops.items[thread->loop - 1] : &nothing;
    size_t first = loop->turns.count;
    turn_cutter_run(&thread->cutter, &cutting, &loop->turns, &loop->sums);
    for (size_t at = first; at < loop->turns.count; at++)
        if (loop->turns.items[at].is_tick)
            ticks_add(&thread->ticks, loop->turns.items[at].start_ns, loop->turns.items[at].duration_ns,
                      &loop->votes);
    if (is_over) {
        ticks_finish(&thread->ticks, &loop->votes);
        history_free(&thread->cutter.history);
        array_free(&finder->idle.threads.items[cutting.track].uses);
        thread->cutter.cut_waits = thread->cutter.seen_samples = 0;
        array_free(&nothing.votes.all);
    }
    return thread->is_listed = !is_over;
}

void loop_finder_cut(struct loop_finder *finder, int64_t until_ns, bool is_end)
{
    const struct capture *capture = finder->idle.places.capture;
    long hz = strtol(capture_property(capture, "hz") ?: "1000", NULL, 10);
    bool is_polled = !strcmp(capture_property(capture, "sampler") ?: "", "polling");
    struct cutting cutting = {&finder->idle,
                              .until_ns = is_end ? MAX(until_ns, capture->duration_ns) : until_ns,
                              .period_ns = hz > 0 ? SECOND_NS / hz : 0};
    size_t kept = 0;
    array_each (track, &finder->listed) {
        cutting.track = *track;
        if (cut_thread(finder, cutting, is_end, is_polled))
            finder->listed.items[kept++] = *track;
    }
    finder->listed.count = kept;
    map_free(&finder->idle.places.of_wait); /* an object gets its name after its first wait */
}

struct turn loop_finder_open_turn(const struct loop_finder *finder, uint32_t track, int64_t least_ns)
{
    const struct turn_cutter *cutter = &finder->threads.items[track].cutter;
    if (!cutter->is_open || cutter->known_ns - cutter->open.start_ns < least_ns || cutter->is_under_full_load)
        return (struct turn){0};
    /* Those that have yet to be cut may end it. */
    for (size_t at = cutter->cut_waits; at < cutter->history.waits.count; at++)
        if (cutter->history.waits.items[at].is_idle)
            return (struct turn){0};
    return cutter->open;
}

void loop_finder_free(struct loop_finder *finder)
{
    idle_places_free(&finder->idle);
    array_each (thread, &finder->threads) {
        history_free(&thread->cutter.history);
        array_free(&thread->ticks.starts_ns);
        array_free(&thread->ticks.durations_ns);
    }
    array_each (loop, &finder->loops) {
        array_free(&loop->turns);
        array_free(&loop->votes.all);
    }
    array_free(&finder->threads);
    array_free(&finder->listed);
    array_free(&finder->loops);
    *finder = (struct loop_finder){0};
}
