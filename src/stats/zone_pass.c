/* Sums a job's zones and spans into the call tree. */
#include "analysis/walk.h"
#include "capture/zone_decoder.h"
#include "stats/worker.h"

struct zone_pass {
    struct worker *worker;
    open_zone_array open;
    i64_array starts;  /* of the open zones */
    u32_array touched; /* the nodes that got something in the current segment */
    uint32_t node;
};

static uint32_t root_of_track(struct worker *worker, uint32_t track)
{
    return tree_root(worker, worker->measure->query->by == BY_THREAD ? track : 0);
}

static void end_segment(struct zone_pass *pass)
{
    struct worker *worker = pass->worker;
    if (!worker->nodes.items[pass->node].is_touched)
        array_push(&pass->touched, pass->node);
    array_each (number, &pass->touched) {
        struct node *node = &worker->nodes.items[*number];
        worker_credit(worker, *number, &worker->segment,
                      &(struct sums){.amount = node->amount, .count = node->count});
        node->amount = node->count = 0;
        node->is_touched = false;
    }
    pass->touched.count = 0;
}

/* Gives the innermost node its time up to the segment that holds `until_ns`, and returns how far it got. */
__attribute__((noinline)) static int64_t cross_segments(struct zone_pass *pass, int64_t from_ns,
                                                        int64_t until_ns)
{
    struct worker *worker = pass->worker;
    while (until_ns >= worker->segment.time.end_ns) {
        worker->nodes.items[pass->node].amount += worker->segment.time.end_ns - from_ns;
        from_ns = worker->segment.time.end_ns;
        end_segment(pass);
        segment_find(&worker->segment, worker->measure, &worker->job, from_ns);
    }
    return from_ns;
}

/* Returns whether it got to the block's end. The decoder comes by value so that it stays in registers. */
__attribute__((always_inline)) static inline bool
sum_events(struct zone_pass *pass, struct zone_decoder decoder, bool with_calls, bool with_bags)
{
    struct worker *worker = pass->worker;
    const struct segment *segment = &worker->segment;
    int64_t *start = pass->starts.items + pass->starts.count, segment_end_ns = segment->time.end_ns;
    uint32_t *touched = pass->touched.items, current = pass->node;
    struct node *node = &worker->nodes.items[current];
    bool is_whole = true;
    while (decoder.at < decoder.count) {
        int64_t before_ns = decoder.time_ns;
        uint32_t operation = zone_decoder_next(&decoder);
        if (__builtin_expect(decoder.time_ns >= segment_end_ns, 0)) {
            pass->node = current;
            pass->touched.count = (size_t)(touched - pass->touched.items);
            before_ns = cross_segments(pass, before_ns, decoder.time_ns);
            touched = pass->touched.items;
            segment_end_ns = segment->time.end_ns;
            is_whole = decoder.time_ns <= array_last(&worker->reach)->end_ns;
            if (!is_whole)
                break;
        }
        node->amount += decoder.time_ns - before_ns;
        *touched = current;
        touched += !node->is_touched;
        node->is_touched = true;
        if (operation >= FIRST_SITE) {
            current = tree_child(worker, current, operation, false);
            node = &worker->nodes.items[current];
            node->count++;
            *start++ = decoder.time_ns;
        } else if (start > pass->starts.items) {
            int64_t duration_ns = decoder.time_ns - *--start;
            if (__builtin_expect(operation == ZONE_CUT, 0)) {
                worker_credit(worker, current, segment, &(struct sums){.unfinished = 1});
            } else if (with_calls && __builtin_expect(decoder.time_ns == segment->time.start_ns, 0)) {
                worker_take_call(worker, current, (struct interval){*start, decoder.time_ns}, duration_ns, 1);
            } else if (with_calls && *start >= segment->window_start_ns) {
                call_sums_add(&node->calls, (struct call_sums){1, duration_ns, duration_ns, duration_ns});
                if (with_bags)
                    bag_add(node_bag(node), duration_ns);
            }
            current = node->parent;
            node = &worker->nodes.items[current];
        }
    }
    pass->node = current;
    pass->touched.count = (size_t)(touched - pass->touched.items);
    return is_whole;
}

/* In a file that is cut short or growing, zones are still open when their track's last block ends. */
static void sum_tail(struct zone_pass *pass, int64_t start_ns, int64_t end_ns)
{
    struct worker *worker = pass->worker;
    worker_credit_time(worker, pass->node, start_ns, end_ns);
    for (uint32_t node = pass->node; worker->nodes.items[node].parent;
         node = worker->nodes.items[node].parent)
        worker_credit_at(worker, node, end_ns, (struct sums){.unfinished = 1});
}

/* Returns whether `pass->node` is the one that is innermost at the block's end. */
static bool sum_block(struct zone_pass *pass, uint32_t track, const struct block *block)
{
    struct worker *worker = pass->worker;
    const struct measure *measure = worker->measure;
    struct zone_decoder decoder;
    struct cursor wide;
    if (!capture_load(&worker->capture, block, &worker->capture.contents))
        return false;
    if (!zone_decoder_start(&decoder, &wide, block, &worker->capture.contents, &pass->open)) {
        worker->capture.damaged_blocks++;
        return false;
    }
    worker->work += block->count;
    pass->node = root_of_track(worker, track);
    pass->starts.count = 0;
    array_reserve(&pass->starts, pass->open.count + decoder.count);
    array_reserve(&pass->touched, decoder.count + 1);
    array_each (zone, &pass->open) {
        pass->node = tree_child(worker, pass->node, zone->site, false);
        array_push(&pass->starts, zone->start);
    }
    segment_find(&worker->segment, measure, &worker->job, block->first_ns);
    bool is_whole = measure->wants_bags[OF_CALLS] ? sum_events(pass, decoder, true, true)
                    : measure->wants_calls        ? sum_events(pass, decoder, true, false)
                                                  : sum_events(pass, decoder, false, false);
    end_segment(pass);
    worker->capture.damaged_blocks += wide.broken;
    return is_whole;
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
        if (intervals_touch(&worker->reach, block->first_ns - 1, end_ns) && sum_block(pass, id, block) &&
            is_last)
            sum_tail(pass, block->last_ns, end_ns);
    }
}

void pass_over_zones(struct worker *worker)
{
    struct zone_pass pass = {.worker = worker};
    for (uint32_t track = 1; track < worker->capture.tracks.count; track++)
        if (worker->capture.tracks.items[track].zone_blocks.count &&
            selection_has_track(worker->measure->selection, track))
            sum_track(&pass, track);
    array_free(&pass.open);
    array_free(&pass.starts);
    array_free(&pass.touched);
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
    worker->work++;
    if (span->is_finished && selection_has_track(worker->measure->selection, span->track))
        worker_take_call(worker, node_of_span(worker, span->track, span->path),
                         (struct interval){span->start_ns, span->end_ns}, span->end_ns - span->start_ns, 1);
}

void pass_over_spans(struct worker *worker)
{
    walk_spans(&(struct walk){&worker->capture, &worker->paths, NULL, &worker->reach, sum_span_slice,
                              take_span, worker});
}
