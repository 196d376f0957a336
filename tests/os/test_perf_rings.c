/* Reads rings that the test fills itself, for more processors than a machine has, and one that the kernel
 * fills. */
#include "os/perf_rings.h"
#include "support/unit.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    PAGE_BYTES = 4096
};

typedef ARRAY(struct perf_record) record_array;

static struct perf_rings rings;
static record_array seen;

static void pretend_rings(const struct perf_ring_kind *kind, uint32_t cpus)
{
    for (uint32_t cpu = 0; cpu < cpus; cpu++) {
        struct perf_event_mmap_page *page =
            mmap(NULL, (size_t)2 * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_ptr_not_equal(page, MAP_FAILED);
        page->data_offset = page->data_size = PAGE_BYTES;
        array_push(&rings.all, (struct perf_ring){.kind = kind, .cpu = cpu, .fd = -1, .page = page});
    }
}

static void put(uint32_t cpu, uint32_t type, const uint64_t *words, size_t count)
{
    struct perf_event_mmap_page *page = rings.all.items[cpu].page;
    struct perf_event_header header = {.type = type,
                                       .size = (uint16_t)(sizeof header + count * sizeof *words)};
    assert_true(page->data_head + header.size - page->data_tail <= PAGE_BYTES);
    for (size_t i = 0; i <= count; i++, page->data_head += sizeof *words)
        memcpy((char *)page + PAGE_BYTES + page->data_head % PAGE_BYTES,
               i ? (const void *)&words[i - 1] : &header, sizeof *words);
}

/* Its 40 bytes do not divide a ring, so records wrap at every word. */
static void put_sample(uint32_t cpu, uint64_t time_ns)
{
    put(cpu, PERF_RECORD_SAMPLE, (uint64_t[]){(uint64_t)cpu << 32, time_ns, ~time_ns, 3 * time_ns}, 4);
}

static void keep(void *unused, const struct perf_record *record)
{
    (void)unused;
    if (record->sample_bytes) {
        assert_int_equal(record->sample_bytes, 16);
        assert_int_equal(record->sample[0], ~record->time_ns);
        assert_int_equal(record->sample[1], 3 * record->time_ns);
    }
    array_push(&seen, *record);
}

static void read_until(int64_t until_ns)
{
    perf_rings_refresh(&rings);
    perf_rings_read(&rings, until_ns, keep, NULL);
}

static int clean_up(void **state)
{
    (void)state;
    perf_rings_close(&rings);
    array_free(&seen);
    return 0;
}

static void records_of_256_processors_come_whole_and_in_order(void **state)
{
    (void)state;
    static const struct perf_ring_kind kind = {0};
    pretend_rings(&kind, 256);
    uint64_t seed = 1;
    int64_t time_ns = 0;
    for (int round = 0; round < 200; round++) {
        for (int i = 0; i < 1000; i++)
            put_sample((uint32_t)random_below(&seed, 256), (uint64_t)++time_ns);
        read_until(time_ns - 100);
        assert_int_equal(seen.count, time_ns - 100);
    }
    for (size_t i = 0; i < seen.count; i++) {
        assert_int_equal(seen.items[i].time_ns, i + 1);
        assert_int_equal(seen.items[i].tid, seen.items[i].ring->cpu);
    }
}

static void a_loss_is_ordered_by_its_start_or_its_end(void **state)
{
    for (int is_early = 0; is_early < 2; is_early++) {
        struct perf_ring_kind kind = {.tells_loss_early = is_early};
        pretend_rings(&kind, 2);
        put_sample(0, 10);
        put(0, PERF_RECORD_LOST, (uint64_t[]){0, 7, 0, 30}, 4);
        put_sample(1, 20);
        read_until(30);
        assert_int_equal(seen.count, 3);
        const struct perf_record *loss = &seen.items[is_early ? 1 : 2];
        assert_int_equal(loss->lost, 7);
        assert_int_equal(loss->previous_ns, 10);
        assert_int_equal(loss->time_ns, 30);
        clean_up(state);
    }
}

static void a_ring_tells_the_least_room_that_it_had(void **state)
{
    (void)state;
    static const struct perf_ring_kind kind = {0};
    pretend_rings(&kind, 2);
    for (uint32_t cpu = 0; cpu < 2; cpu++)
        for (uint64_t time_ns = 1; time_ns < PAGE_BYTES / 40 + cpu; time_ns++)
            put_sample(cpu, time_ns);
    read_until(INT64_MAX);
    assert_int_equal(rings.all.items[0].least_room, PAGE_BYTES % 40 + 40);
    assert_int_equal(rings.all.items[1].least_room, PAGE_BYTES % 40);
    read_until(INT64_MAX);
    read_until(INT64_MAX);
    assert_int_equal(rings.all.items[1].least_room, PAGE_BYTES);
}

static void count_faults(void *context, const struct perf_record *record)
{
    uint64_t *counts = context;
    assert_int_equal(record->tid, gettid());
    counts[0] += record->header->type == PERF_RECORD_SAMPLE;
    counts[1] += record->lost;
}

static void fault(size_t pages)
{
    size_t page_bytes = (size_t)getpagesize();
    for (size_t page = 0; page < pages; page++) {
        volatile char *memory = mmap(NULL, page_bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *memory = 1;
        munmap((void *)memory, page_bytes);
    }
}

static void every_fault_is_read_or_counted_as_lost(void **state)
{
    (void)state;
    if (perf_events_denial())
        skip();
    int cpu = sched_getcpu();
    cpu_set_t only = {0};
    CPU_SET(cpu, &only);
    assert_int_equal(sched_setaffinity(0, sizeof only, &only), 0);
    static const struct perf_ring_kind kind = {PAGE_BYTES, PAGE_BYTES, .has_ids = true};
    assert_int_equal(perf_rings_open(&rings, &kind, 1), 0);
    struct perf_event_attr event = perf_software_event(PERF_COUNT_SW_PAGE_FAULTS);
    event.sample_period = event.disabled = 1;
    int fd = -1;
    array_each (ring, &rings.all)
        if (ring->cpu == (uint32_t)cpu)
            fd = perf_ring_add_event(ring, event, 0);
    assert_true(fd >= 0);

    /* The kernel reports a loss with the next record that fits. */
    uint64_t counts[2] = {0}, faults;
    for (int round = 0; round < 2; round++) {
        assert_int_equal(ioctl(fd, PERF_EVENT_IOC_ENABLE, 0), 0);
        fault(round ? 1 : 5000);
        assert_int_equal(ioctl(fd, PERF_EVENT_IOC_DISABLE, 0), 0);
        perf_rings_refresh(&rings);
        perf_rings_read(&rings, INT64_MAX, count_faults, counts);
    }
    assert_int_equal(read(fd, &faults, sizeof faults), sizeof faults);
    close(fd);
    assert_true(counts[0] && counts[1] && faults > 5000);
    assert_int_equal(counts[0] + counts[1], faults);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(records_of_256_processors_come_whole_and_in_order, clean_up),
        cmocka_unit_test_teardown(a_loss_is_ordered_by_its_start_or_its_end, clean_up),
        cmocka_unit_test_teardown(a_ring_tells_the_least_room_that_it_had, clean_up),
        cmocka_unit_test_teardown(every_fault_is_read_or_counted_as_lost, clean_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
