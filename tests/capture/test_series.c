/* Seeded round trips of series, and blocks of entries that are well framed but hold anything. */
#include "capture/codec/entry_coding.h"
#include "capture/codec/heap_coding.h"
#include "capture/read/code_facts.h"
#include "capture/read/series_reader.h"
#include "capture/write/series_writer.h"
#include "support/unit.h"

enum {
    TRACKS = 5,
    STACKS = 300,
};

static uint64_t below(unsigned short *seed, uint64_t limit)
{
    return ((uint64_t)nrand48(seed) << 31 | (uint64_t)nrand48(seed)) % limit;
}

/* Times ascend, so that the order of blocks gives the order of entries. */
static struct entry next_entry(unsigned short *seed, int64_t step, int64_t after_ns)
{
    return (struct entry){
        .time_ns = after_ns + step * (1 + (int64_t)below(seed, UINT64_C(1) << below(seed, 24))),
        .weight = below(seed, 2) ? 1000 * step : step * (int64_t)below(seed, UINT64_C(1) << below(seed, 30)),
        .track = 1 + (uint32_t)below(seed, TRACKS),
        .stack = (uint32_t)below(seed, STACKS + 1),
        .count = below(seed, 4) ? 1 : (uint32_t)below(seed, 1000),
        .other_track = below(seed, 4) ? 0 : (uint32_t)below(seed, TRACKS + 1),
        .state = (enum entry_state)below(seed, STATE_LATE + 1),
        .label = below(seed, 4) ? 0 : (uint32_t)below(seed, 1000),
        .other_stack = below(seed, 4) ? 0 : (uint32_t)below(seed, STACKS + 1),
    };
}

static struct capture *finish_and_open(struct series_writer *series, FILE *file)
{
    struct writer *writer = series->writer;
    series_writer_flush(series);
    series_writer_free(series);
    assert_int_equal(writer_close(writer, 0), 0);
    return open_capture(fileno(file));
}

static void assert_same_entry(const struct entry *a, const struct entry *b)
{
    assert_true(a->time_ns == b->time_ns && a->weight == b->weight && a->track == b->track &&
                a->stack == b->stack && a->count == b->count && a->other_track == b->other_track &&
                a->state == b->state && a->label == b->label && a->other_stack == b->other_stack);
}

static void round_trip(unsigned short number)
{
    unsigned short seed[3] = {number, 1, 2};
    FILE *file = tmpfile();
    struct writer *writer = writer_open(fileno(file), "test", 10);
    struct series_writer series = {.writer = writer};
    for (int track = 0; track < TRACKS; track++)
        writer_add_track(writer, (struct track){0});
    series_writer_add_series(&series, (struct series){writer_text(writer, "waits"), writer_text(writer, "ns"),
                                                      .weights_last = number % 2});
    struct stack stacks[STACKS + 1] = {0};
    for (uint32_t id = 1; id <= STACKS; id++)
        series_writer_add_stack(&series, stacks[id] = (struct stack){(uint32_t)below(seed, id), id});
    entry_array written = {0}, loaded = {0};
    int64_t total = 0;
    for (size_t left = below(seed, 40000); left; left--) {
        struct entry entry =
            next_entry(seed, number % 3 ? 100 : 1, written.count ? array_last(&written)->time_ns : 0);
        array_push(&written, entry);
        total += entry.weight;
        series_writer_add_entry(&series, 1, &entry);
        if (number > 3 && !below(seed, 500))
            series_writer_flush(&series);
    }
    /* Names come last, and the later of two holds. */
    const struct located_function functions[] = {{7, true, false, 300}, {9, false, true, 0}}, *found;
    series_writer_name_location(&series, 4, functions + 1, 1);
    series_writer_name_location(&series, 4, functions, 2);

    struct capture *capture = finish_and_open(&series, file);
    const struct capture_series *read = capture_find_series(capture, "waits");
    assert_true(read && read->total == total && read->is.weights_last == number % 2);
    size_t count = 0;
    array_each (block, &read->blocks) {
        capture_load_entries(capture, block, &loaded);
        array_each (entry, &loaded)
            assert_same_entry(entry, &written.items[count++]);
    }
    assert_true(count == written.count && !capture->damaged_blocks);
    for (uint32_t id = 0; id <= STACKS; id++)
        assert_true(capture_stack(capture, id).parent == stacks[id].parent &&
                    capture_stack(capture, id).location == stacks[id].location);
    assert_int_equal(capture_location(capture, 5, &found), 0);
    assert_int_equal(capture_location(capture, 4, &found), 2);
    assert_true(found[0].site == 7 && found[0].is_system && !found[0].always_calls && found[1].always_calls);
    assert_true(found[0].offset == 300 && !found[1].offset);
    capture_close(capture);
    array_free(&written);
    array_free(&loaded);
    fclose(file);
}

/* Frees blocks of any age, so that some refer back and some restate. In `live`, a time is a serial. */
static struct entry next_heap_entry(unsigned short *seed, struct series_writer *series, entry_array *live,
                                    int64_t time_ns)
{
    if (!live->count || below(seed, 2)) {
        struct entry entry = next_entry(seed, HEAP_STEP_NS, time_ns);
        entry = (struct entry){entry.time_ns,   entry.weight, entry.track,
                               entry.stack,     entry.count,  0,
                               STATE_ALLOCATED, entry.label,  .born_ns = entry.time_ns};
        array_push(live, entry);
        array_last(live)->time_ns = (int64_t)series_writer_allocate(series, 1, &entry);
        return entry;
    }
    struct entry *block = &live->items[below(seed, 2) ? live->count - 1 : below(seed, live->count)],
                 entry = *block;
    time_ns -= HEAP_STEP_NS * (int64_t)below(seed, 3);
    entry.time_ns = MAX(time_ns, entry.born_ns);
    entry.other_track = 1 + (uint32_t)below(seed, TRACKS);
    entry.state = STATE_FREED + (enum entry_state)below(seed, 3);
    series_writer_free_block(series, 1, &entry, (uint64_t)block->time_ns);
    *block = live->items[--live->count];
    return entry;
}

static void heaps_come_back_whole(void **state)
{
    (void)state;
    unsigned short seed[3] = {4, 5, 6};
    FILE *file = tmpfile();
    struct writer *writer = writer_open(fileno(file), "test", 10);
    struct series_writer series = {.writer = writer};
    for (int track = 0; track < TRACKS; track++)
        writer_add_track(writer, (struct track){0});
    series_writer_add_series(&series, (struct series){.is_heap = true});
    entry_array written = {0}, live = {0}, loaded = {0};
    while (written.count < 100000) {
        struct entry entry =
            next_heap_entry(seed, &series, &live, written.count ? array_last(&written)->time_ns : 0);
        array_push(&written, entry);
        if (written.count > 70000 && !below(seed, 500))
            series_writer_flush(&series);
    }

    struct capture *capture = finish_and_open(&series, file);
    size_t count = 0;
    array_each (block, &capture_heap(capture)->blocks) {
        capture_load_entries(capture, block, &loaded);
        array_each (entry, &loaded) {
            assert_true(entry->born_ns == written.items[count].born_ns);
            assert_same_entry(entry, &written.items[count++]);
        }
        /* Any change to the columns is refused, or stays within what the header says. */
        for (int round = 0; round < 20; round++) {
            byte_array *column = &capture->contents.columns[below(seed, HEAP_COLUMNS)];
            if (column->count)
                column->items[below(seed, column->count)] ^= (uint8_t)(1 << below(seed, 8));
            loaded.count = heap_decode(capture->contents.columns, block, &loaded) ? loaded.count : 0;
            array_each (entry, &loaded)
                assert_true(entry->time_ns <= block->last_ns && entry->born_ns >= 0 && entry->track &&
                            entry->track <= block->track && entry->other_track <= block->track);
        }
    }
    assert_true(count == written.count && !capture->damaged_blocks);
    capture_close(capture);
    array_free(&written);
    array_free(&live);
    array_free(&loaded);
    fclose(file);
}

static void series_come_back_whole(void **state)
{
    (void)state;
    for (unsigned short number = 0; number < 12; number++)
        round_trip(number);
}

static void altered_entries_stay_within_their_summary(void **state)
{
    (void)state;
    unsigned short seed[3] = {3, 4, 5};
    entry_array entries = {0};
    byte_array bytes = {0};
    size_t accepted = 0, refused = 0;
    for (int round = 0; round < 3000; round++) {
        entries.count = bytes.count = 0;
        for (int i = 0; i < 8; i++)
            array_push(&entries, next_entry(seed, 100, 0));
        struct block block = entries_encode(&bytes, &entries, true);
        bytes.items[below(seed, bytes.count)] = (uint8_t)below(seed, 256);
        if (!entries_decode(cursor_over(&bytes), &block, true, &entries)) {
            refused++;
            continue;
        }
        accepted++;
        array_each (entry, &entries)
            assert_true(entry->time_ns >= block.first_ns && entry->weight >= 0 &&
                        entry->time_ns + entry->weight <= block.last_ns && entry->track &&
                        entry->track <= block.track && entry->other_track <= block.track);
    }
    assert_true(accepted && refused);
    array_free(&entries);
    array_free(&bytes);
}

static void lost_and_impossible_facts_are_unknown(void **state)
{
    (void)state;
    FILE *file = tmpfile();
    struct series_writer series = {.writer = writer_open(fileno(file), "test", 10)};
    struct writer *writer = series.writer;
    char *long_text = string_format("%300s", "text");
    struct site site = {writer_text(writer, "game+0x10"), .category = writer_text(writer, "game")};
    struct code_facts facts = {0};
    facts.strings[FACT_PATH] = writer_text(writer, "/opt/game");
    facts.strings[FACT_BUILD_ID] = writer_text(writer, "../../etc/abcd");
    facts.strings[FACT_OWN_NAME] = 1000;
    facts.strings[FACT_STRINGS] = writer_text(writer, long_text);
    facts.strings[FACT_STRINGS + 2] = writer_text(writer, "sound");
    uint32_t plain = writer_site(writer, site), stripped = writer_site_with_facts(writer, site, &facts);
    struct capture *capture = finish_and_open(&series, file);

    assert_int_equal(capture_module_of(capture, plain).name, 0);
    struct capture_module module = capture_module_of(capture, stripped);
    assert_string_equal(capture_text(capture, module.name), "game");
    assert_string_equal(capture_text(capture, module.path), "/opt/game");
    assert_int_equal(module.build_id, 0);
    struct function_hints hints = capture_function_hints(capture, stripped);
    assert_string_equal(capture_text(capture, hints.strings[0]), "sound");
    assert_true(!hints.own_name && !hints.strings[1] && !hints.strings[2] && !hints.calls[0]);
    capture_close(capture);
    fclose(file);
    free(long_text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(series_come_back_whole), cmocka_unit_test(lost_and_impossible_facts_are_unknown),
        cmocka_unit_test(heaps_come_back_whole), cmocka_unit_test(altered_entries_stay_within_their_summary)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
