#include "import/core/pairing.h"

#include "base/error.h"

enum {
    SEARCHED_DEPTH = 64,
    EAGER_TRACKS = 16, /* more operations of one name at once share a track, unless spans nest in them */
};

struct begun_zone {
    int64_t start_ns;
    uint64_t order;
    uint32_t site, name;
    size_t first_held;
};

/* A thread or an operation. */
struct lane {
    uint64_t operation;
    uint32_t track, pool;
    ARRAY(struct begun_zone) open;
    ARRAY(struct imported_zone) held; /* without a duration, until it is known how long their parent lasts */
    int64_t last_added_ns;
    bool has_edges, is_shuffled, is_global;
};

/* The tracks for the operations of one name in one process. */
struct track_pool {
    struct track model;
    uint32_t shared_track, track_count;
    u32_array free;
};

/* An end that fits nothing yet. Others of its moment may come first. */
struct waiting_end {
    struct edge edge;
    uint64_t order;
};

void pairing_add(struct pairing *pairing, const struct edge *edge, int64_t time_ns, uint64_t order,
                 struct chars note)
{
    array_extend(&pairing->threads, edge->thread + 1);
    struct lane *lane = &pairing->threads.items[edge->thread];
    if (!edge->operation) {
        lane->is_shuffled |= lane->has_edges && time_ns < lane->last_added_ns;
        lane->has_edges = true;
        lane->last_added_ns = time_ns;
        lane->track = edge->thread;
    }
    builder_cover(pairing->builder, time_ns);
    sorter_add(&pairing->edges, (struct sort_key){time_ns, 0, order}, edge, sizeof *edge, note);
}

static uint32_t find_pool(struct pairing *pairing, const struct edge *edge)
{
    struct track model = *builder_track(pairing->builder, edge->thread);
    uint64_t key = map_key(model.process, edge->name);
    if (!map_get(&pairing->pool_numbers, key)) {
        model.tid = NO_NUMBER;
        model.name = edge->name ? edge->name : builder_string(pairing->builder, chars_of("async"));
        array_push(&pairing->pools, (struct track_pool){.model = model});
        map_put(&pairing->pool_numbers, key, (uint32_t)pairing->pools.count);
    }
    return map_get(&pairing->pool_numbers, key) - 1;
}

static uint32_t add_track(struct pairing *pairing, struct track_pool *pool, enum track_kind kind)
{
    pool->model.kind = kind;
    pool->track_count++;
    return builder_add_track(pairing->builder, pool->model);
}

/* Returns 0 if the operation is to share a track. One that finds out later that it cannot needs a new one. */
static uint32_t take_track(struct pairing *pairing, struct track_pool *pool, bool has_begun)
{
    if (!has_begun && pool->free.count)
        return pool->free.items[--pool->free.count];
    return has_begun || pool->track_count < EAGER_TRACKS ? add_track(pairing, pool, TRACK_SPANS) : 0;
}

static uint32_t track_of(struct pairing *pairing, const struct lane *lane)
{
    if (lane->track)
        return lane->track;
    struct track_pool *pool = &pairing->pools.items[lane->pool];
    if (!pool->shared_track)
        pool->shared_track = add_track(pairing, pool, TRACK_ASYNC);
    return pool->shared_track;
}

/* An operation has a lane only while it is open. */
static struct lane *find_lane(struct pairing *pairing, const struct edge *edge)
{
    if (!edge->operation)
        return &pairing->threads.items[edge->thread];
    uint32_t process = builder_track(pairing->builder, edge->thread)->process;
    struct lane *lane = ordered_map_find(&pairing->operations, edge->operation, process);
    if (lane)
        return lane;
    uint32_t global = edge->is_global ? map_get(&pairing->global_processes, edge->operation) : 0;
    if (edge->is_end)
        return global ? ordered_map_find(&pairing->operations, edge->operation, global - 1) : NULL;
    lane = ordered_map_add(&pairing->operations, edge->operation, process, sizeof *lane);
    *lane = (struct lane){edge->operation, .pool = find_pool(pairing, edge),
                          .is_global = edge->is_global && !global};
    if (lane->is_global)
        map_put(&pairing->global_processes, edge->operation, process + 1);
    return lane;
}

static void drop_lane(struct pairing *pairing, struct lane *lane)
{
    if (lane->operation && lane->track)
        array_push(&pairing->pools.items[lane->pool].free, lane->track);
    array_free(&lane->open);
    array_free(&lane->held);
    if (lane->is_global)
        map_remove(&pairing->global_processes, lane->operation);
    if (lane->operation)
        ordered_map_remove(&pairing->operations, lane);
}

static void add_note(struct pairing *pairing, const struct lane *lane, uint32_t site, struct chars note)
{
    if (note.length)
        builder_event(pairing->builder,
                      &(struct event){EVENT_ZONE_TEXT, track_of(pairing, lane), pairing->now_ns,
                                      .subject = site, (uint32_t)note.length, .text = note.at});
}

static void begin(struct pairing *pairing, const struct edge *edge, uint64_t order, struct chars note)
{
    struct lane *lane = find_lane(pairing, edge);
    if (!lane->track)
        lane->track = take_track(pairing, &pairing->pools.items[lane->pool], lane->open.count);
    if (lane->open.count == DEPTH_LIMIT && !edge->operation)
        input_fail(pairing->input, "zones nest deeper than the limit of %s", spell_count(DEPTH_LIMIT).text);
    array_push(&lane->open,
               (struct begun_zone){pairing->now_ns, order, edge->site, edge->name, lane->held.count});
    add_note(pairing, lane, edge->site, note);
}

static void close_at(struct pairing *pairing, struct lane *lane, size_t at, bool is_finished)
{
    struct begun_zone begun = lane->open.items[at];
    const struct begun_zone *parent = at ? &lane->open.items[at - 1] : NULL;
    struct imported_zone zone = {track_of(pairing, lane),
                                 begun.site,
                                 begun.start_ns,
                                 pairing->now_ns - begun.start_ns,
                                 !is_finished,
                                 .order = begun.order,
                                 .knows_parent = true,
                                 .parent_order = parent ? parent->order : 0};
    if (zone.duration_ns)
        builder_zone(pairing->builder, &zone);
    else
        array_push(&lane->held, zone);
    bool waits_for_parent = !zone.duration_ns && parent && parent->start_ns == zone.start_ns;
    while (!waits_for_parent && lane->held.count > (at ? begun.first_held : 0)) {
        struct imported_zone *held = &lane->held.items[--lane->held.count];
        held->parent_duration_ns = zone.duration_ns;
        builder_zone(pairing->builder, held);
    }
    memmove(lane->open.items + at, lane->open.items + at + 1, (--lane->open.count - at) * sizeof begun);
    if (!lane->open.count && lane->operation)
        drop_lane(pairing, lane);
}

/* The functions that find an end's begin return its position plus one, or 0. */
static size_t find_name(const struct lane *lane, uint32_t name, int64_t latest_start_ns)
{
    for (size_t number = lane->open.count; number && lane->open.count - number < SEARCHED_DEPTH; number--)
        if (lane->open.items[number - 1].name == name &&
            lane->open.items[number - 1].start_ns <= latest_start_ns)
            return number;
    return 0;
}

/* On a thread an end closes the innermost zone, and its name only settles what equal times leave open. */
static size_t match(const struct pairing *pairing, const struct lane *lane, const struct edge *end,
                    bool is_last_try)
{
    if (!lane || !end->name)
        return lane ? lane->open.count : 0;
    /* Where the file's order says nothing, one zone after another is likelier than an empty one inside. */
    size_t number = lane->is_shuffled && !is_last_try && pairing->now_ns > INT64_MIN
                        ? find_name(lane, end->name, pairing->now_ns - 1)
                        : 0;
    number = number ? number : find_name(lane, end->name, pairing->now_ns);
    if (!number || end->operation)
        return number || end->operation || lane->is_shuffled ? number : lane->open.count;
    const struct begun_zone *found = &lane->open.items[number - 1];
    for (const struct begun_zone *above = found + 1; above <= array_last(&lane->open); above++)
        if (above->start_ns != pairing->now_ns && above->start_ns != found->start_ns)
            return 0;
    return number;
}

static size_t match_any_name(const struct pairing *pairing, const struct lane *lane,
                             const struct waiting_end *end)
{
    size_t number = lane->open.count;
    while (number && lane->open.items[number - 1].start_ns == pairing->now_ns &&
           lane->open.items[number - 1].order > end->order)
        number--;
    return number;
}

static void count_stray_end(struct pairing *pairing, const struct edge *edge)
{
    builder_event(pairing->builder,
                  &(struct event){EVENT_STRAY_ENDS, edge->thread, pairing->now_ns, .value = 1});
}

/* Each end that finds its begin may clear the way for another. Returns whether any did. */
static bool retry_waiting_ends(struct pairing *pairing, bool is_last_try)
{
    size_t count = pairing->waiting.count;
    pairing->waiting.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct waiting_end end = pairing->waiting.items[i];
        struct lane *lane = find_lane(pairing, &end.edge);
        size_t number = match(pairing, lane, &end.edge, is_last_try);
        if (!number && is_last_try && !end.edge.operation)
            number = match_any_name(pairing, lane, &end);
        if (number)
            close_at(pairing, lane, number - 1, true);
        else if (is_last_try)
            count_stray_end(pairing, &end.edge);
        else
            pairing->waiting.items[pairing->waiting.count++] = end;
    }
    return pairing->waiting.count < count;
}

static void settle_waiting_ends(struct pairing *pairing)
{
    for (int round = 0; round < SEARCHED_DEPTH && retry_waiting_ends(pairing, false); round++)
        continue;
    retry_waiting_ends(pairing, true);
}

static bool take_edge(void *context, const struct sort_key *key, const void *fields, struct chars note)
{
    struct pairing *pairing = context;
    const struct edge *edge = fields;
    if (key->time_ns != pairing->now_ns && pairing->waiting.count)
        settle_waiting_ends(pairing);
    pairing->now_ns = key->time_ns;
    if (!edge->is_end) {
        begin(pairing, edge, key->order, note);
        return !pairing->input->error;
    }
    struct lane *lane = find_lane(pairing, edge);
    size_t number = match(pairing, lane, edge, false);
    if (number) {
        add_note(pairing, lane, lane->open.items[number - 1].site, note);
        close_at(pairing, lane, number - 1, true);
    } else if (edge->name) {
        array_push(&pairing->waiting, (struct waiting_end){*edge, key->order});
    } else {
        count_stray_end(pairing, edge);
    }
    return !pairing->input->error;
}

void pairing_finish(struct pairing *pairing)
{
    if (!pairing->input->error && sorter_drain(&pairing->edges, take_edge, pairing) < 0)
        input_fail(pairing->input, "%s", error_message());
    settle_waiting_ends(pairing);
    if (!pairing->input->error)
        pairing->now_ns = builder_last_ns(pairing->builder);
    for (struct lane *lane; (lane = pairing->operations.first);)
        close_at(pairing, lane, lane->open.count - 1, false);
    array_each (lane, &pairing->threads) {
        while (lane->open.count)
            close_at(pairing, lane, lane->open.count - 1, false);
        drop_lane(pairing, lane);
    }
    array_each (pool, &pairing->pools)
        array_free(&pool->free);
    sorter_free(&pairing->edges);
    array_free(&pairing->threads);
    ordered_map_free(&pairing->operations);
    map_free(&pairing->global_processes);
    array_free(&pairing->pools);
    map_free(&pairing->pool_numbers);
    array_free(&pairing->waiting);
}
