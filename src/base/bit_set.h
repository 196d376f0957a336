/* A set of small numbers that hands them back in order, at a cost that follows how many it holds. */
#ifndef JUDDER_BASE_BIT_SET_H
#define JUDDER_BASE_BIT_SET_H

#include "base/memory.h"

/* Zeroed, it is empty and has room for no number. */
struct bit_set {
    ARRAY(uint64_t) words;
    ARRAY(uint64_t) used_words; /* a bit for each */
};

/* Makes room for the numbers below `limit`. */
void bit_set_reserve(struct bit_set *set, size_t limit);

static inline bool bit_set_has(const struct bit_set *set, uint32_t number)
{
    return set->words.items[number / 64] >> number % 64 & 1;
}

static inline void bit_set_add(struct bit_set *set, uint32_t number)
{
    set->words.items[number / 64] |= UINT64_C(1) << number % 64;
    set->used_words.items[number / 64 / 64] |= UINT64_C(1) << number / 64 % 64;
}

/* Empties the set. Its numbers replace those of `out`, in ascending order. */
void bit_set_drain(struct bit_set *set, u32_array *out);
void bit_set_free(struct bit_set *set);

#endif
