#include "record/zone_batch.h"

#include "base/memory.h"

/* A time is `first_step` + (`fraction` + ticks * `steps_per_tick`) / 2^32. */
struct scale {
    int64_t first_step;
    uint64_t fraction, steps_per_tick;
};

#ifdef __x86_64__
#include <immintrin.h>

#define VECTORIZED __attribute__((target("avx2")))

VECTORIZED static inline void store_steps(int64_t *to, __m128i ticks, struct scale scale)
{
    __m256i product =
        _mm256_mul_epu32(_mm256_cvtepu32_epi64(ticks), _mm256_set1_epi64x((int64_t)scale.steps_per_tick));
    __m256i steps =
        _mm256_srli_epi64(_mm256_add_epi64(product, _mm256_set1_epi64x((int64_t)scale.fraction)), 32);
    _mm256_store_si256((__m256i *)to, _mm256_add_epi64(steps, _mm256_set1_epi64x(scale.first_step)));
}

/* Takes whole groups of eight. */
VECTORIZED static size_t fill_groups(struct zone_batch *batch, const uint32_t *words, size_t count,
                                     const uint32_t *operation_of, struct scale scale)
{
    __m256i zero = _mm256_setzero_si256(), before = zero;
    size_t at = 0;
    for (; at + 8 <= count; at += 8) {
        __m256i group = _mm256_loadu_si256((const __m256i *)(words + at));
        __m256i operations =
            _mm256_i32gather_epi32((const int *)operation_of, _mm256_blend_epi16(group, zero, 0xaa), 4);
        if (_mm256_movemask_epi8(_mm256_cmpeq_epi32(operations, zero)))
            break;
        _mm256_store_si256((__m256i *)(batch->operations + at),
                           _mm256_sub_epi32(operations, _mm256_set1_epi32(1)));
        /* Running sums within each half, then across the halves. */
        __m256i sums = _mm256_srli_epi32(group, 16);
        sums = _mm256_add_epi32(sums, _mm256_slli_si256(sums, 4));
        sums = _mm256_add_epi32(sums, _mm256_slli_si256(sums, 8));
        sums =
            _mm256_add_epi32(sums, _mm256_shuffle_epi32(_mm256_permute2x128_si256(sums, sums, 0x08), 0xff));
        __m256i ticks = _mm256_add_epi32(sums, before);
        before = _mm256_add_epi32(before, _mm256_permutevar8x32_epi32(sums, _mm256_set1_epi32(7)));
        _mm256_store_si256((__m256i *)(batch->ticks + at), ticks);
        store_steps(batch->steps + at, _mm256_castsi256_si128(ticks), scale);
        store_steps(batch->steps + at + 4, _mm256_extracti128_si256(ticks, 1), scale);
    }
    return at;
}
#endif

uint32_t zone_batch_fill(struct zone_batch *batch, const uint32_t *words, size_t count,
                         const uint32_t *operation_of, const struct time_segment *segment,
                         uint64_t first_ticks)
{
    if (first_ticks > segment->ticks)
        return 0;
    struct scale scale = {time_segment_step(segment, first_ticks),
                          first_ticks * segment->steps_per_tick >> 32, segment->steps_per_tick >> 32};
    size_t at = 0;
    count = MIN(count, ZONE_BATCH_EVENTS);
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        at = fill_groups(batch, words, count, operation_of, scale);
#endif
    for (; at < count; at++) {
        uint32_t word = words[at], operation = operation_of[word & 0xffff];
        if (!operation)
            break;
        batch->operations[at] = operation - 1;
        batch->ticks[at] = (at ? batch->ticks[at - 1] : 0) + (word >> 16);
        batch->steps[at] =
            scale.first_step + (int64_t)((scale.fraction + batch->ticks[at] * scale.steps_per_tick) >> 32);
    }
    while (at && batch->ticks[at - 1] > segment->ticks - first_ticks)
        at--;
    return (uint32_t)at;
}
