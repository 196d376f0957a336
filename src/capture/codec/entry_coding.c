#include "capture/codec/entry_coding.h"

#include "capture/model/model.h"

/* Beside the state, an entry's first byte tells which fields follow. The others repeat the entry before. */
enum {
    HAS_TRACK = STATE_CODES,
    HAS_WEIGHT = STATE_CODES << 1,
    HAS_COUNT = STATE_CODES << 2,
    HAS_OTHER_TRACK = STATE_CODES << 3, /* 0 if absent, as are the next */
    HAS_LABEL_AND_OTHER_STACK = STATE_CODES << 4,
    TIMED_OUT = 12, /* in place of STATE_BLOCKED */
};

static int64_t common_divisor(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static int compare_entries(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->track, b->track);
}

struct block entries_encode(byte_array *to, entry_array *entries, bool weights_last)
{
    array_sort(entries, compare_entries);
    struct block block = {.type = BLOCK_ENTRIES, .first_ns = entries->items[0].time_ns};
    int64_t time_step = 0, weight_step = 0;
    array_each (entry, entries) {
        time_step = common_divisor(entry->time_ns - block.first_ns, time_step);
        weight_step = common_divisor(entry->weight, weight_step);
        block.count += entry->count;
        block.total += entry->weight;
        block.track = MAX(block.track, MAX(entry->track, entry->other_track));
        block.last_ns = MAX(block.last_ns, entry->time_ns + (weights_last ? entry->weight : 0));
    }
    bytes_put(to, (uint64_t)(time_step += !time_step));
    bytes_put(to, (uint64_t)(weight_step += !weight_step));
    struct entry previous = {.time_ns = block.first_ns, .count = 1};
    array_each (entry, entries) {
        unsigned flags = (entry->track != previous.track ? HAS_TRACK : 0) |
                         (entry->weight != previous.weight ? HAS_WEIGHT : 0) |
                         (entry->count != previous.count ? HAS_COUNT : 0) |
                         (entry->other_track ? HAS_OTHER_TRACK : 0) |
                         (entry->label || entry->other_stack ? HAS_LABEL_AND_OTHER_STACK : 0);
        bytes_put(to, flags | (entry->has_timed_out ? TIMED_OUT : entry->state));
        bytes_put(to, (uint64_t)((entry->time_ns - previous.time_ns) / time_step));
        bytes_put(to, entry->stack);
        if (flags & HAS_TRACK)
            bytes_put(to, entry->track);
        if (flags & HAS_WEIGHT)
            bytes_put(to, (uint64_t)(entry->weight / weight_step));
        if (flags & HAS_COUNT)
            bytes_put(to, entry->count);
        if (flags & HAS_OTHER_TRACK)
            bytes_put(to, entry->other_track);
        if (flags & HAS_LABEL_AND_OTHER_STACK) {
            bytes_put(to, entry->label);
            bytes_put(to, entry->other_stack);
        }
        previous = *entry;
    }
    return block;
}

static int64_t get_multiple(struct cursor *from, int64_t step, int64_t most)
{
    int64_t value;
    from->broken |= __builtin_mul_overflow(cursor_get(from), step, &value) || value > most;
    return from->broken ? 0 : value;
}

bool entries_decode(struct cursor from, const struct block *block, bool weights_last, entry_array *entries)
{
    int64_t time_step = get_multiple(&from, 1, TIME_LIMIT_NS),
            weight_step = get_multiple(&from, 1, TIME_LIMIT_NS);
    int64_t weight_left = block->total;
    uint64_t count = 0;
    struct entry entry = {.time_ns = block->first_ns, .count = 1};
    for (entries->count = 0; from.left && !from.broken;) {
        uint64_t flags = cursor_get_below(&from, HAS_LABEL_AND_OTHER_STACK << 1);
        entry.has_timed_out = flags % STATE_CODES == TIMED_OUT;
        entry.state = entry.has_timed_out ? STATE_BLOCKED : (enum entry_state)(flags % STATE_CODES);
        entry.time_ns += get_multiple(&from, time_step, block->last_ns - entry.time_ns);
        entry.stack = (uint32_t)cursor_get_below(&from, STACK_LIMIT);
        entry.track = flags & HAS_TRACK ? (uint32_t)cursor_get_below(&from, block->track + 1) : entry.track;
        entry.weight = flags & HAS_WEIGHT ? get_multiple(&from, weight_step, weight_left) : entry.weight;
        entry.count = flags & HAS_COUNT ? cursor_get_below(&from, TIME_LIMIT_NS) : entry.count;
        entry.other_track = flags & HAS_OTHER_TRACK ? (uint32_t)cursor_get_below(&from, block->track + 1) : 0;
        entry.label = flags & HAS_LABEL_AND_OTHER_STACK ? (uint32_t)cursor_get_below(&from, ID_LIMIT) : 0;
        entry.other_stack =
            flags & HAS_LABEL_AND_OTHER_STACK ? (uint32_t)cursor_get_below(&from, STACK_LIMIT) : 0;
        weight_left -= entry.weight;
        from.broken |= !entry.track || entry_ends_block(&entry) || weight_left < 0 ||
                       (count += entry.count) > block->count ||
                       (weights_last && entry.weight > block->last_ns - entry.time_ns);
        array_push(entries, entry);
    }
    return !from.broken;
}
