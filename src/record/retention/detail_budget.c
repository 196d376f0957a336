#include "record/retention/detail_budget.h"

#include "analysis/query/percentile.h"

struct piece_cost {
    double bytes;
    double head, tail; /* the shares of it that are chosen */
};

/* First each kind gets up to a share of the room. Then they take what is left, in the same order. */
static const double shares[] = {
    [KEEP_SLOW] = 0.6, [KEEP_NEAR] = 0.15, [KEEP_SAVED] = 0.2, [KEEP_TYPICAL] = 0.05};

void detail_budget_start(struct detail_budget *budget, const interval_array *kept,
                         const keep_range_array *ranges, int64_t now_ns)
{
    i64_array edges = {0};
    array_push(&edges, 0);
    array_push(&edges, now_ns + 1);
    array_each (range, ranges) {
        array_push(&edges, MIN(range->time.start_ns, now_ns + 1));
        array_push(&edges, MIN(range->time.end_ns, now_ns + 1));
    }
    array_sort(&edges, compare_values);
    interval_array between = {0};
    for (size_t at = 1; at < edges.count; at++)
        if (edges.items[at - 1] < edges.items[at])
            array_push(&between, (struct interval){edges.items[at - 1], edges.items[at]});
    *budget = (struct detail_budget){.ranges = ranges};
    intervals_intersect(&between, kept, &budget->pieces);
    budget->costs = memory_zeroed(budget->pieces.count, sizeof *budget->costs);
    array_free(&edges);
    array_free(&between);
}

/* Zones are far from evenly spread: a slow frame may have no more of them than a quick one. */
static void weigh_zones(struct detail_budget *budget, struct block_buffers *buffers,
                        const struct raw_block *block, size_t at, double bytes)
{
    struct zone_decoder decoder;
    struct cursor wide;
    if (!block_unpack(&buffers->contents, block->payload, block->header.payload_bytes) ||
        !zone_decoder_start(&decoder, &wide, &block->header, &buffers->contents, &buffers->open))
        return;
    for (double each = bytes / (double)decoder.count; decoder.at < decoder.count;) {
        zone_decoder_next(&decoder);
        while (at + 1 < budget->pieces.count && budget->pieces.items[at + 1].start_ns <= decoder.time_ns)
            at++;
        budget->costs[at].bytes += each;
    }
}

static int64_t overlap_ns(const struct interval *piece, const struct block *block)
{
    return MIN(piece->end_ns, block->last_ns + 1) - MAX(piece->start_ns, block->first_ns);
}

void detail_budget_weigh(struct detail_budget *budget, struct block_buffers *buffers,
                         const struct raw_block *block)
{
    const struct block *header = &block->header;
    const struct interval *pieces = budget->pieces.items;
    size_t first = intervals_first_after(&budget->pieces, header->first_ns), end = first;
    double bytes = BLOCK_HEADER_BYTES + header->payload_bytes, kept_ns = 0;
    for (; end < budget->pieces.count && pieces[end].start_ns <= header->last_ns; end++)
        kept_ns += (double)overlap_ns(&pieces[end], header);
    if (header->type == BLOCK_ZONES && end > first + 1)
        weigh_zones(budget, buffers, block, first, bytes);
    else
        for (size_t at = first; at < end; at++)
            budget->costs[at].bytes += bytes * (double)overlap_ns(&pieces[at], header) / kept_ns;
}

static double bytes_left(const struct piece_cost *cost)
{
    return cost->bytes * (1 - cost->head - cost->tail);
}

/* Takes pieces from one end of a range while there is room, and returns their bytes. */
static double take(struct detail_budget *budget, size_t first, size_t end, bool from_tail, double room)
{
    double taken = 0;
    for (size_t count = 0; count < end - first && taken < room; count++) {
        struct piece_cost *cost = &budget->costs[from_tail ? end - 1 - count : first + count];
        double bytes = MIN(bytes_left(cost), room - taken);
        if (bytes < bytes_left(cost))
            *(from_tail ? &cost->tail : &cost->head) += bytes / cost->bytes;
        else
            *cost = (struct piece_cost){cost->bytes, .head = 1};
        taken += bytes;
    }
    return taken;
}

/* Stops at the first that finds no room, unless that one is so large that a part of it is worth having. */
static double grant(struct detail_budget *budget, enum keep_reason kind, double room, double large)
{
    double taken = 0;
    array_each (range, budget->ranges) {
        if (range->kind != kind)
            continue;
        size_t first = intervals_first_after(&budget->pieces, range->time.start_ns), end = first;
        double bytes = 0, left = 0;
        for (; end < budget->pieces.count && budget->pieces.items[end].start_ns < range->time.end_ns; end++) {
            bytes += budget->costs[end].bytes;
            left += bytes_left(&budget->costs[end]);
        }
        if (taken + left > room && bytes < large)
            break;
        taken += take(budget, first, end, kind == KEEP_SAVED,
                      taken + left > room ? MIN(room - taken, large) : left + 1);
    }
    return taken;
}

void detail_budget_spend(struct detail_budget *budget, double bytes, interval_array *chosen)
{
    for (size_t at = 0; at < budget->pieces.count; at++)
        budget->costs[at].head = budget->costs[at].tail = 0;
    double room = bytes;
    for (size_t step = 0; step < 2 * COUNT_OF(shares); step++)
        room -= grant(budget, step % COUNT_OF(shares), step < COUNT_OF(shares) ? bytes * shares[step] : room,
                      bytes / 5);
    take(budget, 0, budget->pieces.count, true, room);
    chosen->count = 0;
    array_each (piece, &budget->pieces) {
        const struct piece_cost *cost = &budget->costs[piece - budget->pieces.items];
        int64_t length_ns = piece->end_ns - piece->start_ns;
        array_push(chosen, (struct interval){piece->start_ns,
                                             piece->start_ns + (int64_t)(cost->head * (double)length_ns)});
        array_push(chosen, (struct interval){piece->end_ns - (int64_t)(cost->tail * (double)length_ns),
                                             piece->end_ns});
    }
    intervals_merge(chosen);
}

void detail_budget_free(struct detail_budget *budget)
{
    array_free(&budget->pieces);
    free(budget->costs);
}
