#include "analysis/loops/loop_finder.h"

/* A thread's last entries may reach the file this long after its end. */
#define LATENESS_NS SECOND_NS
#define LISTING_NS (10 * MILLISECOND_NS) /* within which a poll finds a new thread */
#define SHUTDOWN_NS (20 * MILLISECOND_NS)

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
        if (tracks[entry->track].is.kind == TRACK_THREAD || tracks[entry->track].is.kind == TRACK_FIBER)
            turn_cutter_take(&thread_of(finder, entry->track)->cutter, &finder->idle, entry, are_waits);
    }
}

static size_t find_loop(const struct loop_finder *finder, uint32_t use, int64_t sleep_ns)
{
    array_each (loop, &finder->loops)
        if (loop->use == use && MAX(loop->sleep_ns, sleep_ns) / 3 <= MIN(loop->sleep_ns, sleep_ns) / 2)
            return (size_t)(loop - finder->loops.items);
    return finder->loops.count;
}

static void join_loop(struct loop_finder *finder, uint32_t track, struct idling idling)
{
    struct loop_thread *thread = &finder->threads.items[track];
    struct found_loop *old = thread->loop ? &finder->loops.items[thread->loop - 1] : NULL;
    if (old && old->use == idling.use)
        return;
    const struct place_use *uses = finder->idle.uses.items;
    const struct wait_place *place = place_of_use(&finder->idle, &uses[idling.use]);
    int64_t sleep_ns = place->kind == WAIT_SLEEP ? idling.mean_ns : 0;
    /* A thread of audio has a deadline of its own, though the library's other threads wait in the same way.
     */
    size_t at = place->is_audio ? finder->loops.count : find_loop(finder, idling.use, sleep_ns);
    finder->has_changed_mind |= old != NULL;
    /* It is still the same loop, to whoever cannot start over. */
    if (old && at == finder->loops.count &&
        (old->threads == 1 || uses[idling.use].count > uses[old->use].count)) {
        old->use = idling.use;
        old->sleep_ns = sleep_ns;
        return;
    }
    if (at == finder->loops.count)
        array_push(&finder->loops, (struct found_loop){idling.use, sleep_ns, .first_track = track});
    const struct capture_track *tracks = finder->idle.places.capture->tracks.items;
    struct found_loop *loop = &finder->loops.items[at];
    loop->threads++;
    loop->tasks += idling.is_task;
    loop->has_main_thread |= tracks[track].is.pid == tracks[track].is.tid && !idling.is_task;
    loop->has_processes |= tracks[track].is.pid != tracks[loop->first_track].is.pid;
    thread->loop = (uint32_t)at + 1;
}

/* A poll finds a thread some milliseconds late, but the turn that started it is known. */
static int64_t birth_ns(const struct found_loop *loop, uint32_t acceptor, int64_t earliest_ns,
                        int64_t latest_ns)
{
    for (size_t at = loop->turns.count; at--;) {
        const struct turn *turn = &loop->turns.items[at];
        if (turn->track == acceptor && turn->start_ns <= latest_ns)
            return turn->start_ns + turn->duration_ns >= earliest_ns ? turn->start_ns : 0;
    }
    return 0;
}

static void add_ticks(struct found_loop *loop, struct loop_thread *thread, size_t first)
{
    for (size_t at = first; at < loop->turns.count; at++) {
        const struct turn *turn = &loop->turns.items[at];
        if (turn->is_tick)
            ticks_add(&thread->ticks, turn->start_ns, turn->duration_ns, &loop->votes);
        if (turn->is_tick && turn->has_work)
            ticks_add(&thread->working_ticks, turn->start_ns, turn->duration_ns, &loop->working_votes);
    }
}

static void let_go(struct loop_thread *thread)
{
    history_free(&thread->cutter.history);
    thread->cutter.cut_waits = thread->cutter.seen_samples = 0;
    ticks_free(&thread->ticks);
    ticks_free(&thread->working_ticks);
}

/* Returns whether more may come of the thread. */
static bool cut_thread(struct loop_finder *finder, struct cutting cutting, bool is_end)
{
    const struct capture_track *tracks = finder->idle.places.capture->tracks.items;
    const struct track *is = &tracks[cutting.track].is;
    struct loop_thread *thread = &finder->threads.items[cutting.track];
    bool is_over = is_end || (is->has_ended && is->end_ns < cutting.until_ns - LATENESS_NS);
    if (is->has_ended && (is_over || is->end_ns < cutting.until_ns))
        cutting.ended_ns = MAX(finder->idle.is_polled && finder->cpu_ns > 0 && thread->cutter.known_ns
                                   ? thread->cutter.known_ns
                                   : is->end_ns,
                               1);
    /* Of one that left no trace, the listings that found it and missed it are all that is known. */
    bool is_known = thread->cutter.known_ns || is->end_ns - is->start_ns > 3 * LISTING_NS;
    cutting.idling = is_known ? idle_places_choose(&finder->idle, cutting.track) : (struct idling){0};
    const struct track *acceptor = &tracks[cutting.idling.acceptor].is;
    cutting.ends_with_program =
        acceptor->has_ended &&
        is->end_ns > acceptor->end_ns - MIN((is->end_ns - is->start_ns) / 16, SHUTDOWN_NS);
    if (cutting.idling.use) {
        join_loop(finder, cutting.track, cutting.idling);
        struct found_loop *loop = &finder->loops.items[thread->loop - 1];
        size_t first = loop->turns.count;
        if (finder->idle.is_polled && cutting.idling.is_task && !cutting.idling.mean_ns &&
            !thread->cutter.has_begun)
            cutting.born_ns =
                birth_ns(loop, cutting.idling.acceptor, is->start_ns,
                         thread->cutter.known_ns ? thread->cutter.first_ns : is->start_ns + LISTING_NS);
        turn_cutter_run(&thread->cutter, &cutting, &loop->turns, &loop->sums);
        add_ticks(loop, thread, first);
        if (is_over) {
            ticks_finish(&thread->ticks, &loop->votes);
            ticks_finish(&thread->working_ticks, &loop->working_votes);
        }
    } else {
        turn_cutter_run(&thread->cutter, &cutting, NULL, NULL);
    }
    if (is_over) {
        let_go(thread);
        array_free(&finder->idle.threads.items[cutting.track].uses);
    }
    return thread->is_listed = !is_over;
}

void loop_finder_cut(struct loop_finder *finder, int64_t until_ns, bool is_end)
{
    const struct capture *capture = finder->idle.places.capture;
    long hz = strtol(capture_property(capture, "hz") ?: "1000", NULL, 10);
    finder->idle.is_polled = !strcmp(capture_property(capture, "sampler") ?: "", "polling");
    struct cutting cutting = {&finder->idle,
                              .until_ns = is_end ? MAX(until_ns, capture->duration_ns) : until_ns,
                              .period_ns = hz > 0 ? SECOND_NS / hz : 0};
    /* Without samples, a task that never waits has no entries. */
    for (; finder->idle.is_polled && finder->met_tracks < capture->tracks.count; finder->met_tracks++) {
        const struct track *is = &capture->tracks.items[finder->met_tracks].is;
        if (is->start_ns > cutting.until_ns)
            break;
        if (finder->met_tracks && is->kind == TRACK_THREAD)
            thread_of(finder, finder->met_tracks);
    }
    size_t kept = 0;
    array_each (track, &finder->listed) {
        cutting.track = *track;
        if (cut_thread(finder, cutting, is_end))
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
    array_each (thread, &finder->threads)
        let_go(thread);
    array_each (loop, &finder->loops) {
        array_free(&loop->turns);
        array_free(&loop->votes.all);
        array_free(&loop->working_votes.all);
    }
    array_free(&finder->threads);
    array_free(&finder->listed);
    array_free(&finder->loops);
    *finder = (struct loop_finder){0};
}
