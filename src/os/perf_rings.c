#include "os/perf_rings.h"

#include "base/units.h"
#include "os/processors.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

/* What a sample starts with, and any other record ends with. */
struct stamp {
    uint32_t pid, tid;
    uint64_t time_ns;
    uint64_t id, copy_id; /* only with `has_ids` */
};

struct lost_record {
    struct perf_event_header header;
    uint64_t id, count;
};

static void unmap_rings(struct perf_rings *rings)
{
    array_each (ring, &rings->all) {
        if (ring->page)
            munmap(ring->page, ring->page->data_offset + ring->page->data_size);
        ring->page = NULL;
    }
}

static int map_rings(struct perf_rings *rings)
{
    size_t page_bytes = (size_t)getpagesize();
    for (unsigned halvings = 0;; halvings++) {
        bool fits = true, can_shrink = false;
        array_each (ring, &rings->all) {
            size_t least_bytes = MAX(ring->kind->least_bytes, page_bytes),
                   bytes = MAX(ring->kind->bytes >> halvings, least_bytes);
            void *page = mmap(NULL, page_bytes + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
            ring->page = page == MAP_FAILED ? NULL : page;
            fits &= page != MAP_FAILED;
            can_shrink |= bytes > least_bytes;
        }
        if (fits)
            return 0;
        unmap_rings(rings);
        if (!can_shrink)
            return -ENOMEM;
    }
}

/* A ring is mapped from an event of our own that never counts. */
static int open_ring(struct perf_rings *rings, const struct perf_ring_kind *kind, int cpu)
{
    struct perf_event_attr event = perf_software_event(PERF_COUNT_SW_DUMMY);
    event.disabled = event.watermark = 1;
    event.wakeup_watermark = kind->wakeup_bytes ? kind->wakeup_bytes : UINT32_MAX;
    int fd = perf_open(&event, 0, cpu);
    if (fd < 0)
        return fd;
    array_push(&rings->all, (struct perf_ring){
                                .kind = kind, .cpu = (uint32_t)cpu, .fd = fd, .previous_ns = monotonic_ns()});
    return 0;
}

int perf_rings_open(struct perf_rings *rings, const struct perf_ring_kind *kinds, size_t kind_count)
{
    int rc = 0;
    u32_array cpus = {0};
    processors_list(&cpus);
    array_each (cpu, &cpus)
        for (size_t kind = 0; !rc && kind < kind_count; kind++)
            rc = open_ring(rings, &kinds[kind], (int)*cpu);
    array_free(&cpus);
    rc = rc ? rc : map_rings(rings);
    if (rc)
        perf_rings_close(rings);
    return rc;
}

void perf_rings_close(struct perf_rings *rings)
{
    unmap_rings(rings);
    array_each (ring, &rings->all)
        close(ring->fd);
    array_free(&rings->all);
    array_free(&rings->unread);
}

int perf_ring_add_event(const struct perf_ring *ring, struct perf_event_attr event, pid_t tid)
{
    event.sample_id_all = 1;
    event.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                         (ring->kind->has_ids ? PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID : 0);
    int fd = perf_open(&event, tid, (int)ring->cpu);
    if (fd < 0 || !ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
        return fd;
    int cause = errno;
    close(fd);
    return -cause;
}

/* Records are made of aligned words, so one word never wraps. */
static const void *ring_at(const struct perf_ring *ring, uint64_t offset)
{
    return (const char *)ring->page + ring->page->data_offset +
           ((ring->tail + offset) & (ring->page->data_size - 1));
}

static size_t stamp_bytes(const struct perf_ring *ring)
{
    return ring->kind->has_ids ? sizeof(struct stamp) : offsetof(struct stamp, id);
}

static size_t stamp_offset(const struct perf_ring *ring, const struct perf_event_header *header)
{
    return header->type == PERF_RECORD_SAMPLE ? sizeof *header : header->size - stamp_bytes(ring);
}

/* The kernel stamps a loss just after the record that follows it. */
static int64_t next_time_ns(const struct perf_ring *ring)
{
    const struct perf_event_header *header = ring_at(ring, 0);
    if (header->type == PERF_RECORD_LOST && ring->kind->tells_loss_early)
        return ring->previous_ns + 1;
    return *(const int64_t *)ring_at(ring, stamp_offset(ring, header) + offsetof(struct stamp, time_ns));
}

static bool comes_before(const struct perf_ring *a, const struct perf_ring *b)
{
    return a->next_ns != b->next_ns ? a->next_ns < b->next_ns : a < b;
}

static void sift_down(struct perf_rings *rings, size_t at)
{
    struct perf_ring **heap = rings->unread.items;
    for (size_t child; (child = 2 * at + 1) < rings->unread.count; at = child) {
        child += child + 1 < rings->unread.count && comes_before(heap[child + 1], heap[child]);
        if (!comes_before(heap[child], heap[at]))
            break;
        array_swap(&heap[child], &heap[at]);
    }
}

void perf_rings_refresh(struct perf_rings *rings)
{
    rings->unread.count = 0;
    array_each (ring, &rings->all) {
        /* Pairs with the kernel's barrier between writing a record and moving the head. */
        ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
        ring->least_room =
            ring->page->data_size - MAX(ring->most_used_since_refresh, ring->head - ring->tail);
        ring->most_used_since_refresh = 0;
        if (ring->tail == ring->head)
            continue;
        ring->next_ns = next_time_ns(ring);
        array_push(&rings->unread, ring);
    }
    for (size_t at = rings->unread.count / 2; at--;)
        sift_down(rings, at);
}

static struct perf_record record_at_tail(struct perf_rings *rings, const struct perf_ring *ring)
{
    const struct perf_event_header *header = ring_at(ring, 0);
    size_t before_end = ring->page->data_size - (ring->tail & (ring->page->data_size - 1));
    if (header->size > before_end) {
        memcpy(rings->wrapped, header, before_end);
        memcpy((char *)rings->wrapped + before_end, ring_at(ring, before_end), header->size - before_end);
        header = (const void *)rings->wrapped;
    }
    const struct stamp *stamp = (const void *)((const char *)header + stamp_offset(ring, header));
    return (struct perf_record){
        .ring = ring,
        .header = header,
        .sample = (const void *)((const char *)stamp + stamp_bytes(ring)),
        .sample_bytes = header->size - stamp_offset(ring, header) - stamp_bytes(ring),
        .pid = (pid_t)stamp->pid,
        .tid = (pid_t)stamp->tid,
        .time_ns = (int64_t)stamp->time_ns,
        .id = ring->kind->has_ids ? stamp->id : 0,
        .copy_id = ring->kind->has_ids ? stamp->copy_id : 0,
        .lost = header->type == PERF_RECORD_LOST ? ((const struct lost_record *)header)->count : 0,
        .previous_ns = ring->previous_ns,
    };
}

void perf_rings_read(struct perf_rings *rings, int64_t until_ns,
                     void (*visit)(void *context, const struct perf_record *record), void *context)
{
    while (rings->unread.count && rings->unread.items[0]->next_ns <= until_ns) {
        struct perf_ring *ring = rings->unread.items[0];
        struct perf_record record = record_at_tail(rings, ring);
        visit(context, &record);
        uint64_t end = ring->tail + record.header->size;
        /* Pairs with the kernel's load of the tail, after which it overwrites the record. */
        __atomic_store_n(&ring->page->data_tail, end, __ATOMIC_RELEASE);
        /* If we were held up in this very record, the next refresh would find room again. */
        size_t used = __atomic_load_n(&ring->page->data_head, __ATOMIC_RELAXED) - ring->tail;
        ring->most_used_since_refresh = MAX(ring->most_used_since_refresh, used);
        ring->tail = end;
        ring->previous_ns = record.time_ns;
        if (ring->tail == ring->head)
            rings->unread.items[0] = rings->unread.items[--rings->unread.count];
        else
            ring->next_ns = next_time_ns(ring);
        sift_down(rings, 0);
    }
}
