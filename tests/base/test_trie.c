#include "base/trie.h"
#include "support/unit.h"

enum {
    STEPS = 500
};

struct node {
    uint32_t parent, key, depth;
};

static void trie_agrees_with_a_list(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 100; seed++) {
        uint64_t random = seed;
        struct node list[STEPS + 1] = {0};
        uint32_t count = 1, made = 0;
        TRIE(struct node) trie = {0};
        for (int step = 0; step < STEPS; step++) {
            uint32_t parent = (uint32_t)random_below(&random, MIN(count, 1 + seed)),
                     key = (uint32_t)random_below(&random, 4) << seed % 31, child = 1;
            while (child < count && (list[child].parent != parent || list[child].key != key))
                child++;
            assert_int_equal(trie_find(&trie, parent, key), child < count ? child : 0);
            if (child == count)
                list[count++] = (struct node){parent, key, list[parent].depth + 1};
            uint32_t number = trie_child(&trie, parent, key,
                                         (made++, (struct node){parent, key, trie.items[parent].depth + 1}));
            assert_int_equal(number, child);
        }
        assert_int_equal(made, count - 1);
        assert_int_equal(trie.count, count);
        assert_memory_equal(trie.items, list, count * sizeof *list);
        trie_free(&trie);
        assert_int_equal(trie.count, 0);
        assert_int_equal(trie_find(&trie, 0, list[1].key), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trie_agrees_with_a_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
