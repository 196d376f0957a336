#include "base/ordered_map.h"
#include "support/unit.h"

enum {
    STEPS = 600,
    ENOUGH_TO_COLLIDE = 400000,
};

struct listed {
    uint64_t high, low, value;
    uint64_t *item;
};

typedef ARRAY(struct listed) listed_array;

static uint64_t *latest_with(const listed_array *list, uint64_t high, uint64_t low)
{
    uint64_t *item = NULL;
    array_each (listed, list)
        item = listed->high == high && listed->low == low ? listed->item : item;
    return item;
}

static void assert_same_items(const struct ordered_map *map, const listed_array *list)
{
    assert_int_equal(map->count, list->count);
    uint64_t *item = map->first, *previous = NULL;
    array_each (listed, list) {
        assert_ptr_equal(item, listed->item);
        assert_int_equal(*item, listed->value);
        assert_ptr_equal(ordered_map_previous(item), previous);
        previous = item;
        item = ordered_map_next(item);
    }
    assert_null(item);
    assert_ptr_equal(map->last, previous);
}

/* Keys repeat, so that items hide each other and come to light again. */
static void ordered_map_agrees_with_a_list(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 60; seed++) {
        uint64_t random = seed, range = 1 + seed % 12;
        struct ordered_map map = {0};
        listed_array list = {0};
        for (int step = 0; step < STEPS; step++) {
            uint64_t high = random_below(&random, range) << 60, low = random_below(&random, range);
            assert_ptr_equal(ordered_map_find(&map, high, low), latest_with(&list, high, low));
            if (!list.count || random_below(&random, 3) >= (step < STEPS / 2 ? 1 : 2)) {
                uint64_t *item = ordered_map_add(&map, high, low, sizeof *item);
                assert_int_equal(*item, 0);
                *item = random_bits(&random);
                array_push(&list, (struct listed){high, low, *item, item});
            } else {
                size_t at = random_below(&random, list.count);
                ordered_map_remove(&map, list.items[at].item);
                memmove(list.items + at, list.items + at + 1, (--list.count - at) * sizeof *list.items);
            }
            assert_same_items(&map, &list);
        }
        ordered_map_free(&map);
        array_free(&list);
        assert_same_items(&map, &list);
    }
}

static void keys_with_one_hash_stay_apart(void **state)
{
    (void)state;
    struct ordered_map map = {0};
    for (uint64_t key = 0; key < ENOUGH_TO_COLLIDE; key++)
        *(uint64_t *)ordered_map_add(&map, key % 2 ? key : 0, key % 2 ? 0 : key, sizeof key) = key;
    assert_true(map.latest.count < ENOUGH_TO_COLLIDE);
    ordered_map_each (uint64_t, item, &map)
        if (*item % 3 == 0)
            ordered_map_remove(&map, item);
    for (uint64_t key = 0; key < ENOUGH_TO_COLLIDE; key++) {
        const uint64_t *item = ordered_map_find(&map, key % 2 ? key : 0, key % 2 ? 0 : key);
        assert_int_equal(item ? *item : 0, key % 3 ? key : 0);
    }
    ordered_map_free(&map);
}

static void removed_items_take_no_room(void **state)
{
    (void)state;
    struct ordered_map map = {0};
    for (uint64_t key = 0; key < 1000; key++) {
        ordered_map_add(&map, 0, key, 1);
        if (map.count == 10)
            ordered_map_remove(&map, map.first);
    }
    assert_int_equal(map.items.count, 10);
    assert_int_equal(map.latest.count, 9);
    ordered_map_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordered_map_agrees_with_a_list),
        cmocka_unit_test(keys_with_one_hash_stay_apart),
        cmocka_unit_test(removed_items_take_no_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
