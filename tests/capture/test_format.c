/* What goes into the writer comes out of the reader. */
#include "capture/read/event_order.h"
#include "support/zone_runs.h"

#include <unistd.h>

/* The rules of zone_encoder.h, on a stack without a limit. Zones still open are cut at `end_ns`. */
static zone_event_array expected_zones(const struct zone_run *run, int64_t step_ns, int64_t end_ns)
{
    zone_event_array events = {0};
    size_t depth = 0;
    int64_t time_ns = 0;
    for (size_t i = 0; i < run->steps.count; i++) {
        bool is_begin = run->operations.items[i] >= FIRST_SITE;
        if ((!is_begin && !depth) || (is_begin ? ++depth : depth--) > DEPTH_LIMIT)
            continue;
        time_ns = MAX(time_ns, run->steps.items[i] * step_ns);
        array_push(&events, (struct zone_event){run->operations.items[i], time_ns});
    }
    for (depth = MIN(depth, DEPTH_LIMIT); depth; depth--)
        array_push(&events, (struct zone_event){ZONE_CUT, end_ns});
    return events;
}

/* Each block must restate the open zones, and its summary must agree with its events. */
static void assert_zones(struct capture *capture, uint32_t track, const zone_event_array *expected)
{
    zone_event_array events = {0};
    open_zone_array open = {0}, restated = {0};
    int64_t previous_ns = 0;
    array_each (block, &capture->tracks.items[track].zone_blocks) {
        size_t at = events.count, begins = 0;
        int64_t covered_ns = 0;
        read_zone_block(capture, block, &restated, &events);
        assert_int_equal(restated.count, open.count);
        for (size_t i = 0; i < MIN(open.count, restated.count); i++)
            assert_true(restated.items[i].site == open.items[i].site &&
                        restated.items[i].start == open.items[i].start);
        for (; at < events.count; at++) {
            struct zone_event event = events.items[at];
            covered_ns += open.count ? event.time_ns - previous_ns : 0;
            previous_ns = event.time_ns;
            begins += event.operation >= FIRST_SITE;
            if (event.operation >= FIRST_SITE)
                array_push(&open, (struct open_zone){event.time_ns, event.operation});
            else
                open.count -= open.count > 0;
        }
        assert_int_equal(block->count, begins);
        assert_int_equal(block->total, covered_ns);
        assert_int_equal(block->last_ns, previous_ns);
        assert_int_equal(block->open_zones, open.count);
    }
    assert_int_equal(events.count, expected->count);
    for (size_t i = 0; i < MIN(events.count, expected->count); i++) {
        assert_int_equal(events.items[i].operation, expected->items[i].operation);
        assert_int_equal(events.items[i].time_ns, expected->items[i].time_ns);
    }
    array_free(&events);
    array_free(&open);
    array_free(&restated);
}

static void zones_round_trip(void **state)
{
    (void)state;
    enum {
        TRACKS = 2,
        EVENTS = 100000
    };
    for (uint64_t seed = 0; seed < 12; seed++) {
        int64_t step_ns = (int64_t[]){1, 10, 1000}[seed / 4], end_ns = INT64_C(1000000000000000000);
        int fd = memory_file();
        struct writer *writer = writer_open(fd, "test", step_ns);
        struct zone_run runs[TRACKS];
        for (size_t i = 0; i < TRACKS; i++) {
            runs[i] = zone_run_make(seed + 5 * i, EVENTS);
            writer_add_track(writer, (struct track){0});
        }
        uint64_t random = seed;
        for (size_t at = 0, count; at < EVENTS; at += count) {
            count = 1 + random_magnitude(&random, 12);
            count = MIN(count, EVENTS - at);
            for (uint32_t i = 0; i < TRACKS; i++)
                writer_zones(writer, i + 1, runs[i].operations.items + at, runs[i].steps.items + at, count);
            /* Some files fill whole blocks; in others a second flush finds the tracks quiet. */
            while (seed % 5 && !random_below(&random, 4))
                assert_int_equal(writer_flush(writer, 0), 0);
        }
        assert_int_equal(writer_close(writer, end_ns), 0);

        struct capture *capture = open_capture(fd);
        for (uint32_t i = 0; i < TRACKS; i++) {
            zone_event_array expected = expected_zones(&runs[i], step_ns, end_ns);
            assert_zones(capture, i + 1, &expected);
            array_free(&expected);
            zone_run_free(&runs[i]);
        }
        assert_true(capture->is_complete && !capture->damaged_blocks);
        capture_close(capture);
        close(fd);
    }
}

static void assert_same_event(const struct event *event, const struct event *expected)
{
    assert_int_equal(event->kind, expected->kind);
    assert_int_equal(event->track, expected->track);
    assert_int_equal(event->time_ns, expected->time_ns);
    assert_int_equal(event->duration_ns, expected->duration_ns);
    assert_int_equal(event->subject, expected->subject);
    assert_int_equal(event->value, expected->value);
    assert_string_equal(event->text ? event->text : "", expected->text ? expected->text : "");
}

struct expectation {
    event_array events;
    size_t seen;
};

static void expect_next(void *context, const struct event *event)
{
    struct expectation *expected = context;
    assert_true(expected->seen < expected->events.count);
    assert_same_event(event, &expected->events.items[expected->seen++]);
}

static int by_time(const void *a, const void *b)
{
    return COMPARE(((const struct event *)a)->time_ns, ((const struct event *)b)->time_ns);
}

/* `serial` makes its time unique. */
static struct event random_event(uint64_t *random, uint64_t serial)
{
    static const enum event_kind kinds[] = {
        EVENT_MARK,    EVENT_PAUSE,      EVENT_RESUME,         EVENT_DROPPED,   EVENT_DROPPED_MARKS,
        EVENT_GARBLED, EVENT_STRAY_ENDS, EVENT_BAD_SPANS,      EVENT_STALL,     EVENT_INTEGER,
        EVENT_REAL,    EVENT_MESSAGE,    EVENT_ZONE_INTEGER,   EVENT_ZONE_REAL, EVENT_ZONE_TEXT,
        EVENT_FIBER,   EVENT_SPAN,       EVENT_UNFINISHED_SPAN};
    struct event event = {.kind = kinds[random_below(random, COUNT_OF(kinds))]};
    event.track = (uint32_t)random_below(random, 2);
    event.time_ns = (int64_t)(random_magnitude(random, 44) << 16 | serial);
    event.duration_ns = (int64_t)random_magnitude(random, 60);
    event.subject = (uint32_t)random_magnitude(random, event.kind == EVENT_MARK ? 1 : 24);
    event.value = random_magnitude(random, event.kind == EVENT_MARK ? 1 : 64);
    if (event.kind == EVENT_MESSAGE || event.kind == EVENT_ZONE_TEXT) {
        event.text = (const char *[]){"", "x", "gr\u00fc\u00dfe \"\n"}[random_below(random, 3)];
        event.text_bytes = (uint32_t)strlen(event.text);
    }
    return event;
}

static void events_of_every_kind_round_trip_in_any_order(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 4; seed++) {
        int fd = memory_file();
        struct writer *writer = writer_open(fd, "test", 10);
        struct expectation marks = {0}, gaps = {0}, notes = {0}, spans = {0};
        assert_int_equal(writer_text(writer, "loop"), 1);
        writer_add_track(writer, (struct track){0});
        for (uint64_t serial = 0, random = seed; serial < 30000; serial++) {
            struct event event = random_event(&random, serial);
            struct expectation *group = event.kind >= EVENT_SPAN      ? &spans
                                        : event.kind >= EVENT_INTEGER ? &notes
                                        : event.kind >= EVENT_PAUSE   ? &gaps
                                                                      : &marks;
            array_push(&group->events, event);
            writer_event(writer, &event);
            if (seed % 2 && !random_below(&random, 500))
                writer_flush(writer, 0);
        }
        assert_int_equal(writer_close(writer, 0), 0);

        struct capture *capture = open_capture(fd);
        assert_int_equal(capture->marks.count, marks.events.count);
        array_each (written, &marks.events) {
            struct mark mark = capture->marks.items[marks.seen++];
            assert_true(mark.time_ns == written->time_ns && mark.track == written->track &&
                        mark.source == written->value);
            assert_string_equal(capture_text(capture, mark.name), written->subject ? "loop" : "");
        }
        array_each (gap, &capture->gaps)
            expect_next(&gaps, gap);
        array_sort(&notes.events, by_time);
        array_sort(&spans.events, by_time);
        capture_visit_notes(capture, 0, TIME_LIMIT_NS, expect_next, &notes);
        capture_visit_spans(capture, 0, TIME_LIMIT_NS, expect_next, &spans);
        struct expectation *groups[] = {&marks, &gaps, &notes, &spans};
        for (size_t i = 0; i < COUNT_OF(groups); i++) {
            assert_int_equal(groups[i]->seen, groups[i]->events.count);
            array_free(&groups[i]->events);
        }
        assert_int_equal(capture->damaged_blocks, 0);
        capture_close(capture);
        close(fd);
    }
}

static void a_follower_sees_an_open_span_until_it_is_closed(void **state)
{
    (void)state;
    int fd = memory_file();
    struct writer *writer = writer_open(fd, "test", 10);
    uint32_t track = writer_add_track(writer, (struct track){.kind = TRACK_ASYNC});
    writer_event(writer, &(struct event){EVENT_SPAN_OPENED, track, .time_ns = 5, .subject = 2, .value = 7});
    writer_flush(writer, 100);
    struct capture *capture = open_capture(fd);
    struct event span = {EVENT_UNFINISHED_SPAN, track, 5, 95, .subject = 2, .value = 7};
    struct expectation expected = {.events = {&span, 1, 1}};
    capture_visit_spans(capture, 0, TIME_LIMIT_NS, expect_next, &expected);
    assert_true(expected.seen == 1 && !capture->is_complete);

    span = (struct event){EVENT_SPAN, track, 5, 120, .subject = 2};
    writer_event(writer, &(struct event){EVENT_SPAN_CLOSED, .time_ns = 125, .value = 7});
    writer_event(writer, &span);
    writer_close(writer, 200);
    assert_true(capture_update(capture, 100) > 0);
    expected.seen = 0;
    capture_visit_spans(capture, 0, TIME_LIMIT_NS, expect_next, &expected);
    assert_true(expected.seen == 1 && capture->is_complete);
    capture_close(capture);
    close(fd);
}

static void definitions_round_trip(void **state)
{
    (void)state;
    enum {
        SITES = 70000
    };
    int fd = memory_file();
    struct writer *writer = writer_open(fd, "test", 10);
    char name[16];
    for (uint32_t i = 0; i < 2 * SITES; i++) {
        snprintf(name, sizeof name, "zone %u", i % SITES);
        struct site site = {writer_text(writer, name), .line = ~(i % SITES)};
        site.file = writer_text(writer, "a.c");
        site.category = writer_text(writer, i % 2 ? "odd" : "");
        assert_int_equal(writer_site(writer, site), FIRST_SITE + i % SITES);
    }
    writer_property(writer, "title", "old");
    writer_property(writer, "title", "new");
    uint32_t id = writer_add_track(writer, (struct track){TRACK_FIBER, 3, 0, NO_NUMBER, .start_ns = 4});
    writer_rename_track(writer, id, writer_text(writer, "renamed"));
    writer_end_track(writer, id, 9);
    assert_int_equal(writer_close(writer, 50), 0);

    struct capture *capture = open_capture(fd);
    for (uint32_t i = 0; i < SITES; i++) {
        snprintf(name, sizeof name, "zone %u", i);
        struct site site = capture_site(capture, FIRST_SITE + i);
        assert_string_equal(capture_text(capture, site.name), name);
        assert_string_equal(capture_text(capture, site.file), "a.c");
        assert_string_equal(capture_text(capture, site.category), i % 2 ? "odd" : "");
        assert_int_equal(site.line, ~i);
    }
    assert_string_equal(capture_property(capture, "title"), "new");
    struct track track = capture->tracks.items[id].is;
    assert_true(track.kind == TRACK_FIBER && track.process == 3 && !track.pid && track.tid == NO_NUMBER);
    assert_true(track.start_ns == 4 && track.end_ns == 9 && track.has_ended);
    assert_string_equal(capture_text(capture, track.name), "renamed");
    capture_close(capture);
    close(fd);
}

static void a_text_larger_than_a_block_is_cut(void **state)
{
    (void)state;
    int fd = memory_file();
    struct writer *writer = writer_open(fd, "test", 10);
    char *huge = memset(memory_zeroed(BLOCK_PAYLOAD_LIMIT, 1), 'x', BLOCK_PAYLOAD_LIMIT);
    uint32_t id = writer_string(writer, huge, BLOCK_PAYLOAD_LIMIT);
    free(huge);
    assert_int_equal(writer_close(writer, 0), 0);
    struct capture *capture = open_capture(fd);
    assert_int_equal(strlen(capture_text(capture, capture_text_of_string(capture, id))), TEXT_LIMIT);
    capture_close(capture);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(zones_round_trip),
        cmocka_unit_test(events_of_every_kind_round_trip_in_any_order),
        cmocka_unit_test(a_follower_sees_an_open_span_until_it_is_closed),
        cmocka_unit_test(definitions_round_trip),
        cmocka_unit_test(a_text_larger_than_a_block_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
