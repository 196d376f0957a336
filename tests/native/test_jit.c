#include "support.h"

#include "base/units.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CODE_START = 0x100000,
    FIRST_UNUSED_PID = 1 << 22 /* the kernel's ids stay below it, so no real process has these maps */
};

static pid_t unused_pid(int which)
{
    return FIRST_UNUSED_PID + 2 * getpid() + which;
}

static struct text map_path(int which)
{
    return text_of("/tmp/perf-%d.map", unused_pid(which));
}

static void append(int which, const char *text)
{
    FILE *file = fopen(map_path(which).text, "ae");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static struct address_space *jit_space(struct bench *bench)
{
    struct address_space *space = address_space_new(bench->modules, unused_pid(0));
    address_space_map(space, &(struct mapping){.start = CODE_START, .length = 0x100000, .path = "//anon"});
    return space;
}

static struct module_location place_at(const struct address_space *space, uint64_t address, int64_t time_ns)
{
    struct module_location place = address_space_locate(space, address);
    address_space_date(space, &place, 1, time_ns);
    return place;
}

static const char *name_then(struct bench *bench, const struct address_space *space, uint64_t address,
                             int64_t time_ns)
{
    return outermost_name(bench, place_at(space, address, time_ns));
}

/* Of a sample that is taken once the file has been read. */
static const char *name_at(struct bench *bench, const struct address_space *space, uint64_t address)
{
    place_at(space, address, monotonic_ns());
    return name_then(bench, space, address, monotonic_ns());
}

static int remove_maps(void **state)
{
    unlink(map_path(0).text);
    unlink(map_path(1).text);
    return bench_tear_down(state);
}

static void untidy_lines_are_tolerated(void **state)
{
    struct address_space *space = jit_space(*state);
    append(0, "100000 10 LazyCompile:*draw app.js:3\r\n\r\n\nnonsense\n100010 10\n-1 -1 negative\n");
    for (int i = 0; i < 50; i++)
        append(0, text_of("%4000d", 0).text);
    append(0, "100010 10 tail of an overlong line\n0x100020\t0x10  spaced out  \n");
    assert_string_equal(name_at(*state, space, 0x10000f), "LazyCompile:*draw app.js:3");
    assert_string_equal(name_at(*state, space, 0x100010), "[jit]");
    assert_string_equal(name_at(*state, space, 0x100020), "spaced out");
    address_space_free(space);
}

static void the_file_grows_and_later_entries_win(void **state)
{
    struct address_space *space = jit_space(*state);
    append(0, "100010 10 old\n100100 10 half");
    assert_string_equal(name_at(*state, space, 0x100010), "old");
    append(0, "_written\n100000 18 new\n");
    for (int round = 0; round < 2; round++) {
        assert_string_equal(name_at(*state, space, 0x100100), "half_written");
        assert_string_equal(name_at(*state, space, 0x100010), "new");
        assert_string_equal(name_at(*state, space, 0x100018), "old");
        for (int i = 0; !round && i < 5000; i++)
            append(0, text_of("%x 10 filler%d\n", 0x110000 + 16 * i, i).text);
    }
    assert_string_equal(name_at(*state, space, 0x110000 + 16 * 4321), "filler4321");
    address_space_free(space);
}

static void an_address_has_the_name_that_it_had_then(void **state)
{
    struct address_space *space = jit_space(*state);
    int64_t unlisted_ns = monotonic_ns();
    append(0, "100000 2000 first\n");
    assert_string_equal(name_at(*state, space, 0x100800), "first");
    int64_t first_ns = monotonic_ns();
    place_at(space, 0x100800, first_ns);
    int64_t unwatched_ns = monotonic_ns();
    append(0, "1007f0 20 second\n");
    assert_string_equal(name_at(*state, space, 0x100800), "second");
    assert_string_equal(name_then(*state, space, 0x100800, unlisted_ns), "first");
    assert_string_equal(name_then(*state, space, 0x100800, first_ns), "first");
    assert_string_equal(name_then(*state, space, 0x100800, unwatched_ns), "[jit]");
    assert_string_equal(name_then(*state, space, 0x100810, unwatched_ns), "first");
    address_space_free(space);
}

static void a_late_map_names_only_addresses_that_were_used_once(void **state)
{
    struct address_space *space = jit_space(*state);
    struct module_location once = place_at(space, 0x100000, monotonic_ns()),
                           twice = place_at(space, 0x100010, monotonic_ns());
    append(0, "100000 10 only\n100010 10 first\n100010 10 second\n100000 10 only\n");
    assert_string_equal(outermost_name(*state, once), "only");
    assert_string_equal(outermost_name(*state, twice), "[jit]");
    address_space_free(space);
}

static void the_map_of_an_earlier_process_is_ignored(void **state)
{
    struct address_space *space = address_space_new(((struct bench *)*state)->modules, getpid());
    address_space_map(space, &(struct mapping){.start = CODE_START, .length = 0x1000, .path = "//anon"});
    struct text path = text_of("/tmp/perf-%d.map", getpid());
    write_file(path.text, "100000 10 listed\n", strlen("100000 10 listed\n"));
    struct timespec yesterday = {time(NULL) - 86400, 0};
    utimensat(AT_FDCWD, path.text, (struct timespec[]){yesterday, yesterday}, 0);
    const char *when_old = name_at(*state, space, CODE_START);
    utimensat(AT_FDCWD, path.text, NULL, 0);
    const char *when_new = name_at(*state, space, CODE_START);
    unlink(path.text);
    assert_string_equal(when_old, "[jit]");
    assert_string_equal(when_new, "listed");
    address_space_free(space);
}

static void a_child_adds_to_its_parents_names(void **state)
{
    struct address_space *parent = jit_space(*state);
    append(0, "100000 10 inherited\n");
    assert_string_equal(name_at(*state, parent, 0x100000), "inherited");
    struct address_space *child = address_space_fork(parent, unused_pid(1));
    place_at(parent, 0x100000, monotonic_ns());
    append(0, "100000 10 after_the_fork\n");
    assert_string_equal(name_at(*state, parent, 0x100000), "after_the_fork");
    append(1, "100010 10 own\n");
    assert_string_equal(name_at(*state, child, 0x100000), "inherited");
    assert_string_equal(name_at(*state, child, 0x100010), "own");
    assert_string_equal(name_at(*state, parent, 0x100010), "[jit]");
    address_space_free(child);
    address_space_free(parent);
}

static void only_a_regular_file_is_read(void **state)
{
    struct address_space *space = jit_space(*state);
    assert_int_equal(mkfifo(map_path(0).text, 0600), 0);
    assert_string_equal(name_at(*state, space, 0x100000), "[jit]");
    unlink(map_path(0).text);

    append(1, "100000 10 linked\n");
    assert_int_equal(symlink(map_path(1).text, map_path(0).text), 0);
    assert_string_equal(name_at(*state, space, 0x100000), "[jit]");
    unlink(map_path(0).text);

    append(0, "100000 10 before_a_terabyte\n");
    assert_int_equal(truncate(map_path(0).text, INT64_C(1) << 40), 0);
    assert_string_equal(name_at(*state, space, 0x100000), "before_a_terabyte");
    address_space_free(space);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(untidy_lines_are_tolerated, bench_set_up, remove_maps),
        cmocka_unit_test_setup_teardown(the_file_grows_and_later_entries_win, bench_set_up, remove_maps),
        cmocka_unit_test_setup_teardown(an_address_has_the_name_that_it_had_then, bench_set_up, remove_maps),
        cmocka_unit_test_setup_teardown(a_late_map_names_only_addresses_that_were_used_once, bench_set_up,
                                        remove_maps),
        cmocka_unit_test_setup_teardown(the_map_of_an_earlier_process_is_ignored, bench_set_up, remove_maps),
        cmocka_unit_test_setup_teardown(a_child_adds_to_its_parents_names, bench_set_up, remove_maps),
        cmocka_unit_test_setup_teardown(only_a_regular_file_is_read, bench_set_up, remove_maps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
