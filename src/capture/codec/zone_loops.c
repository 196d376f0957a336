#include "capture/codec/zone_loops.h"

#include "base/memory.h"
#include "capture/codec/zone_columns.h"
#include "capture/model/model.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTORIZED __attribute__((target("avx2")))

enum {
    LANES = 16 /* rounds in a batch */
};

struct loop {
    /* Each has the nth delta after an end of every round, then the nth after a begin. */
    __m256i deltas[ROUND_LIMIT / 2];
    struct lane_sums {
        __m256i least, most, amount;
    } sums[ROUND_LIMIT / 2];
    size_t period;
    uint8_t delta_of_event[ROUND_LIMIT]; /* which half of which of `deltas` */
    struct {
        uint8_t begin, end;
    } zones[ROUND_LIMIT / 2];
};

static bool has_batch(struct zone_place at, const struct zone_place *end, size_t own_period, size_t period)
{
    size_t events = LANES * period, deltas = events / 2;
    /* The last round's deltas are read in whole vectors. */
    return (size_t)(end->low - at.low) >= events &&
           (size_t)(end->after_begin - at.after_begin) >= deltas + LANES &&
           (size_t)(end->after_end - at.after_end) >= deltas + LANES &&
           !memcmp(at.low, at.low - own_period, events) && !memcmp(at.high, at.high - own_period, events) &&
           !memchr(at.after_begin, WIDE_DELTA, deltas) && !memchr(at.after_end, WIDE_DELTA, deltas);
}

VECTORIZED static bool plan_round(struct loop *loop, struct zone_place at)
{
    uint8_t open[ROUND_LIMIT / 2] = {0}, deltas_taken[2] = {0};
    size_t depth = 0, ended = 0;
    bool is_begin = false;
    for (size_t event = 0; event < loop->period; event++) {
        uint32_t operation = at.low[event] | (uint32_t)at.high[event] << 8;
        if (operation == ZONE_CUT || operation == WIDE_OPERATION)
            return false;
        loop->delta_of_event[event] = (uint8_t)(2 * deltas_taken[is_begin]++ + is_begin);
        is_begin = operation >= FIRST_SITE;
        if (is_begin) {
            open[depth++] = (uint8_t)event;
            continue;
        }
        loop->zones[ended].begin = open[--depth];
        loop->zones[ended].end = (uint8_t)event;
        loop->sums[ended++] =
            (struct lane_sums){_mm256_set1_epi16(-1), _mm256_setzero_si256(), _mm256_setzero_si256()};
    }
    return true;
}

VECTORIZED static inline void interleave_halves(__m256i *to, const __m256i *from)
{
#pragma GCC unroll 8
    for (size_t row = 0; row < LANES / 2; row++) {
        to[2 * row] = _mm256_unpacklo_epi8(from[row], from[row + LANES / 2]);
        to[2 * row + 1] = _mm256_unpackhi_epi8(from[row], from[row + LANES / 2]);
    }
}

/* Gives each round a lane. Interleaving the halves of a square four times transposes it. */
VECTORIZED static inline void spread_deltas(struct loop *loop, struct zone_place at)
{
    for (size_t first = 0, per_round = loop->period / 2; first < per_round; first += LANES) {
        __m256i square[LANES], other[LANES];
#pragma GCC unroll 16
        for (size_t lane = 0; lane < LANES; lane++)
            square[lane] = _mm256_loadu2_m128i((const __m128i *)(at.after_begin + lane * per_round + first),
                                               (const __m128i *)(at.after_end + lane * per_round + first));
        interleave_halves(other, square);
        interleave_halves(square, other);
        interleave_halves(other, square);
        interleave_halves(loop->deltas + first, other);
    }
}

/* From 16 lanes of 16 bits to 8 of 32, which hold the deltas of a whole block. */
VECTORIZED static inline __m256i add_pairs(__m256i sums, __m256i more)
{
    return _mm256_add_epi32(_mm256_add_epi32(sums, _mm256_srli_epi32(more, 16)),
                            _mm256_and_si256(more, _mm256_set1_epi32(0xffff)));
}

/* Returns the steps that each round took. */
VECTORIZED static inline __m256i sum_batch(struct loop *loop, struct zone_place at)
{
    __m256i times[ROUND_LIMIT], now = _mm256_setzero_si256();
    const size_t period = loop->period;
    spread_deltas(loop, at);
#pragma GCC unroll 2
    for (size_t event = 0; event < period; event++)
        times[event] = now = _mm256_add_epi16(
            now, _mm256_cvtepu8_epi16(((const __m128i *)loop->deltas)[loop->delta_of_event[event]]));
    for (size_t zone = 0; zone < period / 2; zone++) {
        struct lane_sums *sums = &loop->sums[zone];
        __m256i durations = _mm256_sub_epi16(times[loop->zones[zone].end], times[loop->zones[zone].begin]);
        sums->least = _mm256_min_epu16(sums->least, durations);
        sums->most = _mm256_max_epu16(sums->most, durations);
        sums->amount = add_pairs(sums->amount, durations);
    }
    return now;
}

VECTORIZED static inline uint32_t least_of(__m256i lanes)
{
    return (uint16_t)_mm_cvtsi128_si32(
        _mm_minpos_epu16(_mm_min_epu16(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1))));
}

VECTORIZED static inline uint32_t sum_of(__m256i lanes)
{
    __m128i sums = _mm_add_epi32(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1));
    sums = _mm_add_epi32(sums, _mm_srli_si128(sums, 8));
    return (uint32_t)_mm_cvtsi128_si32(_mm_add_epi32(sums, _mm_srli_si128(sums, 4)));
}

/* There is at least one batch. */
VECTORIZED static size_t sum_batches(struct loop_sums *sums, struct zone_place at,
                                     const struct zone_place *end, size_t own_period)
{
    struct loop loop;
    loop.period = sums->period;
    if (!plan_round(&loop, at))
        return 0;
    __m256i steps = _mm256_setzero_si256();
    size_t events = LANES * loop.period;
    sums->rounds = 0;
    do {
        steps = add_pairs(steps, sum_batch(&loop, at));
        sums->rounds += LANES;
        at = (struct zone_place){at.low + events, at.high + events, at.after_begin + events / 2,
                                 at.after_end + events / 2};
    } while (has_batch(at, end, own_period, loop.period));
    sums->steps = sum_of(steps);
    for (size_t zone = 0; zone < loop.period / 2; zone++) {
        const struct lane_sums *lanes = &loop.sums[zone];
        sums->zones[zone] =
            (struct loop_zone){sum_of(lanes->amount), least_of(lanes->least),
                               UINT16_MAX - least_of(_mm256_xor_si256(lanes->most, _mm256_set1_epi16(-1)))};
    }
    return sums->rounds * loop.period;
}
#endif

size_t zone_loop_sum(struct loop_sums *sums, struct zone_place at, const struct zone_place *end,
                     size_t period)
{
#ifdef __x86_64__
    /* Short rounds are joined, to fill the squares. */
    sums->period = period * MAX(2 * (size_t)LANES / period, 1);
    if (period <= ROUND_LIMIT && __builtin_cpu_supports("avx2") && has_batch(at, end, period, sums->period))
        return sum_batches(sums, at, end, period);
#else
    (void)sums, (void)at, (void)end, (void)period;
#endif
    return 0;
}
