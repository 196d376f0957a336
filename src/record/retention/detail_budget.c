#include "night/choice.h"

#include "analysis/percentile.h"

struct piece_cost {
    double bytes;
    double head, tail; /* the shares of it that are chosen */
};

/* First each kind gets up to a share of the room. Then they take what is left, in the same order. */
static const double shares[] = {
    [WISH_SLOW] = 0.6, [WISH_NEAR] = 0.15, [WISH_SAVED] = 0.2, [WISH_TYPICAL] = 0.05};

void choice_start(struct choice *choice, const interval_array *kept, const wish_array *wishes, int64_t now_ns)
{
    i64_array edges = {0};
    array_push(&edges, 0);
    array_push(&edges, now_ns + 1);
    array_each (wish, wishes) {
        array_push(&edges, MIN(wish->time.start_ns, now_ns + 1));
        array_push(&edges, MIN(wish->time.end_ns, now_ns + 1));
    }
    array_sort(&edges, compare_values);
    interval_array between = {0};
    for (size_t at = 1; at < edges.count; at++)
        if (edges.items[at - 1] < edges.items[at])
            array_push(&between, (struct interval){edges.items[at - 1], edges.items[at]});
    *choice = (struct choice){.wishes = wishes};
    intervals_intersect(&between, kept, &choice->pieces);
    choice->costs = memory_zeroed(choice->pieces.count, sizeof *choice->costs);
    array_free(&edges);
    array_free(&between);
}

/* Zones are far from evenly spread: a slow frame may have no more of them than a quick one. */
static void weigh_zones(struct choice *choice, struct sifter *sifter, const struct sifted_block *block,
                        size_t at, double bytes)
{
    struct zone_decoder decoder;
    struct cursor wide;
    if (!contents_unpack(&sifter->contents, &block->header, block->payload) ||
        !zone_decoder_start(&decoder, &wide, &block->header, &sifter->contents, &sifter->open))
        return;
    for (double each = bytes / (double)decoder.count; decoder.at < decoder.count;) {
        zone_decoder_next(&decoder);
        while (at + 1 < choice->pieces.count && choice->pieces.items[at + 1].start_ns <= decoder.time_ns)
            at++;
        choice->costs[at].bytes += each;
    }
}

static int64_t overlap_ns(const struct interval *piece, const struct block *block)
{
    return MIN(piece->end_ns, block->last_ns + 1) - MAX(piece->start_ns, block->first_ns);
}

void choice_weigh(struct choice *choice, struct sifter *sifter, const struct sifted_block *block)
{
    const struct block *header = &block->header;
    const struct interval *pieces = choice->pieces.items;
    size_t first = intervals_first_after(&choice->pieces, header->first_ns), end = first;
    double bytes = BLOCK_HEADER_BYTES + header->payload_bytes, kept_ns = 0;
    for (; end < choice->pieces.count && pieces[end].start_ns <= header->last_ns; end++)
        kept_ns += (double)overlap_ns(&pieces[end], header);
    if (header->type == BLOCK_ZONES && end > first + 1)
        weigh_zones(choice, sifter, block, first, bytes);
    else
        for (size_t at = first; at < end; at++)
            choice->costs[at].bytes += bytes * (double)overlap_ns(&pieces[at], header) / kept_ns;
}

static double bytes_left(const struct piece_cost *cost)
{
    return cost->bytes * (1 - cost->head - cost->tail);
}

/* Takes pieces from one end of a range while there is room, and returns their bytes. */
static double take(struct choice *choice, size_t first, size_t end, bool from_tail, double room)
{
    double taken = 0;
    for (size_t count = 0; count < end - first && taken < room; count++) {
        struct piece_cost *cost = &choice->costs[from_tail ? end - 1 - count : first + count];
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
static double grant(struct choice *choice, enum wish_kind kind, double room, double large)
{
    double taken = 0;
    array_each (wish, choice->wishes) {
        if (wish->kind != kind)
            continue;
        size_t first = intervals_first_after(&choice->pieces, wish->time.start_ns), end = first;
        double bytes = 0, left = 0;
        for (; end < choice->pieces.count && choice->pieces.items[end].start_ns < wish->time.end_ns; end++) {
            bytes += choice->costs[end].bytes;
            left += bytes_left(&choice->costs[end]);
        }
        if (taken + left > room && bytes < large)
            break;
        taken += take(choice, first, end, kind == WISH_SAVED,
                      taken + left > room ? MIN(room - taken, large) : left + 1);
    }
    return taken;
}

void choice_make(struct choice *choice, double bytes, interval_array *chosen)
{
    for (size_t at = 0; at < choice->pieces.count; at++)
        choice->costs[at].head = choice->costs[at].tail = 0;
    double room = bytes;
    for (size_t step = 0; step < 2 * COUNT_OF(shares); step++)
        room -= grant(choice, step % COUNT_OF(shares), step < COUNT_OF(shares) ? bytes * shares[step] : room,
                      bytes / 5);
    take(choice, 0, choice->pieces.count, true, room);
    chosen->count = 0;
    array_each (piece, &choice->pieces) {
        const struct piece_cost *cost = &choice->costs[piece - choice->pieces.items];
        int64_t length_ns = piece->end_ns - piece->start_ns;
        array_push(chosen, (struct interval){piece->start_ns,
                                             piece->start_ns + (int64_t)(cost->head * (double)length_ns)});
        array_push(chosen, (struct interval){piece->end_ns - (int64_t)(cost->tail * (double)length_ns),
                                             piece->end_ns});
    }
    intervals_merge(chosen);
}

void choice_free(struct choice *choice)
{
    array_free(&choice->pieces);
    free(choice->costs);
}
