#include "record/lives.h"

#include "wire/java.h"

struct newborn {
    uint32_t life;
    struct track track;
};

void lives_start(struct lives *lives, struct writer *writer)
{
    *lives = (struct lives){.writer = writer};
    array_extend(&lives->all, 1);
}

static uint64_t key_of(struct inner_thread thread)
{
    return map_key((uint32_t)thread.pid_namespace, (uint32_t)thread.tid);
}

/* Gives tracks to the newborns that began by `time_ns`, and to that of `life`. */
static void add_tracks(struct lives *lives, int64_t time_ns, const struct life *life)
{
    size_t kept = 0;
    array_each (newborn, &lives->newborns) {
        struct life *own = &lives->all.items[newborn->life];
        if (own->is_agent)
            continue;
        if (own->start_ns > time_ns && own != life) {
            lives->newborns.items[kept++] = *newborn;
            continue;
        }
        own->track = writer_add_track(lives->writer, newborn->track);
        map_put(&lives->of_track, own->track, newborn->life);
    }
    lives->newborns.count = kept;
}

static void begin_life(struct lives *lives, const struct thread_news *news, int64_t time_ns)
{
    struct life life = {.process = 2 * news->process - 1, .start_ns = time_ns, .tid = news->tid};
    array_push(&lives->newborns, (struct newborn){news->thread,
                                                  {TRACK_THREAD, life.process, news->pid, news->tid,
                                                   writer_text(lives->writer, news->name.text),
                                                   writer_text(lives->writer, news->process_name.text),
                                                   .start_ns = life.start_ns}});
    const uint64_t keys[] = {[OUTER_ID] = (uint64_t)news->tid,
                             [INNER_ID] =
                                 key_of((struct inner_thread){news->pid_namespace, news->inner_tid})};
    for (int kind = OUTER_ID; kind <= INNER_ID; kind++) {
        life.earlier[kind] = map_get(&lives->latest[kind], keys[kind]);
        map_put(&lives->latest[kind], keys[kind], news->thread);
    }
    array_push(&lives->all, life);
    if (!lives->holds_back)
        add_tracks(lives, INT64_MAX, NULL);
}

void lives_end_tracks(struct lives *lives, int64_t limit_ns)
{
    size_t kept = 0;
    array_each (serial, &lives->ending) {
        const struct life *life = &lives->all.items[*serial];
        if (life->end_ns > limit_ns || life->is_claimed != life->is_released)
            lives->ending.items[kept++] = *serial;
        else if (life->track)
            writer_end_track(lives->writer, life->track, life->end_ns);
    }
    lives->ending.count = kept;
}

void lives_take_news(struct lives *lives, const struct thread_news *news, int64_t time_ns)
{
    if (news->change == THREAD_BEGAN)
        begin_life(lives, news, time_ns);
    struct life *life = &lives->all.items[news->thread];
    life->is_agent |= !life->track && !strcmp(news->name.text, JAVA_AGENT_THREAD);
    if (news->change == THREAD_ENDED) {
        life->end_ns = time_ns;
        array_push(&lives->ending, news->thread);
    } else if (!life->track) {
        array_each (newborn, &lives->newborns)
            if (newborn->life == news->thread)
                newborn->track.name = writer_text(lives->writer, news->name.text);
    } else if (news->change == THREAD_RENAMED && !life->is_claimed && !life->is_named) {
        writer_rename_track(lives->writer, life->track, writer_text(lives->writer, news->name.text));
    }
}

void lives_add_tracks(struct lives *lives, int64_t time_ns)
{
    add_tracks(lives, time_ns, NULL);
}

struct life *lives_find(struct lives *lives, enum id_kind kind, struct inner_thread thread, int64_t time_ns)
{
    struct life *life = &lives->all.items[map_get(&lives->latest[kind], key_of(thread))];
    while (life->start_ns > time_ns && life->earlier[kind])
        life = &lives->all.items[life->earlier[kind]];
    if (!life->track)
        add_tracks(lives, -1, life);
    return life;
}

struct life *lives_of_track(const struct lives *lives, uint32_t track)
{
    return &lives->all.items[map_get(&lives->of_track, track)];
}

void lives_free(struct lives *lives)
{
    array_free(&lives->all);
    array_free(&lives->ending);
    array_free(&lives->newborns);
    map_free(&lives->latest[OUTER_ID]);
    map_free(&lives->latest[INNER_ID]);
    map_free(&lives->of_track);
}
