#include "watch/rings.h"

#include "base/error.h"
#include "base/units.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    PAGE_BYTES = 4096,
    /* Small, because the stack sampler needs most of the memory that a user may lock. */
    CALL_RING_BYTES = 8 * PAGE_BYTES,
    NEWS_RING_BYTES = 2 * PAGE_BYTES,
};

/* Older kernel headers lack this flag, which came with Linux 5.13. The flags follow `read_format`. */
#define REMOVE_ON_EXEC (UINT64_C(1) << 36)

struct ring {
    enum ring_kind kind;
    int cpu, fd;
    struct perf_event_mmap_page *page;
    size_t bytes;
    int64_t latest_ns;
};

struct identity {
    uint32_t pid, tid;
    uint64_t time_ns;
};

union raw_record {
    struct perf_event_header header;
    struct {
        struct perf_event_header header;
        struct identity identity;
        uint64_t abi, stack_pointer;
        uint64_t stack_bytes, stack_top; /* entries only */
    } sample;
    struct {
        struct perf_event_header header;
        uint32_t pid, parent, tid;
    } task;
    struct {
        struct perf_event_header header;
        uint64_t ids, start, length, offset;
        char path[2];
    } mapping;
    struct {
        struct perf_event_header header;
        uint64_t id, count;
    } lost;
};

static ARRAY(struct ring) rings;
static ARRAY(struct ring_record) records;
static int wakeups = -1;

int perf_open(struct perf_event_attr *attributes, pid_t tid, int cpu)
{
    attributes->size = sizeof *attributes;
    attributes->exclude_kernel = attributes->exclude_hv = 1;
    int fd = (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

static struct perf_event_attr silent_event(void)
{
    return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
                                    .sample_id_all = 1,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC};
}

static struct perf_event_attr breakpoint_event(uint64_t address, bool is_entry)
{
    struct perf_event_attr event = silent_event();
    event.type = PERF_TYPE_BREAKPOINT;
    event.config = 0;
    event.bp_type = HW_BREAKPOINT_X;
    event.bp_addr = address;
    event.bp_len = sizeof(long);
    event.sample_period = 1;
    event.sample_type |= PERF_SAMPLE_REGS_USER | (is_entry ? PERF_SAMPLE_STACK_USER : 0);
    event.sample_regs_user = 1 << PERF_REG_X86_SP;
    event.sample_stack_user = is_entry ? sizeof(uint64_t) : 0;

    uint64_t flags;
    char *place = (char *)&event + offsetof(struct perf_event_attr, read_format) + sizeof event.read_format;
    memcpy(&flags, place, sizeof flags);
    flags |= REMOVE_ON_EXEC;
    memcpy(place, &flags, sizeof flags);
    return event;
}

/* The ring belongs to an event on ourselves, so that it outlasts any watched process. */
static int open_ring(enum ring_kind kind, int cpu)
{
    struct ring ring = {.kind = kind, .cpu = cpu, .latest_ns = monotonic_ns()};
    ring.bytes = kind == RING_OF_CALLS ? CALL_RING_BYTES : NEWS_RING_BYTES;
    struct perf_event_attr event = silent_event();
    event.watermark = 1;
    event.wakeup_watermark = kind == RING_OF_CALLS ? CALL_RING_BYTES / 4 : 1;
    ring.fd = perf_open(&event, 0, cpu);
    if (ring.fd < 0)
        return ring.fd == -ENODEV ? 0 : fail(ring.fd, "%s", strerror(-ring.fd));
    ring.page = mmap(NULL, PAGE_BYTES + ring.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, 0);
    if (ring.page == MAP_FAILED) {
        close(ring.fd);
        return fail(-ENOMEM, "no locked memory is left for them");
    }
    array_push(&rings, ring);
    return 0;
}

int rings_open(void)
{
    struct perf_event_attr trial = breakpoint_event((uintptr_t)rings_open, true);
    trial.disabled = 1;
    int fd = perf_open(&trial, 0, -1);
    if (fd < 0)
        return fail(fd, "%s", fd == -EINVAL ? "they need Linux 5.13" : strerror(-fd));
    close(fd);

    int rc = 0;
    for (int cpu = 0, cpus = (int)sysconf(_SC_NPROCESSORS_CONF); !rc && cpu < cpus; cpu++)
        if (!(rc = open_ring(RING_OF_CALLS, cpu)))
            rc = open_ring(RING_OF_NEWS, cpu);
    if (rc) {
        array_each (ring, &rings) {
            munmap(ring->page, PAGE_BYTES + ring->bytes);
            close(ring->fd);
        }
        array_free(&rings);
        return rc;
    }
    wakeups = epoll_create1(EPOLL_CLOEXEC);
    array_each (ring, &rings)
        epoll_ctl(wakeups, EPOLL_CTL_ADD, ring->fd, &(struct epoll_event){.events = EPOLLIN});
    return 0;
}

bool rings_are_open(void)
{
    return rings.count;
}

int rings_fd(void)
{
    return wakeups;
}

static int add_event(struct perf_event_attr *event, enum ring_kind kind, pid_t tid, fd_array *fds)
{
    event->inherit = 1;
    array_each (ring, &rings) {
        if (ring->kind != kind)
            continue;
        int fd = perf_open(event, tid, ring->cpu);
        if (fd < 0)
            return fd;
        array_push(fds, fd);
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
            return -errno;
    }
    return 0;
}

int rings_add_breakpoint(pid_t tid, uint64_t address, bool is_entry, fd_array *fds)
{
    struct perf_event_attr event = breakpoint_event(address, is_entry);
    return add_event(&event, RING_OF_CALLS, tid, fds);
}

int rings_add_news(pid_t tid, fd_array *fds)
{
    struct perf_event_attr event = silent_event();
    event.task = event.comm = event.comm_exec = event.mmap = 1;
    return add_event(&event, RING_OF_NEWS, tid, fds);
}

static void copy_out(const struct ring *ring, uint64_t position, void *out, size_t bytes)
{
    const char *data = (const char *)ring->page + PAGE_BYTES;
    size_t start = position % ring->bytes, before_wrap = MIN(bytes, ring->bytes - start);
    memcpy(out, data + start, before_wrap);
    memcpy((char *)out + before_wrap, data, bytes - before_wrap);
}

/* Returns the record's size. */
static size_t read_record(struct ring *ring, uint64_t position)
{
    union raw_record raw;
    copy_out(ring, position, &raw, sizeof raw);
    struct identity identity = raw.sample.identity;
    if (raw.header.type != PERF_RECORD_SAMPLE)
        copy_out(ring, position + raw.header.size - sizeof identity, &identity, sizeof identity);
    struct ring_record record = {.type = raw.header.type,
                                 .ring = ring->kind,
                                 .pid = (pid_t)identity.pid,
                                 .tid = (pid_t)identity.tid,
                                 .time_ns = (int64_t)identity.time_ns,
                                 .lost_since_ns = ring->latest_ns};
    ring->latest_ns = record.time_ns;
    bool matters = true;
    switch (record.type) {
    case PERF_RECORD_SAMPLE:
        record.is_entry = raw.header.size >= sizeof raw.sample;
        record.stack_pointer = raw.sample.stack_pointer;
        record.return_address = raw.sample.stack_top;
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        record.pid = (pid_t)raw.task.pid;
        record.tid = (pid_t)raw.task.tid;
        record.parent = (pid_t)raw.task.parent;
        break;
    case PERF_RECORD_COMM:
        matters = raw.header.misc & PERF_RECORD_MISC_COMM_EXEC;
        break;
    case PERF_RECORD_MMAP:
        matters = raw.mapping.path[0] == '/' && raw.mapping.path[1] != '/'; /* not "//anon" */
        break;
    case PERF_RECORD_LOST:
        record.lost = raw.lost.count;
        break;
    default:
        matters = false;
    }
    if (matters)
        array_push(&records, record);
    return raw.header.size;
}

static int compare_times(const void *first, const void *second)
{
    const struct ring_record *a = first, *b = second;
    /* A loss is stamped just after the record that follows it. */
    int64_t a_ns = a->lost ? a->lost_since_ns + 1 : a->time_ns,
            b_ns = b->lost ? b->lost_since_ns + 1 : b->time_ns;
    return COMPARE(a_ns, b_ns);
}

void rings_drain(int64_t until_ns, void (*take)(const struct ring_record *record))
{
    array_each (ring, &rings) {
        uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
        for (uint64_t tail = ring->page->data_tail; tail < head;)
            tail += read_record(ring, tail);
        __atomic_store_n(&ring->page->data_tail, head, __ATOMIC_RELEASE);
    }
    if (!records.count)
        return;
    /* A later record waits, because its thread may have written an earlier one to a ring already passed. */
    array_sort(&records, compare_times);
    size_t taken = 0;
    for (; taken < records.count && records.items[taken].time_ns <= until_ns; taken++)
        take(&records.items[taken]);
    records.count -= taken;
    memmove(records.items, records.items + taken, records.count * sizeof *records.items);
}
