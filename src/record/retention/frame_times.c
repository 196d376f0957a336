#include "record/retention/frame_times.h"

enum {
    EXACT_FRAME_BYTES = 24, /* its two marks, and the run that they end */
    RUN_BYTES = 12,
    SHORTEST_RUN = 32,
};

/* Calls and zones are numbered across threads, so all theirs are one loop. */
struct timed_loop {
    bool has_mark;
    int64_t end_ns;   /* of its latest frame */
    struct event run; /* so far */
    struct mark_run of;
    int64_t sum_ns;
};

/* Sixteen to each power of two. */
static size_t class_of(int64_t duration_ns)
{
    int bits = 63 - __builtin_clzll((uint64_t)MAX(duration_ns, 16));
    return (size_t)bits * 16 + (MAX(duration_ns, 16) >> (bits - 4) & 15);
}

static struct mark_run run_of(const struct event *mark)
{
    return mark->kind == EVENT_MARK_RUN
               ? mark_run_unpack(mark->value)
               : (struct mark_run){(enum mark_source)mark->value, 1, mark->duration_ns};
}

static struct timed_loop *loop_of(struct frame_times *times, const struct event *mark,
                                  enum mark_source source)
{
    const uint32_t key[] = {source, mark->subject, source >= MARK_CALL ? 0 : mark->track};
    uint32_t number = intern_bytes(&times->loop_keys, key, sizeof key);
    array_extend(&times->loops, number);
    return &times->loops.items[number - 1];
}

static int64_t start_of(const struct timed_loop *loop, const struct event *mark, enum mark_source source)
{
    return source >= MARK_CALL || !loop->has_mark ? mark->time_ns : loop->end_ns;
}

static void move_on(struct timed_loop *loop, const struct event *mark)
{
    loop->end_ns = MAX(loop->end_ns, mark->time_ns + mark->duration_ns);
    loop->has_mark = true;
}

void frame_times_count(struct frame_times *times, const struct event *mark)
{
    struct mark_run run = run_of(mark);
    struct timed_loop *loop = loop_of(times, mark, run.source);
    times->count += run.count;
    if (mark->kind == EVENT_MARK)
        times->of_length[class_of(mark->time_ns + mark->duration_ns - start_of(loop, mark, run.source))]++;
    move_on(loop, mark);
}

void frame_times_start(struct frame_times *times, double bytes, const interval_array *exact,
                       struct thinned_writer *thinned)
{
    array_each (loop, &times->loops)
        *loop = (struct timed_loop){0};
    times->exact = exact;
    times->thinned = thinned;
    times->longest_run =
        (uint32_t)MIN((double)times->count * RUN_BYTES / (bytes / 4) + SHORTEST_RUN, MARK_RUN_LIMIT);
    double room = bytes * 3 / 4 / EXACT_FRAME_BYTES;
    for (times->least_exact_class = LENGTH_CLASSES;
         times->least_exact_class && (room -= (double)times->of_length[times->least_exact_class - 1]) >= 0;)
        times->least_exact_class--;
}

static void end_run(struct frame_times *times, struct timed_loop *loop)
{
    if (!loop->of.count)
        return;
    loop->of.mean_ns = loop->sum_ns / loop->of.count;
    loop->run.value = mark_run_pack(loop->of);
    loop->run.duration_ns = loop->end_ns - loop->run.time_ns;
    thinned_writer_event(times->thinned, &loop->run);
    loop->of.count = loop->sum_ns = 0;
}

void frame_times_write(struct frame_times *times, const struct event *mark)
{
    struct mark_run more = run_of(mark);
    struct timed_loop *loop = loop_of(times, mark, more.source);
    int64_t start_ns = start_of(loop, mark, more.source), end_ns = mark->time_ns + mark->duration_ns;
    bool is_exact = mark->kind == EVENT_MARK &&
                    (!loop->has_mark || class_of(end_ns - start_ns) >= times->least_exact_class ||
                     intervals_overlap(times->exact, MIN(start_ns, loop->end_ns), end_ns));
    if (is_exact || loop->of.count + more.count > times->longest_run)
        end_run(times, loop);
    if (is_exact) {
        thinned_writer_event(times->thinned, mark);
    } else {
        if (!loop->of.count)
            loop->run =
                (struct event){EVENT_MARK_RUN, mark->track, loop->has_mark ? loop->end_ns : mark->time_ns,
                               .subject = mark->subject};
        loop->of.source = more.source;
        loop->of.count += more.count;
        loop->sum_ns += more.mean_ns * more.count;
    }
    move_on(loop, mark);
}

void frame_times_flush(struct frame_times *times)
{
    array_each (loop, &times->loops)
        end_run(times, loop);
}

void frame_times_free(struct frame_times *times)
{
    array_free(&times->loops);
    intern_free(&times->loop_keys);
}
