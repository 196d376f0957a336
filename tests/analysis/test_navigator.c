/* The navigator's rules, through its public functions, on a capture that grows between the steps. */
#include "analysis/navigator/navigator.h"
#include "judder-kit.h"
#include "support/unit.h"

#include <unistd.h>

enum {
    THREADS = 3,
    MS = 1000000,
};

struct rig {
    int fd;
    struct writer *writer;
    uint32_t main, other;
    int64_t now_ns;
    struct judder_navigator *navigator;
};

static uint32_t add_track(struct writer *writer, enum track_kind kind, const char *name)
{
    return writer_add_track(writer, (struct track){kind, 1, 7, 8, .name = writer_text(writer, name)});
}

static uint32_t site_named(struct writer *writer, const char *name)
{
    return writer_site(writer, (struct site){.name = writer_text(writer, name)});
}

static void zone_event(struct writer *writer, uint32_t track, const char *name, int64_t time_ns)
{
    writer_zones(writer, track, &(uint32_t){name ? site_named(writer, name) : ZONE_END}, &time_ns, 1);
}

static int open_rig(void **state)
{
    struct rig *rig = *state = memory_zeroed(1, sizeof *rig);
    rig->fd = memory_file();
    rig->writer = writer_open(rig->fd, "capture", 1);
    rig->main = add_track(rig->writer, TRACK_THREAD, "main");
    rig->other = add_track(rig->writer, TRACK_THREAD, "other");
    writer_event(rig->writer, &(struct event){.kind = EVENT_MARK, .track = rig->main});
    writer_flush(rig->writer, 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", rig->fd);
    return judder_navigator_open(&rig->navigator, path, NULL);
}

static int close_rig(void **state)
{
    struct rig *rig = *state;
    judder_navigator_free(rig->navigator);
    writer_free(rig->writer);
    close(rig->fd);
    free(rig);
    return 0;
}

/* Each is a flush of three blocks. Its zone `work` takes its second half. */
static void write_frames(struct rig *rig, size_t count, int64_t duration_ns)
{
    for (; count; count--) {
        zone_event(rig->writer, rig->main, "work", rig->now_ns + duration_ns / 2);
        zone_event(rig->writer, rig->main, NULL, rig->now_ns += duration_ns);
        writer_event(rig->writer,
                     &(struct event){.kind = EVENT_MARK, .track = rig->main, .time_ns = rig->now_ns});
        writer_flush(rig->writer, rig->now_ns);
    }
}

static void add_frames(struct rig *rig, size_t count, int64_t duration_ms)
{
    write_frames(rig, count, duration_ms * MS);
    while (judder_navigator_update(rig->navigator) > 0)
        continue;
}

#define assert_at(rig, mode, index, count)                                   \
    do {                                                                     \
        assert_int_equal(judder_navigator_mode((rig)->navigator), mode);     \
        assert_int_equal(judder_navigator_index((rig)->navigator), index);   \
        assert_int_equal(judder_navigator_count((rig)->navigator), (count)); \
    } while (0)

static void test_no_move_finds_a_frame_where_there_is_none(void **state)
{
    struct rig *rig = *state;
    void (*const moves[])(struct judder_navigator *) = {
        judder_navigator_next,        judder_navigator_previous,   judder_navigator_pause,
        judder_navigator_go_to_worst, judder_navigator_next_spike, judder_navigator_previous_spike};
    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        judder_navigator_resume(rig->navigator);
        assert_at(rig, JUDDER_MODE_NEWEST, SIZE_MAX, 0);
        moves[i](rig->navigator);
        moves[i](rig->navigator);
        assert_at(rig, JUDDER_MODE_MANUAL, SIZE_MAX, 0);
    }
    judder_navigator_go(rig->navigator, 3);
    assert_null(judder_navigator_thread(rig->navigator, 0));
    assert_int_equal(judder_navigator_duration_ns(rig->navigator, 0), -1);
    add_frames(rig, 5, 10);
    assert_at(rig, JUDDER_MODE_MANUAL, 0, 5);
}

static void test_pause_holds_while_data_arrives_and_resume_follows(void **state)
{
    struct rig *rig = *state;
    add_frames(rig, 3, 10);
    assert_at(rig, JUDDER_MODE_NEWEST, 2, 3);
    judder_navigator_pause(rig->navigator);
    add_frames(rig, 2, 10);
    assert_at(rig, JUDDER_MODE_MANUAL, 2, 5);
    judder_navigator_pause(rig->navigator);
    assert_at(rig, JUDDER_MODE_MANUAL, 2, 5);
    judder_navigator_resume(rig->navigator);
    assert_at(rig, JUDDER_MODE_NEWEST, 4, 5);
    add_frames(rig, 1, 10);
    assert_at(rig, JUDDER_MODE_NEWEST, 5, 6);
}

static void test_steps_first_pause_and_then_clamp(void **state)
{
    struct rig *rig = *state;
    add_frames(rig, 3, 10);
    for (size_t i = 0; i < 4; i++) {
        judder_navigator_previous(rig->navigator);
        assert_at(rig, JUDDER_MODE_MANUAL, ((size_t[]){2, 1, 0, 0}[i]), 3);
    }
    for (size_t i = 0; i < 3; i++) {
        judder_navigator_next(rig->navigator);
        assert_at(rig, JUDDER_MODE_MANUAL, ((size_t[]){1, 2, 2}[i]), 3);
    }
    judder_navigator_resume(rig->navigator);
    judder_navigator_next(rig->navigator);
    add_frames(rig, 1, 10);
    assert_at(rig, JUDDER_MODE_MANUAL, 2, 4);
}

static void test_going_clamps_and_the_worst_is_that_so_far(void **state)
{
    struct rig *rig = *state;
    add_frames(rig, 300, 10);
    judder_navigator_go(rig->navigator, SIZE_MAX);
    add_frames(rig, 1, 30);
    assert_at(rig, JUDDER_MODE_MANUAL, 299, 301);
    add_frames(rig, 300, 10);
    add_frames(rig, 1, 30);
    judder_navigator_resume(rig->navigator);
    judder_navigator_go_to_worst(rig->navigator);
    assert_at(rig, JUDDER_MODE_MANUAL, 300, 602);
    add_frames(rig, 1, 31);
    assert_at(rig, JUDDER_MODE_MANUAL, 300, 603);
    judder_navigator_go_to_worst(rig->navigator);
    assert_at(rig, JUDDER_MODE_MANUAL, 602, 603);

    judder_navigator_go(rig->navigator, 7);
    judder_navigator_previous_spike(rig->navigator);
    assert_at(rig, JUDDER_MODE_MANUAL, 7, 603);
    for (size_t i = 0; i < 4; i++) {
        (i < 3 ? judder_navigator_next_spike : judder_navigator_previous_spike)(rig->navigator);
        assert_at(rig, JUDDER_MODE_MANUAL, ((size_t[]){300, 601, 602, 601}[i]), 603);
    }
}

static void test_an_update_takes_no_more_than_its_limit(void **state)
{
    struct rig *rig = *state;
    add_frames(rig, 1, 10);
    write_frames(rig, 200, MS);
    assert_int_equal(judder_navigator_update(rig->navigator), 256);
    judder_navigator_set_block_limit(rig->navigator, 8);
    for (size_t left = 600 - 256; left; left -= 8) {
        size_t before = judder_navigator_count(rig->navigator);
        assert_int_equal(judder_navigator_update(rig->navigator), 8);
        assert_in_range(judder_navigator_count(rig->navigator) - before, 2, 3);
    }
    assert_int_equal(judder_navigator_update(rig->navigator), 0);
    assert_at(rig, JUDDER_MODE_NEWEST, 200, 201);
}

static int set_frames(struct rig *rig, const char *option, const char *value)
{
    struct judder_query *query = judder_query_new();
    assert_int_equal(judder_query_set(query, option, value), 0);
    int rc = judder_navigator_set_frames(rig->navigator, query);
    judder_query_free(query);
    return rc;
}

static void test_what_a_frame_is_changes_at_any_time(void **state)
{
    struct rig *rig = *state;
    assert_int_equal(set_frames(rig, "frame-zone", "work"), 0);
    add_frames(rig, 6, 10);
    assert_int_equal(judder_navigator_duration_ns(rig->navigator, 5), 5 * MS);
    judder_navigator_go(rig->navigator, 3);
    assert_int_equal(judder_navigator_set_frames(rig->navigator, NULL), 0);
    assert_at(rig, JUDDER_MODE_MANUAL, 3, 6);
    assert_int_equal(judder_navigator_start_ns(rig->navigator, 3), 30 * MS);

    writer_finish(rig->writer, rig->now_ns);
    judder_navigator_update(rig->navigator);
    assert_true(set_frames(rig, "frame-zone", "wrok") < 0);
    assert_non_null(strstr(judder_last_error(), "it has: work"));
    assert_at(rig, JUDDER_MODE_MANUAL, 3, 6);
}

static void assert_zone(const struct judder_view_zone *zone, const char *name, uint32_t depth,
                        int64_t duration_ms, int64_t in_frame_ms, bool is_unfinished)
{
    assert_string_equal(zone->name, name);
    assert_int_equal(zone->depth, depth);
    assert_int_equal(zone->duration_ns, duration_ms * MS);
    assert_int_equal(zone->in_frame_ns, in_frame_ms * MS);
    assert_int_equal(zone->is_unfinished, is_unfinished);
}

static void test_the_view_has_each_threads_zones_values_and_messages(void **state)
{
    struct rig *rig = *state;
    struct writer *writer = rig->writer;
    struct judder_navigator *navigator = rig->navigator;
    zone_event(writer, rig->other, "load", 5 * MS);
    add_frames(rig, 1, 10);
    zone_event(writer, rig->other, "read", 12 * MS);
    zone_event(writer, rig->other, NULL, 13 * MS);
    for (int64_t ms = 9; ms <= 20; ms += ms == 9 ? 1 : 10)
        writer_event(writer, &(struct event){EVENT_INTEGER, rig->main, ms * MS, 0,
                                             writer_text(writer, "enemies"), .value = (uint64_t)-ms});
    writer_event(writer, &(struct event){EVENT_MESSAGE, rig->other, 14 * MS, 0, 0, 4, 2, "oops"});
    add_frames(rig, 1, 10);
    assert_zone(judder_navigator_zone(navigator, 1, 0), "load", 1, 15, 10, true);

    judder_navigator_pause(navigator);
    for (int i = 0; i < 40; i++) {
        zone_event(writer, rig->other, "later", rig->now_ns);
        zone_event(writer, rig->other, NULL, rig->now_ns + 1);
        add_frames(rig, 1, 10);
    }
    zone_event(writer, rig->other, NULL, 425 * MS);
    add_frames(rig, 1, 10);
    const struct judder_view_thread *first = judder_navigator_thread(navigator, 0),
                                    *second = judder_navigator_thread(navigator, 1);
    assert_string_equal(first->name, "main");
    assert_memory_equal(&first->zone_count, ((size_t[]){1, 1, 0}), 3 * sizeof(size_t));
    assert_memory_equal(&second->zone_count, ((size_t[]){2, 0, 1}), 3 * sizeof(size_t));
    assert_zone(judder_navigator_zone(navigator, 0, 0), "work", 1, 5, 5, false);
    assert_zone(judder_navigator_zone(navigator, 1, 0), "load", 1, 420, 10, false);
    assert_zone(judder_navigator_zone(navigator, 1, 1), "read", 2, 1, 1, false);
    assert_string_equal(judder_navigator_value(navigator, 0, 0)->name, "enemies");
    assert_int_equal(judder_navigator_value(navigator, 0, 0)->integer, -10);
    assert_string_equal(judder_navigator_message(navigator, 1, 0)->text, "oops");
    assert_int_equal(judder_navigator_message(navigator, 1, 0)->level, 2);
    assert_null(judder_navigator_zone(navigator, 1, 2));
    assert_null(judder_navigator_thread(navigator, 2));
}

static void write_at_random(struct writer *writer, uint64_t *seed, bool has_marks, bool has_spans)
{
    uint32_t spans = add_track(writer, TRACK_SPANS, "spans"), depths[THREADS] = {0};
    for (int i = 0; i < THREADS; i++)
        add_track(writer, TRACK_THREAD, "thread");
    int64_t now_ns = 0;
    for (int round = 0; round < 3000; round++) {
        now_ns += (int64_t)random_below(seed, random_below(seed, 40) ? MS : 40 * MS);
        uint32_t thread = (uint32_t)random_below(seed, 1 + MIN(round / 300, THREADS - 1)),
                 lot = (uint32_t)random_below(seed, 100);
        int64_t length_ns = (int64_t)random_below(seed, (uint64_t)MIN(now_ns, 30 * MS) + 1);
        struct event event = {.track = spans + 1 + thread, .time_ns = now_ns},
                     past = {EVENT_SPAN, spans, now_ns - length_ns, length_ns,
                             .subject = site_named(writer, "frame")};
        if (lot < 55) {
            bool begins = !depths[thread] || (depths[thread] < 3 && lot % 2);
            depths[thread] += begins ? 1 : -1u;
            zone_event(writer, event.track, !begins ? NULL : lot % 3 ? "frame" : "work", now_ns);
        } else if (lot < 90 && has_marks) {
            event.value = round < 100 ? MARK_PRESENT : MARK_PROBE;
            writer_event(writer, lot % 4 || round < 2500
                                     ? &event
                                     : &(struct event){EVENT_MARK, event.track, past.time_ns, length_ns,
                                                       .value = MARK_CALL});
        } else if (lot < 91 && has_marks) {
            event.kind =
                (enum event_kind[]){EVENT_PAUSE, EVENT_RESUME, EVENT_RESUME, EVENT_DROPPED_MARKS}[round % 4];
            writer_event(writer, &event);
        } else if (lot < 94 && has_spans) {
            writer_event(writer, &past);
        } else if (lot >= 94) {
            writer_flush(writer, now_ns);
        }
    }
    writer_finish(writer, now_ns);
}

static void assert_like_fresh(const struct navigator *navigator)
{
    struct navigator fresh = {.capture = navigator->capture};
    assert_int_equal(navigator_set_query(&fresh, navigator->query, INT64_MAX), 0);
    assert_int_equal(navigator->frames.all.count, fresh.frames.all.count);
    assert_int_equal(navigator->frames.left_out, fresh.frames.left_out);
    size_t worst = SIZE_MAX, spikes = 0;
    for (size_t at = 0; at < fresh.frames.all.count; at++) {
        const struct frame *frame = &fresh.frames.all.items[at];
        assert_memory_equal(&navigator->frames.all.items[at], frame,
                            offsetof(struct frame, track) + sizeof frame->track);
        assert_int_equal(navigator->landmarks.is_spike.items[at], fresh.landmarks.is_spike.items[at]);
        worst = !at || frame->duration_ns > fresh.frames.all.items[worst].duration_ns ? at : worst;
        spikes += fresh.landmarks.is_spike.items[at];
    }
    assert_int_equal(navigator_worst(navigator), worst);
    assert_int_equal(navigator->landmarks.spike_count, spikes);
    navigator_free(&fresh);
}

static void test_updates_give_the_frames_of_a_fresh_reading(void **state)
{
    (void)state;
    const struct query queries[] = {
        {0}, {.frame_thread = "all"}, {.frame_depth = 2}, {.frame_zone = "frame"}, {.lockstep = true}};
    for (uint64_t round = 0; round < 3 * COUNT_OF(queries); round++) {
        uint64_t seed = round;
        int fd = memory_file();
        struct writer *writer = writer_open(fd, "capture", 1);
        writer_flush(writer, 0);
        struct navigator navigator = {.capture = open_capture(fd)};
        assert_int_equal(navigator_set_query(&navigator, &queries[round / 3], 1), 0);
        write_at_random(writer, &seed, round % 3 != 2, round % 3 != 1);
        while (!navigator.capture->is_complete || navigator.frames.has_backlog) {
            navigator_update(&navigator, 1 + (int)random_below(&seed, 12), 1 + random_below(&seed, 2000));
            if (!navigator.frames.has_backlog)
                assert_like_fresh(&navigator);
        }
        assert_in_range(navigator.frames.all.count, 10, 3000);
        navigator_free(&navigator);
        capture_close(navigator.capture);
        writer_free(writer);
        close(fd);
    }
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, open_rig, close_rig)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(test_no_move_finds_a_frame_where_there_is_none),
        RIGGED(test_pause_holds_while_data_arrives_and_resume_follows),
        RIGGED(test_steps_first_pause_and_then_clamp),
        RIGGED(test_going_clamps_and_the_worst_is_that_so_far),
        RIGGED(test_an_update_takes_no_more_than_its_limit),
        RIGGED(test_what_a_frame_is_changes_at_any_time),
        RIGGED(test_the_view_has_each_threads_zones_values_and_messages),
        cmocka_unit_test(test_updates_give_the_frames_of_a_fresh_reading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
