#include "target.h"

static uint32_t open_names(struct bench *bench)
{
    return open_module(bench, fixture("names", bench->variant).text);
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const struct function_entry *)a)->name, ((const struct function_entry *)b)->name);
}

static struct text entries_of(struct bench *bench, const char *name)
{
    struct function_entries entries = {0};
    find_function_entries(bench->finder, open_names(bench), name, &entries);
    array_sort(&entries.found, compare_entries);
    struct text names = {""};
    array_each (entry, &entries.found)
        append_word(&names, entry->name);
    if (entries.has_ifunc)
        append_word(&names, "(ifunc)");
    array_free(&entries.found);
    return names;
}

static void every_spelling_finds_the_function(void **state)
{
    const char *both = "core::World::tick(float) const core::World::tick(int)";
    const char *const cases[][2] = {
        {"tick", both},
        {"World::tick", both},
        {"core::World::tick", both},
        {"tick( int )", "core::World::tick(int)"},
        {"World::tick(float)", "core::World::tick(float) const"},
        {"_ZN4core5World4tickEi", "core::World::tick(int)"},
        {"Pool::run", "core::Pool<int>::run(int)"},
        {"Pool<int>::run", "core::Pool<int>::run(int)"},
        {"mix", "mix()"},
        {"audio::mix(void)", "audio::mix()"},
        {"update", "update update update"},
        {"update.part.0", "update"},
        {"dispatched", "(ifunc)"},
        {"::tick", ""},
        {"ick", ""},
        {"tick(char)", ""},
        {"", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(entries_of(*state, cases[i][0]).text, cases[i][1]);
}

static struct text callers_of(struct bench *bench, const char *name)
{
    function_names callers = {0};
    find_inlining_callers(bench->finder, open_names(bench), name, &callers);
    struct text names = {""};
    array_each (caller, &callers)
        append_word(&names, *caller);
    array_free(&callers);
    return names;
}

static void inlined_copies_are_reported(void **state)
{
    assert_string_equal(entries_of(*state, "hidden").text, "");
    assert_string_equal(callers_of(*state, "hidden").text, "core::World::tick");
    assert_string_equal(callers_of(*state, "tick").text, "");

    assert_string_equal(entries_of(*state, "sometimes_inlined").text, "sometimes_inlined()");
    struct text callers = callers_of(*state, "sometimes_inlined");
    assert_true(!strcmp(callers.text, "main first_user") || !strcmp(callers.text, "first_user main"));
}

static void a_miss_gets_the_nearest_names(void **state)
{
    struct bench *bench = *state;
    const char *const cases[][2] = {
        {"tikc", "core::World::tick"}, {"UPDATE", "update"},  {"first", "first_user"},
        {"audio::mux", "audio::mix"},  {"mix(int)", "mix()"}, {"nothing_like_it", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct near_names nearest = {0};
        find_near_names(bench->finder, open_names(bench), cases[i][0], &nearest);
        assert_string_equal(nearest.count ? nearest.items[0].name : "", cases[i][1]);
    }
}

static void an_entry_found_before_the_run_has_an_address_in_it(void **state)
{
    struct bench *bench = *state;
    struct module_location leaf =
        only_entry(bench, open_module(bench, fixture("chains", bench->variant).text), "leaf");
    struct target *target = target_start_scenario(bench, "plain");
    target_run_to_stop(target);
    assert_int_equal(target->locations[0].module, leaf.module);
    assert_in_range(target->locations[0].address - leaf.address, 1, 16);
    target_end(target);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        COMPILERS_TESTS(every_spelling_finds_the_function),
        COMPILERS_TESTS(inlined_copies_are_reported),
        VARIANT_TEST(a_miss_gets_the_nearest_names, "gcc-O2"),
        COMPILERS_TESTS(an_entry_found_before_the_run_has_an_address_in_it),
        VARIANT_TEST(an_entry_found_before_the_run_has_an_address_in_it, "static"),
        VARIANT_TEST(an_entry_found_before_the_run_has_an_address_in_it, "lld"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
