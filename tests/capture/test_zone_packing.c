#include "capture/codec/zone_packing.h"
#include "support/zone_runs.h"

static void assert_same_block(struct zone_encoder *one, struct zone_encoder *other, ZSTD_CCtx *compressor)
{
    assert_int_equal(one->operations.count, other->operations.count);
    assert_int_equal(one->open.count, other->open.count);
    for (size_t i = 0; i < one->open.count; i++) {
        assert_int_equal(one->open.items[i].site, other->open.items[i].site);
        assert_int_equal(one->open.items[i].start, other->open.items[i].start);
    }
    if (!one->operations.count)
        return;
    byte_array bytes[2] = {0};
    for (int i = 0; i < 2; i++) {
        uint8_t header[BLOCK_HEADER_BYTES];
        struct block block = zone_encoder_finish_block(i ? one : other, &bytes[i], compressor);
        block_encode_header(&block, header);
        bytes_append(&bytes[i], header, sizeof header);
    }
    assert_int_equal(bytes[0].count, bytes[1].count);
    assert_memory_equal(bytes[0].items, bytes[1].items, bytes[0].count);
    array_free(&bytes[0]);
    array_free(&bytes[1]);
}

static void batches_give_the_bytes_of_single_events(void **state)
{
    (void)state;
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    for (uint64_t seed = 0; seed < 36; seed++) {
        struct zone_run run = zone_run_make(seed, 50000);
        struct zone_encoder single = {.step_ns = 10}, batched = {.step_ns = 10};
        uint64_t random = ~seed;
        for (size_t at = 0, count; at < run.steps.count; at += count) {
            count = 1 + random_magnitude(&random, 11);
            count = MIN(count, run.steps.count - at);
            zone_encoder_add(&batched, run.operations.items + at, run.steps.items + at, count);
            for (size_t i = at; i < at + count; i++)
                zone_encoder_add(&single, run.operations.items + i, run.steps.items + i, 1);
            if (at + count == run.steps.count || !random_below(&random, 8))
                assert_same_block(&single, &batched, compressor);
        }
        zone_encoder_free(&single);
        zone_encoder_free(&batched);
        zone_run_free(&run);
    }
    ZSTD_freeCCtx(compressor);
}

/* Otherwise the test above could be comparing the plain path with itself. */
static void plain_events_are_taken_in_groups_where_the_processor_allows(void **state)
{
    (void)state;
    uint16_t operations[PACKED_GROUP], deltas[PACKED_GROUP];
    for (size_t i = 0; i < PACKED_GROUP; i++) {
        operations[i] = i % 2 ? ZONE_END : FIRST_SITE;
        deltas[i] = (uint16_t)i;
    }
    size_t expected = 0;
#ifdef __x86_64__
    expected = __builtin_cpu_supports("avx2") ? PACKED_GROUP : 0;
#endif
    struct zone_encoder encoder = {.step_ns = 1};
    zone_encoder_add_short(&encoder, 0, operations, deltas, PACKED_GROUP);
    array_reserve(&encoder.operations, 2 * (size_t)PACKED_GROUP);
    array_reserve(&encoder.operations_high, 2 * (size_t)PACKED_GROUP);
    array_reserve(&encoder.after_begin, 2 * (size_t)PACKED_GROUP);
    array_reserve(&encoder.after_end, 2 * (size_t)PACKED_GROUP);
    assert_int_equal(zone_encoder_add_groups(&encoder, operations, deltas, PACKED_GROUP), expected);
    zone_encoder_free(&encoder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batches_give_the_bytes_of_single_events),
        cmocka_unit_test(plain_events_are_taken_in_groups_where_the_processor_allows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
