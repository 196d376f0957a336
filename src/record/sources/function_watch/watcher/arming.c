#include "record/sources/function_watch/watcher/arming.h"

#include "base/error.h"
#include "base/units.h"
#include "record/sources/function_watch/watcher/notice.h"
#include "record/sources/function_watch/watcher/outbox.h"

#include <errno.h>
#include <sys/ptrace.h>

static void warn_unarmed(int rc)
{
    if (rc == -ESRCH)
        return;
    error_set("some calls of %s make no frame: cannot set a hardware breakpoint: %s",
              search_state()->function, rc == -ENOSPC ? "the debug registers are in use" : strerror(-rc));
    outbox_warning();
}

void process_set_traps(const struct process *process, struct thread *thread)
{
    struct trap wanted[DEBUG_REGISTERS] = {0};
    size_t count = 0;
    if (process->is_traced) {
        for (; count < process->trapped_entries; count++)
            wanted[count].address = process->sighting.entries.items[count];
        const struct sighting *sighting = &process->sighting;
        for (size_t i = 0;
             count && sighting->go.is_watched && i < sighting->exits.count && count < DEBUG_REGISTERS; i++)
            wanted[count++].address = sighting->exits.items[i];
        if (count && search_state()->wants_returns && !sighting->go.is_watched)
            wanted[count++] = (struct trap){thread->call.slot, true};
        if (process->traps_loader)
            wanted[count++].address = process->sighting.loader_hook;
        if (process->traps_exit)
            wanted[count].address = process->sighting.exit_function;
    }
    if (!process->trapped_entries)
        thread->call.slot = 0;
    int rc = traps_set(&thread->traps, thread->tid, wanted);
    if (rc)
        warn_unarmed(rc);
}

/* An interrupted thread runs no more of its own code before it stops, so there is no need to wait for it. */
static void update_threads(const struct process *process, pid_t stopped_tid)
{
    array_each (thread, threads_all()) {
        if ((*thread)->pid != process->pid)
            continue;
        if (!traps_need_stop())
            process_set_traps(process, *thread);
        if ((traps_need_stop() || !process->is_traced) && (*thread)->tid != stopped_tid)
            ptrace(PTRACE_INTERRUPT, (*thread)->tid, 0, 0);
    }
}

void process_let_go(struct process *process)
{
    process->is_traced = false;
    process->known_ns = monotonic_ns();
    process->exec_until_ns = 0;
    update_threads(process, 0);
}

int process_trace(struct process *process)
{
    int rc = threads_seize(process->pid);
    process->is_traced = true;
    if (rc)
        process_let_go(process);
    return rc;
}

void process_drop_breakpoints(struct process *process)
{
    breakpoints_release(process->breakpoints);
    process->breakpoints = NULL;
    calls_abandon(process->pid, 0);
}

static void plan_traps(struct process *process, size_t registers_taken)
{
    process->traps_loader = process->sighting.loader_hook && registers_taken < DEBUG_REGISTERS;
    /* LeakSanitizer traces the program as it exits, and changes the exit status if it cannot. */
    process->traps_exit =
        process->sighting.has_leak_checker && registers_taken + process->traps_loader < DEBUG_REGISTERS;
}

void sighting_drop_excess(struct sighting *sighting, size_t room)
{
    const struct search *search = search_state();
    if (sighting->matches <= room)
        return;
    error_set("%s matches %zu functions, but judder can watch only %zu; add a scope or parameters. Left out",
              search->function, sighting->matches, room);
    search_list_matches(room);
    outbox_warning();
    sighting->matches = sighting->entries.count = room;
    sighting->has_unknown_exits = search->wants_returns && !sighting->go.is_watched;
}

static int arm_traps(struct process *process, pid_t stopped_tid)
{
    notice_ptrace(process->obstacle);
    if (!process->is_traced && process_trace(process)) {
        if (rings_are_open())
            return fail(-EPERM, "the returns of %s can be seen only with ptrace (%s); --frame-on needs none",
                        search_state()->function, error_message());
        return fail(-EPERM, "cannot watch %s in process %d: neither perf events nor ptrace (%s) can be used",
                    search_state()->function, process->pid, error_message());
    }
    process->armed_ns = monotonic_ns();
    process->exec_until_ns = 0;
    process->trapped_entries = process->sighting.entries.count;
    plan_traps(process,
               process->trapped_entries + (process->sighting.go.is_watched ? process->sighting.exits.count
                                                                           : search_state()->wants_returns));
    update_threads(process, stopped_tid);
    return 0;
}

static int arm(struct process *process, pid_t stopped_tid)
{
    breakpoints_disarm(process->breakpoints);
    process_drop_breakpoints(process);
    process->trapped_entries = 0;
    update_threads(process, stopped_tid);
    if (!process->sighting.entries.count)
        return 0;
    if (breakpoints_fall_short(&process->sighting))
        return arm_traps(process, stopped_tid);
    notice_breakpoints(process->obstacle);
    int rc = breakpoints_open(process->pid, &process->sighting, &process->breakpoints, &process->armed_ns);
    return !rc || rc == -ESRCH ? 0 : arm_traps(process, stopped_tid);
}

static bool are_same(const struct addresses *a, const struct addresses *b)
{
    return a->count == b->count && !memcmp(a->items, b->items, a->count * sizeof *a->items);
}

bool process_has_lost_breakpoints(const struct process *process)
{
    return process->breakpoints && !breakpoints_are_armed(process->breakpoints);
}

int process_watch(struct process *process, struct sighting sighting, pid_t stopped_tid)
{
    bool needs_loader_trap = sighting.can_be_unloaded && sighting.loader_hook &&
                             (process->is_traced || breakpoints_fall_short(&sighting));
    sighting_drop_excess(&sighting, DEBUG_REGISTERS - needs_loader_trap - search_state()->wants_returns);
    bool is_same =
        are_same(&process->sighting.entries, &sighting.entries) &&
        are_same(&process->sighting.exits, &sighting.exits) && !process_has_lost_breakpoints(process) &&
        (!process->trapped_entries || process->sighting.has_leak_checker == sighting.has_leak_checker);
    process->sighting = sighting;
    process->needs_search = false;
    int rc = is_same ? 0 : arm(process, stopped_tid);
    /* Tracing disturbs, so it ends unless it has something to catch. */
    bool awaits_library = process->traps_loader && sighting.loader_hook && !rings_are_open();
    if (process->is_traced && !process->trapped_entries && !awaits_library && !process->exec_until_ns)
        process_let_go(process);
    return rc;
}
