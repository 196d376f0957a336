/* Sums a job's zones and spans into the call tree. */
#include "analysis/query/walk.h"
#include "analysis/stats/worker.h"
#include "capture/codec/zone_decoder.h"
#include "capture/codec/zone_summary.h"

enum {
    BATCH_EVENTS = 512,
    GUESSES = 1 << 16,
};

struct open_node {
    int64_t start_ns;
    uint32_t node;
};

struct call {
    int64_t duration_ns;
    uint32_t node;
};

struct zone_pass {
    struct worker *worker;
    open_zone_array restated;
    ARRAY(struct open_node) open; /* the root, then the zones */
    u32_array touched;            /* the nodes that are open or have begun in the current segment */
    uint32_t *guesses;            /* a cache of children, which has none of the branches of a lookup */
    int64_t until_ns;             /* later events are of no interest */
    struct zone_summary summary;
    u32_array node_of_path; /* of the summary */
};

static uint32_t root_of_track(struct worker *worker, uint32_t track)
{
    return tree_root(worker, worker->measure->query->by == BY_THREAD ? track : 0);
}

static void begin_segment(struct zone_pass *pass, int64_t time_ns)
{
    struct worker *worker = pass->worker;
    segment_find(&worker->segment, worker->measure, &worker->job, time_ns);
    array_each (open, &pass->open)
        array_push(&pass->touched, open->node);
}

static void end_segment(struct zone_pass *pass)
{
    struct worker *worker = pass->worker;
    array_each (number, &pass->touched) {
        struct node *node = &worker->nodes.items[*number];
        worker_credit_main(worker, *number, &worker->segment, (sum_pair){node->amount, node->count});
        node->amount = node->count = 0;
    }
    pass->touched.count = 0;
}

/* Gives the innermost node its time up to the segment that holds `until_ns`, and returns how far it got. */
static int64_t cross_segments(struct zone_pass *pass, int64_t from_ns, int64_t until_ns)
{
    struct worker *worker = pass->worker;
    while (until_ns >= worker->segment.time.end_ns) {
        worker->nodes.items[array_last(&pass->open)->node].amount += worker->segment.time.end_ns - from_ns;
        from_ns = worker->segment.time.end_ns;
        end_segment(pass);
        begin_segment(pass, from_ns);
    }
    return from_ns;
}

struct zone_event {
    int64_t time_ns;
    uint32_t operation;
};

/* A loop of its own lets the processor wait for the memory of many nodes at once. */
static void take_calls(struct worker *worker, const struct call *calls, const struct call *end)
{
    if (worker->measure->wants_call_sums) {
        struct call_sums *sums = worker->calls.items;
        for (const struct call *call = calls; call < end; call++)
            call_sums_add(&sums[call->node], calls_of(1, call->duration_ns, call->duration_ns));
    } else if (worker->measure->wants_calls) {
        struct distribution *distributions = worker->call_distributions.items;
        for (const struct call *call = calls; call < end; call++)
            distribution_prefetch(&distributions[call->node]);
        for (const struct call *call = calls; call < end; call++)
            distribution_add(&distributions[call->node], &worker->scratch, call->duration_ns);
    }
}

/* Sums a batch's events up to the first that lies beyond the segment, and returns that one. */
static const struct zone_event *sum_events(struct zone_pass *pass, const struct zone_event *event,
                                           int64_t before_ns)
{
    struct worker *worker = pass->worker;
    const struct segment segment = worker->segment;
    struct open_node *open = array_last(&pass->open);
    uint32_t *touched = pass->touched.items + pass->touched.count;
    struct node *nodes = worker->nodes.items, *node = &nodes[open->node];
    struct call calls[BATCH_EVENTS], *call = calls;
    for (; event->time_ns < segment.time.end_ns; before_ns = event++->time_ns) {
        node->amount += event->time_ns - before_ns;
        if (event->operation >= FIRST_SITE) {
            uint32_t *guess = &pass->guesses[(open->node * 41 + event->operation) % GUESSES], child = *guess;
            if (nodes[child].parent != open->node || nodes[child].site != event->operation) {
                *guess = child = tree_child(worker, open->node, event->operation, false);
                nodes = worker->nodes.items;
            }
            *++open = (struct open_node){event->time_ns, child};
            node = &nodes[child];
            *touched = child;
            touched += !node->count++;
        } else if (open > pass->open.items) {
            int64_t duration_ns = event->time_ns - open->start_ns;
            if (__builtin_expect(event->operation == ZONE_CUT, 0)) {
                worker_credit(worker, open->node, &worker->segment, &(struct sums){.unfinished = 1});
            } else if (__builtin_expect(event->time_ns == segment.time.start_ns, 0)) {
                worker_take_call(worker, open->node, (struct interval){open->start_ns, event->time_ns},
                                 duration_ns, 1);
            } else if (open->start_ns >= segment.window_start_ns) {
                *call++ = (struct call){duration_ns, open->node};
            }
            node = &nodes[(--open)->node];
        }
    }
    pass->open.count = (size_t)(open + 1 - pass->open.items);
    pass->touched.count = (size_t)(touched - pass->touched.items);
    take_calls(worker, calls, call);
    return event;
}

/* Decoding and summing are loops of their own, as together they would run out of registers. */
__attribute__((noinline)) static void decode_events(struct zone_decoder *shared, struct zone_event *events,
                                                    size_t count)
{
    struct zone_decoder decoder = *shared;
    for (size_t i = 0; i < count; i++) {
        events[i].operation = zone_decoder_next(&decoder);
        events[i].time_ns = decoder.time_ns;
    }
    events[count].time_ns = INT64_MAX;
    *shared = decoder;
}

/* Returns whether it got to the block's end. */
__attribute__((noinline)) static bool sum_batches(struct zone_pass *pass, struct zone_decoder *decoder)
{
    struct zone_event events[BATCH_EVENTS + 1] = {0};
    while (decoder->at < decoder->count && decoder->time_ns <= pass->until_ns) {
        size_t count = MIN(decoder->count - decoder->at, BATCH_EVENTS);
        int64_t before_ns = decoder->time_ns;
        decode_events(decoder, events, count);
        for (const struct zone_event *event = events; event < events + count;) {
            before_ns = event > events ? event[-1].time_ns : before_ns;
            before_ns = cross_segments(pass, before_ns, event->time_ns);
            array_reserve(&pass->open, pass->open.count + count);
            array_reserve(&pass->touched, pass->touched.count + count);
            event = sum_events(pass, event, before_ns);
        }
    }
    return decoder->at == decoder->count;
}

/* In a file that is cut short or growing, zones are still open when their track's last block ends. */
static void sum_tail(struct zone_pass *pass, int64_t start_ns, int64_t end_ns)
{
    struct worker *worker = pass->worker;
    worker_credit_time(worker, array_last(&pass->open)->node, start_ns, end_ns);
    for (size_t depth = 1; depth < pass->open.count; depth++)
        worker_credit_at(worker, pass->open.items[depth].node, end_ns, (struct sums){.unfinished = 1});
}

/* A summary has no times and no single calls. So it serves only if all of the block is in one segment, and
 * all of its calls in that window. */
static bool sum_summary(struct zone_pass *pass, uint32_t track, const struct block *block)
{
    struct worker *worker = pass->worker;
    struct block_contents *contents = &worker->capture.contents;
    struct segment *segment = &worker->segment;
    if (worker->measure->wants_distributions[OF_CALLS])
        return false;
    segment_find(segment, worker->measure, &worker->job, block->first_ns);
    if (segment->time.start_ns >= block->first_ns || segment->time.end_ns <= block->last_ns ||
        !block_unpack_range(contents, contents->payload.items, contents->payload.count, ZONES_SUMMARY,
                            ZONES_SUMMARY + 1) ||
        !zone_summary_decode(&pass->summary, block, &contents->columns[ZONES_SUMMARY]) ||
        pass->summary.earliest_start_ns < segment->window_start_ns)
        return false;
    pass->node_of_path.count = 0;
    array_each (path, &pass->summary.paths) {
        uint32_t node = path->site
                            ? tree_child(worker, pass->node_of_path.items[path->parent], path->site, false)
                            : root_of_track(worker, track);
        array_push(&pass->node_of_path, node);
        worker_credit(worker, node, segment,
                      &(struct sums){path->self_ns, path->begins, .unfinished = path->unfinished});
        if (path->calls && worker->measure->wants_call_sums)
            call_sums_add(
                &worker->calls.items[node],
                (struct call_sums){path->calls, path->calls_ns, path->most_ns, ~(uint64_t)path->least_ns});
    }
    return true;
}

/* A job's first frame mostly begins inside a block. The zones before it are an earlier job's, and need no
 * nodes here. */
static void skip_earlier_events(struct zone_pass *pass, struct zone_decoder *decoder)
{
    const struct worker *worker = pass->worker;
    const interval_array *windows = &worker->measure->selection->windows;
    int64_t start_ns = MIN(worker->reach.items[0].start_ns, worker->job.time.start_ns);
    size_t at = intervals_first_after(windows, start_ns);
    if (at == windows->count || windows->items[at].start_ns > decoder->time_ns)
        return;
    /* The last event stays, so that there is always one to sum. */
    while (decoder->at + 1 < decoder->count) {
        struct zone_decoder ahead = *decoder;
        struct cursor wide = *decoder->wide;
        uint32_t operation = zone_decoder_next(&ahead);
        if (ahead.time_ns >= start_ns) {
            *decoder->wide = wide;
            return;
        }
        *decoder = ahead;
        open_zones_apply(&pass->restated, operation, decoder->time_ns);
    }
}

/* Returns whether `pass->open` holds what is open at the block's end. */
static bool decode_block(struct zone_pass *pass, uint32_t track, const struct block *block)
{
    struct worker *worker = pass->worker;
    struct zone_decoder decoder;
    struct cursor wide;
    if (!capture_unpack(&worker->capture, block, &worker->capture.contents))
        return false;
    if (!zone_decoder_start(&decoder, &wide, block, &worker->capture.contents, &pass->restated)) {
        worker->capture.damaged_blocks++;
        return false;
    }
    skip_earlier_events(pass, &decoder);
    pass->open.count = 0;
    array_push(&pass->open, (struct open_node){0, root_of_track(worker, track)});
    array_each (zone, &pass->restated) {
        uint32_t node = tree_child(worker, array_last(&pass->open)->node, zone->site, false);
        array_push(&pass->open, (struct open_node){zone->start, node});
    }
    begin_segment(pass, decoder.time_ns);
    bool is_whole = sum_batches(pass, &decoder);
    end_segment(pass);
    worker->capture.damaged_blocks += wide.broken;
    return is_whole;
}

static void sum_block(struct zone_pass *pass, uint32_t track, const struct block *block, bool is_last)
{
    struct capture *capture = &pass->worker->capture;
    if (!capture_load_payload(capture, block, &capture->contents) ||
        (!(is_last && block->open_zones) && sum_summary(pass, track, block)))
        return;
    if (decode_block(pass, track, block) && is_last)
        sum_tail(pass, block->last_ns,
                 block->last_ns + capture_open_tail_ns(capture, &capture->tracks.items[track]));
}

/* Whether nothing but the edges of jobs cuts the block. */
static bool is_uncut(const struct worker *worker, const struct block *block)
{
    const interval_array *windows = &worker->measure->selection->windows;
    size_t at = intervals_first_after(windows, block->last_ns);
    return !worker->measure->earliest_starts.count && at < windows->count &&
           MAX(windows->items[at].start_ns, worker->all_time.start_ns) < block->first_ns &&
           block->last_ns < worker->all_time.end_ns;
}

/* The job in which such a block starts takes all of it, so that its summary serves, or it is decoded once. */
static void sum_uncut_block(struct zone_pass *pass, uint32_t track, const struct block *block)
{
    struct worker *worker = pass->worker;
    struct interval own = worker->job.time;
    if (block->first_ns < own.start_ns || block->first_ns >= own.end_ns)
        return;
    worker->job.time = worker->all_time;
    pass->until_ns = INT64_MAX;
    sum_block(pass, track, block, false);
    worker->job.time = own;
    worker->segment.time = (struct interval){0};
}

static void sum_track(struct zone_pass *pass, uint32_t id)
{
    struct worker *worker = pass->worker;
    const struct capture_track *track = &worker->capture.tracks.items[id];
    const block_array *blocks = &track->zone_blocks;
    size_t low = 0, high = blocks->count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (blocks->items[middle].last_ns >= worker->reach.items[0].start_ns)
            high = middle;
        else
            low = middle + 1;
    }
    for (const struct block *block = blocks->items + low;
         block <= array_last(blocks) && block->first_ns <= array_last(&worker->reach)->end_ns; block++) {
        bool is_last = block == array_last(blocks);
        int64_t end_ns = block->last_ns + (is_last ? capture_open_tail_ns(&worker->capture, track) : 0);
        /* A call that ends with a window may be the first event of the block after. */
        if (!intervals_touch(&worker->reach, block->first_ns - 1, end_ns))
            continue;
        pass->until_ns = array_last(&worker->reach)->end_ns;
        if (!(is_last && block->open_zones) && is_uncut(worker, block))
            sum_uncut_block(pass, id, block);
        else
            sum_block(pass, id, block, is_last);
    }
}

void pass_over_zones(struct worker *worker)
{
    struct zone_pass pass = {worker, .guesses = memory_zeroed(GUESSES, sizeof *pass.guesses)};
    for (uint32_t track = 1; track < worker->capture.tracks.count; track++)
        if (worker->capture.tracks.items[track].zone_blocks.count &&
            selection_has_track(worker->measure->selection, track))
            sum_track(&pass, track);
    array_free(&pass.open);
    array_free(&pass.restated);
    array_free(&pass.touched);
    array_free(&pass.summary.paths);
    array_free(&pass.node_of_path);
    free(pass.guesses);
}

static uint32_t node_of_span(struct worker *worker, uint32_t track, uint32_t path)
{
    return tree_node_of_path(worker, root_of_track(worker, track), path);
}

static void sum_span_slice(void *context, const struct slices *slice)
{
    struct worker *worker = context;
    if (!selection_has_track(worker->measure->selection, slice->track))
        return;
    uint32_t node = node_of_span(worker, slice->track, slice->paths[0]);
    if (slice->flags[0] & SLICE_BEGINS)
        worker_credit_at(worker, node, slice->times[0], (struct sums){.count = 1});
    worker_credit_time(worker, node, slice->times[0], slice->times[1]);
    if (slice->flags[0] & SLICE_IS_CUT)
        worker_credit_at(worker, node, slice->times[1], (struct sums){.unfinished = 1});
}

static void take_span(void *context, const struct whole_zone *span)
{
    struct worker *worker = context;
    if (span->is_finished && selection_has_track(worker->measure->selection, span->track))
        worker_take_call(worker, node_of_span(worker, span->track, span->path),
                         (struct interval){span->start_ns, span->end_ns}, span->end_ns - span->start_ns, 1);
}

void pass_over_spans(struct worker *worker)
{
    walk_spans(&(struct walk){&worker->capture, &worker->paths, NULL, &worker->reach, sum_span_slice,
                              take_span, worker});
}
