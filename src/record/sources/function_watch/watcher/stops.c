#include "record/sources/function_watch/watcher/stops.h"

#include "base/units.h"
#include "os/procfs.h"
#include "record/sources/function_watch/watcher/arming.h"
#include "record/sources/function_watch/watcher/explain.h"
#include "record/sources/function_watch/watcher/go_calls.h"
#include "record/sources/function_watch/watcher/holds.h"
#include "record/sources/function_watch/watcher/outbox.h"
#include "record/sources/function_watch/watcher/processes.h"
#include "record/sources/function_watch/watcher/samples.h"
#include "wire/timer_ring.h"

#include <link.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_STOPS_AT_ONCE = 64,
    SYSTEM_CALL_STOP = SIGTRAP | 0x80,
    RESUME_FLAG = 1 << 16, /* the kernel sets it at a breakpoint on code, and not at one on data */
    PROLOGUE_BYTES = 32,
};

#define LONGEST_HOLD_NS (200 * MILLISECOND_NS)

static uint64_t peek(pid_t tid, uint64_t address)
{
    return (uint64_t)ptrace(PTRACE_PEEKDATA, tid, address, 0);
}

static bool is_near_entry(const struct process *process, uint64_t address, uint64_t least, uint64_t most)
{
    for (size_t i = 0; i < process->trapped_entries; i++) {
        uint64_t distance = address - process->sighting.entries.items[i];
        if (distance >= least && distance <= most)
            return true;
    }
    return false;
}

/* `mov (%rsp), REGISTER`, by which a function that was reached by a tail call reads its return address. */
static bool follows_load_from_top(pid_t tid, uint64_t address)
{
    const uint32_t any_register = 0xffc7fffb, load = 0x24048b48;
    return ((uint32_t)peek(tid, address - sizeof load) & any_register) == load;
}

/* Something has touched the call's return address. Only its own `ret` goes there with it, after any number of
 * tail calls. If the call was left by longjmp or an exception, the next use of that place gives it away. */
static void check_return(const struct process *process, struct thread *thread,
                         const struct user_regs_struct *registers, int64_t stop_ns)
{
    struct open_call *call = &thread->call;
    bool is_intact = peek(thread->tid, call->slot) == call->return_address;
    if (is_intact && registers->rip == call->return_address &&
        registers->rsp == call->slot + sizeof(uint64_t))
        outbox_call(WATCH_CALL, thread->pid, thread->tid, call->start_ns, stop_ns);
    bool is_own_read =
        registers->rsp < call->slot ||
        (registers->rsp == call->slot && (is_near_entry(process, registers->rip, 1, PROLOGUE_BYTES) ||
                                          follows_load_from_top(thread->tid, registers->rip)));
    if (!is_intact || !is_own_read)
        call->slot = 0;
}

static void enter(const struct process *process, struct thread *thread, uint64_t stack_pointer,
                  int64_t stop_ns)
{
    /* Stops at its system calls would lengthen its frames. */
    thread->restart.stops_to_guard = 0;
    if (!search_state()->wants_returns) {
        outbox_call(WATCH_ENTRY, thread->pid, thread->tid, stop_ns, stop_ns);
    } else if (stack_pointer > thread->call.slot) {
        thread->call = (struct open_call){stack_pointer, peek(thread->tid, stack_pointer), 0, false};
        process_set_traps(process, thread);
        thread->call.start_ns = monotonic_ns();
    }
}

static void take_go_trap(struct process *process, struct thread *thread,
                         const struct user_regs_struct *registers, int64_t stop_ns)
{
    thread->restart.stops_to_guard = 0;
    go_calls_take(process, &(struct go_hit){{thread->pid, thread->tid, registers->r14},
                                            stop_ns,
                                            registers->rip,
                                            registers->rsp,
                                            registers->eflags,
                                            peek(thread->tid, registers->rsp)});
}

static void take_loader_stop(struct process *process, pid_t tid)
{
    uint64_t state = process->sighting.loader_state;
    if (state && (int)peek(tid, state + offsetof(struct r_debug, r_state)) != RT_CONSISTENT)
        return;
    samples_take();
    process_search_stopped(process, tid, true);
}

static void take_exit_stop(struct process *process, struct thread *thread)
{
    thread->held_until_ns = monotonic_ns() + LONGEST_HOLD_NS;
    process_let_go(process);
}

static void take_trap(struct process *process, struct thread *thread)
{
    int64_t stop_ns = monotonic_ns();
    struct user_regs_struct registers;
    if (!process->is_traced || ptrace(PTRACE_GETREGS, thread->tid, 0, &registers))
        return;
    /* Intel reports both traps in one stop when a new call pushes its return address where an abandoned one
     * had its own. */
    if (thread->call.slot && traps_take_data_hit(&thread->traps, thread->tid))
        check_return(process, thread, &registers, stop_ns);
    if (!(registers.eflags & RESUME_FLAG))
        return;
    if (process->sighting.go.is_watched && (addresses_hold(&process->sighting.entries, registers.rip) ||
                                            addresses_hold(&process->sighting.exits, registers.rip)))
        take_go_trap(process, thread, &registers, stop_ns);
    else if (is_near_entry(process, registers.rip, 0, 0))
        enter(process, thread, registers.rsp, stop_ns);
    else if (registers.rip == process->sighting.loader_hook)
        take_loader_stop(process, thread->tid);
    else if (registers.rip == process->sighting.exit_function)
        take_exit_stop(process, thread);
}

/* A new thread's first stop and its creator's report of it come in either order. */
static struct thread *adopt(pid_t tid, pid_t creator)
{
    struct task_status status = procfs_status(tid);
    if (status.tracer != getpid() || status.is_zombie)
        return NULL;
    if (!creator)
        creator = status.parent;
    bool is_orphan = !processes_find(status.pid) && !processes_find(creator);
    struct process *process = processes_note_fork(creator, status.pid);
    if (is_orphan)
        process->is_traced = process->needs_search = !processes_are_being_left();
    return threads_add(status.pid, tid);
}

/* The thread now has its process's id, whichever it had before. */
static struct thread *take_exec(struct process *process)
{
    process_note_exec(process);
    process->is_traced = !processes_are_being_left();
    struct thread *thread = threads_add(process->pid, process->pid);
    if (process->is_traced)
        process_search_stopped(process, thread->tid, false);
    thread->resumed_ns = monotonic_ns();
    return thread;
}

/* The sampler's CPU timer fires as a thread returns to its own code, where it can break no call. But it also
 * fires at our stops, in the middle of one. Dropping it loses no time: the next sample accounts for that. */
static bool is_untimely_sample(const struct process *process, pid_t tid, const siginfo_t *signal)
{
    return process->sighting.has_sampling_timers && signal->si_signo == TIMER_SIGNAL &&
           signal->si_code == SI_TIMER && restart_is_at_stake(tid);
}

/* Whether a signal of ours is waiting that would harm the thread once it is untraced. */
static bool has_signal_to_discard(const struct process *process, pid_t tid)
{
    uint64_t blocked = 0;
    ptrace(PTRACE_GETSIGMASK, tid, sizeof blocked, &blocked);
    siginfo_t signal;
    for (struct __ptrace_peeksiginfo_args next = {.nr = 1};
         ptrace(PTRACE_PEEKSIGINFO, tid, &next, &signal) == 1; next.off++)
        if (traps_sent(&signal) ||
            (is_untimely_sample(process, tid, &signal) && !(blocked >> (TIMER_SIGNAL - 1) & 1)))
            return true;
    return false;
}

static void resume(const struct process *process, struct thread *thread, int signal, bool is_job_stop)
{
    process_set_traps(process, thread);
    if (process->trapped_entries && !is_job_stop)
        holds_end(thread->pid, thread->tid, &thread->resumed_ns);
    if (process->is_traced) {
        ptrace(is_job_stop                               ? PTRACE_LISTEN
               : restart_follows_calls(&thread->restart) ? PTRACE_SYSCALL
                                                         : PTRACE_CONT,
               thread->tid, 0, signal);
    } else if (has_signal_to_discard(process, thread->tid)) {
        /* It stops again for that signal. A job that was stopped stops again when we let go. */
        ptrace(PTRACE_CONT, thread->tid, 0, signal);
    } else if (!ptrace(PTRACE_DETACH, thread->tid, 0, signal)) {
        threads_remove(thread);
    }
}

static void take_stop(pid_t tid, int event, int signal)
{
    /* Before anything is looked up, because news of this exec may remove the thread. */
    if (event == PTRACE_EVENT_EXEC)
        samples_take();
    struct thread *thread = threads_find(tid);
    if (!thread && !(thread = adopt(tid, 0)))
        return;
    struct process *process = processes_note_fork(0, thread->pid);
    bool is_job_stop = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
    unsigned long child;
    siginfo_t details = {0};
    if (event == PTRACE_EVENT_EXEC) {
        thread = take_exec(process);
    } else if (event == PTRACE_EVENT_STOP) {
        restart_if_interrupted(&thread->restart, tid, AT_INTERRUPT);
    } else if (event) {
        if (!ptrace(PTRACE_GETEVENTMSG, tid, 0, &child) && !threads_find((pid_t)child))
            adopt((pid_t)child, process->pid);
    } else if (signal == SYSTEM_CALL_STOP) {
        /* An interrupt that was asked for ends with this stop, where a call cannot be restarted. */
        restart_if_interrupted(&thread->restart, tid, AT_SYSTEM_CALL);
        if (!process->is_traced) {
            ptrace(PTRACE_INTERRUPT, tid, 0, 0);
            ptrace(PTRACE_CONT, tid, 0, 0);
            return;
        }
        signal = 0;
    } else {
        restart_if_interrupted(&thread->restart, tid, AT_SIGNAL);
        ptrace(PTRACE_GETSIGINFO, tid, 0, &details);
        if (traps_sent(&details))
            take_trap(process, thread);
        if (traps_sent(&details) || is_untimely_sample(process, tid, &details))
            signal = 0;
    }
    if (!thread->held_until_ns)
        resume(process, thread, event ? 0 : signal, is_job_stop);
}

static bool is_last_traced(const struct thread *thread)
{
    array_each (other, threads_all())
        if ((*other)->pid == thread->pid && *other != thread)
            return false;
    return true;
}

static void resume_held_threads(void)
{
    for (size_t i = threads_all()->count; i--;) {
        struct thread *thread = threads_all()->items[i];
        if (thread->held_until_ns && (is_last_traced(thread) || monotonic_ns() > thread->held_until_ns)) {
            thread->held_until_ns = 0;
            resume(processes_note_fork(0, thread->pid), thread, 0, false);
        }
    }
}

bool stops_take(void)
{
    for (int i = 0; i < MAX_STOPS_AT_ONCE; i++) {
        int status;
        pid_t tid = waitpid(-1, &status, __WALL | WNOHANG);
        if (tid <= 0) {
            resume_held_threads();
            return false;
        }
        if (WIFSTOPPED(status)) {
            take_stop(tid, status >> 16, WSTOPSIG(status));
        } else {
            threads_remove(threads_find(tid));
            explain_note_exit(tid);
        }
    }
    return true;
}
