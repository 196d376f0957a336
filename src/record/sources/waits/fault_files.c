#include "record/sources/waits/fault_files.h"

#include "native/modules/mapping.h"
#include "os/perf_event.h"

#include <sys/mman.h>
#include <unistd.h>

/* Reading all mappings takes long in a large process. */
#define MAPPINGS_LAST_NS (100 * MILLISECOND_NS)

enum {
    MAX_WATCHED_THREADS = 32
};

/* With `ip`, its size is a power of two, so that no record straddles the ring's end. */
struct fault_record {
    struct perf_event_header header;
    uint64_t ip, time_ns, address;
};

struct fault_watch {
    struct perf_event_mmap_page *ring; /* MAP_FAILED if it was refused */
    struct mapping_list mappings;
    int64_t listed_ns;
};

static size_t ring_bytes(void)
{
    return 2 * (size_t)getpagesize();
}

void fault_files_watch(struct thread_table *table, struct seen_thread *thread)
{
    if (thread->faults || table->is_polled || table->fault_watches >= MAX_WATCHED_THREADS)
        return;
    struct perf_event_attr event = perf_software_event(PERF_COUNT_SW_PAGE_FAULTS_MAJ);
    event.sample_period = 1;
    event.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    int fd = perf_open(&event, thread->tid, -1);
    thread->faults = memory_zeroed(1, sizeof *thread->faults);
    /* The kernel writes over the oldest records of a ring that we cannot write to. The mapping keeps the
     * event.
     */
    thread->faults->ring = mmap(NULL, ring_bytes(), PROT_READ, MAP_SHARED, fd, 0);
    table->fault_watches++;
    if (fd >= 0)
        close(fd);
}

static uint64_t first_address_after(const struct perf_event_mmap_page *ring, int64_t since_ns)
{
    const struct fault_record *records = (const void *)((const char *)ring + ring->data_offset);
    uint64_t room = ring->data_size / sizeof *records, address = 0;
    uint64_t end = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE) / sizeof *records;
    /* The older half may be overwritten meanwhile. */
    for (uint64_t at = end; at-- && end - at < room / 2 && (int64_t)records[at % room].time_ns > since_ns;)
        address = records[at % room].address;
    return address;
}

uint32_t fault_files_object(struct thread_table *table, struct seen_thread *thread, int64_t since_ns)
{
    struct fault_watch *watch = thread->faults;
    uint64_t address = watch && watch->ring != MAP_FAILED ? first_address_after(watch->ring, since_ns) : 0;
    if (!address)
        return 0;
    if (since_ns - watch->listed_ns > MAPPINGS_LAST_NS) {
        mapping_list_free(&watch->mappings);
        mapping_list_read(thread->tid, &watch->mappings);
        watch->listed_ns = monotonic_ns();
    }
    array_each (mapping, &watch->mappings.all)
        if (address - mapping->start < mapping->length)
            return objects_add(table->objects,
                               mapping_is_anonymous(mapping)
                                   ? (struct object_description){OBJECT_MEMORY, .name = "swap"}
                                   : (struct object_description){OBJECT_FILE, .name = mapping->path});
    return 0;
}

void fault_files_close(struct thread_table *table, struct seen_thread *thread)
{
    if (!thread->faults)
        return;
    if (thread->faults->ring != MAP_FAILED)
        munmap(thread->faults->ring, ring_bytes());
    mapping_list_free(&thread->faults->mappings);
    free(thread->faults);
    thread->faults = NULL;
    table->fault_watches--;
}
