#include "record/sources/waits/waits.h"

#include "base/units.h"
#include "os/cpu_time.h"
#include "os/remote_memory.h"
#include "record/scripts/scripts.h"
#include "record/sources/sampler/perf/kernel_time.h"
#include "record/sources/sampler/script_stacks.h"
#include "record/sources/sampler/wine_stacks.h"
#include "record/sources/waits/call_objects.h"
#include "record/sources/waits/deadlines.h"
#include "record/sources/waits/fault_files.h"
#include "record/sources/waits/rivals.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#define GLIMPSE_NS (250 * MICROSECOND_NS)
#define SECOND_LOOK_NS (8 * MILLISECOND_NS)
#define POLLED_DEADLINE_NS (2 * MILLISECOND_NS)

#define OLD_WAIT_NS (MIN_FIRST_PART_NS * 5 / 4)

static const char *label_of_call(long number)
{
    static const char *const labels[] = {
#include "system_call_labels.h"
    };
    if (number < 0)
        return "[page fault]";
    return (size_t)number < COUNT_OF(labels) && labels[number] ? labels[number] : "[system call]";
}

/* What a look finds before it is known to be good. */
struct look {
    struct system_call call;
    struct wait_snapshot snapshot;
    struct copied_stack stack;
};

/* The stack comes first, since the thread may wake at any moment. */
static void read_wait(struct thread_table *table, struct seen_thread *thread, struct look *look)
{
    const struct system_call *call = &look->call;
    uint8_t *room = observations_room(&table->observed, STACK_COPY_BYTES);
    look->stack = (struct copied_stack){
        STACK_BLOCKED, thread->tid, monotonic_ns(),
        .registers = {.ax = (uint64_t)call->number, .di = call->arguments[0], .sp = call->sp, .ip = call->ip},
        .byte_count = remote_memory_read(thread->tid, call->sp, room, STACK_COPY_BYTES)};
    if (!table->is_polled)
        address_space_fill_gaps(thread->process->space, call->ip);
    wine_stacks_read(table, thread, &look->stack);
    script_stacks_read(table, thread, &look->stack, false);
    look->snapshot = (struct wait_snapshot){.has_stack = true,
                                            .state = call->number < 0 ? STATE_FAULT : STATE_BLOCKED,
                                            .ends_by_itself = call->number == SYS_clock_nanosleep ||
                                                              call->number == SYS_nanosleep};
    call_find_object(table, thread, call, false, &look->snapshot);
}

static void observe_look(struct thread_table *table, struct seen_thread *thread, struct look *look,
                         enum look_kind kind)
{
    const struct system_call *call = &look->call;
    if (table->is_polled)
        address_space_confirm(thread->process->space, thread->tid, call->ip,
                              observations_room(&table->observed, 0),
                              look->stack.byte_count + look->stack.windows.length);
    thread->sp = call->sp;
    thread->stack_ran_ns = thread->ran_ns;
    thread->waker_ran_ns = 0;
    /* A stop shows the call that it came after, if any. A fault may be over by now, but only a tracer's stop
     * is as short. */
    char state =
        call->number < 0 || table->options.is_traced ? procfs_state(thread->process->pid, thread->tid) : 'S';
    bool is_fault = state == 'D' || (state == 'R' && !procfs_status(thread->tid).tracer);
    bool is_stopped = state == 't' || state == 'T' || (call->number < 0 && !is_fault);
    if (is_stopped)
        look->snapshot = (struct wait_snapshot){look->snapshot.time_ns, true, .state = STATE_BLOCKED};
    if (look->snapshot.state == STATE_FAULT)
        fault_files_watch(table, thread);
    struct observation seen = {OBSERVED_WAITING, .look = kind, .label = LABEL_TRACED};
    /* Where a tracer stopped the thread says nothing about the program. */
    if (state != 't') {
        seen.stack = observations_add_stack(&table->observed, thread->process->space, look->stack);
        seen.label = is_stopped ? "[stopped]" : label_of_call(call->number);
    } else {
        script_readings_free(look->stack.scripts);
    }
    thread_table_observe(table, thread, seen);
}

int wait_take_snapshot(struct thread_table *table, struct seen_thread *thread)
{
    struct look look;
    int rc = table->is_behind ? 0 : procfs_system_call(thread->process->pid, thread->tid, &look.call);
    if (rc <= 0)
        return rc;
    read_wait(table, thread, &look);
    bool is_start_known = thread->state == THREAD_BLOCKED && thread->left_ns;
    look.snapshot.deadline =
        deadline_of_call(thread, &look.call, is_start_known ? thread->left_ns : monotonic_ns());
    look.snapshot.time_ns = monotonic_ns();
    observe_look(table, thread, &look, LOOK_SNAPSHOT);
    thread->snapshot = look.snapshot;
    return 1;
}

static bool catch_wait(struct thread_table *table, struct seen_thread *thread, int fd, struct look *look)
{
    struct system_call again;
    if (procfs_reread_system_call(fd, &look->call) <= 0)
        return false;
    int64_t time_ns = monotonic_ns();
    read_wait(table, thread, look);
    look->snapshot.time_ns = time_ns;
    if (procfs_reread_system_call(fd, &again) > 0 && !memcmp(&again, &look->call, sizeof again))
        return true;
    script_readings_free(look->stack.scripts);
    return false;
}

void wait_glimpse(struct thread_table *table, struct seen_thread *thread)
{
    int64_t start_ns = monotonic_ns();
    if (table->is_behind || thread->snapshot.has_stack || start_ns < time_budget_opens_ns(&table->glimpses))
        return;
    int64_t start_cpu_ns = cpu_time_of_caller();
    int fd = procfs_open(thread->process->pid, thread->tid, "syscall", O_RDONLY);
    struct look look;
    bool is_caught = false;
    /* The thread may need this very processor to get to its next wait. */
    while (fd >= 0 && !(is_caught = catch_wait(table, thread, fd, &look)) &&
           monotonic_ns() - start_ns < GLIMPSE_NS)
        sched_yield();
    if (fd >= 0)
        close(fd);
    if (is_caught) {
        observe_look(table, thread, &look, LOOK_GLIMPSE);
        thread->glimpse = look.snapshot;
    }
    time_budget_spend(&table->glimpses, start_ns, cpu_time_of_caller() - start_cpu_ns);
}

void wait_describe(struct thread_table *table, struct seen_thread *thread,
                   const struct wait_snapshot *snapshot, int64_t began_ns, struct observation *wait)
{
    wait->state = snapshot->state;
    wait->other_thread = snapshot->other_thread;
    wait->object =
        snapshot->state == STATE_FAULT ? fault_files_object(table, thread, began_ns) : snapshot->object;
    wait->look = snapshot == &thread->glimpse ? LOOK_GLIMPSE : LOOK_SNAPSHOT;
}

void wait_take_waker_snapshot(struct thread_table *table, struct seen_thread *thread)
{
    thread_table_observe(table, thread,
                         (struct observation){OBSERVED_WAITING,
                                              .stack = kernel_time_copy_stack(table, thread),
                                              .state = STATE_PREEMPTED, .label = LABEL_PREEMPTED});
    thread->snapshot = (struct wait_snapshot){monotonic_ns(), .has_stack = true, .state = STATE_PREEMPTED};
}

void wait_look_again(struct thread_table *table, struct seen_thread *thread, int64_t now_ns)
{
    struct system_call call;
    if (!thread->snapshot.wants_second_look || now_ns - thread->since_ns < SECOND_LOOK_NS)
        return;
    thread->snapshot.wants_second_look = false;
    if (procfs_system_call(thread->process->pid, thread->tid, &call) > 0 && call.sp == thread->sp)
        call_find_object(table, thread, &call, true, &thread->snapshot);
}

/* A poll learns late that a wait has begun, and so puts its deadline late too. */
static bool has_timed_out(const struct thread_table *table, const struct wait_snapshot *snapshot,
                          int64_t end_ns)
{
    int64_t doubt_ns = table->is_polled ? POLLED_DEADLINE_NS : 0;
    return snapshot->state == STATE_BLOCKED && !snapshot->ends_by_itself && snapshot->deadline.time_ns &&
           end_ns >= snapshot->deadline.time_ns - doubt_ns;
}

void wait_hand_over(struct thread_table *table, struct seen_thread *thread, int64_t until_ns)
{
    if (until_ns <= thread->since_ns || thread->state == THREAD_RUNNING)
        return;
    const struct wait_snapshot *snapshot = &thread->snapshot;
    struct observation wait = {OBSERVED_WAIT, .time_ns = thread->since_ns,
                               .weight = until_ns - thread->since_ns, .count = !thread->is_wait_counted,
                               .state = STATE_BLOCKED};
    if (thread->state == THREAD_READY) {
        wait.state = STATE_PREEMPTED;
        wait.other_thread = thread->displaced_by;
        wait.look = snapshot->has_stack && snapshot->state == STATE_PREEMPTED ? LOOK_SNAPSHOT : LOOK_NONE;
        rivals_name(table, thread, thread->cpu, &wait);
    } else if (snapshot->has_stack) {
        wait_describe(table, thread, snapshot, thread->since_ns, &wait);
        wait.has_timed_out = has_timed_out(table, snapshot, until_ns);
    } else if (!table->is_polled && thread->glimpse.time_ns >= thread->since_ns &&
               thread->glimpse.time_ns <= until_ns) {
        wait_describe(table, thread, &thread->glimpse, thread->since_ns, &wait);
    } else {
        thread->unseen_waits++;
    }

    thread_table_observe(table, thread, wait);
    thread->since_ns = until_ns;
    thread->is_wait_counted = true;
}

void wait_hand_over_if_old(struct thread_table *table, struct seen_thread *thread, int64_t now_ns)
{
    /* The end is held back: it may turn out that the thread was ready by then. */
    if (now_ns - thread->since_ns > OLD_WAIT_NS && thread->state != THREAD_UNKNOWN)
        wait_hand_over(table, thread, now_ns - OLD_WAIT_NS / 10);
}

void wait_watch_if_overdue(struct thread_table *table, struct seen_thread *thread, int64_t now_ns)
{
    if (deadline_lateness_ns(thread->snapshot.deadline, now_ns))
        rivals_watch(table, thread, thread->snapshot.deadline.time_ns, now_ns);
}

void wait_end(struct thread_table *table, struct seen_thread *thread, int64_t end_ns)
{
    wait_hand_over(table, thread, end_ns);
    thread->state = THREAD_RUNNING;
    thread->since_ns = MAX(thread->since_ns, end_ns);
    thread->is_wait_counted = false;
    thread->snapshot = (struct wait_snapshot){0};
    thread->displaced_by = 0;
    thread->may_have_woken_it = false;
}

size_t wait_end_undivided(struct thread_table *table, struct seen_thread *thread, int64_t end_ns)
{
    size_t place = table->observed.all.count;
    wait_end(table, thread, end_ns);
    /* A part that stays without weight makes no entry. */
    for (int part = 0; part < 2; part++)
        thread_table_observe(table, thread, (struct observation){OBSERVED_WAIT, .state = STATE_BLOCKED});
    return place;
}

void wait_divide(struct thread_table *table, struct seen_thread *thread, size_t place,
                 struct wait_ending ending)
{
    struct observation *blocked = &table->observed.all.items[place], *late = blocked + 1,
                       *ready = blocked + 2;
    int64_t end_ns = blocked->time_ns + blocked->weight;
    /* A little of the wait stays, so that it keeps its count. */
    int64_t earliest_ns = MIN(blocked->time_ns + 2 * MICROSECOND_NS, end_ns);
    int64_t woken_ns = MAX(end_ns - ending.ready_ns, earliest_ns);
    int64_t due_ns = ending.late_since_ns ? MIN(MAX(ending.late_since_ns, earliest_ns), woken_ns) : woken_ns;
    blocked->weight = due_ns - blocked->time_ns;
    if (due_ns < woken_ns) {
        *late = *blocked;
        late->time_ns = due_ns;
        late->weight = woken_ns - due_ns;
        late->count = 1;
        late->state = STATE_LATE;
        late->has_timed_out = false;
    }
    if (woken_ns < end_ns) {
        *ready = (struct observation){OBSERVED_WAIT,           thread->serial, woken_ns, end_ns - woken_ns, 1,
                                      .state = STATE_PREEMPTED};
        rivals_name(table, thread, ending.cpu, ready);
    }
}
