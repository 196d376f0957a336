#include "base/narrow_array.h"
#include "support/unit.h"

enum {
    POSITIONS = 5 * NARROW_PAGE_NUMBERS
};

static void a_narrow_array_agrees_with_a_plain_one(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 64; seed++) {
        uint64_t random = seed, plain[POSITIONS] = {0};
        struct narrow_array narrow = {0};
        for (unsigned step = 0; step < POSITIONS; step++) {
            size_t position = random_below(&random, POSITIONS - NARROW_PAGE_NUMBERS);
            uint64_t number = random_magnitude(&random, 1 + MIN((unsigned)seed, step / 16));
            assert_int_equal(narrow_array_set(&narrow, position, number), plain[position] != number);
            plain[position] = number;
        }
        for (size_t position = 0; position < POSITIONS; position++)
            assert_int_equal(narrow_array_get(&narrow, position), plain[position]);
        narrow_array_free(&narrow);
    }
}

static void a_large_number_widens_only_its_page(void **state)
{
    (void)state;
    static const uint64_t numbers[] = {0, UINT8_MAX, UINT8_MAX + 1, UINT16_MAX + 1, UINT32_MAX + UINT64_C(1),
                                       1};
    static const unsigned widths[] = {0, 1, 2, 4, 8, 1};
    struct narrow_array narrow = {0};
    for (size_t page = 0; page < COUNT_OF(numbers); page++)
        narrow_array_set(&narrow, page * NARROW_PAGE_NUMBERS, numbers[page]);
    for (size_t page = 0; page < COUNT_OF(numbers); page++)
        assert_int_equal(narrow.pages.items[page].width, widths[page]);
    narrow_array_free(&narrow);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_narrow_array_agrees_with_a_plain_one),
        cmocka_unit_test(a_large_number_widens_only_its_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
