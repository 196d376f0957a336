#include "capture/codec/zone_packing.h"

#include "capture/model/model.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTORIZED __attribute__((target("avx2,popcnt")))

/* Depths are bytes, counted from this far below the start. They stay below 128, so none overflows. */
enum {
    DEPTHS_BELOW = 64,
    DEPTHS = 128
};

/* By a mask of eight bytes, the shuffle that puts the chosen in the low half and the rest in the high. */
static _Alignas(16) uint8_t partitions[256][16];

__attribute__((constructor)) static void compute_partitions(void)
{
    for (unsigned mask = 0; mask < COUNT_OF(partitions); mask++)
        for (uint8_t position = 0, chosen = 0, other = 8; position < 8; position++)
            partitions[mask][mask >> position & 1 ? chosen++ : other++] = position;
}

/* Of the zones above `lowest`, the begins are the latest ones that no later end matches. */
static void find_open_zones(struct zone_encoder *encoder, const uint16_t *operations, const uint16_t *deltas,
                            size_t count, size_t lowest)
{
    int64_t time = encoder->last;
    for (size_t unknown = encoder->open.count, depth = unknown; unknown > lowest; time -= deltas[count]) {
        depth += operations[--count] < FIRST_SITE ? 1 : (size_t)-1;
        if (depth < unknown)
            encoder->open.items[--unknown] = (struct open_zone){time, operations[count]};
    }
}

VECTORIZED static inline __m256i load(const uint16_t *numbers)
{
    return _mm256_loadu_si256((const __m256i *)numbers);
}

VECTORIZED static inline __m256i narrow(__m256i early, __m256i late)
{
    return _mm256_permute4x64_epi64(_mm256_packus_epi16(early, late), 0xd8);
}

VECTORIZED static inline __m256i last_of_each_half(__m256i bytes)
{
    return _mm256_shuffle_epi8(bytes, _mm256_set1_epi8(15));
}

VECTORIZED static inline __m256i running_sums(__m256i bytes)
{
    bytes = _mm256_add_epi8(bytes, _mm256_slli_si256(bytes, 1));
    bytes = _mm256_add_epi8(bytes, _mm256_slli_si256(bytes, 2));
    bytes = _mm256_add_epi8(bytes, _mm256_slli_si256(bytes, 4));
    bytes = _mm256_add_epi8(bytes, _mm256_slli_si256(bytes, 8));
    return _mm256_add_epi8(bytes, last_of_each_half(_mm256_permute2x128_si256(bytes, bytes, 0x08)));
}

VECTORIZED static inline int64_t sum_of_four(__m256i numbers)
{
    __m128i two = _mm_add_epi64(_mm256_castsi256_si128(numbers), _mm256_extracti128_si256(numbers, 1));
    return _mm_cvtsi128_si64(two) + _mm_extract_epi64(two, 1);
}

VECTORIZED static inline size_t least_of(__m256i bytes)
{
    __m128i half = _mm_min_epu8(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1));
    return (uint8_t)_mm_cvtsi128_si32(_mm_minpos_epu16(_mm_min_epu8(half, _mm_srli_epi16(half, 8))));
}

struct delta_columns {
    uint8_t *after_begin, *after_end;
};

VECTORIZED static inline void append_eight(struct delta_columns *to, __m128i deltas, uint8_t follows_begin)
{
    __m128i parted = _mm_shuffle_epi8(deltas, _mm_load_si128((const __m128i *)partitions[follows_begin]));
    size_t count = (size_t)__builtin_popcount(follows_begin);
    _mm_storeu_si64(to->after_begin, parted);
    _mm_storeu_si64(to->after_end, _mm_unpackhi_epi64(parted, parted));
    to->after_begin += count;
    to->after_end += 8 - count;
}

VECTORIZED static inline void append_sixteen(struct delta_columns *to, __m128i deltas, uint32_t follows_begin)
{
    append_eight(to, deltas, (uint8_t)follows_begin);
    append_eight(to, _mm_unpackhi_epi64(deltas, deltas), (uint8_t)(follows_begin >> 8));
}

VECTORIZED static size_t add_groups(struct zone_encoder *encoder, const uint16_t *operations,
                                    const uint16_t *deltas, size_t count)
{
    uint8_t *lows = encoder->operations.items + encoder->operations.count;
    uint8_t *highs = encoder->operations_high.items + encoder->operations.count;
    struct delta_columns to = {encoder->after_begin.items + encoder->after_begin.count,
                               encoder->after_end.items + encoder->after_end.count};
    uint32_t last_was_begin = encoder->last_was_begin;
    size_t base = encoder->open.count - MIN(encoder->open.count, DEPTHS_BELOW), at = 0;
    const __m256i zero = _mm256_setzero_si256(), low_bytes = _mm256_set1_epi16(0xff),
                  one = _mm256_set1_epi8(1), outside = _mm256_set1_epi8(base ? -1 : 0);
    __m256i depth = _mm256_set1_epi8((char)(encoder->open.count - base)), lowest = depth;
    __m256i elapsed = zero, uncovered = zero;
    for (; at + PACKED_GROUP <= count; at += PACKED_GROUP) {
        __m256i early = load(operations + at), late = load(operations + at + 16);
        __m256i low = narrow(_mm256_and_si256(early, low_bytes), _mm256_and_si256(late, low_bytes));
        __m256i high = narrow(_mm256_srli_epi16(early, 8), _mm256_srli_epi16(late, 8));
        __m256i is_end = _mm256_cmpeq_epi8(_mm256_or_si256(_mm256_andnot_si256(one, low), high), zero);
        __m256i change = _mm256_or_si256(is_end, one), depths = _mm256_add_epi8(depth, running_sums(change));
        __m256i steps = narrow(_mm256_min_epu16(load(deltas + at), low_bytes),
                               _mm256_min_epu16(load(deltas + at + 16), low_bytes));
        if (_mm256_movemask_epi8(
                _mm256_or_si256(depths, _mm256_cmpeq_epi8(steps, _mm256_set1_epi8((char)WIDE_DELTA)))))
            break;
        _mm256_storeu_si256((__m256i *)(lows + at), low);
        _mm256_storeu_si256((__m256i *)(highs + at), high);
        uint32_t begins = ~(uint32_t)_mm256_movemask_epi8(is_end),
                 follows_begin = begins << 1 | last_was_begin;
        append_sixteen(&to, _mm256_castsi256_si128(steps), follows_begin);
        append_sixteen(&to, _mm256_extracti128_si256(steps, 1), follows_begin >> 16);
        last_was_begin = begins >> (PACKED_GROUP - 1);
        __m256i was_outside = _mm256_cmpeq_epi8(_mm256_sub_epi8(depths, change), outside);
        uncovered = _mm256_add_epi64(uncovered, _mm256_sad_epu8(_mm256_and_si256(steps, was_outside), zero));
        elapsed = _mm256_add_epi64(elapsed, _mm256_sad_epu8(steps, zero));
        lowest = _mm256_min_epu8(lowest, depths);
        depth = last_of_each_half(_mm256_permute2x128_si256(depths, depths, 0x11));
    }
    encoder->operations_high.count = encoder->operations.count += at;
    encoder->after_begin.count = (size_t)(to.after_begin - encoder->after_begin.items);
    encoder->after_end.count = (size_t)(to.after_end - encoder->after_end.items);
    encoder->last_was_begin = last_was_begin;
    encoder->covered += sum_of_four(elapsed) - sum_of_four(uncovered);
    encoder->last += sum_of_four(elapsed);
    encoder->open.count = base + (uint8_t)_mm256_cvtsi256_si32(depth);
    find_open_zones(encoder, operations, deltas, at, base + least_of(lowest));
    return at;
}
#endif

size_t zone_encoder_add_groups(struct zone_encoder *encoder, const uint16_t *operations,
                               const uint16_t *deltas, size_t count)
{
#ifdef __x86_64__
    if (count >= PACKED_GROUP && encoder->open.count < DEPTH_LIMIT - DEPTHS && __builtin_cpu_supports("avx2"))
        return add_groups(encoder, operations, deltas, count);
#else
    (void)encoder, (void)operations, (void)deltas, (void)count;
#endif
    return 0;
}
