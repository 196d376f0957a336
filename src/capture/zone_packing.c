#include "capture/zone_packing.h"

#include "capture/model.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTORIZED __attribute__((target("avx2")))

/* All that follows from which events of a group are begins. */
static struct shape {
    uint8_t set_positions[PACKED_GROUP];
    int8_t depths_before[PACKED_GROUP]; /* these are relative to the group's start */
    int32_t lowest_depth, set_count;
} shapes[1 << PACKED_GROUP];

__attribute__((constructor)) static void compute_shapes(void)
{
    for (unsigned begins = 0; begins < COUNT_OF(shapes); begins++) {
        struct shape *shape = &shapes[begins];
        for (int position = 0, depth = 0; position < PACKED_GROUP; position++) {
            bool is_begin = begins >> position & 1;
            if (is_begin)
                shape->set_positions[shape->set_count++] = (uint8_t)position;
            shape->depths_before[position] = (int8_t)depth;
            depth += is_begin ? 1 : -1;
            shape->lowest_depth = MIN(shape->lowest_depth, depth);
        }
    }
}

/* Of the zones above `lowest`, the begins are the latest ones that no later end matches. */
static void find_open_zones(struct zone_encoder *encoder, const uint32_t *operations, const int64_t *times,
                            size_t count, size_t lowest)
{
    for (size_t depth = encoder->open.count, unmatched_ends = 0; depth > lowest;) {
        if (operations[--count] < FIRST_SITE)
            unmatched_ends++;
        else if (unmatched_ends)
            unmatched_ends--;
        else
            encoder->open.items[--depth] = (struct open_zone){times[count], operations[count]};
    }
}

VECTORIZED static inline __m256i load_four(const int64_t *times)
{
    return _mm256_loadu_si256((const __m256i *)times);
}

VECTORIZED static inline __m128i narrow_to_16_bits(__m256i values)
{
    return _mm_packus_epi32(_mm256_castsi256_si128(values), _mm256_extracti128_si256(values, 1));
}

VECTORIZED static inline uint8_t *append_chosen(uint8_t *to, __m128i bytes, unsigned chosen)
{
    _mm_storeu_si64(to, _mm_shuffle_epi8(bytes, _mm_loadu_si64(shapes[chosen].set_positions)));
    return to + shapes[chosen].set_count;
}

/* times[-1] is the encoder's latest time. */
VECTORIZED static size_t add_groups(struct zone_encoder *encoder, const uint32_t *operations,
                                    const int64_t *times, size_t count)
{
    uint16_t *stored = encoder->operations.items + encoder->operations.count;
    uint8_t *after_begin = encoder->after_begin.items + encoder->after_begin.count;
    uint8_t *after_end = encoder->after_end.items + encoder->after_end.count;
    unsigned last_was_begin = stored[-1] >= FIRST_SITE;
    int depth = (int)encoder->open.count, lowest = depth;
    __m128i uncovered = _mm_setzero_si128();
    size_t at = 0;
    for (; at + PACKED_GROUP <= count; at += PACKED_GROUP) {
        __m256i group = _mm256_loadu_si256((const __m256i *)(operations + at));
        __m256i early = _mm256_sub_epi64(load_four(times + at), load_four(times + at - 1));
        __m256i late = _mm256_sub_epi64(load_four(times + at + 4), load_four(times + at + 3));
        __m128i words = narrow_to_16_bits(_mm256_permute4x64_epi64(_mm256_packus_epi32(early, late), 0xd8));
        __m128i deltas = _mm_packus_epi16(words, words), narrowed = narrow_to_16_bits(group);
        unsigned begins = (unsigned)_mm256_movemask_ps(
            _mm256_castsi256_ps(_mm256_cmpgt_epi32(group, _mm256_set1_epi32(FIRST_SITE - 1))));
        const struct shape *shape = &shapes[begins];
        /* Narrowing saturates, so an operation that is too large has become WIDE_OPERATION. */
        __m128i wide = _mm_or_si128(_mm_cmpeq_epi8(deltas, _mm_set1_epi8(-1)),
                                    _mm_cmpeq_epi16(narrowed, _mm_set1_epi16(-1)));
        if (!_mm256_testz_si256(_mm256_or_si256(early, late), _mm256_set1_epi64x(~WIDE_DELTA)) ||
            _mm_movemask_epi8(wide) || depth + shape->lowest_depth < 0 || depth > DEPTH_LIMIT - PACKED_GROUP)
            break;
        _mm_storeu_si128((__m128i *)(stored + at), narrowed);
        unsigned follows_begin = (begins << 1 | last_was_begin) & 0xff;
        after_begin = append_chosen(after_begin, deltas, follows_begin);
        after_end = append_chosen(after_end, deltas, follows_begin ^ 0xff);
        __m128i is_outside = _mm_cmpeq_epi8(_mm_loadu_si64(shape->depths_before),
                                            _mm_set1_epi8((char)-MIN(depth, PACKED_GROUP)));
        uncovered =
            _mm_add_epi64(uncovered, _mm_sad_epu8(_mm_and_si128(deltas, is_outside), _mm_setzero_si128()));
        last_was_begin = begins >> (PACKED_GROUP - 1);
        lowest = MIN(lowest, depth + shape->lowest_depth);
        depth += 2 * shape->set_count - PACKED_GROUP;
    }
    encoder->operations.count += at;
    encoder->after_begin.count = (size_t)(after_begin - encoder->after_begin.items);
    encoder->after_end.count = (size_t)(after_end - encoder->after_end.items);
    encoder->covered += (times + at)[-1] - encoder->last - _mm_cvtsi128_si64(uncovered);
    encoder->last = (times + at)[-1];
    encoder->open.count = (size_t)depth;
    find_open_zones(encoder, operations, times, at, (size_t)lowest);
    return at;
}
#endif

size_t zone_encoder_add_groups(struct zone_encoder *encoder, const uint32_t *operations, const int64_t *times,
                               size_t count)
{
#ifdef __x86_64__
    if (count >= PACKED_GROUP && times[-1] == encoder->last && __builtin_cpu_supports("avx2"))
        return add_groups(encoder, operations, times, count);
#else
    (void)encoder, (void)operations, (void)times, (void)count;
#endif
    return 0;
}
