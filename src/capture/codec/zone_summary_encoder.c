/* Times here are in steps since the block's first. */
#include "capture/codec/zone_loops.h"
#include "capture/codec/zone_summary.h"
#include "capture/model/model.h"

enum {
    /* A path takes some 8 bytes, so a summary adds at most about a quarter of a byte to a zone. */
    EVENTS_FOR_EACH_PATH = 64,
    SLOT_BITS = 12,
    NO_EVENT = -1,
};

/* No path is open twice at once, so they need no stack. */
struct path {
    struct path *parent;
    /* What began next the last time, after its begin and after its end. A lookup takes thrice as long. */
    struct path *next_inside, *next_beside;
    uint32_t site;
    uint32_t calls;
    int64_t start;
    int64_t amount, least, most;
    int32_t begin_event;
    uint32_t next_try; /* the number of calls at which to look for a loop again */
    uint32_t patience;
    int32_t other_begins; /* those that led to no call, less the calls that began earlier */
    int64_t other_time;   /* likewise */
    uint32_t unfinished;
};

struct summing {
    struct zone_place end;
    struct cursor wide;
    size_t count, limit;
    uint16_t slots[1 << SLOT_BITS]; /* positions of paths, by parent and site */
    struct path paths[SUMMARY_PATH_LIMIT + 1];
};

/* Returns NULL once there are too many paths. */
static inline struct path *child_of(struct summing *summing, struct path *parent, uint32_t site)
{
    size_t slot = ((uint32_t)(uintptr_t)parent + site * 0x10001u) * 0x9e3779b1u >> (32 - SLOT_BITS);
    for (; summing->slots[slot]; slot = (slot + 1) % COUNT_OF(summing->slots)) {
        struct path *path = &summing->paths[summing->slots[slot]];
        if (path->parent == parent && path->site == site)
            return path;
    }
    if (summing->count > summing->limit)
        return NULL;
    summing->slots[slot] = (uint16_t)summing->count;
    summing->paths[summing->count] = (struct path){parent,       summing->paths,     summing->paths,
                                                   site,         .least = INT64_MAX, .begin_event = NO_EVENT,
                                                   .next_try = 1};
    return &summing->paths[summing->count++];
}

static inline void add_calls(struct path *path, uint32_t calls, int64_t amount, int64_t least, int64_t most)
{
    path->calls += calls;
    path->amount += amount;
    if (__builtin_expect(least < path->least, 0))
        path->least = least;
    if (__builtin_expect(most > path->most, 0))
        path->most = most;
}

static void add_unfinished(struct path *path, int64_t now)
{
    path->other_begins++;
    path->other_time += now - path->start;
}

struct stride {
    size_t events;
    int64_t steps;
};

/* The path is about to begin at `event`. If it began before within the same call of its parent, the events
 * since then may be the round of a loop. */
__attribute__((noinline)) static struct stride try_loop(struct summing *summing, struct path *path,
                                                        struct zone_place at, int32_t event)
{
    struct loop_sums sums;
    size_t events = path->begin_event > path->parent->begin_event
                        ? zone_loop_sum(&sums, at, &summing->end, (size_t)(event - path->begin_event))
                        : 0;
    path->patience = events ? 0 : 2 * path->patience + 1;
    path->next_try = path->calls + path->patience;
    if (!events)
        return (struct stride){0};
    /* The round before has made all these paths. Their latest begins are those of the last round. */
    const struct loop_zone *zone = sums.zones;
    path = path->parent;
    for (size_t i = 0; i < sums.period; i++) {
        uint32_t operation = at.low[i] | (uint32_t)at.high[i] << 8;
        if (operation >= FIRST_SITE) {
            path = child_of(summing, path, operation);
            path->begin_event = event + (int32_t)(events - sums.period + i);
        } else {
            add_calls(path, (uint32_t)sums.rounds, zone->amount, zone->least, zone->most);
            zone++;
            path = path->parent;
        }
    }
    return (struct stride){events, sums.steps};
}

static inline int64_t delta_at(struct summing *summing, const uint8_t *delta)
{
    return __builtin_expect(*delta == WIDE_DELTA, 0) ? (int64_t)cursor_get(&summing->wide) : *delta;
}

/* Starts inside `path`. Returns false if there are too many paths. */
static bool sum_events(struct summing *summing, struct path *path, const struct cursor *columns)
{
    const uint8_t *low = columns[ZONES_OPERATION_LOW].at, *high = columns[ZONES_OPERATION_HIGH].at,
                  *after_begin = columns[ZONES_DELTA_AFTER_BEGIN].at,
                  *after_end = columns[ZONES_DELTA_AFTER_END].at, *delta = after_end++;
    struct path **guess = &path->next_inside;
    int64_t now = 0;
    for (size_t event = 0, count = columns[ZONES_OPERATION_LOW].left; event < count;) {
        uint32_t operation = low[event] | (uint32_t)high[event] << 8;
        if (operation < FIRST_SITE) {
            now += delta_at(summing, delta);
            delta = after_end++;
            int64_t duration = now - path->start;
            if (__builtin_expect(operation == ZONE_CUT, 0)) {
                add_unfinished(path, now);
                path->unfinished++;
            } else {
                add_calls(path, 1, duration, duration, duration);
            }
            guess = &path->next_beside;
            path = path->parent;
            event++;
            continue;
        }
        if (__builtin_expect(operation == WIDE_OPERATION, 0))
            operation = (uint32_t)cursor_get(&summing->wide);
        struct path *child = *guess;
        if (child->site != operation && !(child = *guess = child_of(summing, path, operation)))
            return false;
        if (__builtin_expect(child->calls >= child->next_try, 0)) {
            struct stride stride = try_loop(
                summing, child, (struct zone_place){low + event, high + event, after_begin, after_end - 1},
                (int32_t)event);
            if (stride.events) {
                event += stride.events;
                now += stride.steps;
                after_begin += stride.events / 2;
                after_end += stride.events / 2;
                delta = after_end - 1;
                continue;
            }
        }
        path = child;
        guess = &path->next_inside;
        path->start = now += delta_at(summing, delta);
        path->begin_event = (int32_t)event++;
        delta = after_begin++;
    }
    for (; path->parent; path = path->parent)
        add_unfinished(path, now);
    return true;
}

static void put_path(byte_array *to, const struct path *path)
{
    bool has_other = path->other_begins || path->other_time || path->unfinished;
    int64_t least = MIN(path->least, path->most);
    bytes_put(to, 2 * (uint64_t)(path - 1 - path->parent) + has_other);
    bytes_put(to, path->site);
    bytes_put(to, (uint64_t)((int64_t)path->calls + path->other_begins));
    bytes_put(to, (uint64_t)(path->amount + path->other_time));
    bytes_put(to, (uint64_t)least);
    bytes_put(to, (uint64_t)(path->most - least));
    if (has_other) {
        bytes_put(to, path->calls);
        bytes_put(to, (uint64_t)path->amount);
        bytes_put(to, path->unfinished);
    }
}

/* The zones that the preface restates are the first paths. The outermost to have made a call is no younger
 * than any call. */
static uint64_t greatest_age(const struct summing *summing, struct cursor preface)
{
    for (uint64_t depth = 1, count = cursor_get(&preface); depth <= count; depth++) {
        cursor_get(&preface);
        uint64_t age = cursor_get(&preface);
        if (summing->paths[depth].calls)
            return age;
    }
    return 0;
}

static bool summarize(struct summing *summing, const struct cursor *columns, byte_array *to)
{
    struct cursor preface = columns[ZONES_PREFACE];
    uint64_t step_ns = cursor_get(&preface);
    const struct cursor restated = preface;
    struct path *path = summing->paths;
    for (uint64_t depth = cursor_get(&preface); depth; depth--) {
        if (!(path = child_of(summing, path, (uint32_t)cursor_get(&preface))))
            return false;
        path->other_time = path->start = -(int64_t)cursor_get(&preface);
        path->other_begins = -1;
    }
    if (!sum_events(summing, path, columns))
        return false;
    bytes_put(to, step_ns);
    bytes_put(to, greatest_age(summing, restated));
    bytes_put(to, summing->count - 1);
    for (size_t position = 1; position < summing->count; position++)
        put_path(to, &summing->paths[position]);
    return true;
}

static const uint8_t *end_of(struct cursor column)
{
    return column.at + column.left;
}

void zone_summary_append(byte_array *payload, ZSTD_CCtx *compressor,
                         const struct cursor columns[ZONES_SUMMARY])
{
    size_t limit = MIN(columns[ZONES_OPERATION_LOW].left / EVENTS_FOR_EACH_PATH, SUMMARY_PATH_LIMIT);
    if (!limit || !columns[ZONES_DELTA_AFTER_BEGIN].left)
        return;
    struct summing *summing = memory_resize(NULL, 1, sizeof *summing);
    summing->end =
        (struct zone_place){end_of(columns[ZONES_OPERATION_LOW]), end_of(columns[ZONES_OPERATION_HIGH]),
                            end_of(columns[ZONES_DELTA_AFTER_BEGIN]), end_of(columns[ZONES_DELTA_AFTER_END])};
    summing->wide = columns[ZONES_WIDE];
    summing->count = 1;
    summing->limit = limit;
    memset(summing->slots, 0, sizeof summing->slots);
    summing->paths[0] = (struct path){.next_inside = summing->paths, .begin_event = NO_EVENT};
    byte_array summary = {0};
    if (summarize(summing, columns, &summary))
        block_append_column(payload, compressor, summary.items, summary.count, COLUMN_NOISE);
    array_free(&summary);
    free(summing);
}
