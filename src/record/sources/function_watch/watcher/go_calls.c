#include "record/sources/function_watch/watcher/go_calls.h"

#include "base/error.h"
#include "record/sources/function_watch/watcher/outbox.h"

enum {
    BELOW_OR_EQUAL_FLAGS = 0x41 /* carry and zero */
};

static void miss_call(struct process *process, const struct go_hit *hit)
{
    outbox_missed(hit->runner.pid, hit->runner.tid, hit->time_ns, hit->time_ns, 1);
    if (search_add_go_return(&process->sighting, hit->stack_top)) {
        process->needs_search = true;
        return;
    }
    error_set(
        "some calls of %s make no frame: it has more `ret` instructions and more callers than there are "
        "hardware breakpoints. Name a function that wraps it, or use --frame-on",
        search_state()->function);
    outbox_warning();
}

static void enter(struct process *process, const struct go_hit *hit)
{
    const struct sighting *sighting = &process->sighting;
    if (!search_state()->wants_returns)
        outbox_fiber_call(WATCH_ENTRY, hit->runner, hit->time_ns, hit->time_ns);
    else if (!sighting->go.panic || addresses_hold(&sighting->exits, hit->stack_top))
        calls_enter(hit->runner, (struct open_call){hit->sp, hit->stack_top, .start_ns = hit->time_ns});
    else if (!calls_are_open(hit->runner))
        miss_call(process, hit);
}

void go_calls_take(struct process *process, const struct go_hit *hit)
{
    const struct sighting *sighting = &process->sighting;
    if (addresses_hold(&sighting->entries, hit->ip)) {
        if (!(hit->flags & BELOW_OR_EQUAL_FLAGS && addresses_hold(&sighting->go.stack_checks, hit->ip)))
            enter(process, hit);
    } else if (hit->ip == sighting->go.panic) {
        calls_abandon_fiber(hit->runner);
    } else if (addresses_hold(&sighting->exits, hit->ip)) {
        calls_leave(hit->runner, sighting->go.panic ? hit->sp - sizeof hit->sp : hit->sp, hit->time_ns);
    }
}
