/* Writes a random capture a step at a time, with all that makes statistics hard: recursion, zones across
 * blocks, overlapping frames, spans and waits that come late, locations named after their use, and threads
 * that end. */
#ifndef JUDDER_TESTS_UNIT_GROWING_CAPTURE_H
#define JUDDER_TESTS_UNIT_GROWING_CAPTURE_H

#include "capture/write/series_writer.h"
#include "support/unit.h"

enum {
    THREADS = 3,
    SPAN_TRACK = THREADS + 1,
    ASYNC_TRACK,
    SITES = 8,
    STACKS = 24,
    WAITS = 1,
    ALLOCS,
};

#define TICK_NS INT64_C(1000000) /* coarse, so that events often fall on the edges of frames and jobs */
#define STEP_NS (200 * TICK_NS)

struct block_of_memory {
    struct entry entry;
    uint64_t serial;
};

struct growing {
    uint64_t random;
    int fd;
    struct writer *writer;
    struct series_writer series;
    bool has_surprises; /* data and names that come long after the watermark */
    int64_t now_ns;
    uint32_t sites[SITES], depths[THREADS + 1], running;
    struct event open_span;
    ARRAY(struct block_of_memory) blocks;
};

static inline uint32_t pick(struct growing *growing, uint64_t limit)
{
    return (uint32_t)random_below(&growing->random, limit);
}

static inline void name_location(struct growing *growing, uint32_t location)
{
    struct located_function functions[] = {{growing->sites[pick(growing, SITES)], .is_system = location % 2},
                                           {growing->sites[pick(growing, SITES)], .is_system = location % 2}};
    series_writer_name_location(&growing->series, location, functions, 1 + (location == 3));
}

static inline void growing_start(struct growing *growing, uint64_t seed, bool has_surprises)
{
    static const char *const names[SITES] = {"a", "b", "c", "a", "/x/y", "/x", "/z/w", "/x/y"};
    *growing = (struct growing){seed, memory_file(), .has_surprises = has_surprises, .running = THREADS};
    struct writer *writer = growing->series.writer = growing->writer = writer_open(growing->fd, "test", 10);
    for (uint32_t track = 1; track <= ASYNC_TRACK; track++)
        writer_add_track(writer, (struct track){track <= THREADS      ? TRACK_THREAD
                                                : track == SPAN_TRACK ? TRACK_SPANS
                                                                      : TRACK_ASYNC,
                                                .tid = track,
                                                .name = writer_text(writer, track == 1 ? "main" : "other")});
    for (uint32_t i = 0; i < SITES; i++)
        growing->sites[i] =
            writer_site(writer, (struct site){writer_text(writer, names[i]), writer_text(writer, "f.c"),
                                              writer_text(writer, i % 3 ? "fast" : "slow"), i + 1});
    series_writer_add_series(
        &growing->series,
        (struct series){writer_text(writer, "waits"), writer_text(writer, "ns"), .weights_last = true});
    series_writer_add_series(
        &growing->series,
        (struct series){writer_text(writer, "allocs"), writer_text(writer, "bytes"), .is_heap = true});
    for (uint32_t location = 1; location + has_surprises <= SITES; location++)
        name_location(growing, location);
    for (uint32_t stack = 1; stack <= STACKS; stack++)
        series_writer_add_stack(&growing->series,
                                (struct stack){pick(growing, stack), 1 + pick(growing, SITES)});
    writer_event(writer, &(struct event){.kind = EVENT_MARK, .track = 1});
}

static inline void add_zone_event(struct growing *growing, uint32_t track)
{
    uint32_t *depth = &growing->depths[track];
    bool begins = pick(growing, 6) >= *depth;
    uint32_t operation = begins              ? growing->sites[pick(growing, SITES)]
                         : pick(growing, 30) ? ZONE_END
                                             : ZONE_CUT;
    *depth += begins ? 1 : -1;
    writer_zones(growing->writer, track, &operation, &(int64_t){growing->now_ns / 10}, 1);
}

static inline int64_t some_time_ago(struct growing *growing)
{
    int64_t reach_ns =
        growing->has_surprises && !pick(growing, 40) ? growing->now_ns : growing->now_ns % STEP_NS / 4;
    return growing->now_ns - pick(growing, (uint64_t)(reach_ns / TICK_NS + 1)) * TICK_NS;
}

static inline void add_spans(struct growing *growing)
{
    struct event *open = &growing->open_span;
    int64_t start_ns = some_time_ago(growing);
    uint32_t site = growing->sites[pick(growing, SITES)];
    writer_event(growing->writer, &(struct event){EVENT_SPAN, ASYNC_TRACK, start_ns,
                                                  growing->now_ns - start_ns, .subject = site});
    if (pick(growing, 8))
        return;
    if (open->track) {
        writer_event(growing->writer,
                     &(struct event){EVENT_SPAN, ASYNC_TRACK, open->time_ns, growing->now_ns - open->time_ns,
                                     .subject = open->subject});
        writer_event(growing->writer,
                     &(struct event){EVENT_SPAN_CLOSED, ASYNC_TRACK, growing->now_ns, .value = open->value});
    }
    *open = (struct event){EVENT_SPAN_OPENED, ASYNC_TRACK, growing->now_ns, .subject = site,
                           .value = open->value + 1};
    writer_event(growing->writer, open);
}

static inline void add_entry(struct growing *growing, uint32_t track)
{
    struct entry entry = {growing->now_ns,           1 + pick(growing, 99), track,
                          pick(growing, STACKS + 1), 1 + pick(growing, 2),  .state = STATE_ALLOCATED,
                          .label = pick(growing, 3)};
    uint32_t what = pick(growing, 3);
    if (what == 0) {
        entry.time_ns = some_time_ago(growing);
        entry.weight = growing->now_ns - entry.time_ns;
        entry.other_track = pick(growing, THREADS);
        entry.state = STATE_LOCK;
        series_writer_add_entry(&growing->series, WAITS, &entry);
    } else if (what == 1 || !growing->blocks.count) {
        entry.born_ns = entry.time_ns;
        array_push(&growing->blocks,
                   (struct block_of_memory){entry, series_writer_allocate(&growing->series, ALLOCS, &entry)});
    } else {
        struct block_of_memory *block = &growing->blocks.items[pick(growing, growing->blocks.count)];
        block->entry.time_ns = growing->now_ns;
        block->entry.other_track = track;
        block->entry.state = STATE_FREED + pick(growing, 2);
        series_writer_free_block(&growing->series, ALLOCS, &block->entry, block->serial);
        *block = growing->blocks.items[--growing->blocks.count];
    }
}

static inline void growing_step(struct growing *growing)
{
    struct writer *writer = growing->writer;
    uint32_t site = growing->sites[pick(growing, SITES)];
    for (int64_t i = 0; i < 3; i++) /* one in another */
        writer_event(writer, &(struct event){EVENT_SPAN, SPAN_TRACK, growing->now_ns + 9 * i * TICK_NS,
                                             (90 - 20 * i) * TICK_NS, .subject = site});
    for (int64_t end_ns = growing->now_ns + STEP_NS; growing->now_ns < end_ns;
         growing->now_ns += pick(growing, 2) * TICK_NS) {
        uint32_t what = pick(growing, 40), track = 1 + pick(growing, growing->running);
        if (what == 0)
            writer_event(writer, &(struct event){EVENT_MARK, 1, .time_ns = growing->now_ns});
        else if (what == 1)
            add_spans(growing);
        else if (what < 14)
            add_entry(growing, track);
        else
            add_zone_event(growing, track);
    }
    if (growing->has_surprises && !pick(growing, 4))
        name_location(growing, SITES - pick(growing, 2));
    if (growing->has_surprises && !pick(growing, 8))
        writer_rename_track(writer, 2, writer_text(writer, pick(growing, 2) ? "main" : "other"));
    if (growing->running == THREADS && !pick(growing, 6))
        writer_end_track(writer, growing->running--, growing->now_ns);
    series_writer_flush(&growing->series);
    writer_flush(writer, growing->now_ns);
}

static inline void growing_finish(struct growing *growing)
{
    series_writer_free(&growing->series);
    writer_close(growing->writer, growing->now_ns);
    array_free(&growing->blocks);
}

#endif
