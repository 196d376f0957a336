#include "record/sources/function_watch/watcher/rings.h"

#include "base/error.h"
#include "os/perf_rings.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/epoll.h>
#include <unistd.h>

/* Older kernel headers lack this flag, which came with Linux 5.13. The flags follow `read_format`. */
#define REMOVE_ON_EXEC (UINT64_C(1) << 36)

/* Small, because the stack sampler needs most of the memory that a user may lock. */
static const struct perf_ring_kind kinds[] = {
    [RING_OF_CALLS] = {32 << 10, 32 << 10, .wakeup_bytes = 8 << 10, .tells_loss_early = true},
    [RING_OF_NEWS] = {8 << 10, 8 << 10, .wakeup_bytes = 1, .tells_loss_early = true},
};

struct breakpoint_sample {
    uint64_t abi, stack_pointer;
    uint64_t stack_bytes, stack_top; /* entries only */
};

struct go_sample {
    uint64_t abi, stack_pointer, ip, flags, r14;
    uint64_t stack_bytes, stack_top;
};

struct task_record {
    struct perf_event_header header;
    uint32_t pid, parent, tid;
};

struct mapping_record {
    struct perf_event_header header;
    uint64_t ids, start, length, offset;
    char path[];
};

static struct perf_rings rings;
static ARRAY(struct ring_record) records;
static int wakeups = -1;

static struct perf_event_attr breakpoint_event(uint64_t address, enum site_kind site)
{
    struct perf_event_attr event = perf_software_event(0);
    event.type = PERF_TYPE_BREAKPOINT;
    event.bp_type = HW_BREAKPOINT_X;
    event.bp_addr = address;
    event.bp_len = sizeof(long);
    event.sample_period = 1;
    event.sample_type = PERF_SAMPLE_REGS_USER | (site != SITE_EXIT ? PERF_SAMPLE_STACK_USER : 0);
    event.sample_regs_user = 1 << PERF_REG_X86_SP;
    event.sample_stack_user = site != SITE_EXIT ? sizeof(uint64_t) : 0;
    if (site == SITE_IN_GO)
        event.sample_regs_user |= 1 << PERF_REG_X86_IP | 1 << PERF_REG_X86_FLAGS | 1 << PERF_REG_X86_R14;

    uint64_t flags;
    char *place = (char *)&event + offsetof(struct perf_event_attr, read_format) + sizeof event.read_format;
    memcpy(&flags, place, sizeof flags);
    flags |= REMOVE_ON_EXEC;
    memcpy(place, &flags, sizeof flags);
    return event;
}

int rings_open(void)
{
    struct perf_event_attr trial = breakpoint_event((uintptr_t)rings_open, SITE_ENTRY);
    trial.disabled = 1;
    int fd = perf_open(&trial, 0, -1);
    if (fd < 0)
        return fail(fd, "%s", fd == -EINVAL ? "they need Linux 5.13" : strerror(-fd));
    close(fd);

    int rc = perf_rings_open(&rings, kinds, COUNT_OF(kinds));
    if (rc)
        return fail(rc, "%s", rc == -ENOMEM ? "no locked memory is left for them" : strerror(-rc));
    wakeups = epoll_create1(EPOLL_CLOEXEC);
    array_each (ring, &rings.all)
        epoll_ctl(wakeups, EPOLL_CTL_ADD, ring->fd, &(struct epoll_event){.events = EPOLLIN});
    return 0;
}

bool rings_are_open(void)
{
    return rings.all.count;
}

int rings_fd(void)
{
    return wakeups;
}

static int add_event(struct perf_event_attr event, enum ring_kind kind, pid_t tid, fd_array *fds)
{
    event.inherit = 1;
    array_each (ring, &rings.all) {
        if (ring->kind != &kinds[kind])
            continue;
        int fd = perf_ring_add_event(ring, event, tid);
        if (fd < 0)
            return fd;
        array_push(fds, fd);
    }
    return 0;
}

int rings_add_breakpoint(pid_t tid, uint64_t address, enum site_kind site, fd_array *fds)
{
    return add_event(breakpoint_event(address, site), RING_OF_CALLS, tid, fds);
}

int rings_add_news(pid_t tid, fd_array *fds)
{
    struct perf_event_attr event = perf_software_event(PERF_COUNT_SW_DUMMY);
    event.task = event.comm = event.comm_exec = event.mmap = 1;
    return add_event(event, RING_OF_NEWS, tid, fds);
}

static void decode_sample(const struct perf_record *raw, struct ring_record *record)
{
    const struct breakpoint_sample *sample = (const void *)raw->sample;
    const struct go_sample *go = (const void *)raw->sample;
    record->stack_pointer = sample->stack_pointer;
    if (raw->sample_bytes >= sizeof *go) {
        record->site = SITE_IN_GO;
        record->return_address = go->stack_top;
        record->ip = go->ip;
        record->flags = go->flags;
        record->r14 = go->r14;
    } else if (raw->sample_bytes >= sizeof *sample) {
        record->site = SITE_ENTRY;
        record->return_address = sample->stack_top;
    }
}

static void decode(void *unused, const struct perf_record *raw)
{
    (void)unused;
    const struct task_record *task = (const void *)raw->header;
    const struct mapping_record *mapping = (const void *)raw->header;
    struct ring_record record = {.type = raw->header->type,
                                 .ring = (enum ring_kind)(raw->ring->kind - kinds),
                                 .pid = raw->pid,
                                 .tid = raw->tid,
                                 .time_ns = raw->time_ns,
                                 .lost = raw->lost,
                                 .lost_since_ns = raw->previous_ns};
    bool matters = true;
    switch (record.type) {
    case PERF_RECORD_SAMPLE:
        decode_sample(raw, &record);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        record.pid = (pid_t)task->pid;
        record.tid = (pid_t)task->tid;
        record.parent = (pid_t)task->parent;
        break;
    case PERF_RECORD_COMM:
        matters = raw->header->misc & PERF_RECORD_MISC_COMM_EXEC;
        break;
    case PERF_RECORD_MMAP:
        matters = mapping->path[0] == '/' && mapping->path[1] != '/'; /* not "//anon" */
        break;
    default:
        matters = record.type == PERF_RECORD_LOST;
    }
    if (matters)
        array_push(&records, record);
}

/* The rings are emptied first, since they are small and taking a record can be slow. */
void rings_drain(int64_t until_ns, void (*take)(const struct ring_record *record))
{
    perf_rings_refresh(&rings);
    perf_rings_read(&rings, until_ns, decode, NULL);
    array_each (record, &records)
        take(record);
    records.count = 0;
}
