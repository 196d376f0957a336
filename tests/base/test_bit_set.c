#include "base/bit_set.h"
#include "support/unit.h"

enum {
    MAX_LIMIT = 1 << 14
};

static void a_set_gives_back_its_numbers_in_order_and_is_then_empty(void **state)
{
    (void)state;
    struct bit_set set = {0};
    u32_array drained = {0};
    for (uint64_t seed = 0; seed < 200; seed++) {
        uint64_t random = seed, limit = 1 + random_magnitude(&random, 14);
        bool has[MAX_LIMIT] = {0};
        bit_set_reserve(&set, limit);
        for (uint64_t left = random_magnitude(&random, 12); left; left--) {
            uint32_t number = (uint32_t)random_below(&random, limit);
            assert_int_equal(bit_set_has(&set, number), has[number]);
            bit_set_add(&set, number);
            has[number] = true;
        }
        bit_set_drain(&set, &drained);
        size_t count = 0;
        for (uint32_t number = 0; number < limit; number++)
            if (has[number])
                assert_int_equal(drained.items[count++], number);
        assert_int_equal(drained.count, count);
    }
    bit_set_free(&set);
    array_free(&drained);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_set_gives_back_its_numbers_in_order_and_is_then_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
