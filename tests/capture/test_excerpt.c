/* Seeded captures, cut by seeded filters, against a plain calculation from the planted zones and entries. */
#include "capture/filter/excerpt.h"
#include "capture/read/series_reader.h"
#include "support/unit.h"

#include <unistd.h>

enum {
    TRACKS = 3,
    SITES = 4, /* named and categorized "0" to "3" */
    STEP_NS = 10,
};

struct planted {
    uint32_t track, site;
    int64_t start_ns, end_ns;
};
typedef ARRAY(struct planted) planted_array;

struct sums {
    int64_t zones[TRACKS][SITES], zone_ns[TRACKS][SITES], wait_ns[TRACKS][SITES], live_blocks[TRACKS][SITES];
};

static const char *const digits[] = {"0", "1", "2", "3"};

/* Each zone has a wait and a block of the same times, whose stack is its site. Returns the last time. */
static int64_t plant(int fd, uint64_t *seed, planted_array *zones)
{
    struct writer *writer = writer_open(fd, "source", STEP_NS);
    struct series_writer series = {.writer = writer};
    uint32_t waits = series_writer_add_series(
        &series, (struct series){writer_text(writer, "waits"), .weights_last = true});
    uint32_t heap =
        series_writer_add_series(&series, (struct series){writer_text(writer, "allocs"), .is_heap = true});
    for (uint32_t i = 0; i < SITES; i++) {
        uint32_t name = writer_text(writer, digits[i]);
        uint32_t site = writer_site(writer, (struct site){.name = name, .category = name});
        series_writer_name_location(&series, i + 1, &(struct located_function){.site = site}, 1);
        series_writer_add_stack(&series, (struct stack){0, i + 1});
    }
    planted_array open[TRACKS] = {0};
    for (int track = 0; track < TRACKS; track++)
        writer_add_track(writer, (struct track){.tid = track});
    int64_t step = 0;
    for (int left = 400, depth = 0; left > 0 || depth; left--) {
        uint32_t track = (uint32_t)random_below(seed, TRACKS), site = (uint32_t)random_below(seed, SITES);
        int64_t time_ns = (step += 1 + (int64_t)random_magnitude(seed, 10)) * STEP_NS;
        struct entry entry = {time_ns, 1, track + 1, site + 1, 1, track + 1, .born_ns = time_ns};
        if (left > 0 && random_below(seed, 2)) {
            writer_zones(writer, track + 1, &(uint32_t){FIRST_SITE + site}, &step, 1);
            series_writer_allocate(&series, heap, &entry);
            array_push(&open[track], (struct planted){track, site, time_ns, 0});
            depth++;
        } else if (open[track].count) {
            struct planted zone = open[track].items[--open[track].count];
            zone.end_ns = time_ns;
            array_push(zones, zone);
            writer_zones(writer, track + 1, &(uint32_t){ZONE_END}, &step, 1);
            entry.stack = zone.site + 1;
            entry.born_ns = zone.start_ns;
            entry.state = STATE_FREED;
            series_writer_free_block(&series, heap, &entry, HEAP_NO_SERIAL);
            series_writer_add_entry(&series, waits,
                                    &(struct entry){zone.start_ns, time_ns - zone.start_ns, track + 1,
                                                    zone.site + 1, .count = 1});
            depth--;
        }
        if (!random_below(seed, 30)) {
            series_writer_flush(&series);
            writer_flush(writer, time_ns);
        }
    }
    series_writer_flush(&series);
    series_writer_free(&series);
    assert_int_equal(writer_close(writer, step * STEP_NS), 0);
    for (int track = 0; track < TRACKS; track++)
        array_free(&open[track]);
    return step * STEP_NS;
}

static void expect(struct sums *sums, const planted_array *zones, const struct excerpt_filter *filter,
                   int64_t last_ns)
{
    array_each (zone, zones) {
        int64_t ns = MIN(zone->end_ns, filter->end_ns) - MAX(zone->start_ns, filter->start_ns);
        bool begins_inside = zone->start_ns >= filter->start_ns;
        if (ns < 0 || !filter->chosen[zone->track + 1])
            continue;
        sums->wait_ns[zone->track][zone->site] += ns;
        sums->live_blocks[zone->track][zone->site] += begins_inside && zone->end_ns > last_ns;
        if ((begins_inside || filter->keeps_begun) &&
            excerpt_is_listed(filter->categories, digits[zone->site])) {
            sums->zones[zone->track][zone->site]++;
            sums->zone_ns[zone->track][zone->site] += ns;
        }
    }
}

static int digit_of(const struct capture *capture, uint32_t site)
{
    return *capture_text(capture, capture_site(capture, site).name) - '0';
}

static void sum_zones(struct sums *sums, struct capture *capture, const struct capture_track *track)
{
    open_zone_array open = {0};
    zone_event_array events = {0};
    array_each (block, &track->zone_blocks)
        read_zone_block(capture, block, &open, &events);
    open.count = 0;
    array_each (event, &events) {
        if (event->operation >= FIRST_SITE) {
            array_push(&open, (struct open_zone){event->time_ns, event->operation});
        } else if (open.count) {
            struct open_zone zone = open.items[--open.count];
            sums->zones[track->is.tid][digit_of(capture, zone.site)]++;
            sums->zone_ns[track->is.tid][digit_of(capture, zone.site)] += event->time_ns - zone.start;
        }
    }
    array_free(&open);
    array_free(&events);
}

static void sum_entries(struct sums *sums, struct capture *capture, const struct block *block)
{
    entry_array entries = {0};
    capture_load_entries(capture, block, &entries);
    array_each (entry, &entries) {
        const struct located_function *function = NULL;
        if (!capture_location(capture, capture_stack(capture, entry->stack).location, &function))
            abort();
        int64_t track = capture->tracks.items[entry->track].is.tid, site = digit_of(capture, function->site);
        if (block->type == BLOCK_HEAP)
            sums->live_blocks[track][site] += entry_ends_block(entry) ? -1 : 1;
        else
            sums->wait_ns[track][site] += entry->weight;
    }
    array_free(&entries);
}

/* Copies one stretch after the other, and none of their ends is an event's time. */
static void cut_and_compare(uint64_t seed)
{
    int source_fd = memory_file(), fd = memory_file();
    planted_array zones = {0};
    int64_t last_ns = plant(source_fd, &seed, &zones);
    struct capture *capture = open_capture(source_fd);
    struct writer *writer = writer_open(fd, "excerpt", 1);
    struct excerpt *excerpt = excerpt_new(writer, 1, false);
    struct excerpt_source *source = excerpt_source_new(excerpt, capture, 777, false);
    struct sums expected = {0}, found = {0};
    bool chosen[TRACKS + 1] = {false, true, random_below(&seed, 2), true};
    struct excerpt_filter filters[3];
    size_t count = 1 + random_below(&seed, COUNT_OF(filters));
    int64_t end_ns = -5;
    for (size_t i = 0; i < count; i++) {
        static const char *const categories[][3] = {{"0", "1"}, {"2"}, {"3", "1"}};
        int64_t start_ns = end_ns + STEP_NS * (1 + (int64_t)random_below(&seed, (uint64_t)last_ns / 40));
        end_ns = start_ns + STEP_NS * (int64_t)random_magnitude(&seed, 14);
        size_t choice = random_below(&seed, COUNT_OF(categories) + 1);
        filters[i] = (struct excerpt_filter){start_ns, end_ns,
                                             NULL,     choice ? categories[choice - 1] : NULL,
                                             chosen,   .keeps_begun = random_below(&seed, 2)};
        excerpt_copy(source, &filters[i]);
        excerpt_cut(source, end_ns);
    }
    for (size_t i = 0; i < count; i++)
        expect(&expected, &zones, &filters[i], end_ns);
    excerpt_flush(excerpt);
    assert_int_equal(writer_close(writer, end_ns + 777), 0);
    excerpt_source_free(source);
    excerpt_free(excerpt);
    capture_close(capture);

    capture = open_capture(fd);
    array_each (track, &capture->tracks)
        sum_zones(&found, capture, track);
    array_each (series, &capture->series)
        array_each (block, &series->blocks)
            sum_entries(&found, capture, block);
    assert_int_equal(capture->damaged_blocks, 0);
    assert_memory_equal(&found, &expected, sizeof found);
    capture_close(capture);
    array_free(&zones);
    close(fd);
    close(source_fd);
}

static void test_an_excerpt_holds_exactly_what_passes(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 200; seed++)
        cut_and_compare(seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_an_excerpt_holds_exactly_what_passes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
