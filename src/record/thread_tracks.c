#include "record/thread_tracks.h"

#include <inttypes.h>

struct newborn {
    uint32_t tracked;
    struct track track;
};

void thread_tracks_start(struct thread_tracks *threads, struct writer *writer)
{
    *threads = (struct thread_tracks){.writer = writer};
    array_extend(&threads->all, 1);
}

static uint64_t key_of(struct inner_thread thread)
{
    return map_key((uint32_t)thread.pid_namespace, (uint32_t)thread.tid);
}

/* Gives tracks to the newborns that began by `time_ns`, and to that of `tracked`. */
static void add_tracks(struct thread_tracks *threads, int64_t time_ns, const struct thread_track *tracked)
{
    size_t kept = 0;
    array_each (newborn, &threads->newborns) {
        struct thread_track *own = &threads->all.items[newborn->tracked];
        if (own->is_agent)
            continue;
        if (own->start_ns > time_ns && own != tracked) {
            threads->newborns.items[kept++] = *newborn;
            continue;
        }
        own->track = writer_add_track(threads->writer, newborn->track);
        map_put(&threads->of_track, own->track, newborn->tracked);
    }
    threads->newborns.count = kept;
}

static void begin_thread(struct thread_tracks *threads, const struct thread_news *news, int64_t time_ns)
{
    struct thread_track tracked = {.process = 2 * news->process - 1, .start_ns = time_ns, .tid = news->tid};
    array_push(&threads->newborns,
               (struct newborn){news->thread,
                                {news->tid == NO_NUMBER ? TRACK_UNSEEN : TRACK_THREAD, tracked.process,
                                 news->pid, news->tid, writer_text(threads->writer, news->name.text),
                                 writer_text(threads->writer, news->process_name.text),
                                 .start_ns = tracked.start_ns}});
    const uint64_t keys[] = {[OUTER_ID] = (uint64_t)news->tid,
                             [INNER_ID] =
                                 key_of((struct inner_thread){news->pid_namespace, news->inner_tid})};
    for (int kind = OUTER_ID; kind <= INNER_ID; kind++) {
        tracked.earlier[kind] = map_get(&threads->latest[kind], keys[kind]);
        map_put(&threads->latest[kind], keys[kind], news->thread);
    }
    array_push(&threads->all, tracked);
    if (!threads->agent_name)
        add_tracks(threads, INT64_MAX, NULL);
}

/* An address has 47 bits. Far more processes than the rest can tell apart never live at once. */
static uint64_t key_of_fiber(uint32_t process, uint64_t address)
{
    return (uint64_t)process << 44 ^ address >> 3;
}

static void take_fiber_news(struct thread_tracks *threads, const struct thread_news *news, int64_t time_ns)
{
    const struct fiber_identity *fiber = &news->fiber;
    char *text = fiber->id ? string_format("%s %" PRIu64 "%s", fiber->kind, fiber->id,
                                           fiber->has_successors ? " and later ones" : "")
                           : string_copy(fiber->kind);
    uint32_t name = writer_text(threads->writer, text);
    free(text);
    if (news->change == THREAD_RENAMED) {
        writer_rename_track(threads->writer, threads->all.items[news->thread].track, name);
        return;
    }
    struct thread_track tracked = {.process = 2 * news->process - 1, .start_ns = time_ns, .tid = news->tid};
    uint64_t key = key_of_fiber(tracked.process, fiber->address);
    tracked.earlier[OUTER_ID] = map_get(&threads->latest_fibers, key);
    tracked.track = writer_add_track(threads->writer,
                                     (struct track){TRACK_FIBER, tracked.process, news->pid, news->tid, name,
                                                    writer_text(threads->writer, news->process_name.text),
                                                    .start_ns = time_ns});
    array_push(&threads->all, tracked);
    map_put(&threads->latest_fibers, key, news->thread);
    map_put(&threads->of_track, tracked.track, news->thread);
}

void thread_tracks_end_tracks(struct thread_tracks *threads, int64_t limit_ns)
{
    size_t kept = 0;
    array_each (serial, &threads->ending) {
        const struct thread_track *tracked = &threads->all.items[*serial];
        if (tracked->end_ns > limit_ns || tracked->is_claimed != tracked->is_released)
            threads->ending.items[kept++] = *serial;
        else if (tracked->track)
            writer_end_track(threads->writer, tracked->track, tracked->end_ns);
    }
    threads->ending.count = kept;
}

void thread_tracks_take_news(struct thread_tracks *threads, const struct thread_news *news, int64_t time_ns)
{
    if (news->fiber.address) {
        take_fiber_news(threads, news, time_ns);
        return;
    }
    if (news->change == THREAD_BEGAN)
        begin_thread(threads, news, time_ns);
    struct thread_track *tracked = &threads->all.items[news->thread];
    tracked->is_agent |=
        !tracked->track && threads->agent_name && !strcmp(news->name.text, threads->agent_name);
    if (news->change == THREAD_ENDED) {
        tracked->end_ns = time_ns;
        array_push(&threads->ending, news->thread);
        return;
    }
    if (tracked->is_named && !news->script_name)
        return;
    tracked->is_named = news->script_name;
    const char *name = news->script_name ?: news->name.text;
    if (!tracked->track) {
        array_each (newborn, &threads->newborns)
            if (newborn->tracked == news->thread)
                newborn->track.name = writer_text(threads->writer, name);
    } else if (news->change == THREAD_RENAMED && !tracked->is_claimed) {
        writer_rename_track(threads->writer, tracked->track, writer_text(threads->writer, name));
    }
}

void thread_tracks_add_tracks(struct thread_tracks *threads, int64_t time_ns)
{
    add_tracks(threads, time_ns, NULL);
}

struct thread_track *thread_tracks_find(struct thread_tracks *threads, enum id_kind kind,
                                        struct inner_thread thread, int64_t time_ns)
{
    struct thread_track *tracked = &threads->all.items[map_get(&threads->latest[kind], key_of(thread))];
    while (tracked->start_ns > time_ns && tracked->earlier[kind])
        tracked = &threads->all.items[tracked->earlier[kind]];
    if (!tracked->track)
        add_tracks(threads, -1, tracked);
    return tracked;
}

struct thread_track *thread_tracks_find_fiber(const struct thread_tracks *threads, uint32_t process,
                                              uint64_t address, int64_t time_ns)
{
    struct thread_track *tracked =
        &threads->all.items[map_get(&threads->latest_fibers, key_of_fiber(process, address))];
    while (tracked->start_ns > time_ns && tracked->earlier[OUTER_ID])
        tracked = &threads->all.items[tracked->earlier[OUTER_ID]];
    return tracked;
}

struct thread_track *thread_tracks_of_track(const struct thread_tracks *threads, uint32_t track)
{
    return &threads->all.items[map_get(&threads->of_track, track)];
}

void thread_tracks_free(struct thread_tracks *threads)
{
    array_free(&threads->all);
    array_free(&threads->ending);
    array_free(&threads->newborns);
    map_free(&threads->latest[OUTER_ID]);
    map_free(&threads->latest[INNER_ID]);
    map_free(&threads->latest_fibers);
    map_free(&threads->of_track);
}
