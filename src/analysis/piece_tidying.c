#include "analysis/piece_tidying.h"

#include "base/units.h"

/* Waits shorter than this get a stack only by chance. */
#define SHORT_WAIT_NS (2 * MILLISECOND_NS)

static int compare_pieces(const void *first, const void *second)
{
    const struct piece *a = first, *b = second;
    return a->track != b->track ? COMPARE(a->track, b->track) : COMPARE(a->start_ns, b->start_ns);
}

/* The recorder hands a long wait over in parts. */
static void join_parts(struct ledger *ledger)
{
    size_t kept = 0;
    array_sort(&ledger->pieces, compare_pieces);
    array_each (piece, &ledger->pieces) {
        struct piece *last = kept ? &ledger->pieces.items[kept - 1] : NULL;
        if (last && last->track == piece->track && last->path == piece->path &&
            last->end_ns == piece->start_ns && last->activity != ACTIVITY_RUNNING) {
            last->end_ns = piece->end_ns;
            last->ns += piece->ns;
        } else {
            ledger->pieces.items[kept++] = *piece;
        }
    }
    ledger->pieces.count = kept;
}

static bool is_short_wait(const struct piece *piece)
{
    return piece->activity == ACTIVITY_BLOCKED && !piece->lock &&
           piece->end_ns - piece->start_ns < SHORT_WAIT_NS;
}

static bool has_stack(const struct paths *functions, const struct piece *piece)
{
    return strcmp(paths_name(functions, piece->path), LABEL_NO_STACK) != 0;
}

/* The short waits that got a stack are a fair sample of those that did not. */
static void share_out_short_waits(const struct paths *functions, struct piece *first, const struct piece *end)
{
    double known_ns = 0, unknown_ns = 0;
    for (const struct piece *piece = first; piece < end; piece++)
        if (is_short_wait(piece))
            *(has_stack(functions, piece) ? &known_ns : &unknown_ns) += piece->ns;
    for (struct piece *piece = first; known_ns > 0 && piece < end; piece++)
        if (is_short_wait(piece))
            piece->ns *= has_stack(functions, piece) ? 1 + unknown_ns / known_ns : 0;
}

/* What --locks recorded is exact, and takes the place of the scheduler's account of the same time. The wait
 * for a processor after the lock was free stays a cause of its own. */
static void put_in_lock_waits(struct ledger *ledger)
{
    if (!ledger->lock_waits.count)
        return;
    array_sort(&ledger->lock_waits, compare_pieces);
    struct piece *first = ledger->lock_waits.items, *end = first + ledger->lock_waits.count;
    array_each (piece, &ledger->pieces) {
        while (first < end && (first->track != piece->track ? first->track < piece->track
                                                            : first->end_ns <= piece->start_ns))
            first++;
        for (struct piece *wait = first;
             wait < end && wait->track == piece->track && wait->start_ns < piece->end_ns; wait++) {
            int64_t shared_ns = MIN(MIN(wait->end_ns, piece->end_ns), frame_end_ns(ledger->frame)) -
                                MAX(MAX(wait->start_ns, piece->start_ns), ledger->frame->start_ns);
            struct piece *loser = piece->activity == ACTIVITY_BLOCKED ? piece : wait;
            loser->ns = MAX(loser->ns - (double)MAX(shared_ns, 0), 0);
        }
    }
    array_each (wait, &ledger->lock_waits)
        array_push(&ledger->pieces, *wait);
    array_free(&ledger->lock_waits);
    array_sort(&ledger->pieces, compare_pieces);
}

void ledger_tidy_pieces(struct ledger *ledger, const struct paths *functions)
{
    join_parts(ledger);
    put_in_lock_waits(ledger);
    for (size_t first = 0, end = 0; first < ledger->pieces.count; first = end) {
        while (end < ledger->pieces.count &&
               ledger->pieces.items[end].track == ledger->pieces.items[first].track)
            end++;
        share_out_short_waits(functions, ledger->pieces.items + first, ledger->pieces.items + end);
    }
}
