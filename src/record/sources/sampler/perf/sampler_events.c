#include "record/sources/sampler/perf/sampler_events.h"

#include "base/units.h"
#include "os/processors.h"
#include "record/stacks/stack_table.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    MIN_SAMPLE_RING_BYTES = 64 << 10,
    USUAL_SAMPLE_RING_BYTES = 2 << 20, /* 60 samples */
    SWITCH_RING_DIVISOR = 4,
    FAST_HZ = 2000,
    LEAN_ABOVE_PROCESSORS = 16,
    OTHER_DESCRIPTORS =
        24, /* that the recorder may have by then, so that a trial before gives the same answer */
    SPARE_DESCRIPTORS = 192,
};

static struct perf_event_attr with_switches(struct perf_event_attr event,
                                            const struct sampler_options *options)
{
    event.context_switch = event.mmap = event.mmap2 = options->wants_running || options->wants_blocked;
    event.comm = event.comm_exec = event.task = 1;
    return event;
}

static struct perf_event_attr stack_event(uint64_t config, uint64_t period)
{
    struct perf_event_attr event = perf_software_event(config);
    event.sample_period = period;
    event.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    event.sample_regs_user = USER_REGISTERS_PERF_MASK;
    event.sample_stack_user = STACK_COPY_BYTES;
    return event;
}

/* Makes sure that `count` more descriptors from `lowest` on leave enough for reading /proc and libraries. The
 * usual soft limit is there for select(), which a program that profiles itself may use. */
static int make_room(struct sampler_events *events, int lowest, size_t count)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t needed = (rlim_t)lowest + count + MIN(SPARE_DESCRIPTORS, limit.rlim_cur / 4);
    if (needed <= limit.rlim_cur)
        return 0;
    if (needed > limit.rlim_max || events->options->target == TARGET_SELF)
        return -EMFILE;
    events->earlier_descriptor_limit = limit.rlim_cur;
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit) ? -EMFILE : 0;
}

/* A new descriptor is the lowest that is free, so it tells how many are in use. */
static int keep_if_room(struct sampler_events *events, int fd)
{
    int rc = fd < 0 ? fd : make_room(events, fd, 1);
    if (fd >= 0 && rc < 0)
        close(fd);
    return rc < 0 ? rc : fd;
}

static int open_rings(struct sampler_events *events)
{
    const struct sampler_options *options = events->options;
    u32_array cpus = {0};
    processors_list(&cpus);
    size_t cpu_count = cpus.count, bytes = (size_t)USUAL_SAMPLE_RING_BYTES * (options->hz > FAST_HZ ? 2 : 1);
    array_free(&cpus);
    events->sees_kernel = perf_events_see_kernel();
    events->is_lean = options->wants_running && cpu_count > LEAN_ABOVE_PROCESSORS;
    size_t kind_count = 0;
    if (!events->is_lean)
        events->kinds[kind_count++] =
            (struct perf_ring_kind){.bytes = bytes / SWITCH_RING_DIVISOR,
                                    .least_bytes = MIN_SAMPLE_RING_BYTES / SWITCH_RING_DIVISOR,
                                    .has_ids = true};
    if (options->wants_running)
        events->kinds[kind_count++] =
            (struct perf_ring_kind){.bytes = bytes, .least_bytes = MIN_SAMPLE_RING_BYTES, .has_ids = true};
    int rc = make_room(events, OTHER_DESCRIPTORS, cpu_count * (kind_count + (events->is_lean ? 1 : 3)));
    rc = rc < 0 ? rc : perf_rings_open(&events->rings, events->kinds, kind_count);
    array_each (ring, &events->rings.all) {
        array_extend(&events->processors, (size_t)ring->cpu + 1);
        struct processor_rings *own = &events->processors.items[ring->cpu];
        own->switches = own->switches ?: ring;
        own->samples = options->wants_running ? ring : NULL; /* its kind comes last */
    }
    return rc;
}

static uint64_t id_of(int fd)
{
    uint64_t id = 0;
    ioctl(fd, PERF_EVENT_IOC_ID, &id);
    return id;
}

static int open_event(struct sampler_events *events, struct perf_event_attr event, pid_t tid,
                      const struct perf_ring *ring)
{
    int fd = keep_if_room(events, perf_ring_add_event(ring, event, tid));
    if (fd >= 0 && event.config == PERF_COUNT_SW_PAGE_FAULTS)
        map_put(&events->fault_ids, id_of(fd), 1);
    return fd;
}

static int add_inherited(struct sampler_events *events, struct perf_event_attr event, pid_t tid,
                         const struct perf_ring *ring)
{
    event.inherit = event.disabled = 1;
    event.enable_on_exec = events->options->target == TARGET_LAUNCHED;
    int fd = open_event(events, event, tid, ring);
    if (fd < 0)
        return fd;
    array_push(&events->fds, fd);
    return !event.enable_on_exec && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) ? -errno : 0;
}

static int follow_on(struct sampler_events *events, pid_t tid, const struct processor_rings *rings)
{
    const struct sampler_options *options = events->options;
    struct perf_event_attr clock = stack_event(PERF_COUNT_SW_CPU_CLOCK, (uint64_t)SECOND_NS / options->hz);
    clock.exclude_kernel = !events->sees_kernel;
    if (events->is_lean)
        return add_inherited(events, with_switches(clock, options), tid, rings->samples);
    int rc = add_inherited(events, with_switches(perf_software_event(PERF_COUNT_SW_DUMMY), options), tid,
                           rings->switches);
    if (rc < 0 || !rings->samples)
        return rc;
    rc = add_inherited(events, clock, tid, rings->samples);
    return rc < 0 ? rc
                  : add_inherited(events, stack_event(PERF_COUNT_SW_PAGE_FAULTS, FAULT_PERIOD), tid,
                                  rings->samples);
}

int sampler_events_follow(struct sampler_events *events, pid_t tid)
{
    int rc = events->rings.all.count ? 0 : open_rings(events);
    array_each (rings, &events->processors)
        rc = rc < 0 || !rings->switches ? rc : follow_on(events, tid, rings);
    return rc;
}

int sampler_events_try(const struct sampler_options *options)
{
    struct sampler_options waiting = *options;
    waiting.target = TARGET_LAUNCHED; /* for an exec, so the events never count */
    struct sampler_events *events = memory_zeroed(1, sizeof *events);
    events->options = &waiting;
    int rc = sampler_events_follow(events, 0);
    sampler_events_close(events);
    free(events);
    return rc;
}

int sampler_events_open_faults(struct sampler_events *events, pid_t tid, uint32_t cpu)
{
    return open_event(events, stack_event(PERF_COUNT_SW_PAGE_FAULTS, FAULT_PERIOD), tid,
                      events->processors.items[cpu].samples);
}

void sampler_events_close_faults(struct sampler_events *events, int fd)
{
    map_remove(&events->fault_ids, id_of(fd));
    close(fd);
}

int sampler_events_open_own(struct sampler_events *events, pid_t tid)
{
    struct perf_event_attr event = perf_software_event(PERF_COUNT_SW_DUMMY);
    event.context_switch = event.watermark = 1;
    event.wakeup_watermark = 1;
    return keep_if_room(events, perf_open(&event, tid, -1));
}

void sampler_events_close(struct sampler_events *events)
{
    perf_rings_close(&events->rings);
    array_each (fd, &events->fds) {
        ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0); /* a forked child may keep it open */
        close(*fd);
    }
    array_free(&events->fds);
    array_free(&events->processors);
    map_free(&events->fault_ids);
    struct rlimit limit;
    if (events->earlier_descriptor_limit && !getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){events->earlier_descriptor_limit, limit.rlim_max});
    events->earlier_descriptor_limit = 0;
}
