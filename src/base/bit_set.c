#include "base/bit_set.h"

void bit_set_reserve(struct bit_set *set, size_t limit)
{
    array_extend(&set->words, limit / 64 + 1);
    array_extend(&set->used_words, limit / 64 / 64 + 1);
}

void bit_set_drain(struct bit_set *set, u32_array *out)
{
    size_t count = 0;
    for (size_t group = 0; group < set->used_words.count; group++) {
        for (uint64_t *used = &set->used_words.items[group]; *used; *used &= *used - 1) {
            size_t word = 64 * group + (size_t)__builtin_ctzll(*used);
            array_reserve(out, count + 64);
            for (uint64_t bits = set->words.items[word]; bits; bits &= bits - 1)
                out->items[count++] = (uint32_t)(64 * word + (size_t)__builtin_ctzll(bits));
            set->words.items[word] = 0;
        }
    }
    out->count = count;
}

void bit_set_free(struct bit_set *set)
{
    array_free(&set->words);
    array_free(&set->used_words);
}
