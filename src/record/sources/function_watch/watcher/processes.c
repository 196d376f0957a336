#include "record/sources/function_watch/watcher/processes.h"

#include "base/error.h"
#include "base/units.h"
#include "os/procfs.h"
#include "record/sources/function_watch/watcher/arming.h"
#include "record/sources/function_watch/watcher/askers.h"
#include "record/sources/function_watch/watcher/explain.h"
#include "record/sources/function_watch/watcher/holds.h"
#include "record/sources/function_watch/watcher/jump_calls.h"
#include "record/sources/function_watch/watcher/outbox.h"
#include "record/sources/function_watch/watcher/samples.h"

#include <errno.h>

#define EXEC_PATIENCE_NS SECOND_NS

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

struct process *processes_at(size_t index)
{
    return index < processes.count ? processes.items[index] : NULL;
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
    process->exec_until_ns = 0;
    array_push(&processes, process);
    return process;
}

void processes_note_news_of_fork(pid_t parent_pid, pid_t pid, int64_t time_ns)
{
    const struct process *parent = processes_find(parent_pid);
    /* News comes late, and a child that is older than its parent's breakpoints has inherited none. */
    if (!launched_pid && parent && time_ns < parent->armed_ns && !processes_find(pid))
        processes_note_fork(0, pid)->needs_search = true;
    else
        processes_note_fork(parent_pid, pid);
}

/* Only just after an exec is this file sure to hold the environment. */
static bool keeps_environment(pid_t pid)
{
    static char text[1 << 17];
    ssize_t length = procfs_read(pid, pid, "environ", text, sizeof text);
    return length < 0 || (size_t)length + 1 >= sizeof text ||
           (memmem(text, (size_t)length, JUMPS_LIBRARY, strlen(JUMPS_LIBRARY)) &&
            memmem(text, (size_t)length, WATCHER_VARIABLE, strlen(WATCHER_VARIABLE)));
}

/* NULL if it does ask for jumps, or will as soon as the loader is done. */
static const char *reason_not_to_ask(const struct process *process, const struct sighting *sighting,
                                     bool is_at_exec)
{
    if (!launched_pid)
        return "the program was running already";
    if (sighting->is_static)
        return sighting->is_go ? "Go moves its stacks" : "the program is statically linked";
    if ((!sighting->has_jumps_library && sighting->exit_function) ||
        (is_at_exec && !keeps_environment(process->pid)))
        return "the program has not loaded judder's library";
    if (!askers_can_reach_us(process->pid))
        return "the program's sandbox shuts judder out";
    return process->is_mute ? "the program could not wait for judder" : NULL;
}

static int search_and_watch(struct process *process, pid_t stopped_tid)
{
    struct sighting sighting;
    process->needs_search = false;
    int rc = search_process(stopped_tid ? stopped_tid : procfs_live_thread(process->pid),
                            &process->lasting_modules, false, &sighting);
    if (rc)
        return rc;
    const char *reason = reason_not_to_ask(process, &sighting, stopped_tid && !sighting.exit_function);
    bool has_answer = process->has_jumps || process->obstacle;
    if (!reason && has_answer) {
        sighting = process->sighting;
    } else if (!reason || (sighting.has_jump && launched_pid && !process->obstacle)) {
        sighting = (struct sighting){0};
    } else {
        process->obstacle = process->obstacle ? process->obstacle : reason;
    }
    return process_watch(process, sighting, stopped_tid);
}

/* The launched program has yet to run any code of its own. Returns whether it may go on. */
static bool give_verdict(const struct process *process, const struct sighting *sighting, int rc)
{
    if (process->pid != launched_pid || has_verdict) {
        if (rc == -EPERM)
            outbox_warning();
        return true;
    }
    has_verdict = true;
    if (!search_state()->first_home && !sighting->may_bring_code)
        rc = -ESRCH;
    else if (rc != -EPERM)
        rc = 0;
    outbox_verdict(rc);
    if (rc == -ESRCH)
        explain_absence();
    if (rc) {
        outbox_reply(rc);
        outbox_flush();
        kill(process->pid, SIGKILL);
    }
    return !rc;
}

void process_search_stopped(struct process *process, pid_t tid, bool is_in_loader)
{
    int rc = search_and_watch(process, tid);
    if (!is_in_loader && process->sighting.is_static)
        give_verdict(process, &process->sighting, rc);
}

void process_note_exec(struct process *process)
{
    process_drop_breakpoints(process);
    threads_remove_process(process->pid);
    array_free(&process->lasting_modules);
    *process = (struct process){
        .pid = process->pid, .known_ns = process->known_ns, .image = procfs_image_signature(process->pid)};
}

struct process *processes_note_asker(pid_t pid, bool is_new_image)
{
    samples_take();
    struct process *process = processes_note_fork(0, pid);
    if (is_new_image && !process->is_traced)
        process_note_exec(process);
    return process;
}

void process_take_answer(struct process *process, const struct sighting *sighting, const char *obstacle)
{
    bool had_function = process->has_jumps || process->obstacle;
    struct sighting rest = *sighting;
    if (!obstacle) {
        sighting_drop_excess(&rest, MAX_WATCHED_SITES);
        rest = (struct sighting){0};
    }
    /* It tells us of its libraries itself. */
    rest.loader_hook = 0;
    process->obstacle = obstacle;
    process->has_jumps = !obstacle && sighting->entries.count;
    if (give_verdict(process, sighting, process_watch(process, rest, 0)) && had_function)
        holds_end(process->pid, process->pid, &(int64_t){0});
}

void process_await_exec(struct process *process)
{
    if (process->is_traced)
        return;
    if (!process_trace(process)) {
        process->exec_until_ns = monotonic_ns() + EXEC_PATIENCE_NS;
        return;
    }
    error_set("the first calls of %s may make no frame, since ptrace cannot be used (%s)",
              search_state()->function, error_message());
    outbox_warning();
}

int processes_follow_launched(pid_t pid, const char *path)
{
    launched_pid = pid;
    struct process *process = processes_note_fork(0, pid);
    process->image = procfs_image_signature(pid);
    process->is_unborn = true;
    if (!rings_open())
        breakpoints_ask_for_news(pid);
    enum file_prospect prospect = search_file(pid, path, true);
    if (prospect == FILE_MAY_ASK)
        return 0;
    /* Its exec is also the moment to refuse a wrong name. */
    if (!process_trace(process))
        return 0;
    if (prospect == FILE_HAS_FUNCTION && !rings_are_open())
        return fail(-EPERM,
                    "cannot watch %s in a static program: neither perf events nor ptrace (%s) can be used",
                    search_state()->function, error_message());
    if (prospect == FILE_HAS_FUNCTION)
        process_await_exec(process);
    return 0;
}

int process_search_running(struct process *process)
{
    return search_and_watch(process, 0);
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
        } else if (process->exec_until_ns && monotonic_ns() > process->exec_until_ns) {
            process_let_go(process);
        } else if (!is_leaving && !process->is_unborn &&
                   (process->needs_search || process_has_lost_breakpoints(process)) &&
                   search_and_watch(process, 0) == -EPERM) {
            outbox_warning();
        }
    }
}

void processes_leave(void)
{
    is_leaving = true;
    askers_close();
    jump_calls_close();
    array_each (process, &processes) {
        breakpoints_disarm((*process)->breakpoints);
        process_let_go(*process);
    }
}

bool processes_are_being_left(void)
{
    return is_leaving;
}
