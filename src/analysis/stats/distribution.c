#include "analysis/stats/distribution.h"

#include <math.h>

enum {
    MIN_CAPACITY = 24,
    UNSORTED_BYTES = 512, /* a shorter log just grows */
    WORTH_SHORTENING_BYTES = 64,
    WORTH_RADIX_SORT = 24,
    PAIR_BYTES = 20, /* at most */
};

static const uint8_t *bytes_of(const struct distribution *distribution)
{
    return distribution->capacity ? distribution->bytes : distribution->first_bytes;
}

/* For each value a list has the count, and one more than the distance from the value before. So its only zero
 * byte is its last. The numbers are those of bytes.h, without the checks that a file needs. */
static inline uint8_t *put_number(uint8_t *to, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *to++ = (uint8_t)(number | 0x80);
    *to = (uint8_t)number;
    return to + 1;
}

static inline uint64_t get_number(const uint8_t **from)
{
    uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *(*from)++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
}

static inline uint8_t *put_pair(uint8_t *to, struct value_count pair, int64_t value_before)
{
    return put_number(put_number(to, pair.count), (uint64_t)(pair.value - value_before) + 1);
}

/* Moves `pair` to the next value of a list, and returns whether there was one. */
static inline bool get_pair(const uint8_t **from, struct value_count *pair)
{
    pair->count = get_number(from);
    if (pair->count)
        pair->value += (int64_t)(get_number(from) - 1);
    return pair->count;
}

static uint8_t *put_record(uint8_t *to, uint16_t record)
{
    return mempcpy(to, &record, sizeof record);
}

static uint16_t get_record(const uint8_t **from)
{
    uint16_t record;
    memcpy(&record, *from, sizeof record);
    *from += sizeof record;
    return record;
}

static inline void count_small(struct distribution_scratch *scratch, uint32_t value, uint64_t count)
{
    if (!scratch->counts[value])
        bit_set_add(&scratch->counted, value);
    scratch->counts[value] += count;
}

static void take_records(struct distribution_scratch *scratch, const uint8_t *at, const uint8_t *end)
{
    while (at < end) {
        uint16_t record = get_record(&at);
        if (record != LIST_MARK) {
            count_small(scratch, record, 1);
            continue;
        }
        for (struct value_count pair = {0}; get_pair(&at, &pair);) {
            if (pair.value < LIST_MARK)
                count_small(scratch, (uint32_t)pair.value, pair.count);
            else
                array_push(&scratch->large, pair);
        }
    }
}

static void sort_few(struct value_count *pairs, size_t count)
{
    for (size_t sorted = 1; sorted < count; sorted++)
        for (size_t at = sorted; at && pairs[at].value < pairs[at - 1].value; at--)
            array_swap(&pairs[at], &pairs[at - 1]);
}

/* A radix sort, as a capture may hold millions of distinct values. Returns which of the two has the result.
 */
static struct value_count *sort_many(struct value_count *from, struct value_count *to, size_t count)
{
    uint64_t all_bits = 0;
    for (size_t i = 0; i < count; i++)
        all_bits |= (uint64_t)from[i].value;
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

/* Empties the scratch space, and returns all that it took in ascending order. A large value may come
 * repeatedly. */
static const struct value_count *sort_taken(struct distribution_scratch *scratch, size_t *count)
{
    bit_set_drain(&scratch->counted, &scratch->small);
    size_t small = scratch->small.count, large = scratch->large.count;
    array_reserve(&scratch->large, small + 2 * large);
    struct value_count *pairs = scratch->large.items, *sorted = pairs;
    if (large < WORTH_RADIX_SORT)
        sort_few(pairs, large);
    else
        sorted = sort_many(pairs, pairs + large, large);
    memmove(pairs + small, sorted, large * sizeof *pairs);
    for (size_t i = 0; i < small; i++) {
        uint32_t value = scratch->small.items[i];
        pairs[i] = (struct value_count){value, scratch->counts[value]};
        scratch->counts[value] = 0;
    }
    scratch->large.count = 0;
    *count = small + large;
    return pairs;
}

/* Leaves one record in `scratch->list`, with the values of a log and of further records. The list with which
 * a log starts holds most of its distinct values, and is merged without a sort. */
static void make_list(struct distribution_scratch *scratch, const struct distribution *log,
                      const uint8_t *more, size_t more_bytes)
{
    if (!scratch->counts) {
        scratch->counts = memory_zeroed(LIST_MARK, sizeof *scratch->counts);
        bit_set_reserve(&scratch->counted, LIST_MARK);
    }
    const uint8_t *rest = bytes_of(log), *end = rest + log->length, *head = rest;
    if (log->length && get_record(&head) == LIST_MARK)
        rest = head + strlen((const char *)head) + 1;
    else
        head = (const uint8_t *)"";
    take_records(scratch, rest, end);
    take_records(scratch, more, more + more_bytes);
    size_t count;
    const struct value_count *fresh = sort_taken(scratch, &count), *fresh_end = fresh + count;

    array_reserve(&scratch->list, log->length + (count + 1) * PAIR_BYTES);
    uint8_t *to = put_record(scratch->list.items, LIST_MARK);
    struct value_count old = {0};
    int64_t value_before = 0;
    for (get_pair(&head, &old); old.count || fresh < fresh_end;) {
        struct value_count next = old;
        if (old.count && (fresh == fresh_end || old.value <= fresh->value))
            get_pair(&head, &old);
        else
            next = *fresh++;
        while (fresh < fresh_end && fresh->value == next.value)
            next.count += fresh++->count;
        to = put_pair(to, next, value_before);
        value_before = next.value;
    }
    scratch->list.count = (size_t)(put_number(to, 0) - scratch->list.items);
}

static void grow(struct distribution *distribution, size_t capacity)
{
    if (capacity <= distribution->capacity)
        return;
    if (capacity > INT32_MAX)
        memory_run_out();
    uint8_t *bytes = memory_resize(distribution->capacity ? distribution->bytes : NULL, capacity, 1);
    if (!distribution->capacity)
        memcpy(bytes, distribution->first_bytes, distribution->length);
    distribution->bytes = bytes;
    distribution->capacity = (uint32_t)capacity;
}

static void become_list(struct distribution *distribution, const struct distribution_scratch *scratch,
                        size_t capacity)
{
    grow(distribution, capacity);
    distribution->length = (uint32_t)scratch->list.count;
    memcpy(distribution->bytes, scratch->list.items, distribution->length);
}

static void append(struct distribution *distribution, struct distribution_scratch *scratch,
                   const uint8_t *records, size_t bytes)
{
    size_t length = distribution->length + bytes;
    if (length > MAX(distribution->capacity, UNSORTED_BYTES)) {
        make_list(scratch, distribution, records, bytes);
        /* The room grows with the list, so that the cost of sorting stays the same for each value. */
        length = scratch->list.count;
        become_list(distribution, scratch, 3 * length + MIN(9 * length, 8 * (size_t)UNSORTED_BYTES));
        return;
    }
    if (length > MAX(distribution->capacity, sizeof distribution->first_bytes))
        grow(distribution, MAX(MIN(2 * length, UNSORTED_BYTES), MIN_CAPACITY));
    memcpy((uint8_t *)bytes_of(distribution) + distribution->length, records, bytes);
    distribution->length = (uint32_t)length;
}

void distribution_add_many(struct distribution *distribution, struct distribution_scratch *scratch,
                           int64_t value, uint64_t count)
{
    uint8_t record[sizeof(uint16_t) + PAIR_BYTES + 1], *end = record;
    if (count == 1 && value < LIST_MARK)
        end = put_record(end, (uint16_t)value);
    else if (count)
        end = put_number(put_pair(put_record(end, LIST_MARK), (struct value_count){value, count}, 0), 0);
    if (count)
        append(distribution, scratch, record, (size_t)(end - record));
}

void distribution_add_small(struct distribution *distribution, struct distribution_scratch *scratch,
                            const uint16_t *values, size_t count)
{
    append(distribution, scratch, (const uint8_t *)values, count * sizeof *values);
}

void distribution_shorten(struct distribution *distribution, struct distribution_scratch *scratch)
{
    if (distribution->length < WORTH_SHORTENING_BYTES)
        return;
    make_list(scratch, distribution, (const uint8_t *)"", 0);
    become_list(distribution, scratch, scratch->list.count);
}

void distribution_merge(struct distribution *into, struct distribution_scratch *scratch,
                        const struct distribution *from)
{
    append(into, scratch, bytes_of(from), from->length);
}

void distribution_describe(const struct distribution *larger, const struct distribution *smaller,
                           struct distribution_scratch *scratch, uint64_t least, long double out[STATISTICS])
{
    static const unsigned percents[STATISTICS] = {[STATISTIC_MAX] = 100, 25, 50, 75, 90, 95, 99};
    for (int statistic = 0; statistic < STATISTICS; statistic++)
        out[statistic] = NAN;
    if (!larger->length && !smaller->length && !least)
        return;
    make_list(scratch, larger, bytes_of(smaller), smaller->length);
    const uint8_t *list = scratch->list.items + sizeof(uint16_t), *at = list;
    uint64_t count = 0;
    long double sum = 0, squares = 0;
    for (struct value_count pair = {0}; get_pair(&at, &pair); count += pair.count)
        sum += (long double)pair.value * pair.count;
    struct value_count pair = {0, least - MIN(count, least)};
    count += pair.count;
    long double mean = sum / count;
    uint64_t ranks[STATISTICS], below = 0;
    for (int statistic = 0; statistic < STATISTICS; statistic++)
        ranks[statistic] = MAX((count * percents[statistic] + 99) / 100, 1);
    at = list;
    do {
        for (int statistic = STATISTIC_MIN; statistic <= STATISTIC_P99; statistic++)
            if (ranks[statistic] > below && ranks[statistic] <= below + pair.count)
                out[statistic] = pair.value;
        below += pair.count;
        squares += (pair.value - mean) * (pair.value - mean) * pair.count;
    } while (get_pair(&at, &pair));
    out[STATISTIC_MEAN] = mean;
    out[STATISTIC_STDDEV] = count > 1 ? sqrtl(squares / (count - 1)) : 0;
}

void distributions_free(distribution_array *distributions)
{
    array_each (distribution, distributions)
        if (distribution->capacity)
            free(distribution->bytes);
    array_free(distributions);
}

void distribution_scratch_free(struct distribution_scratch *scratch)
{
    free(scratch->counts);
    bit_set_free(&scratch->counted);
    array_free(&scratch->small);
    array_free(&scratch->large);
    array_free(&scratch->list);
    scratch->counts = NULL;
}
