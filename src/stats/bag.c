#include "stats/bag.h"

#include <math.h>

enum {
    LEAST_SLOTS = 4,
    SLOTS_BEFORE_SPILLING = 512,
};

/* Moves `slot` to the next value of a packed list, and returns whether there was one. */
static bool unpack(struct cursor *packed, struct bag_slot *slot)
{
    slot->value += (int64_t)cursor_get(packed);
    slot->count = cursor_get(packed);
    return slot->count;
}

/* A radix sort, as a capture may hold millions of distinct values. Returns which of the two has the result.
 */
static struct bag_slot *sort_slots(struct bag_slot *from, struct bag_slot *to, size_t count,
                                   uint64_t all_bits)
{
    for (unsigned shift = 0; shift < 64 && all_bits >> shift; shift += 8) {
        uint32_t starts[257] = {0};
        for (size_t i = 0; i < count; i++)
            starts[1 + (uint8_t)(from[i].value >> shift)]++;
        for (size_t digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[(uint8_t)(from[i].value >> shift)]++] = from[i];
        array_swap(&from, &to);
    }
    return from;
}

static void spill(struct bag *bag)
{
    if (!bag->used)
        return;
    size_t count = 0;
    uint64_t all_bits = 0;
    for (size_t i = 0; i <= bag->mask; i++) {
        all_bits |= (uint64_t)bag->slots[i].value;
        bag->slots[count] = bag->slots[i];
        count += bag->slots[i].count != 0;
    }
    /* At most half the slots are in use, so the other half serves the sort. */
    const struct bag_slot *fresh = sort_slots(bag->slots, bag->slots + count, count, all_bits),
                          *end = fresh + count;
    byte_array merged = {0};
    struct cursor packed = cursor_over(&bag->packed);
    struct bag_slot old = {0};
    int64_t previous = 0;
    for (unpack(&packed, &old); old.count || fresh < end;) {
        struct bag_slot next = {
            old.count && (fresh == end || old.value < fresh->value) ? old.value : fresh->value, 0};
        if (fresh < end && fresh->value == next.value)
            next.count += fresh++->count;
        if (old.count && old.value == next.value) {
            next.count += old.count;
            unpack(&packed, &old);
        }
        bytes_put(&merged, (uint64_t)(next.value - previous));
        bytes_put(&merged, next.count);
        previous = next.value;
    }
    bag_free(bag);
    bag->packed = merged;
}

static void place(struct bag *bag, struct bag_slot slot)
{
    uint32_t at = bag_home(bag, slot.value);
    while (bag->slots[at].count && bag->slots[at].value != slot.value)
        at = (at + 1) & bag->mask;
    bag->used += !bag->slots[at].count;
    bag->slots[at] = (struct bag_slot){slot.value, bag->slots[at].count + slot.count};
}

/* The table may grow with the list, so that the cost of spilling stays the same for each value. */
static void make_room(struct bag *bag)
{
    size_t slot_count = bag->slots ? bag->mask + 1 : LEAST_SLOTS;
    if (slot_count >= MAX(SLOTS_BEFORE_SPILLING, bag->packed.count / 8))
        spill(bag);
    else if (bag->slots)
        slot_count *= 2;
    struct bag old = *bag;
    *bag =
        (struct bag){memory_zeroed(slot_count, sizeof *bag->slots), (uint32_t)slot_count - 1, 0, old.packed};
    for (size_t i = 0; old.slots && i <= old.mask; i++)
        if (old.slots[i].count)
            place(bag, old.slots[i]);
    free(old.slots);
}

void bag_add_many(struct bag *bag, int64_t value, uint64_t count)
{
    if (!count)
        return;
    if (!bag->slots || 2 * bag->used > bag->mask)
        make_room(bag);
    place(bag, (struct bag_slot){value, count});
}

void bag_merge(struct bag *into, const struct bag *from)
{
    for (size_t i = 0; from->used && i <= from->mask; i++)
        bag_add_many(into, from->slots[i].value, from->slots[i].count);
    struct cursor packed = cursor_over(&from->packed);
    for (struct bag_slot slot = {0}; unpack(&packed, &slot);)
        bag_add_many(into, slot.value, slot.count);
}

static void describe_packed(const byte_array *values, uint64_t least, long double out[STATISTICS])
{
    static const unsigned percents[STATISTICS] = {[STATISTIC_MAX] = 100, 25, 50, 75, 90, 95, 99};
    uint64_t count = 0;
    long double sum = 0, squares = 0;
    struct cursor packed = cursor_over(values);
    for (struct bag_slot slot = {0}; unpack(&packed, &slot); count += slot.count)
        sum += (long double)slot.value * slot.count;
    struct bag_slot slot = {0, least - MIN(count, least)};
    count += slot.count;
    for (int statistic = 0; statistic < STATISTICS; statistic++)
        out[statistic] = NAN;
    if (!count)
        return;
    long double mean = sum / count;
    uint64_t ranks[STATISTICS], below = 0;
    for (int statistic = 0; statistic < STATISTICS; statistic++)
        ranks[statistic] = MAX((count * percents[statistic] + 99) / 100, 1);
    packed = cursor_over(values);
    do {
        for (int statistic = STATISTIC_MIN; statistic <= STATISTIC_P99; statistic++)
            if (ranks[statistic] > below && ranks[statistic] <= below + slot.count)
                out[statistic] = slot.value;
        below += slot.count;
        squares += (slot.value - mean) * (slot.value - mean) * slot.count;
    } while (unpack(&packed, &slot));
    out[STATISTIC_MEAN] = mean;
    out[STATISTIC_STDDEV] = count > 1 ? sqrtl(squares / (count - 1)) : 0;
}

void bag_describe(struct bag *large, const struct bag *small, uint64_t least, long double out[STATISTICS])
{
    struct bag both = {0};
    if (large) {
        spill(large);
        bytes_append(&both.packed, large->packed.items, large->packed.count);
    }
    if (small)
        bag_merge(&both, small);
    spill(&both);
    describe_packed(&both.packed, least, out);
    bag_free(&both);
}

void bag_free(struct bag *bag)
{
    free(bag->slots);
    free(bag->packed.items);
    *bag = (struct bag){0};
}
