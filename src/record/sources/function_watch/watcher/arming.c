#include "watch/processes.h"

#include "base/error.h"
#include "base/units.h"
#include "watch/explain.h"
#include "watch/outbox.h"
#include "watch/tasks.h"

#include <errno.h>
#include <sys/ptrace.h>

static ARRAY(struct process *) processes;
static pid_t launched_pid;
static bool has_verdict;
static bool is_leaving;

struct process *processes_find(pid_t pid)
{
    array_each (process, &processes)
        if ((*process)->pid == pid)
            return *process;
    return NULL;
}

struct process *processes_note_fork(pid_t parent_pid, pid_t pid)
{
    struct process *process = processes_find(pid), *parent = processes_find(parent_pid);
    if (process)
        return process;
    process = memory_zeroed(1, sizeof *process);
    if (parent) {
        *process = *parent;
        process->breakpoints = breakpoints_share(parent->breakpoints);
        process->lasting_modules = (u32_array){0};
        array_each (id, &parent->lasting_modules)
            array_push(&process->lasting_modules, *id);
    }
    process->pid = pid;
    process->is_gone = false;
    array_push(&processes, process);
    return process;
}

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
        if (count && search_state()->wants_returns)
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
    process->untraced_since_ns = monotonic_ns();
    update_threads(process, 0);
}

static int trace(struct process *process)
{
    int rc = threads_seize(process->pid);
    process->is_traced = true;
    if (rc)
        process_let_go(process);
    return rc;
}

static void drop_breakpoints(struct process *process)
{
    breakpoints_release(process->breakpoints);
    process->breakpoints = NULL;
    calls_abandon(process->pid, 0);
}

/* The loader's trap gives up its debug register only for a function that cannot be unloaded. */
static size_t free_registers(const struct process *process)
{
    return DEBUG_REGISTERS - (process->is_traced && process->sighting.can_be_unloaded);
}

static void plan_traps(struct process *process, size_t registers_taken)
{
    process->traps_loader = process->sighting.loader_hook && registers_taken < DEBUG_REGISTERS;
    /* LeakSanitizer traces the program as it exits, and changes the exit status if it cannot. */
    process->traps_exit =
        process->sighting.has_leak_checker && registers_taken + process->traps_loader < DEBUG_REGISTERS;
}

static int arm_breakpoints(struct process *process)
{
    size_t needed = process->sighting.entries.count + process->sighting.exits.count;
    if (!rings_are_open() || process->sighting.has_unknown_exits || needed > free_registers(process))
        return -ENOTSUP;
    plan_traps(process, needed);
    update_threads(process, 0);
    return breakpoints_open(process->pid, &process->sighting, &process->breakpoints);
}

static void drop_excess_entries(struct process *process)
{
    const struct search *search = search_state();
    size_t count = process->sighting.entries.count;
    size_t room = DEBUG_REGISTERS - process->sighting.can_be_unloaded - search->wants_returns;
    if (count <= room)
        return;
    error_set(
        "%s matches %zu functions, but the debug registers can watch only %zu; add a scope or parameters. "
        "Left out",
        search->function, count, room);
    search_list_matches(room);
    outbox_warning();
    process->sighting.entries.count = room;
    process->sighting.has_unknown_exits = search->wants_returns;
}

static int arm(struct process *process, pid_t stopped_tid)
{
    breakpoints_disarm(process->breakpoints);
    drop_breakpoints(process);
    process->trapped_entries = 0;
    size_t entries = process->sighting.entries.count;
    int rc = entries ? arm_breakpoints(process) : -ENOENT;
    if (!rc || rc == -ESRCH)
        return 0;
    if (entries && !process->is_traced && trace(process)) {
        if (rc == -ENOTSUP && rings_are_open())
            return fail(-EPERM, "the returns of %s can be seen only with ptrace (%s); --frame-on needs none",
                        search_state()->function, error_message());
        return fail(-EPERM, "cannot watch process %d with perf events or with ptrace (%s)", process->pid,
                    error_message());
    }
    process->trapped_entries = entries;
    plan_traps(process, entries + search_state()->wants_returns);
    update_threads(process, stopped_tid);
    return 0;
}

static bool are_same(const struct addresses *a, const struct addresses *b)
{
    return a->count == b->count && !memcmp(a->items, b->items, sizeof a->items);
}

static bool has_lost_breakpoints(const struct process *process)
{
    return process->breakpoints && !breakpoints_are_armed(process->breakpoints);
}

static int search_and_arm(struct process *process, pid_t stopped_tid, bool is_startup)
{
    struct sighting before = process->sighting, now;
    process->needs_search = false;
    int rc = search_process(stopped_tid ? stopped_tid : tasks_find_live(process->pid),
                            &process->lasting_modules, is_startup, &now);
    if (rc)
        return rc;
    process->sighting = now;
    drop_excess_entries(process);
    if (are_same(&before.entries, &process->sighting.entries) && are_same(&before.exits, &now.exits) &&
        before.loader_hook == now.loader_hook && before.has_leak_checker == now.has_leak_checker &&
        !has_lost_breakpoints(process))
        return 0;
    return arm(process, stopped_tid);
}

static bool is_hopeless(const struct process *process)
{
    if (search_state()->first_home || process->sighting.may_bring_code)
        return false;
    array_each (thread, threads_all())
        if ((*thread)->pid != launched_pid)
            return false;
    return true;
}

void process_search_stopped(struct process *process, pid_t tid, bool is_in_loader)
{
    bool was_starting = !process->has_started;
    if (search_and_arm(process, tid, was_starting && is_in_loader))
        return;
    process->has_started = is_in_loader || !process->sighting.has_loader;
    if (process->pid != launched_pid || has_verdict || !was_starting ||
        !(is_in_loader || process->sighting.is_static))
        return;
    has_verdict = true;
    outbox_verdict(is_hopeless(process));
    if (is_hopeless(process)) {
        explain_absence();
        outbox_reply(-ESRCH);
        outbox_flush();
        kill(process->pid, SIGKILL);
    }
}

void process_note_exec(struct process *process)
{
    drop_breakpoints(process);
    threads_remove_process(process->pid);
    array_free(&process->lasting_modules);
    *process = (struct process){.pid = process->pid, .untraced_since_ns = process->untraced_since_ns};
}

/* Tracing slows signals and shuts out debuggers, so it ends once it has nothing more to catch. */
void process_note_call(struct process *process)
{
    if (process->is_traced && process->has_started && process->breakpoints &&
        !process->sighting.can_be_unloaded)
        process_let_go(process);
}

static int open_perf_events(pid_t pid)
{
    static bool has_tried;
    static int rings_rc;
    if (!has_tried)
        rings_rc = rings_open();
    has_tried = true;
    int rc = rings_rc ? rings_rc : breakpoints_ask_for_news(pid);
    return rc ? fail(rc, "%s", rings_rc ? error_message() : strerror(-rc)) : 0;
}

static int follow(struct process *process, bool wants_ptrace)
{
    int perf_rc = open_perf_events(process->pid);
    if (!perf_rc && !wants_ptrace)
        return 0;
    char *perf_cause = string_copy(error_message());
    int rc = perf_rc && rings_are_open() ? fail(perf_rc, "%s", perf_cause) : trace(process);
    if (rc && perf_rc) {
        error_set("cannot watch %s in process %d: neither perf events (%s) nor ptrace (%s) can be used",
                  search_state()->function, process->pid, perf_cause, error_message());
    } else if (rc) {
        error_set("the first calls of %s may make no frame, since ptrace cannot be used (%s)",
                  search_state()->function, error_message());
        outbox_warning();
    }
    free(perf_cause);
    return perf_rc ? rc : 0;
}

int processes_follow_launched(pid_t pid)
{
    launched_pid = pid;
    return follow(processes_note_fork(0, pid), true);
}

int processes_follow_running(pid_t pid)
{
    struct process *process = processes_note_fork(0, pid);
    process->has_started = true;
    /* A wrong name should not cost the process so much as a stop. */
    struct sighting sighting;
    int rc = search_process(tasks_find_live(pid), &process->lasting_modules, false, &sighting);
    if (!rc && !sighting.entries.count)
        rc = explain_absence();
    if (!rc)
        rc = follow(process, false);
    return rc ? rc : search_and_arm(process, 0, false);
}

void processes_search_untraced(void)
{
    array_each (process, &processes)
        (*process)->needs_search |= !(*process)->is_traced;
}

void processes_mark_gone(void)
{
    array_each (process, &processes)
        (*process)->is_gone = kill((*process)->pid, 0) && errno == ESRCH;
}

void processes_update(void)
{
    for (size_t i = processes.count; i--;) {
        struct process *process = processes.items[i];
        if (process->is_gone) {
            process_note_exec(process);
            free(process);
            processes.items[i] = processes.items[--processes.count];
        } else if (!is_leaving && (process->needs_search || has_lost_breakpoints(process)) &&
                   search_and_arm(process, 0, false) == -EPERM) {
            outbox_warning();
        }
    }
}

void processes_leave(void)
{
    is_leaving = true;
    array_each (process, &processes) {
        breakpoints_disarm((*process)->breakpoints);
        process_let_go(*process);
    }
}

bool processes_are_being_left(void)
{
    return is_leaving;
}
