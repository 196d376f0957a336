#include "base/map.h"
#include "support/unit.h"

enum {
    MAX_KEYS = 600
};

/* Few keys keep the table small, so that runs of them often wrap around its end. */
static void map_agrees_with_an_array(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 200; seed++) {
        uint64_t random = seed, keys[MAX_KEYS] = {0, UINT64_MAX};
        uint32_t values[MAX_KEYS] = {0};
        size_t key_count = 2 + random_below(&random, seed % 2 ? 30 : MAX_KEYS - 1), count = 0;
        for (size_t i = 2; i < key_count; i++)
            keys[i] = seed % 3 ? random_bits(&random) : i << seed % 54;
        struct map map = {0};
        for (int step = 0; step < 1000; step++) {
            size_t i = random_below(&random, key_count);
            count -= values[i] != 0;
            values[i] = random_below(&random, 3) ? (uint32_t)random_bits(&random) | 1 : 0;
            count += values[i] != 0;
            if (values[i])
                map_put(&map, keys[i], values[i]);
            else
                map_remove(&map, keys[i]);
            assert_int_equal(map.count, count);
            for (i = 0; step % 10 == 0 && i < key_count; i++)
                assert_int_equal(map_get(&map, keys[i]), values[i]);
        }
        map_free(&map);
        assert_int_equal(map_get(&map, keys[0]), 0);
    }
}

static void removed_keys_take_no_room(void **state)
{
    (void)state;
    struct map map = {0};
    map_put(&map, 0, 1);
    size_t first_mask = map.mask;
    for (uint64_t key = 1; key < 100000; key++) {
        map_put(&map, key, 1);
        map_remove(&map, key - 1);
    }
    assert_int_equal(map.mask, first_mask);
    map_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(removed_keys_take_no_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
