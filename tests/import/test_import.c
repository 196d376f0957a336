/* What importers are built on: the sorter, exact numbers, the builder's options, and following a pipe. */
#include "support/unit.h"

#include "capture/read/series_reader.h"
#include "import/core/builder_state.h"
#include "import/core/import.h"
#include "import/core/numbers.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

struct sorted_so_far {
    struct sort_key last;
    uint64_t count, order_sum;
};

static bool check_sorted(void *context, const struct sort_key *key, const void *fields, struct chars text)
{
    struct sorted_so_far *seen = context;
    const struct sort_key *last = &seen->last;
    int sign = last->time_ns != key->time_ns           ? COMPARE(last->time_ns, key->time_ns)
               : last->duration_ns != key->duration_ns ? COMPARE(key->duration_ns, last->duration_ns)
                                                       : COMPARE(last->order, key->order);
    assert_true(sign < 0);
    assert_memory_equal(fields, key, sizeof *key);
    assert_int_equal(text.length, key->order % 1000 ? key->order % 7 : TEXT_LIMIT);
    assert_true(!text.length || text.at[text.length - 1] == (char)key->order);
    *seen = (struct sorted_so_far){*key, seen->count + 1, seen->order_sum + key->order};
    return true;
}

static void test_the_sorter_sorts_in_memory_and_through_its_file(void **state)
{
    (void)state;
    static char text[TEXT_LIMIT];
    for (uint64_t seed = 0; seed < 24; seed++) {
        uint64_t random = seed, count = seed < 3 ? seed : random_below(&random, 5000);
        struct sorter sorter = {.run_bytes = seed % 2 ? 1 + random_below(&random, 100000) : 0};
        for (uint64_t order = 1; order <= count; order++) {
            struct sort_key key = {(int64_t)(order * (seed % 3) + random_below(&random, 50)) - 25,
                                   (int64_t)random_below(&random, 3), order};
            size_t length = order % 1000 ? order % 7 : TEXT_LIMIT;
            memset(text, (char)order, length);
            sorter_add(&sorter, key, &key, sizeof key, (struct chars){text, length});
        }
        struct sorted_so_far seen = {.last.time_ns = INT64_MIN};
        assert_int_equal(sorter_drain(&sorter, check_sorted, &seen), 0);
        assert_int_equal(seen.count, count);
        assert_int_equal(seen.order_sum, count * (count + 1) / 2);
    }
}

static void test_numbers_are_exact(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t thousandths;
    } good[] = {{"1", 1000},
                {"-1.5", -1500},
                {"0.0005", 1},
                {"0.00049999", 0},
                {".5", 500},
                {"5.", 5000},
                {"+25E-1", 2500},
                {"0e9999", 0},
                {"1e-9999", 0},
                {"9223372036854775.807", INT64_MAX},
                {"1.0000000000000000000000000000000000000000000001", 1000}};
    static const char *const bad[] = {"",
                                      "-",
                                      ".",
                                      "1e",
                                      "1.2.3",
                                      "1,5",
                                      "0x10",
                                      "nan",
                                      " 1",
                                      "1e9999",
                                      "9223372036854775.808",
                                      "18446744073709551616"};
    int64_t value;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(number_scaled(chars_of(good[i].text), 3, &value));
        assert_int_equal(value, good[i].thousandths);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(number_scaled(chars_of(bad[i]), 3, &value));
    assert_true(number_whole(chars_of("1.20e1"), &value) && value == 12);
    assert_false(number_whole(chars_of("1.25e1"), &value));
}

/* A wrapper between two functions, as zones and as a stack, in the second of two series. */
static struct capture *build_with_wrapper(uint64_t flags)
{
    int fd = memory_file();
    assert_int_equal(write(fd, CAPTURE_SIGNATURE "\1\0\0", FILE_HEADER_BYTES), FILE_HEADER_BYTES);
    struct judder_open_options options = {.flags = flags};
    struct input input = {.name = "input"};
    struct builder builder;
    builder_start(&builder, fd, &options);
    builder.input = &input;
    uint32_t thread = builder_thread(&builder, 1, 1), stack = 0;
    for (int depth = 0; depth < 3; depth++) {
        struct site site = {.name = builder_string(&builder, (struct chars){&"awb"[depth], 1})};
        if (depth == 1)
            builder_hide(&builder, builder_site(&builder, site));
        builder_end(&builder, thread, -10 - depth, true);
        builder_begin(&builder, thread, builder_site(&builder, site), -50 + depth);
        stack = builder_stack(&builder, stack, builder_function(&builder, site));
    }
    builder_series(&builder, (struct series){.name = builder_string(&builder, chars_of("first"))});
    uint32_t second =
        builder_series(&builder, (struct series){.name = builder_string(&builder, chars_of("second"))});
    builder_choose_series(&builder, second);
    builder_real_entry(&builder, second, (struct entry){-20, .stack = stack, .count = 1}, 2.25L);
    builder_entry(&builder, second, (struct entry){-30, 4, .stack = stack, .count = 1});
    builder_finish(&builder, false);
    builder_free(&builder);
    assert_int_equal(input.error, 0);
    struct capture *capture = open_capture(fd);
    close(fd);
    return capture;
}

static void test_hidden_functions_fractions_and_the_default_series(void **state)
{
    (void)state;
    for (uint64_t is_shown = 0; is_shown < 2; is_shown++) {
        struct capture *capture = build_with_wrapper(is_shown * JUDDER_OPEN_SHOW_HIDDEN);
        assert_int_equal(capture->duration_ns, 40);
        assert_int_equal(capture->tracks.items[1].zone_blocks.items->count, 2 + is_shown);
        assert_int_equal(capture->stacks.count - 1, 2 + is_shown);
        assert_string_equal(capture_text(capture, capture->series.items->is.name), "second");
        assert_int_equal(capture->series.items->is.decimals, 2);
        assert_int_equal(capture->series.items->total, 625);
        capture_close(capture);
    }
}

/* Returns the pipe's end to write to. */
static int follow(struct capture **capture, const char *format)
{
    int ends[2];
    char path[32];
    assert_int_equal(pipe(ends), 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[0]);
    struct judder_open_options options = {.paths = (const char *[]){path, NULL}, format, JUDDER_OPEN_FOLLOW};
    assert_int_equal(import_open(capture, &options), 0);
    close(ends[0]);
    return ends[1];
}

/* Returns the failure or 0 once the feed has ended, and 1 once the capture is that long. */
static int await(struct capture *capture, int64_t duration_ns)
{
    for (int64_t deadline_ns = monotonic_ns() + 60 * SECOND_NS; capture->duration_ns < duration_ns;
         usleep(1000)) {
        int rc = capture_update(capture, INT_MAX);
        if (rc < 0 || capture->has_ended)
            return MIN(rc, 0);
        assert_true(monotonic_ns() < deadline_ns);
    }
    return 1;
}

#define SEND(fd, text) assert_int_equal(write(fd, text, sizeof(text) - 1), sizeof(text) - 1)
#define ZONE_UNTIL_TICK_9 \
    "\0\0\0\0\7\0\0\0"    \
    "\x21\x82"            \
    "\3\1a"               \
    "\x22\x87"

static void test_a_stream_is_followed_until_it_ends_fails_or_is_closed(void **state)
{
    (void)state;
    for (int ending = 0; ending < 3; ending++) {
        struct capture *capture;
        int fd = follow(&capture, "tharsis");
        SEND(fd, ZONE_UNTIL_TICK_9);
        assert_int_equal(await(capture, 900), 1);
        assert_int_equal(capture->tracks.items[1].zone_blocks.items->total, 700);
        if (ending == 0) {
            SEND(fd, "\1\0\0\0\7\0\0\0"
                     "\x21\x81"
                     "\3\1b"
                     "\x22\x94");
            close(fd);
            assert_int_equal(await(capture, INT64_MAX), 0);
            assert_true(capture->is_complete);
            assert_int_equal(capture->tracks.items[2].zone_blocks.items->first_ns, 100);
            assert_int_equal(capture->duration_ns, 2100);
        } else if (ending == 1) {
            SEND(fd, "\0\0\0\0\1\0\0\0\x1f");
            assert_int_equal(await(capture, INT64_MAX), -EINVAL);
            assert_int_equal(capture_update(capture, INT_MAX), 0);
        }
        capture_close(capture);
        if (ending)
            close(fd);
    }
}

static void test_a_capture_on_a_pipe_is_followed(void **state)
{
    (void)state;
    struct capture *capture;
    int fd = follow(&capture, NULL);
    struct writer *writer = writer_open(fd, "pipe", 1);
    assert_int_equal(writer_flush(writer, 50), 0);
    assert_int_equal(await(capture, 50), 1);
    assert_int_equal(writer_close(writer, 70), 0);
    assert_int_equal(await(capture, INT64_MAX), 0);
    assert_true(capture->is_complete && capture->duration_ns == 70);
    capture_close(capture);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_sorter_sorts_in_memory_and_through_its_file),
        cmocka_unit_test(test_numbers_are_exact),
        cmocka_unit_test(test_hidden_functions_fractions_and_the_default_series),
        cmocka_unit_test(test_a_stream_is_followed_until_it_ends_fails_or_is_closed),
        cmocka_unit_test(test_a_capture_on_a_pipe_is_followed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
