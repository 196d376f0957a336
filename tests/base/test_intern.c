#include "base/intern.h"
#include "base/map.h"
#include "support/unit.h"

enum {
    MAX_TEXTS = 300,
    MAX_LENGTH = 5,
    ENOUGH_TO_COLLIDE = 400000,
};

static void intern_agrees_with_a_list(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 50; seed++) {
        struct text {
            char bytes[MAX_LENGTH + 1];
            size_t length;
        } texts[MAX_TEXTS + 1] = {0};
        uint32_t count = 1;
        uint64_t random = seed;
        struct intern table = {0};
        for (int step = 0; step < MAX_TEXTS; step++) {
            struct text text = {.length = random_below(&random, MAX_LENGTH + 1)};
            for (size_t i = 0; i < text.length; i++)
                text.bytes[i] = "ab"[random_below(&random, 3)]; /* zeros are bytes like any other */
            uint32_t number = 0;
            while (number < count && (texts[number].length != text.length ||
                                      memcmp(texts[number].bytes, text.bytes, text.length) != 0))
                number++;
            if (strlen(text.bytes) == text.length)
                assert_int_equal(intern_find(&table, text.bytes), number < count ? number : 0);
            if (number == count)
                texts[count++] = text;
            assert_int_equal(intern_bytes(&table, text.bytes, text.length), number);
            assert_int_equal(intern_count(&table), count);
        }
        for (uint32_t number = 0; number < count; number++)
            assert_memory_equal(intern_text(&table, number), texts[number].bytes, texts[number].length + 1);
        intern_free(&table);
    }
}

static void texts_with_one_hash_stay_apart(void **state)
{
    (void)state;
    struct intern table = {0};
    for (int round = 0; round < 2; round++) {
        for (uint32_t number = 1; number <= ENOUGH_TO_COLLIDE; number++) {
            char text[16];
            snprintf(text, sizeof text, "%08u", number);
            assert_int_equal(intern_find(&table, text), round ? number : 0);
            assert_int_equal(intern_string(&table, text), number);
        }
    }
    struct map hashes = {0};
    array_each (entry, &table.entries)
        map_put(&hashes, entry->hash, 1);
    assert_true(hashes.count < ENOUGH_TO_COLLIDE);
    map_free(&hashes);
    intern_free(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(intern_agrees_with_a_list),
        cmocka_unit_test(texts_with_one_hash_stay_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
