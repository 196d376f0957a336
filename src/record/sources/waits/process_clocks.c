#include "record/sources/waits/process_clocks.h"

#include "os/procfs.h"

#define LISTING_PERIOD_NS SECOND_NS

enum {
    LISTED_IN_A_READING = 512,
    MAX_FAVOURED = 128,
    NEWEST_PIDS = 32,
    UNBORN_PIDS = 2, /* a pid is given out a little before its process exists */
};

static struct process_clock *find(const struct process_clocks *clocks, pid_t pid)
{
    return ordered_map_find(&clocks->all, 0, (uint64_t)pid);
}

static void read_clock(struct process_clocks *clocks, pid_t pid, int64_t now_ns)
{
    struct process_clock *clock = find(clocks, pid);
    clockid_t id = clock ? clock->id : 0;
    struct timespec time;
    if ((clock ? clock->read_ns == now_ns : clock_getcpuclockid(pid, &id)) || clock_gettime(id, &time))
        return;
    int64_t cpu_ns = time.tv_sec * SECOND_NS + time.tv_nsec;
    if (!clock) {
        /* One that the last pass did not see was born since. */
        clock = ordered_map_add(&clocks->all, 0, (uint64_t)pid, sizeof *clock);
        *clock = (struct process_clock){pid, id, clocks->last_pass_ns ? 0 : cpu_ns,
                                        .read_ns = clocks->last_pass_ns};
    }
    clock->since_ns = clock->ran_ns ? clock->since_ns : clock->read_ns;
    clock->ran_ns += cpu_ns - (cpu_ns < clock->cpu_ns ? 0 : clock->cpu_ns); /* the pid may have been reused */
    clock->cpu_ns = cpu_ns;
    clock->read_ns = now_ns;
    if (clock->ran_ns < NOTABLE_RUN_NS) {
        clock->ran_ns = 0;
        return;
    }
    clock->moved_ns = now_ns;
    array_push(&clocks->moved, clock);
}

/* Returns whether the pass is over. */
static bool read_listed(struct process_clocks *clocks, int64_t now_ns)
{
    clocks->listing = clocks->listing ?: opendir("/proc");
    clocks->pass_ns = clocks->pass_ns ?: now_ns;
    clocks->listed_ns = now_ns;
    for (int left = LISTED_IN_A_READING; left;) {
        const struct dirent *entry = clocks->listing ? readdir(clocks->listing) : NULL;
        if (!entry)
            return true;
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            read_clock(clocks, pid, now_ns);
        left -= pid > 0;
    }
    return false;
}

static void end_pass(struct process_clocks *clocks)
{
    ordered_map_each (struct process_clock, clock, &clocks->all)
        if (clock->read_ns < clocks->pass_ns)
            ordered_map_remove(&clocks->all, clock);
    clocks->last_pass_ns = clocks->pass_ns;
    clocks->pass_ns = 0;
    if (clocks->listing)
        rewinddir(clocks->listing);
}

static pid_t newest_pid(void)
{
    char line[128];
    procfs_read_path("/proc/loadavg", line, sizeof line);
    return (pid_t)strtol(strrchr(line, ' ') ?: "", NULL, 10);
}

static void read_newest(struct process_clocks *clocks, pid_t newest, pid_t count, int64_t now_ns)
{
    for (pid_t pid = newest; pid > MAX(newest - count, 0); pid--)
        read_clock(clocks, pid, now_ns);
}

/* Listing takes longer than all the clocks, and few new pids are sooner tried. Returns whether they were. */
static bool read_known(struct process_clocks *clocks, pid_t newest, int64_t now_ns)
{
    pid_t new_count = newest - clocks->newest;
    if (clocks->pass_ns || now_ns - clocks->listed_ns >= LISTING_PERIOD_NS ||
        clocks->all.count > LISTED_IN_A_READING || new_count < 0 || new_count > NEWEST_PIDS)
        return false;
    clocks->pass_ns = now_ns;
    ordered_map_each (const struct process_clock, clock, &clocks->all)
        read_clock(clocks, clock->pid, now_ns);
    read_newest(clocks, newest, new_count + UNBORN_PIDS, now_ns);
    return true;
}

/* In place of the one that has been quiet for longest. */
static void favour(struct process_clocks *clocks, struct process_clock *clock)
{
    clock->is_favoured = true;
    if (clocks->favoured.count < MAX_FAVOURED) {
        array_push(&clocks->favoured, clock->pid);
        return;
    }
    pid_t *place = clocks->favoured.items;
    struct process_clock *quietest = find(clocks, *place);
    array_each (pid, &clocks->favoured) {
        struct process_clock *other = find(clocks, *pid);
        if (quietest && (!other || other->moved_ns < quietest->moved_ns)) {
            quietest = other;
            place = pid;
        }
    }
    if (quietest)
        quietest->is_favoured = false;
    *place = clock->pid;
}

static int busiest_first(const void *a, const void *b)
{
    return COMPARE((*(struct process_clock *const *)b)->ran_ns, (*(struct process_clock *const *)a)->ran_ns);
}

void process_clocks_read(struct process_clocks *clocks)
{
    int64_t now_ns = monotonic_ns();
    clocks->moved.count = 0;
    pid_t newest = newest_pid();
    bool is_over = read_known(clocks, newest, now_ns) || read_listed(clocks, now_ns);
    clocks->newest = newest;
    bool is_crowded = !is_over || clocks->pass_ns != now_ns;
    if (is_crowded) {
        array_each (pid, &clocks->favoured)
            read_clock(clocks, *pid, now_ns);
        read_newest(clocks, newest, NEWEST_PIDS, now_ns);
    }
    if (is_over)
        end_pass(clocks);
    array_sort(&clocks->moved, busiest_first);
    for (size_t i = 0; is_crowded && i < MIN(clocks->moved.count, MAX_FAVOURED); i++)
        if (!clocks->moved.items[i]->is_favoured)
            favour(clocks, clocks->moved.items[i]);
}

void process_clocks_read_one(struct process_clocks *clocks, pid_t pid)
{
    clocks->moved.count = 0;
    read_clock(clocks, pid, monotonic_ns());
}

void process_clocks_free(struct process_clocks *clocks)
{
    if (clocks->listing)
        closedir(clocks->listing);
    ordered_map_free(&clocks->all);
    array_free(&clocks->favoured);
    array_free(&clocks->moved);
}
