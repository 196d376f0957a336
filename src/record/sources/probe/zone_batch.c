#include "record/sources/probe/zone_batch.h"

#include "base/memory.h"

/* What the events so far add up to. */
struct sums {
    uint64_t ticks, steps;
    uint16_t fraction; /* of a step */
};

#ifdef __x86_64__
#include <immintrin.h>

#define VECTORIZED __attribute__((target("avx2")))

enum {
    GROUP = 16,
    PREFETCHED_WORDS = 512, /* they lie in the cache of another processor */
};

typedef uint16_t __attribute__((may_alias)) half_word;

VECTORIZED static inline __m128i look_up_eight(const uint16_t *table, const uint32_t *words)
{
    /* Quicker than a gather instruction, on some processors by far. */
    const half_word *halves = (const half_word *)words;
    __m128i found = _mm_cvtsi32_si128(table[halves[0]]);
    found = _mm_insert_epi16(found, (short)table[halves[2]], 1);
    found = _mm_insert_epi16(found, (short)table[halves[4]], 2);
    found = _mm_insert_epi16(found, (short)table[halves[6]], 3);
    found = _mm_insert_epi16(found, (short)table[halves[8]], 4);
    found = _mm_insert_epi16(found, (short)table[halves[10]], 5);
    found = _mm_insert_epi16(found, (short)table[halves[12]], 6);
    return _mm_insert_epi16(found, (short)table[halves[14]], 7);
}

VECTORIZED static inline __m256i last_of_each_half(__m256i numbers)
{
    return _mm256_shuffle_epi8(numbers, _mm256_set1_epi16(0x0f0e));
}

VECTORIZED static inline __m256i running_sums(__m256i numbers)
{
    numbers = _mm256_add_epi16(numbers, _mm256_slli_si256(numbers, 2));
    numbers = _mm256_add_epi16(numbers, _mm256_slli_si256(numbers, 4));
    numbers = _mm256_add_epi16(numbers, _mm256_slli_si256(numbers, 8));
    return _mm256_add_epi16(numbers, last_of_each_half(_mm256_permute2x128_si256(numbers, numbers, 0x08)));
}

/* 1 where adding `term` has overflowed into `sum`. */
VECTORIZED static inline __m256i carry(__m256i sum, __m256i term)
{
    return _mm256_min_epu16(_mm256_subs_epu16(term, sum), _mm256_set1_epi16(1));
}

VECTORIZED static inline uint64_t sum_of_eight(__m256i numbers)
{
    __m128i four = _mm_add_epi32(_mm256_castsi256_si128(numbers), _mm256_extracti128_si256(numbers, 1));
    four = _mm_hadd_epi32(four, four);
    return (uint32_t)_mm_cvtsi128_si32(_mm_hadd_epi32(four, four));
}

/* Takes whole groups, with the arithmetic of the plain loop below in halves of 16 bits. */
VECTORIZED static size_t fill_groups(struct zone_batch *batch, const uint32_t *words, size_t count,
                                     const uint16_t *operation_of, uint32_t rate, struct sums *sums)
{
    const __m256i zero = _mm256_setzero_si256(), rate_high = _mm256_set1_epi16((short)(rate >> 16)),
                  rate_low = _mm256_set1_epi16((short)rate);
    __m256i before = _mm256_set1_epi16((short)sums->fraction), all_ticks = zero, all_pairs = zero,
            all_odd = zero;
    size_t at = 0;
    for (; at + GROUP <= count; at += GROUP) {
        __builtin_prefetch(words + at + PREFETCHED_WORDS);
        __m256i operations = _mm256_setr_m128i(look_up_eight(operation_of, words + at),
                                               look_up_eight(operation_of, words + at + 8));
        if (_mm256_movemask_epi8(_mm256_cmpeq_epi16(operations, zero)))
            break;
        _mm256_store_si256((__m256i *)(batch->operations + at),
                           _mm256_sub_epi16(operations, _mm256_set1_epi16(1)));
        __m256i early = _mm256_srli_epi32(_mm256_loadu_si256((const __m256i *)(words + at)), 16);
        __m256i late = _mm256_srli_epi32(_mm256_loadu_si256((const __m256i *)(words + at + 8)), 16);
        __m256i ticks = _mm256_permute4x64_epi64(_mm256_packus_epi32(early, late), 0xd8);
        __m256i coarse = _mm256_mullo_epi16(ticks, rate_high);
        __m256i fractions = _mm256_add_epi16(coarse, _mm256_mulhi_epu16(ticks, rate_low));
        __m256i running = _mm256_add_epi16(running_sums(fractions), before);
        __m256i steps =
            _mm256_add_epi16(_mm256_add_epi16(_mm256_mulhi_epu16(ticks, rate_high), carry(fractions, coarse)),
                             carry(running, fractions));
        _mm256_store_si256((__m256i *)(batch->deltas + at), steps);
        before = last_of_each_half(_mm256_permute2x128_si256(running, running, 0x11));
        all_ticks = _mm256_add_epi32(all_ticks, _mm256_add_epi32(early, late));
        all_pairs = _mm256_add_epi32(all_pairs, steps);
        all_odd = _mm256_add_epi32(all_odd, _mm256_srli_epi32(steps, 16));
    }
    __m256i all_even = _mm256_sub_epi32(all_pairs, _mm256_slli_epi32(all_odd, 16));
    *sums = (struct sums){sum_of_eight(all_ticks), sum_of_eight(_mm256_add_epi32(all_even, all_odd)),
                          (uint16_t)_mm256_cvtsi256_si32(before)};
    return at;
}
#endif

uint32_t zone_batch_fill(struct zone_batch *batch, const uint32_t *words, size_t count,
                         const uint16_t *operation_of, const struct time_segment *segment,
                         uint64_t start_ticks)
{
    if (start_ticks > segment->ticks)
        return 0;
    uint32_t rate = (uint32_t)(segment->steps_per_tick >> 32);
    uint64_t most_ticks = segment->ticks - start_ticks;
    struct sums sums = {.fraction = (uint16_t)(start_ticks * segment->steps_per_tick >> 48)};
    size_t at = 0;
    count = MIN(count, ZONE_BATCH_EVENTS);
#ifdef __x86_64__
    if (count >= GROUP && __builtin_cpu_supports("avx2")) {
        struct sums grouped = sums;
        at = fill_groups(batch, words, count, operation_of, rate, &grouped);
        at = grouped.ticks <= most_ticks ? at : 0;
        sums = at ? grouped : sums;
    }
#endif
    for (; at < count; at++) {
        uint32_t word = __atomic_load_n(words + at, __ATOMIC_RELAXED),
                 operation = operation_of[word & 0xffff];
        if (!operation || sums.ticks + (word >> 16) > most_ticks)
            break;
        uint64_t scaled = ((uint64_t)(word >> 16) * rate >> 16) + sums.fraction;
        batch->operations[at] = (uint16_t)(operation - 1);
        batch->deltas[at] = (uint16_t)(scaled >> 16);
        sums = (struct sums){sums.ticks + (word >> 16), sums.steps + (scaled >> 16), (uint16_t)scaled};
    }
    batch->start_step = time_segment_step(segment, start_ticks);
    batch->last_step = batch->start_step + (int64_t)sums.steps;
    batch->ticks = sums.ticks;
    return (uint32_t)at;
}
