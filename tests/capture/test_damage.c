/* Damage anywhere in a file is counted, costs only the frames near it, and never makes a false one. */
#include "analysis/frames/frames.h"
#include "support/unit.h"

#include <unistd.h>

enum {
    FRAME_NS = 1000,
    MARKS_PER_FLUSH = 5,
    FLUSHES = 12,
    FRAMES = MARKS_PER_FLUSH * FLUSHES - 1,
    FILE_BYTES = 8192,
};

static uint8_t sound[FILE_BYTES];
static size_t sound_bytes;

static int write_steady_frames(void **state)
{
    (void)state;
    int fd = memory_file();
    struct writer *writer = writer_open(fd, "test", 10);
    uint32_t track = writer_add_track(writer, (struct track){0});
    for (int64_t mark = 1; mark <= FRAMES + 1; mark++) {
        writer_event(writer, &(struct event){EVENT_MARK, track, .time_ns = mark * FRAME_NS});
        writer_event(writer, &(struct event){EVENT_INTEGER, track, .time_ns = mark * FRAME_NS});
        if (mark % MARKS_PER_FLUSH == 0)
            writer_flush(writer, mark * FRAME_NS + FRAME_NS / 2);
    }
    writer_close(writer, (FRAMES + 2) * FRAME_NS);
    sound_bytes = (size_t)pread(fd, sound, sizeof sound, 0);
    close(fd);
    return sound_bytes < sizeof sound ? 0 : -1;
}

struct outcome {
    size_t frames, damaged_blocks;
    bool is_complete;
};

static struct outcome read_frames(const uint8_t *bytes, size_t length)
{
    int fd = memory_file();
    assert_int_equal(write(fd, bytes, length), length);
    struct capture *capture = open_capture(fd);
    struct frames frames = {0};
    if (capture->marks.count)
        assert_int_equal(frames_from_marks(&frames, capture, &(struct query){0}, NULL), 0);
    array_each (frame, &frames.all)
        assert_int_equal(frame->duration_ns, FRAME_NS);
    struct outcome outcome = {frames.all.count, capture->damaged_blocks, capture->is_complete};
    frames_free(&frames);
    capture_close(capture);
    close(fd);
    return outcome;
}

static void any_changed_byte_costs_one_block(void **state)
{
    (void)state;
    uint8_t bytes[FILE_BYTES];
    struct block block;
    for (size_t start = FILE_HEADER_BYTES, end; start < sound_bytes; start = end) {
        assert_true(block_decode_header(sound + start, &block));
        end = start + BLOCK_HEADER_BYTES + block.payload_bytes;
        for (size_t at = start; at < end; at++) {
            memcpy(bytes, sound, sound_bytes);
            bytes[at] ^= 0x10;
            struct outcome outcome = read_frames(bytes, sound_bytes);
            assert_int_equal(outcome.damaged_blocks, 1);
            assert_int_equal(outcome.is_complete, block.type != BLOCK_END);
            if (at < start + BLOCK_HEADER_BYTES)
                assert_in_range(outcome.frames, FRAMES - 2 * MARKS_PER_FLUSH - 1, FRAMES);
            else if (block.type == BLOCK_MARKS)
                assert_in_range(outcome.frames, FRAMES - MARKS_PER_FLUSH - 1, FRAMES - MARKS_PER_FLUSH);
            else
                assert_int_equal(outcome.frames, FRAMES);
        }
    }
}

/* A cut that moves one header to the place of another looks like damage to one block, or like none. */
static bool is_seamless(size_t at, size_t run)
{
    for (size_t from = at - MIN(at, BLOCK_HEADER_BYTES); from + run + 4 <= sound_bytes; from++) {
        if (memcmp(sound + from, BLOCK_SYNC, 4) != 0)
            continue;
        bool is_replaced = !memcmp(sound + from + run, BLOCK_SYNC, 4);
        if (is_replaced || from >= at)
            return is_replaced;
    }
    return false;
}

static void runs_that_are_zeroed_or_missing_make_no_false_frame(void **state)
{
    (void)state;
    uint8_t bytes[FILE_BYTES];
    for (uint64_t seed = 0; seed < 4000; seed++) {
        uint64_t random = seed;
        size_t length = sound_bytes, run = 4 + random_magnitude(&random, 10);
        size_t at = FILE_HEADER_BYTES + random_below(&random, length - FILE_HEADER_BYTES - run);
        memcpy(bytes, sound, length);
        if (seed % 2)
            memset(bytes + at, 0, run);
        else
            memmove(bytes + at, bytes + at + run, (length -= run) - at);
        if (seed % 2 || !is_seamless(at, run))
            assert_in_range(read_frames(bytes, length).frames, FRAMES / 4, FRAMES);
    }
}

static void a_file_cut_anywhere_keeps_its_whole_blocks(void **state)
{
    (void)state;
    size_t marks = 0;
    struct block block;
    for (size_t start = FILE_HEADER_BYTES, end; start < sound_bytes; start = end) {
        assert_true(block_decode_header(sound + start, &block));
        end = start + BLOCK_HEADER_BYTES + block.payload_bytes;
        for (size_t length = start; length < end; length++) {
            struct outcome outcome = read_frames(sound, length);
            assert_int_equal(outcome.frames, marks ? marks - 1 : 0);
            assert_false(outcome.is_complete || outcome.damaged_blocks);
        }
        marks += block.type == BLOCK_MARKS ? block.count : 0;
    }
    assert_int_equal(marks, FRAMES + 1);
}

static void a_block_of_an_unknown_type_is_skipped_quietly(void **state)
{
    (void)state;
    uint8_t bytes[FILE_BYTES + BLOCK_HEADER_BYTES + 3];
    uint8_t *header = mempcpy(bytes, sound, FILE_HEADER_BYTES);
    block_encode_header(
        &(struct block){.type = 999, .payload_bytes = 3, .payload_check = block_check("new", 3)}, header);
    uint8_t *rest = mempcpy(header + BLOCK_HEADER_BYTES, "new", 3);
    uint8_t *end = mempcpy(rest, sound + FILE_HEADER_BYTES, sound_bytes - FILE_HEADER_BYTES);
    struct outcome outcome = read_frames(bytes, (size_t)(end - bytes));
    assert_true(outcome.frames == FRAMES && outcome.is_complete && !outcome.damaged_blocks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_changed_byte_costs_one_block),
        cmocka_unit_test(runs_that_are_zeroed_or_missing_make_no_false_frame),
        cmocka_unit_test(a_file_cut_anywhere_keeps_its_whole_blocks),
        cmocka_unit_test(a_block_of_an_unknown_type_is_skipped_quietly),
    };
    return cmocka_run_group_tests(tests, write_steady_frames, NULL);
}
