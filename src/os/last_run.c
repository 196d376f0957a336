#include "os/last_run.h"

#include "base/units.h"
#include "os/procfs.h"

static const char *value_of(const char *text, const char *heading)
{
    const char *line = strstr(text, heading), *colon = line ? strchr(line, ':') : NULL;
    return colon ? colon + 1 : NULL;
}

static void read_details(pid_t pid, pid_t tid, struct last_run *out)
{
    char text[4096], *fraction;
    procfs_read(pid, tid, "sched", text, sizeof text);
    const char *until = value_of(text, "\nse.exec_start "),
               *migrations = value_of(text, "\nse.nr_migrations "),
               *blockings = value_of(text, "\nnr_voluntary_switches ");
    if (!until || !migrations || !blockings)
        return;
    out->has_details = true;
    out->until_ns = strtoll(until, &fraction, 10) * MILLISECOND_NS;
    out->until_ns += *fraction == '.' ? strtoll(fraction + 1, NULL, 10) : 0;
    out->migrations = strtoull(migrations, NULL, 10);
    out->blockings = strtoull(blockings, NULL, 10);
}

static bool read_place(pid_t pid, pid_t tid, struct last_run *out)
{
    struct task_stat stat;
    if (!procfs_stat(pid, tid, &stat))
        return false;
    *out = (struct last_run){(uint32_t)stat.fields[STAT_PROCESSOR], .is_runnable = stat.state == 'R'};
    return true;
}

bool last_run_read(pid_t pid, pid_t tid, struct last_run *out)
{
    if (!read_place(pid, tid, out))
        return false;
    read_details(pid, tid, out);
    return true;
}

uint32_t last_run_processor(pid_t pid, pid_t tid)
{
    struct last_run last;
    return read_place(pid, tid, &last) ? last.cpu : CPU_UNKNOWN;
}
