/* The summaries of blocks give exactly what their zones give. Each test compares a capture with a copy that
 * has none, as release 0.2.0 would have written it. */
#include "support/same_stats.h"

#include "capture/codec/zone_summary.h"

#include <unistd.h>

enum {
    THREADS = 2,
    NAMES = 5,
    STEP_NS = 10,
    STRETCHES = 12,
};

struct program {
    uint64_t random;
    int fd;
    struct writer *writer;
    uint32_t sites[NAMES];
    int64_t now[THREADS + 1]; /* in steps */
    uint32_t depths[THREADS + 1];
    uint64_t wide_one_in, names;
    unsigned delta_bits;
    bool has_cuts, is_slow;
};

static uint32_t pick(struct program *program, uint64_t limit)
{
    return (uint32_t)random_below(&program->random, limit);
}

static void add(struct program *program, uint32_t track, uint32_t operation)
{
    int64_t delta = (int64_t)random_magnitude(&program->random, program->delta_bits);
    if (program->is_slow)
        delta = 254 - delta % 2;
    program->now[track] += pick(program, program->wide_one_in) ? delta : 254 + pick(program, 3) * delta;
    program->depths[track] += operation >= FIRST_SITE ? 1 : -1;
    writer_zones(program->writer, track, &operation, &program->now[track], 1);
}

static uint32_t next_operation(struct program *program, uint32_t depth, uint32_t deepest)
{
    if (pick(program, deepest) >= depth)
        return program->sites[pick(program, program->names)];
    return program->has_cuts && !pick(program, 50) ? ZONE_CUT : ZONE_END;
}

/* Its rounds are up to a little more than the longest that are summed side by side, and few of them stray. */
static void add_loop(struct program *program, uint32_t track)
{
    u32_array round = {0};
    uint32_t length = pick(program, 12) ? 1 + pick(program, 40) : 245 + pick(program, 15);
    uint32_t wrapped = pick(program, 2); /* in one zone, which lasts as long as the round */
    for (uint32_t depth = 0; depth || round.count < length;) {
        array_push(&round, ZONE_END);
        if (round.count <= length)
            *array_last(&round) = next_operation(program, depth - MIN(depth, wrapped), 2 - wrapped);
        depth += *array_last(&round) >= FIRST_SITE ? 1 : -1;
    }
    for (size_t left = 20 + pick(program, 2000 / round.count + 20); left; left--) {
        if (!pick(program, 200))
            round.items[0] = program->sites[pick(program, NAMES)];
        array_each (operation, &round)
            add(program, track, *operation);
    }
    array_free(&round);
}

static void start(struct program *program, uint64_t seed)
{
    static const char *const names[NAMES] = {"a", "b", "/x/y", "a", "c"};
    *program = (struct program){seed, memory_file(), .has_cuts = seed % 3 == 0, .is_slow = seed % 7 == 0};
    struct writer *writer = program->writer = writer_open(program->fd, "test", STEP_NS);
    program->wide_one_in = seed % 4 ? 20000 : 30;
    program->delta_bits = 1 + pick(program, 7);
    for (uint32_t track = 1; track <= THREADS; track++)
        writer_add_track(writer, (struct track){TRACK_THREAD, .tid = track,
                                                .name = writer_text(writer, track == 1 ? "main" : "other")});
    for (uint32_t i = 0; i < NAMES; i++) {
        /* Two sites may differ in their high byte alone, or be wide. */
        uint32_t unused = seed % 5 == 1 && i == 1 ? 255 : seed % 20 == 2 && i == 1 ? 1 << 16 : 0;
        for (; unused; unused--)
            writer_site(writer, (struct site){writer_text(writer, "unused"), .line = unused});
        program->sites[i] =
            writer_site(writer, (struct site){writer_text(writer, names[i]), writer_text(writer, "f.c"),
                                              writer_text(writer, i % 2 ? "fast" : "slow"), i + 1});
    }
    writer_event(writer, &(struct event){.kind = EVENT_MARK, .track = 1});
}

static int64_t catch_up(struct program *program)
{
    return STEP_NS * (program->now[1] = program->now[2] = MAX(program->now[1], program->now[2]));
}

/* Gives each thread a block. Frames end inside blocks, on their edges, or many blocks later. */
static void add_stretch(struct program *program, bool ends_frame)
{
    for (uint32_t track = 1; track <= THREADS; track++) {
        for (uint32_t parts = 1 + pick(program, 2); parts; parts--) {
            program->names = 1 + pick(program, NAMES);
            for (uint64_t left = random_magnitude(&program->random, 4); left; left--)
                add(program, track, next_operation(program, program->depths[track], 3));
            add_loop(program, track);
            if (track == 1 && (ends_frame || !pick(program, 8)))
                writer_event(program->writer,
                             &(struct event){EVENT_MARK, 1, .time_ns = STEP_NS * program->now[1]});
        }
    }
    int64_t now_ns = catch_up(program);
    if (program->has_cuts && !pick(program, 6)) {
        writer_set_paused(program->writer, true, now_ns);
        writer_set_paused(program->writer, false, now_ns);
        memset(program->depths, 0, sizeof program->depths);
    }
    writer_flush(program->writer, now_ns);
}

/* Some are left as by a recorder that was killed, with zones open. */
static int write_capture(struct program *program, uint64_t seed)
{
    start(program, seed);
    for (int stretch = 0; stretch < STRETCHES; stretch++)
        add_stretch(program, stretch % 4 == 0);
    if (seed % 2)
        writer_close(program->writer, catch_up(program));
    else
        writer_free(program->writer);
    return program->fd;
}

typedef void block_change(struct block *block, byte_array *columns, uint64_t *random);

/* Returns a copy in which each block of zones that has a summary is changed, and sealed again. */
static int rewrite(int fd, block_change *change, uint64_t random)
{
    byte_array file = {0}, copy = {0}, payload = {0};
    struct block_contents contents = {0};
    array_extend(&file, (size_t)lseek(fd, 0, SEEK_END));
    assert_int_equal(pread(fd, file.items, file.count, 0), file.count);
    bytes_append(&copy, file.items, FILE_HEADER_BYTES);
    for (const uint8_t *at = file.items + FILE_HEADER_BYTES; at < file.items + file.count;) {
        struct block block;
        uint8_t header[BLOCK_HEADER_BYTES];
        assert_true(block_decode_header(at, &block));
        assert_true(block_unpack(&contents, at + BLOCK_HEADER_BYTES, block.payload_bytes));
        at += BLOCK_HEADER_BYTES + block.payload_bytes;
        if (block.type == BLOCK_ZONES && contents.columns[ZONES_SUMMARY].count)
            change(&block, contents.columns, &random);
        payload.count = 0;
        for (const byte_array *column = contents.columns; column < contents.columns + BLOCK_COLUMNS;
             column++) {
            bytes_put(&payload, column->count);
            bytes_put_run(&payload, column->items, column->count);
        }
        block.payload_bytes = (uint32_t)payload.count;
        block.payload_check = block_check(payload.items, payload.count);
        block_encode_header(&block, header);
        bytes_append(&copy, header, sizeof header);
        bytes_append(&copy, payload.items, payload.count);
    }
    int copy_fd = memory_file();
    assert_int_equal(write(copy_fd, copy.items, copy.count), copy.count);
    array_free(&file);
    array_free(&copy);
    array_free(&payload);
    block_contents_free(&contents);
    return copy_fd;
}

static void drop_summary(struct block *block, byte_array *columns, uint64_t *random)
{
    (void)block, (void)random;
    columns[ZONES_SUMMARY].count = 0;
}

static struct capture *open_changed(int fd, block_change *change, uint64_t seed)
{
    int copy = rewrite(fd, change, seed);
    struct capture *capture = open_capture(copy);
    close(copy);
    return capture;
}

static void choose_time(uint64_t *random, struct query *query, const struct capture *capture)
{
    int64_t edges[2];
    for (size_t i = 0; i < COUNT_OF(edges); i++) {
        const block_array *blocks = &capture->tracks.items[1 + random_below(random, THREADS)].zone_blocks;
        const struct block *block =
            &blocks->items[(i * blocks->count + random_below(random, blocks->count)) / 2];
        edges[i] = (random_below(random, 2) ? block->first_ns : block->last_ns) +
                   (int64_t)random_below(random, 3) - 1;
    }
    query->start_ns = MAX(edges[0], 0);
    query->end_ns = edges[1];
    sprintf(options + strlen(options), " --time %lldns-%lldns", (long long)edges[0], (long long)edges[1]);
}

static void make_query(uint64_t *random, struct query *query, const struct capture *capture)
{
    options[0] = 0;
    CHOOSE("view", "flat", "tree", "tree", "bottom-up", "callers", "lines", "stacks", "objects");
    CHOOSE("by", NULL, "thread", "thread", "frame", "category");
    if (query->view == VIEW_CALLERS)
        CHOOSE("name", "a", "b");
    CHOOSE("columns", NULL, NULL, NULL, "+frame_max,frame_self_p50,frame_count_mean", "all");
    CHOOSE("frames", NULL, NULL, NULL, "0-", "0-1");
    CHOOSE("slower-than", NULL, NULL, NULL, NULL, "500us");
    CHOOSE("thread", NULL, NULL, NULL, "main");
    CHOOSE("category", NULL, NULL, NULL, "fast");
    CHOOSE("hide", NULL, NULL, "b");
    CHOOSE("depth", NULL, NULL, "2");
    if (capture && !random_below(random, 3))
        choose_time(random, query, capture);
}

/* The plain side is one job, which cuts no block but where the selection does. */
static size_t assert_same(struct measure *measure, struct capture *plain, const struct query *query,
                          uint64_t seed)
{
    struct measure *expected = measure_now(plain, query, UINT64_MAX);
    size_t rows = assert_within(measure_stats(expected), measure_stats(measure), seed);
    assert_int_equal(assert_within(measure_stats(measure), measure_stats(expected), seed), rows);
    measure_free(expected);
    return rows;
}

static void every_query_gives_what_the_zones_give(void **state)
{
    (void)state;
    enum {
        SEEDS = 42,
        QUERIES = 12
    };
    size_t rows = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct program program;
        int fd = write_capture(&program, seed);
        struct capture *capture = open_capture(fd), *plain = open_changed(fd, drop_summary, 0);
        for (int i = 0; i < QUERIES; i++) {
            struct query query = {0};
            make_query(&program.random, &query, capture);
            struct measure *measure = measure_now(capture, &query, i % 2);
            rows += assert_same(measure, plain, &query, seed);
            measure_free(measure);
            query_free(&query);
        }
        assert_int_equal(capture->damaged_blocks + plain->damaged_blocks, 0);
        capture_close(capture);
        capture_close(plain);
        close(fd);
    }
    assert_true(rows > 10 * SEEDS * QUERIES);
}

static void so_does_each_update_of_a_growing_capture(void **state)
{
    (void)state;
    for (uint64_t seed = 100; seed < 116; seed++) {
        struct program program;
        struct query query = {0};
        start(&program, seed);
        add_stretch(&program, true);
        struct capture *capture = open_capture(program.fd);
        make_query(&program.random, &query, NULL);
        struct measure *measure = measure_now(capture, &query, seed % 2);
        for (int step = 0; step < 3; step++) {
            for (int i = 0; i < 3; i++)
                add_stretch(&program, false);
            while (capture_update(capture, 1 + (int)pick(&program, 12)) > 0)
                update(measure, capture, &query);
            struct capture *plain = open_changed(program.fd, drop_summary, 0);
            assert_same(measure, plain, &query, seed);
            capture_close(plain);
        }
        measure_free(measure);
        query_free(&query);
        capture_close(capture);
        writer_free(program.writer);
        close(program.fd);
    }
}

static size_t hollowed;

/* Whoever decodes the block finds it damaged. */
static void drop_events(struct block *block, byte_array *columns, uint64_t *random)
{
    (void)random;
    if (!block->first_ns)
        return;
    columns[ZONES_OPERATION_HIGH].count = 0;
    hollowed++;
}

static void assert_same_tree(int fd, block_change *change, uint64_t seed)
{
    struct query query = {.view = VIEW_TREE, .by = BY_THREAD};
    struct capture *capture = open_changed(fd, change, seed), *plain = open_changed(fd, drop_summary, 0);
    struct measure *measure = measure_now(capture, &query, 1);
    options[0] = 0;
    assert_same(measure, plain, &query, seed);
    assert_int_equal(capture->damaged_blocks, 0);
    measure_free(measure);
    capture_close(capture);
    capture_close(plain);
}

static void no_block_with_a_summary_is_decoded_however_jobs_cut_it(void **state)
{
    (void)state;
    enum {
        SEEDS = 14
    };
    for (uint64_t seed = 1; seed < 2 * SEEDS; seed += 2) {
        struct program program;
        assert_same_tree(write_capture(&program, seed), drop_events, seed);
        close(program.fd);
    }
    assert_true(hollowed > SEEDS * STRETCHES * THREADS / 2);
}

/* Each of these lies is one that the rest of the summary, or the header, gives away. */
static void spoil_summary(struct block *block, byte_array *columns, uint64_t *random)
{
    enum {
        STEP,
        AGE,
        PATHS,
        HEAD,
        SITE,
        BEGINS,
        TIME,
        LEAST,
        RANGE,
        FIELDS
    };
    (void)block;
    byte_array *summary = &columns[ZONES_SUMMARY], spoilt = {0};
    struct cursor from = cursor_over(summary);
    uint64_t field = random_below(random, FIELDS + 1), way = random_below(random, 2);
    for (uint64_t at = 0; from.left && !(field == FIELDS && at == BEGINS); at++) {
        uint64_t value = cursor_get(&from);
        const uint64_t lies[FIELDS] = {
            [AGE] = UINT64_MAX, [HEAD] = 2,           [SITE] = ZONE_CUT,  [BEGINS] = value + 1,
            [TIME] = value + 1, [LEAST] = UINT64_MAX, [RANGE] = INT64_MAX};
        bytes_put(&spoilt, at != field ? value : way ? lies[field] : UINT64_C(1) << 61);
    }
    array_free(summary);
    *summary = spoilt;
}

static void a_summary_that_cannot_be_true_gives_way_to_the_zones(void **state)
{
    (void)state;
    for (uint64_t seed = 200; seed < 210; seed++) {
        struct program program;
        assert_same_tree(write_capture(&program, seed), spoil_summary, seed);
        close(program.fd);
    }
}

/* Returns the bytes of the summary of a full block, whose zones take turns among the names. */
static size_t summary_bytes(uint32_t names)
{
    struct program program;
    start(&program, 3);
    for (uint32_t zone = 0; zone < 32768; zone++) {
        add(&program, 1, FIRST_SITE + zone % names);
        add(&program, 1, ZONE_END);
    }
    writer_close(program.writer, catch_up(&program));
    struct capture *capture = open_capture(program.fd);
    assert_true(capture_load(capture, capture->tracks.items[1].zone_blocks.items, &capture->contents));
    size_t bytes = capture->contents.columns[ZONES_SUMMARY].count;
    capture_close(capture);
    close(program.fd);
    return bytes;
}

static void a_summary_is_small_or_left_out(void **state)
{
    (void)state;
    assert_in_range(summary_bytes(4), 1, 64);
    assert_in_range(summary_bytes(SUMMARY_PATH_LIMIT), 1, 32768 / 3);
    assert_int_equal(summary_bytes(SUMMARY_PATH_LIMIT + 1), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_query_gives_what_the_zones_give),
        cmocka_unit_test(so_does_each_update_of_a_growing_capture),
        cmocka_unit_test(no_block_with_a_summary_is_decoded_however_jobs_cut_it),
        cmocka_unit_test(a_summary_that_cannot_be_true_gives_way_to_the_zones),
        cmocka_unit_test(a_summary_is_small_or_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
