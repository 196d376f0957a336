#include "analysis/zone_totals.h"

/* Each path has three turns: its zone ends, is cut, or begins. */
enum {
    TURN_BEGIN = FIRST_SITE,
    TURNS_PER_PATH
};

/* Programs repeat themselves, so a turn remembers what followed it last, which saves most lookups. */
struct turn {
    int64_t following_ns;
    uint64_t count;
    uint32_t path; /* innermost after it */
    uint32_t next_operation;
    ptrdiff_t next_offset; /* in bytes, which shortens the chain of dependent loads */
};

static struct turn *turn_of(struct zone_totals *totals, uint32_t path, uint32_t kind)
{
    while (totals->turns.count < totals->paths->all.count * TURNS_PER_PATH) {
        uint32_t own = (uint32_t)(totals->turns.count / TURNS_PER_PATH);
        uint32_t after =
            totals->turns.count % TURNS_PER_PATH == TURN_BEGIN ? own : totals->paths->all.items[own].parent;
        array_push(&totals->turns, (struct turn){.path = after, .next_operation = UINT32_MAX});
    }
    return &totals->turns.items[(size_t)path * TURNS_PER_PATH + kind];
}

/* Returns where `turn` is now. */
__attribute__((noinline)) static struct turn *learn_next(struct zone_totals *totals, struct turn *turn,
                                                         uint32_t operation)
{
    ptrdiff_t position = turn - totals->turns.items;
    uint32_t path = operation >= FIRST_SITE ? paths_child(totals->paths, turn->path, operation) : turn->path;
    const struct turn *next = turn_of(totals, path, MIN(operation, TURN_BEGIN));
    turn = &totals->turns.items[position];
    turn->next_operation = operation;
    turn->next_offset = (const char *)next - (const char *)turn;
    return turn;
}

uint32_t zone_totals_add(struct zone_totals *totals, struct zone_decoder decoder, uint32_t path)
{
    struct turn *turn = turn_of(totals, path, TURN_BEGIN);
    while (decoder.at < decoder.count) {
        int64_t before_ns = decoder.time_ns;
        uint32_t operation = zone_decoder_next(&decoder);
        turn->following_ns += decoder.time_ns - before_ns;
        if (__builtin_expect(operation != turn->next_operation, 0))
            turn = learn_next(totals, turn, operation);
        turn = (struct turn *)((char *)turn + turn->next_offset);
        turn->count++;
    }
    return turn->path;
}

void zone_totals_finish(struct zone_totals *totals,
                        void (*take)(void *context, const struct path_total *total), void *context)
{
    for (size_t position = 0; position < totals->turns.count; position++) {
        const struct turn *turn = &totals->turns.items[position];
        size_t kind = position % TURNS_PER_PATH;
        take(context, &(struct path_total){.path = turn->path, .self_ns = turn->following_ns});
        take(context,
             &(struct path_total){(uint32_t)(position / TURNS_PER_PATH), kind == TURN_BEGIN ? turn->count : 0,
                                  kind == ZONE_CUT ? turn->count : 0, 0});
    }
    array_free(&totals->turns);
}
