/* Notes when the machine runs short: when a hypervisor takes a processor, or tasks stall for memory. */
#include "base/time_budget.h"
#include "capture/model/object_model.h"
#include "os/cgroups.h"
#include "os/cpu_time.h"
#include "os/procfs.h"
#include "record/sources/source.h"

#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

#define READING_PERIOD_NS (45 * MILLISECOND_NS) /* so that each of the recorder's slow rounds has one */
#define FINDING_PERIOD_NS SECOND_NS
#define WORTH_TELLING_NS (5 * MILLISECOND_NS)
#define BURST_NS (2 * MILLISECOND_NS)

enum {
    SHARE_DIVISOR = 200,
    LEAST_PART_DIVISOR = 20, /* a trickle over a long time explains nothing */
    STEAL_COLUMN = 8,
};

struct shortages {
    struct recording *recording;
    struct time_budget budget;
    int64_t read_ns;
    uint64_t activity;

    i64_array stolen_ticks; /* by processor, and one too many, so that 0 is none */
    struct cgroup_mount mount;
    char *cgroup; /* of the program, or NULL */
    int64_t found_ns;
    int64_t stalled_ns; /* negative: unknown */
};

/* The most that any one processor has lost since the last reading. */
static int64_t read_steal(struct shortages *shortages)
{
    FILE *file = fopen("/proc/stat", "re");
    int64_t most_ticks = 0;
    for (char line[256], *at; file && fgets(line, sizeof line, file) && !strncmp(line, "cpu", 3);) {
        size_t cpu = strtoul(line + 3, &at, 10);
        if (!isdigit(line[3]) || cpu > UINT16_MAX)
            continue;
        int64_t ticks = 0;
        for (int column = 0; column < STEAL_COLUMN; column++)
            ticks = strtoll(at, &at, 10);
        array_extend(&shortages->stolen_ticks, cpu + 1);
        int64_t *last = &shortages->stolen_ticks.items[cpu];
        most_ticks = MAX(most_ticks, *last ? ticks + 1 - *last : 0);
        *last = ticks + 1;
    }
    if (file)
        fclose(file);
    return most_ticks * (SECOND_NS / sysconf(_SC_CLK_TCK));
}

/* A launcher may move the program to a cgroup of its own. */
static void find_cgroup(struct shortages *shortages, int64_t now_ns)
{
    if (!shortages->found_ns)
        shortages->mount = cgroup_mount_find(NULL);
    shortages->found_ns = now_ns;
    char *cgroup = cgroup_of_process(&shortages->mount, shortages->recording->launch.pid);
    if (!cgroup)
        return;
    if (!shortages->cgroup || strcmp(cgroup, shortages->cgroup) != 0)
        shortages->stalled_ns = -1;
    free(shortages->cgroup);
    shortages->cgroup = cgroup;
}

/* For how long some task has stalled since the last reading. */
static int64_t read_pressure(struct shortages *shortages)
{
    char text[256];
    if (!shortages->cgroup ||
        cgroup_read(&shortages->mount, shortages->cgroup, "memory.pressure", text, sizeof text) <= 0)
        procfs_read_path("/proc/pressure/memory", text, sizeof text);
    const char *total = strstr(text, "total="); /* the first is that of "some" */
    int64_t last_ns = shortages->stalled_ns;
    shortages->stalled_ns = total ? strtoll(total + strlen("total="), NULL, 10) * MICROSECOND_NS : -1;
    return last_ns < 0 ? 0 : shortages->stalled_ns - last_ns;
}

static void tell(const struct shortages *shortages, enum object_type type, int64_t lost_ns, int64_t now_ns)
{
    const struct recording *recording = shortages->recording;
    struct writer *writer = recording->pipeline.writer;
    int64_t start_ns = MAX(shortages->read_ns - recording->timebase.origin_ns, 0);
    int64_t end_ns = MIN(now_ns - recording->timebase.origin_ns, timebase_limit_ns(&recording->timebase));
    if (lost_ns < MAX(WORTH_TELLING_NS, (end_ns - start_ns) / LEAST_PART_DIVISOR) || end_ns <= start_ns ||
        writer_was_paused(writer, start_ns))
        return;
    writer_event(writer, &(struct event){EVENT_SHORTAGE, 0, start_ns, end_ns - start_ns,
                                         writer_text(writer, object_type_name(type)),
                                         .value = (uint64_t)MIN(lost_ns, end_ns - start_ns)});
}

static void take_readings(struct shortages *shortages)
{
    int64_t start_cpu_ns = cpu_time_of_caller(), now_ns = monotonic_ns();
    if (now_ns - shortages->found_ns >= FINDING_PERIOD_NS)
        find_cgroup(shortages, now_ns);
    tell(shortages, OBJECT_HYPERVISOR, read_steal(shortages), now_ns);
    tell(shortages, OBJECT_MEMORY, read_pressure(shortages), now_ns);
    shortages->read_ns = now_ns;
    time_budget_spend(&shortages->budget, now_ns, cpu_time_of_caller() - start_cpu_ns);
}

static int open_shortages(struct recording *recording, void **self)
{
    if (recording->options->flags & JUDDER_RECORD_NO_SAMPLING)
        return 0;
    struct shortages *shortages = *self = memory_zeroed(1, sizeof *shortages);
    *shortages = (struct shortages){recording, {BURST_NS, .share_divisor = SHARE_DIVISOR}, .stalled_ns = -1};
    return 0;
}

static void begin_shortages(void *self)
{
    take_readings(self);
}

/* A program that has neither run nor begun a wait is idle, and loses nothing. */
static int64_t look_for_shortages(void *self)
{
    struct shortages *shortages = self;
    int64_t now_ns = monotonic_ns();
    uint64_t activity = sampled_activity(shortages->recording->pipeline.sampled);
    if (activity != shortages->activity && now_ns - shortages->read_ns >= READING_PERIOD_NS &&
        now_ns >= time_budget_opens_ns(&shortages->budget)) {
        shortages->activity = activity;
        take_readings(shortages);
    }
    return LONGEST_REST_NS;
}

static int finish_shortages(void *self)
{
    take_readings(self);
    return 0;
}

static void close_shortages(void *self)
{
    struct shortages *shortages = self;
    array_free(&shortages->stolen_ticks);
    cgroup_mount_free(&shortages->mount);
    free(shortages->cgroup);
    free(shortages);
}

const struct record_source shortage_source = {
    .open = open_shortages,
    .begin = begin_shortages,
    .round = look_for_shortages,
    .finish = finish_shortages,
    .close = close_shortages,
};
