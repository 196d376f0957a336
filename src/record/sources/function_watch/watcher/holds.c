#include "record/sources/function_watch/watcher/holds.h"

#include "base/units.h"
#include "os/procfs.h"
#include "record/sources/function_watch/watcher/outbox.h"

#include <unistd.h>

/* A stop costs its frame, so only one that could pass for a spike is told. */
#define LEAST_HOLD_NS (400 * MICROSECOND_NS)
#define RUN_PER_HOLD 5

static int64_t awake_since_ns;

static int64_t ready_ns(void)
{
    struct scheduler_times times = {0};
    procfs_scheduler_times(getpid(), getpid(), &times);
    return times.ready_ns;
}

int holds_poll(struct pollfd *sources, nfds_t count, int timeout_ms)
{
    int ready = poll(sources, count, 0);
    if (ready || !timeout_ms)
        return ready;
    int64_t before_ns = ready_ns(), asleep_ns = monotonic_ns();
    ready = poll(sources, count, timeout_ms);
    /* After being woken we may have waited for a processor, or been stopped ourselves. */
    int64_t woken_ns = monotonic_ns() - (ready_ns() - before_ns);
    awake_since_ns =
        woken_ns > asleep_ns + 2 * MILLISECOND_NS * timeout_ms ? asleep_ns : MAX(woken_ns, asleep_ns);
    return ready;
}

void holds_end(pid_t pid, pid_t tid, int64_t *resumed_ns)
{
    int64_t start_ns = MAX(awake_since_ns, *resumed_ns);
    int64_t run_ns = *resumed_ns ? start_ns - *resumed_ns : 0;
    *resumed_ns = monotonic_ns();
    if (*resumed_ns - start_ns > MAX(LEAST_HOLD_NS, run_ns / RUN_PER_HOLD))
        outbox_call(WATCH_HELD, pid, tid, start_ns, *resumed_ns);
}
