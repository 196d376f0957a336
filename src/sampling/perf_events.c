#include "sampling/perf_events.h"

#include "base/units.h"
#include "sampling/stack_table.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    LEAST_SAMPLE_RING_BYTES = 64 << 10,
    USUAL_SAMPLE_RING_BYTES = 2 << 20, /* 60 samples */
    SWITCH_RING_DIVISOR = 8,
    FAST_HZ = 2000,
};

static struct perf_event_attr software_event(uint64_t config)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = config,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID,
        .inherit = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        /* Rings are polled: a wake-up would cost the program an interrupt. */
        .watermark = 1,
        .wakeup_watermark = UINT32_MAX,
    };
}

static int open_event(struct perf_event_attr *event, pid_t tid, int cpu)
{
    int fd = (int)syscall(SYS_perf_event_open, event, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

static int denial_of(bool sees_kernel)
{
    struct perf_event_attr event = software_event(PERF_COUNT_SW_CPU_CLOCK);
    event.exclude_kernel = !sees_kernel;
    event.disabled = 1;
    int fd = open_event(&event, 0, -1);
    return fd < 0 ? -fd : close(fd);
}

int perf_events_denial(void)
{
    return denial_of(false);
}

bool perf_events_see_kernel(void)
{
    return !denial_of(true);
}

static struct perf_event_attr switch_event(const struct sampler_options *options)
{
    struct perf_event_attr event = software_event(PERF_COUNT_SW_DUMMY);
    event.context_switch = event.mmap = event.mmap2 = options->wants_running || options->wants_blocked;
    event.comm = event.comm_exec = event.task = 1;
    return event;
}

static struct perf_event_attr stack_event(uint64_t config, uint64_t period)
{
    struct perf_event_attr event = software_event(config);
    event.sample_period = period;
    event.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    event.sample_regs_user = USER_REGISTERS_PERF_MASK;
    event.sample_stack_user = STACK_COPY_BYTES;
    return event;
}

static void unmap_rings(struct perf_events *events)
{
    array_each (ring, &events->rings) {
        if (ring->page)
            munmap(ring->page, ring->page->data_offset + ring->page->data_size);
        ring->page = NULL;
    }
}

/* All rings share the user's allowance of locked memory, so they shrink together until they fit. */
static int map_rings(struct perf_events *events)
{
    size_t page_bytes = (size_t)getpagesize();
    size_t bytes = (size_t)USUAL_SAMPLE_RING_BYTES * (events->options->hz > FAST_HZ ? 2 : 1);
    for (int rc = 0;; bytes /= 2, rc = 0) {
        array_each (ring, &events->rings) {
            size_t length =
                page_bytes + MAX(ring->holds_samples ? bytes : bytes / SWITCH_RING_DIVISOR, page_bytes);
            void *page = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
            rc = page == MAP_FAILED ? -ENOMEM : rc;
            ring->page = page == MAP_FAILED ? NULL : page;
        }
        if (rc < 0)
            unmap_rings(events);
        if (!rc || bytes == LEAST_SAMPLE_RING_BYTES)
            return rc;
    }
}

/* A ring belongs to an event of our own that never counts, so that it outlives any thread of the program. */
static int open_rings(struct perf_events *events)
{
    events->sees_kernel = perf_events_see_kernel();
    for (int cpu = 0, cpus = (int)sysconf(_SC_NPROCESSORS_CONF); cpu < cpus; cpu++) {
        for (int holds_samples = 0; holds_samples <= events->options->wants_running; holds_samples++) {
            struct perf_event_attr event = software_event(PERF_COUNT_SW_DUMMY);
            event.disabled = 1;
            event.inherit = 0;
            int fd = open_event(&event, 0, cpu);
            if (fd == -ENODEV) /* offline */
                break;
            if (fd < 0)
                return fd;
            array_push(&events->fds, fd);
            array_push(&events->rings,
                       (struct perf_ring){.fd = fd, .cpu = (uint32_t)cpu, .holds_samples = holds_samples});
        }
    }
    return map_rings(events);
}

static int add_event(struct perf_events *events, struct perf_event_attr event, pid_t tid,
                     const struct perf_ring *ring)
{
    event.disabled = 1;
    event.enable_on_exec = events->options->target == TARGET_LAUNCHED;
    int fd = open_event(&event, tid, (int)ring->cpu);
    if (fd < 0)
        return fd;
    array_push(&events->fds, fd);
    uint64_t id;
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) || ioctl(fd, PERF_EVENT_IOC_ID, &id))
        return -errno;
    if (event.config == PERF_COUNT_SW_PAGE_FAULTS)
        map_put(&events->fault_ids, id, 1);
    return !event.enable_on_exec && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) ? -errno : 0;
}

int perf_events_follow(struct perf_events *events, pid_t tid)
{
    int rc = events->rings.count ? 0 : open_rings(events);
    struct perf_event_attr clock =
        stack_event(PERF_COUNT_SW_CPU_CLOCK, (uint64_t)SECOND_NS / events->options->hz);
    clock.exclude_kernel = !events->sees_kernel;
    for (const struct perf_ring *ring = events->rings.items;
         rc >= 0 && ring < events->rings.items + events->rings.count; ring++) {
        rc = add_event(events, ring->holds_samples ? clock : switch_event(events->options), tid, ring);
        if (rc >= 0 && ring->holds_samples)
            rc = add_event(events, stack_event(PERF_COUNT_SW_PAGE_FAULTS, FAULT_PERIOD), tid, ring);
    }
    return rc;
}

void perf_events_close(struct perf_events *events)
{
    unmap_rings(events);
    array_each (fd, &events->fds) {
        ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0); /* a forked child may keep it open */
        close(*fd);
    }
    array_free(&events->fds);
    array_free(&events->rings);
    map_free(&events->fault_ids);
}

static bool lacks_room_for_sample(const struct perf_ring *ring, uint64_t head)
{
    return ring->holds_samples && head - ring->tail > ring->page->data_size - STACK_COPY_BYTES - 1024;
}

void perf_events_refresh(struct perf_events *events)
{
    array_each (ring, &events->rings) {
        ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
        ring->was_full = ring->is_full_since_refresh || lacks_room_for_sample(ring, ring->head);
        ring->is_full_since_refresh = false;
    }
}

/* Records are made of aligned words, so one word never wraps. */
static const void *ring_at(const struct perf_ring *ring, uint64_t offset)
{
    return (const char *)ring->page + ring->page->data_offset +
           ((ring->tail + offset) & (ring->page->data_size - 1));
}

static size_t stamp_offset(const struct perf_event_header *header)
{
    return header->type == PERF_RECORD_SAMPLE ? sizeof *header : header->size - sizeof(struct perf_stamp);
}

static struct perf_ring *earliest_ring(struct perf_events *events)
{
    struct perf_ring *earliest = NULL;
    array_each (ring, &events->rings) {
        if (ring->tail == ring->head)
            continue;
        if (!ring->next_time_ns)
            ring->next_time_ns = *(const int64_t *)ring_at(ring, stamp_offset(ring_at(ring, 0)) +
                                                                     offsetof(struct perf_stamp, time_ns));
        if (!earliest || ring->next_time_ns < earliest->next_time_ns)
            earliest = ring;
    }
    return earliest;
}

void perf_events_visit(struct perf_events *events, int64_t until_ns,
                       void (*visit)(void *context, const struct perf_record *record), void *context)
{
    for (struct perf_ring *ring; (ring = earliest_ring(events)) && ring->next_time_ns <= until_ns;) {
        const struct perf_event_header *header = ring_at(ring, 0);
        size_t before_end = ring->page->data_size - (ring->tail & (ring->page->data_size - 1)),
               size = header->size;
        if (size > before_end) {
            memcpy(events->wrapped, header, before_end);
            memcpy((char *)events->wrapped + before_end, ring_at(ring, before_end), size - before_end);
            header = (const void *)events->wrapped;
        }
        visit(context,
              &(struct perf_record){header, (const void *)((const char *)header + stamp_offset(header)),
                                    ring->cpu, ring->holds_samples});
        __atomic_store_n(&ring->page->data_tail, ring->tail + size, __ATOMIC_RELEASE);
        /* If we were held up in this very record, the next refresh would find room again. */
        ring->is_full_since_refresh |=
            lacks_room_for_sample(ring, __atomic_load_n(&ring->page->data_head, __ATOMIC_RELAXED));
        ring->tail += size;
        ring->next_time_ns = 0;
    }
}
