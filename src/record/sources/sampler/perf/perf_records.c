#include "record/sources/sampler/perf/perf_records.h"

#include "os/cpu_time.h"
#include "record/sources/sampler/perf/kernel_time.h"
#include "record/sources/sampler/perf/thread_events.h"
#include "record/sources/sampler/script_stacks.h"
#include "record/sources/sampler/wine_stacks.h"
#include "record/sources/waits/fault_files.h"
#include "record/sources/waits/waits.h"

#define ONE_SWITCH_NS (30 * MICROSECOND_NS)

enum {
    SAMPLE_RECORD_BYTES = STACK_COPY_BYTES + 1024,
    SHORT_LIFE_PERIODS = 20,
    OTHER_RECORD_BYTES = 512, /* a mapping with a long path */
};

void perf_records_account(struct perf_records *records, struct seen_thread *thread, int64_t until_ns)
{
    if (thread->state == THREAD_RUNNING)
        kernel_time_advance(records->table, thread, until_ns,
                            records->processors.items[thread->cpu].unreliable_until_ns);
}

static void start_running(struct perf_records *records, struct seen_thread *thread, uint32_t cpu,
                          int64_t time_ns)
{
    perf_records_account(records, thread, time_ns);
    if (thread->snapshot.time_ns > time_ns)
        thread->snapshot = (struct wait_snapshot){0};
    wakeups_end_wait(&records->wakeups, records->table, thread, cpu, time_ns);
    thread->cpu = cpu;
    thread->kernel.accounted_ns = MAX(thread->kernel.accounted_ns, time_ns);
}

static void note_movement(struct seen_thread *thread, int64_t time_ns)
{
    if (thread->is_still)
        thread_events_silence_bell(thread);
    thread_note_movement(thread, time_ns);
}

/* The thread that wrote a record, which proves that it was running even if its switch was not seen. */
static struct seen_thread *running_thread(struct perf_records *records, const struct perf_record *record)
{
    int64_t time_ns = record->time_ns;
    struct seen_thread *thread = thread_table_thread(records->table, record->tid);
    if (!thread)
        return NULL;
    note_movement(thread, time_ns);
    if (thread->state != THREAD_RUNNING) {
        thread->state = THREAD_RUNNING;
        thread->kernel.accounted_ns = time_ns;
        start_running(records, thread, record->ring->cpu, time_ns);
    }
    perf_records_account(records, thread, time_ns);
    return thread;
}

/* Only the program's own switches are seen. One that follows another at once is the same switch. Returns
 * since when the arriving thread's timer has been running. */
static int64_t follow_leaver(struct perf_records *records, struct seen_thread *arriving,
                             const struct perf_record *record)
{
    const struct processor_state *processor = &records->processors.items[record->ring->cpu];
    struct seen_thread *leaver = thread_table_thread(records->table, processor->last_leaver);
    if (!leaver || leaver == arriving || record->time_ns - leaver->since_ns >= ONE_SWITCH_NS)
        return record->time_ns;
    if (leaver->state == THREAD_READY) {
        leaver->displaced_by = arriving->serial;
        leaver->may_have_woken_it = arriving->state == THREAD_BLOCKED && !arriving->snapshot.ends_by_itself;
    }
    if (record->copy_id != processor->leavers_events)
        return record->time_ns;
    kernel_time_swap_timers(records->table, leaver, arriving, processor->unreliable_until_ns);
    return leaver->since_ns;
}

static uint32_t exit_stamp(int64_t time_ns)
{
    return (uint32_t)(time_ns / SECOND_NS) + 1;
}

/* A thread may be switched in and out after the record of its exit, which does not make it a new one. */
static bool has_just_exited(const struct perf_records *records, pid_t tid, int64_t time_ns)
{
    return map_get(&records->exits, (uint32_t)tid) + 1 >= exit_stamp(time_ns);
}

static void take_switch(struct perf_records *records, const struct perf_record *record)
{
    int64_t time_ns = record->time_ns;
    struct seen_thread *thread = thread_table_thread(records->table, record->tid);
    if (!thread && record->tid != -1 && !has_just_exited(records, record->tid, time_ns) &&
        procfs_state(record->pid, record->tid))
        thread = thread_table_adopt_thread(records->table, record->pid, record->tid, time_ns);
    if (!thread)
        return;
    if (!(record->header->misc & PERF_RECORD_MISC_SWITCH_OUT)) {
        note_movement(thread, time_ns);
        int64_t timed_ns = follow_leaver(records, thread, record);
        start_running(records, thread, record->ring->cpu, time_ns);
        thread->kernel.accounted_ns = timed_ns;
        return;
    }
    running_thread(records, record);
    thread->state =
        record->header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? THREAD_READY : THREAD_BLOCKED;
    thread->since_ns = MAX(thread->since_ns, time_ns);
    thread->left_ns = time_ns;
    records->processors.items[record->ring->cpu].last_leaver = thread->tid;
    records->processors.items[record->ring->cpu].leavers_events = record->copy_id;
    if (thread->state == THREAD_BLOCKED)
        kernel_time_blocked(records->table, thread, time_ns);
}

static uint32_t copy_stack(struct thread_table *table, struct seen_thread *thread,
                           const struct perf_record *record, bool may_move)
{
    const struct user_registers *registers = (const void *)(record->sample + 1);
    const uint64_t *room = (const uint64_t *)(registers + 1);
    size_t bytes = *room ? room[1 + *room / sizeof *room] : 0;
    memcpy(observations_room(&table->observed, bytes), room + 1, bytes);
    thread->sp = registers->sp;
    address_space_fill_gaps(thread->process->space, registers->ip);
    struct copied_stack stack = {STACK_RUNNING,       thread->tid,
                                 record->time_ns,     .registers = *registers,
                                 .byte_count = bytes, .stops_at_untouched_page = bytes < STACK_COPY_BYTES};
    wine_stacks_read(table, thread, &stack);
    script_stacks_read(table, thread, &stack, may_move);
    return observations_add_stack(&table->observed, thread->process->space, stack);
}

static void take_sample(struct perf_records *records, const struct perf_record *record)
{
    struct thread_table *table = records->table;
    struct seen_thread *thread = running_thread(records, record);
    bool is_fault = map_get(&records->events.fault_ids, record->id);
    if (!thread || thread->is_ours || (thread->is_left_to_agent && !is_fault))
        return;
    bool is_in_kernel = (record->header->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    struct observation sample = {is_fault ? OBSERVED_FAULT : OBSERVED_SAMPLE, .time_ns = record->time_ns};
    if (*record->sample == PERF_SAMPLE_REGS_ABI_64 && !thread->is_left_to_agent && !table->is_behind)
        sample.stack = copy_stack(table, thread, record, !is_fault && !is_in_kernel);
    if (is_fault) {
        sample.weight = FAULT_PERIOD;
        thread->kernel.clue_ns = thread->kernel.fault_ns = sample.time_ns;
        thread_table_observe(table, thread, sample);
        return;
    }
    kernel_time_sampled(table, thread, sample.time_ns);
    if (is_in_kernel)
        sample.state = STATE_KERNEL;
    if (table->is_behind)
        thread_table_add_missed(table,
                                (struct missed_samples){sample.time_ns, sample.time_ns, thread->serial, 1});
    cpu_ledger_add_booked(thread, table->period_ns);
    thread_table_observe(table, thread, sample);
}

struct process_account perf_records_end_thread(struct perf_records *records, struct seen_thread *thread,
                                               enum thread_end end, int64_t time_ns)
{
    perf_records_account(records, thread, time_ns);
    if (thread->state != THREAD_UNKNOWN)
        wait_hand_over(records->table, thread, time_ns);
    thread_events_close(&records->events, thread);
    fault_files_close(records->table, thread);
    struct seen_process *process = thread->process;
    int64_t charged_ns =
        end == END_BY_EXIT && process_thread_count(process) == 1 ? cpu_time_of_process(process->pid) : 0;
    process->account.charged_ns = MAX(process->account.charged_ns, charged_ns);
    return cpu_ledger_end_thread(records->table, thread, end, time_ns);
}

static struct process_account end_image(struct perf_records *records, pid_t pid, int64_t time_ns)
{
    struct process_account next = records->opening;
    records->opening = (struct process_account){0};
    for (const struct seen_process *process; (process = thread_table_process(records->table, pid));)
        next = perf_records_end_thread(records, process_thread(process, process_thread_count(process) - 1),
                                       END_BY_EXEC, time_ns);
    return next;
}

struct task_record {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
};

static void take_fork(struct perf_records *records, const struct task_record *fork, int64_t time_ns)
{
    struct thread_table *table = records->table;
    struct seen_thread *parent = thread_table_thread(table, (pid_t)fork->parent_tid);
    if (!parent || thread_table_thread(table, (pid_t)fork->tid))
        return;
    struct seen_process *process = parent->process;
    if (fork->pid != fork->parent_pid) {
        perf_records_account(records, parent, time_ns);
        kernel_time_forked(table, parent, time_ns);
        process = thread_table_add_process(table, (pid_t)fork->pid, parent->name,
                                           address_space_fork(process->space, (pid_t)fork->pid));
    }
    struct seen_thread *child =
        thread_table_add_thread(table, process, (pid_t)fork->tid, parent->name, time_ns);
    child->state = THREAD_READY;
    child->left_ns = time_ns;
    child->cpu = parent->cpu;
    wakeups_start_over(child, (struct scheduler_times){0}, time_ns);
    if (process == parent->process && table->options.wants_running)
        child->start = start_functions_find(&records->starts, parent, time_ns);
}

static void take_exit(struct perf_records *records, pid_t tid, int64_t time_ns)
{
    struct thread_table *table = records->table;
    map_put(&records->exits, (uint32_t)tid, exit_stamp(time_ns));
    struct seen_thread *thread = thread_table_thread(table, tid);
    if (!thread)
        return;
    struct seen_thread *giver = thread_table_thread(table, thread->kernel.swapped_with);
    if (giver && thread->ran_ns < SHORT_LIFE_PERIODS * table->period_ns)
        giver->kernel.lost_timers++;
    perf_records_end_thread(records, thread, END_BY_EXIT, time_ns);
}

struct name_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[];
};

static void take_name(struct perf_records *records, const struct perf_record *record, int64_t time_ns)
{
    struct thread_table *table = records->table;
    const struct name_record *named = (const void *)record->header;
    struct task_name name = {0};
    memcpy(name.text, named->name, strnlen(named->name, sizeof name.text - 1));
    if (record->header->misc & PERF_RECORD_MISC_COMM_EXEC) {
        struct process_account account = end_image(records, (pid_t)named->pid, time_ns);
        struct seen_process *process = thread_table_add_process(
            table, (pid_t)named->pid, name, address_space_new(table->modules, (pid_t)named->pid));
        process->account = account;
        thread_table_add_thread(table, process, (pid_t)named->tid, name, time_ns);
        running_thread(records, record);
    } else if (thread_table_thread(table, (pid_t)named->tid)) {
        thread_table_rename_thread(table, thread_table_thread(table, (pid_t)named->tid), name, time_ns);
    }
}

struct mapping_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, length, file_offset;
    uint32_t device_major, device_minor;
    uint64_t inode, inode_generation;
    uint32_t protection, flags;
    char path[];
};

static void take_mapping(struct perf_records *records, const struct mapping_record *mapped, int64_t time_ns)
{
    const struct seen_process *process = thread_table_process(records->table, (pid_t)mapped->pid);
    if (process)
        address_space_map(process->space,
                          &(struct mapping){mapped->start, mapped->length, mapped->file_offset,
                                            mapped->device_major, mapped->device_minor, mapped->inode,
                                            mapped->path, .time_ns = time_ns});
}

/* Any switch, mapping or exit may be among the lost records, so all of that is asked of /proc again. */
static void recover_from_loss(struct perf_records *records, int64_t start_ns, int64_t time_ns)
{
    struct thread_table *table = records->table;
    thread_table_add_missed(table, (struct missed_samples){start_ns, time_ns, 0, 1});
    ordered_map_each (struct seen_process, process, &table->processes)
        address_space_load(process->space);
    thread_table_each_thread (thread, table) {
        struct scheduler_times times;
        if (thread->state == THREAD_BLOCKED && thread->snapshot.has_stack &&
            procfs_scheduler_times(thread->process->pid, thread->tid, &times) &&
            times.slices == thread->times.slices + thread->wakeups.slices)
            continue;
        note_movement(thread, time_ns);
        thread->snapshot = (struct wait_snapshot){0};
        thread->wakeups = (struct wakeup_account){0};
        thread->left_ns = 0;
        thread->state = THREAD_UNKNOWN;
        thread->since_ns = MAX(thread->since_ns, time_ns);
    }
}

static void take_record(void *context, const struct perf_record *record)
{
    struct perf_records *records = context;
    int64_t time_ns = record->time_ns;
    const struct task_record *task = (const void *)record->header;
    switch (record->header->type) {
    case PERF_RECORD_SAMPLE:
        take_sample(records, record);
        break;
    case PERF_RECORD_SWITCH:
        take_switch(records, record);
        break;
    case PERF_RECORD_MMAP2:
        take_mapping(records, (const void *)record->header, time_ns);
        break;
    case PERF_RECORD_COMM:
        take_name(records, record, time_ns);
        break;
    case PERF_RECORD_FORK:
        take_fork(records, task, time_ns);
        break;
    case PERF_RECORD_EXIT:
        take_exit(records, (pid_t)task->tid, time_ns);
        break;
    case PERF_RECORD_THROTTLE: /* until the next tick */
        records->processors.items[record->ring->cpu].unreliable_until_ns = time_ns + 10 * MILLISECOND_NS;
        break;
    default:
        break;
    }
}

void perf_records_take(struct perf_records *records)
{
    int64_t previous_ns = records->taken_ns;
    records->taken_ns = monotonic_ns();
    array_extend(&records->processors, records->events.processors.count);
    perf_rings_refresh(&records->events.rings);
    /* The kernel tells of a loss only later, and not of what was lost. */
    bool has_lost_switches = false;
    array_each (ring, &records->events.rings.all) {
        const struct processor_rings *own = &records->events.processors.items[ring->cpu];
        if (ring == own->samples && ring->least_room < SAMPLE_RECORD_BYTES)
            records->processors.items[ring->cpu].unreliable_until_ns = records->taken_ns + WRITING_NS;
        has_lost_switches |= ring == own->switches && ring->least_room < OTHER_RECORD_BYTES;
    }
    perf_rings_read(&records->events.rings, records->taken_ns, take_record, records);
    wakeups_settle(&records->wakeups, records->table);
    if (has_lost_switches)
        recover_from_loss(records, previous_ns, records->taken_ns);
}

void perf_records_free(struct perf_records *records)
{
    sampler_events_close(&records->events);
    array_free(&records->processors);
    array_free(&records->wakeups.unsettled);
    map_free(&records->exits);
}
