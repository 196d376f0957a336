#include "record/sources/presents/breakpoints.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* As perf numbers those of x86-64. A sample has them in this order. */
enum {
    REGISTER_SI = 4,
    REGISTER_DI = 5,
    REGISTER_SP = 7,
    REGISTER_IP = 8,
};

union ring_record {
    struct perf_event_header header;
    struct {
        uint64_t header, time_ns, abi, si, di, sp, ip, stack_bytes, stack_top, copied_bytes;
    } sample;
    struct {
        uint64_t header, id, count, time_ns;
    } loss;
};

/* A quarter of the descriptors is left to the rest of the recorder. A new one is the lowest that is free. */
static int open_if_room(struct perf_event_attr *event, pid_t tid)
{
    struct rlimit limit;
    int fd = perf_open(event, tid, -1);
    if (fd < 0 || getrlimit(RLIMIT_NOFILE, &limit) || (rlim_t)fd < limit.rlim_cur - limit.rlim_cur / 4)
        return fd;
    close(fd);
    return -EMFILE;
}

/* The ring belongs to an event that never counts, so that breakpoints can come and go. */
int thread_breakpoints_open(struct thread_breakpoints *breakpoints, pid_t tid, size_t ring_pages)
{
    struct perf_event_attr event = perf_software_event(PERF_COUNT_SW_DUMMY);
    event.disabled = 1;
    *breakpoints = (struct thread_breakpoints){tid, open_if_room(&event, tid), NULL, {-1, -1, -1, -1}};
    if (breakpoints->ring_fd < 0)
        return breakpoints->ring_fd;
    for (; ring_pages; ring_pages /= 2) {
        void *ring = mmap(NULL, (1 + ring_pages) * (size_t)getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED,
                          breakpoints->ring_fd, 0);
        if (ring != MAP_FAILED) {
            breakpoints->ring = ring;
            return 0;
        }
    }
    close(breakpoints->ring_fd);
    return -ENOMEM;
}

int thread_breakpoints_set(struct thread_breakpoints *breakpoints, size_t index, uint64_t address)
{
    if (breakpoints->fds[index] >= 0)
        close(breakpoints->fds[index]);
    breakpoints->fds[index] = -1;
    if (!address)
        return 0;
    if (!breakpoints->ring)
        return -ESRCH;
    struct perf_event_attr event = perf_software_event(0);
    event.type = PERF_TYPE_BREAKPOINT;
    event.bp_type = HW_BREAKPOINT_X;
    event.bp_addr = address;
    event.bp_len = sizeof(long);
    event.sample_period = event.sample_id_all = 1;
    event.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    event.sample_regs_user = 1 << REGISTER_SI | 1 << REGISTER_DI | 1 << REGISTER_SP | 1 << REGISTER_IP;
    event.sample_stack_user = sizeof(uint64_t);
    int fd = open_if_room(&event, breakpoints->tid);
    if (fd < 0)
        return fd;
    breakpoints->fds[index] = fd;
    return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, breakpoints->ring_fd) ? -errno : 0;
}

void thread_breakpoints_enable(struct thread_breakpoints *breakpoints, bool is_enabled)
{
    for (size_t i = 0; i < THREAD_BREAKPOINTS; i++)
        if (breakpoints->fds[i] >= 0)
            ioctl(breakpoints->fds[i], is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/* Records are made of aligned words, so one word never wraps. */
static union ring_record record_at_tail(const struct perf_event_mmap_page *ring)
{
    const char *data = (const char *)ring + ring->data_offset;
    union ring_record record = {.sample.header = 0};
    for (size_t at = 0; !at || at < MIN(record.header.size, sizeof record); at += sizeof(uint64_t))
        memcpy((char *)&record + at, data + ((ring->data_tail + at) & (ring->data_size - 1)),
               sizeof(uint64_t));
    return record;
}

static bool has_records(const struct perf_event_mmap_page *ring)
{
    /* Pairs with the kernel's barrier between writing a record and moving the head. */
    return __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE) != ring->data_tail;
}

bool thread_breakpoints_next(struct thread_breakpoints *breakpoints, int64_t until_ns,
                             struct breakpoint_hit *out)
{
    struct perf_event_mmap_page *ring = breakpoints->ring;
    while (ring && has_records(ring)) {
        union ring_record record = record_at_tail(ring);
        bool is_sample = record.header.type == PERF_RECORD_SAMPLE,
             is_loss = record.header.type == PERF_RECORD_LOST;
        if (is_sample)
            *out = (struct breakpoint_hit){(int64_t)record.sample.time_ns,
                                           0,
                                           record.sample.ip,
                                           record.sample.sp,
                                           record.sample.copied_bytes ? record.sample.stack_top : 0,
                                           {record.sample.di, record.sample.si}};
        else
            *out = (struct breakpoint_hit){is_loss ? (int64_t)record.loss.time_ns : 0,
                                           .lost = record.loss.count};
        if (out->time_ns > until_ns)
            return false;
        /* Pairs with the kernel's load of the tail, after which it overwrites the record. */
        __atomic_store_n(&ring->data_tail, ring->data_tail + record.header.size, __ATOMIC_RELEASE);
        if (is_sample || is_loss)
            return true;
    }
    return false;
}

bool thread_breakpoints_are_spent(const struct thread_breakpoints *breakpoints)
{
    struct pollfd end = {.fd = breakpoints->ring_fd};
    return !breakpoints->ring ||
           (poll(&end, 1, 0) > 0 && end.revents & POLLHUP && !has_records(breakpoints->ring));
}

void thread_breakpoints_close(struct thread_breakpoints *breakpoints)
{
    if (!breakpoints->ring)
        return;
    for (size_t i = 0; i < THREAD_BREAKPOINTS; i++)
        thread_breakpoints_set(breakpoints, i, 0);
    munmap(breakpoints->ring, breakpoints->ring->data_offset + breakpoints->ring->data_size);
    close(breakpoints->ring_fd);
    breakpoints->ring = NULL;
}
