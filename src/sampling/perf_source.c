#include "sampling/perf_source.h"

#include "base/units.h"
#include "sampling/family.h"
#include "sampling/kernel_time.h"
#include "sampling/perf_events.h"
#include "sampling/waits.h"

#include <errno.h>
#include <unistd.h>

/* A sample is visible this long after its time, at the latest. */
#define WRITING_NS (300 * MICROSECOND_NS)
#define CLUE_PATIENCE_NS (20 * MILLISECOND_NS)
#define ONE_SWITCH_NS (30 * MICROSECOND_NS)
#define SETTLED_WAIT_NS MILLISECOND_NS
#define WORTH_SPLITTING_NS (200 * MICROSECOND_NS)

/* These bound a round's work, however many threads there are. Young waits are only sampled. */
enum {
    LOOKS_AT_SETTLED_WAITS = 64,
    LOOKS_AT_YOUNG_WAITS = 2,
};

struct perf_source {
    struct scene *scene;
    struct perf_events events;
    ARRAY(struct cpu_account) cpus;
    pid_array last_leavers; /* by processor */
    struct map exits;       /* by thread id */
    int64_t round_ns, previous_round_ns;
};

static void account_until(struct perf_source *source, struct seen_thread *thread, int64_t time_ns)
{
    if (thread->state == THREAD_RUNNING)
        kernel_time_advance(source->scene, thread, &source->cpus.items[thread->cpu], time_ns);
}

/* No record tells when a blocked thread became ready, but the scheduler sums how long it has been so. */
static int64_t ready_part_of_wait(const struct seen_thread *thread, int64_t end_ns)
{
    struct scheduler_times times;
    if (!thread->times.slices || !procfs_scheduler_times(thread->process->pid, thread->tid, &times))
        return 0;
    int64_t ready_ns = times.ready_ns - thread->times.ready_ns;
    if (times.slices != thread->times.slices + 1) /* it may have waited for a processor again since */
        ready_ns -= monotonic_ns() - end_ns;
    return ready_ns < WORTH_SPLITTING_NS ? 0 : MIN(ready_ns, end_ns - thread->since_ns);
}

static void start_running(struct perf_source *source, struct seen_thread *thread, uint32_t cpu,
                          int64_t time_ns)
{
    account_until(source, thread, time_ns);
    if (thread->look.time_ns > time_ns)
        thread->look = (struct wait_look){0};
    bool has_look = thread->state == THREAD_BLOCKED && thread->look.stack;
    wait_end(source->scene, thread, time_ns, has_look ? ready_part_of_wait(thread, time_ns) : 0);
    thread->cpu = cpu;
    thread->accounted_ns = MAX(thread->accounted_ns, time_ns);
}

/* The thread that wrote a record, which proves that it was running even if its switch was not seen. */
static struct seen_thread *running_thread(struct perf_source *source, const struct perf_record *record)
{
    int64_t time_ns = (int64_t)record->stamp->time_ns;
    struct seen_thread *thread = scene_thread(source->scene, (pid_t)record->stamp->tid);
    if (thread && thread->state != THREAD_RUNNING) {
        thread->state = THREAD_RUNNING;
        thread->accounted_ns = time_ns;
        start_running(source, thread, record->cpu, time_ns);
    }
    if (thread)
        account_until(source, thread, time_ns);
    return thread;
}

/* Only the program's own switches are seen. One that follows another at once is the same switch. */
static void note_displacement(struct perf_source *source, const struct seen_thread *arriving, uint32_t cpu,
                              int64_t time_ns)
{
    struct seen_thread *leaver = scene_thread(source->scene, source->last_leavers.items[cpu]);
    if (leaver && leaver != arriving && leaver->state == THREAD_READY &&
        time_ns - leaver->since_ns < ONE_SWITCH_NS) {
        leaver->displaced_by = arriving->serial;
        leaver->may_have_woken_it = arriving->state == THREAD_BLOCKED && !arriving->look.ends_by_itself;
    }
}

static uint32_t exit_stamp(int64_t time_ns)
{
    return (uint32_t)(time_ns / SECOND_NS) + 1;
}

/* A thread may be switched in and out after the record of its exit, which does not make it a new one. */
static bool has_just_exited(const struct perf_source *source, uint32_t tid, int64_t time_ns)
{
    return map_get(&source->exits, tid) + 1 >= exit_stamp(time_ns);
}

static void take_switch(struct perf_source *source, const struct perf_record *record)
{
    int64_t time_ns = (int64_t)record->stamp->time_ns;
    struct seen_thread *thread = scene_thread(source->scene, (pid_t)record->stamp->tid);
    if (!thread && record->stamp->tid != UINT32_MAX &&
        !has_just_exited(source, record->stamp->tid, time_ns) &&
        procfs_state((pid_t)record->stamp->pid, (pid_t)record->stamp->tid))
        thread =
            scene_adopt_thread(source->scene, (pid_t)record->stamp->pid, (pid_t)record->stamp->tid, time_ns);
    if (!thread)
        return;
    if (!(record->header->misc & PERF_RECORD_MISC_SWITCH_OUT)) {
        note_displacement(source, thread, record->cpu, time_ns);
        start_running(source, thread, record->cpu, time_ns);
        return;
    }
    running_thread(source, record);
    thread->state =
        record->header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? THREAD_READY : THREAD_BLOCKED;
    thread->since_ns = MAX(thread->since_ns, time_ns);
    source->last_leavers.items[record->cpu] = thread->tid;
    if (thread->state == THREAD_BLOCKED)
        kernel_time_blocked(source->scene, thread, time_ns);
}

static void take_sample(struct perf_source *source, const struct perf_record *record)
{
    struct scene *scene = source->scene;
    struct seen_thread *thread = running_thread(source, record);
    bool is_fault = map_get(&source->events.fault_ids, record->stamp->id);
    if (!thread || thread->is_ours || (thread->is_left_to_agent && !is_fault))
        return;
    const uint64_t *abi = (const uint64_t *)(record->stamp + 1);
    const struct user_registers *registers = (const void *)(abi + 1);
    struct kernel_clue sample = {.time_ns = (int64_t)record->stamp->time_ns};
    if (*abi == PERF_SAMPLE_REGS_ABI_64 && !thread->is_left_to_agent) {
        const uint64_t *room = (const uint64_t *)(registers + 1);
        struct stack_copy copy = {room + 1, *room ? room[1 + *room / sizeof *room] : 0};
        struct unwind_result result = unwind_running(scene->unwinder, thread->process->space, registers, copy,
                                                     scene->stacks.unwound, MOST_FRAMES);
        sample.stack = stack_of_unwound(&scene->stacks, result);
        sample.state = result.count && location_follows_system_call(scene->modules, scene->stacks.unwound[0])
                           ? STATE_KERNEL
                           : STATE_USER;
        thread->sp = registers->sp;
        /* The kernel's copy stops at a page that was never touched, as inside a large array. Reading it from
         * here maps the shared page of zeroes there, so later copies go on. */
        if (result.status == UNWIND_CUT && copy.length < STACK_COPY_BYTES)
            memory_read(thread->tid, registers->sp + copy.length, scene->stack_copy,
                        STACK_COPY_BYTES - copy.length);
    } else {
        sample.stack = stack_with_label(&scene->stacks, 0, LABEL_NO_STACK);
    }

    struct entry entry = {
        .time_ns = sample.time_ns, .weight = scene->period_ns, .stack = sample.stack, .count = 1};
    if (is_fault) {
        entry.weight = FAULT_PERIOD;
        scene_add_entry(scene, SERIES_FAULTS, thread, entry);
        kernel_time_faulted(scene, thread, sample.time_ns, sample.stack);
        return;
    }
    if ((record->header->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL) {
        entry.state = sample.state == STATE_USER && kernel_time_is_faulting(thread, sample.time_ns)
                          ? STATE_FAULT
                          : STATE_KERNEL;
        entry.stack = stack_with_label(&scene->stacks, sample.stack,
                                       entry.state == STATE_FAULT ? LABEL_FAULT : LABEL_KERNEL);
    }
    kernel_time_sampled(scene, thread, &source->cpus.items[record->cpu], sample);
    scene_add_entry(scene, SERIES_SAMPLES, thread, entry);
    thread->stack = sample.stack;
    thread->sampled_ns = sample.time_ns;
    thread->was_at_system_call = sample.state == STATE_KERNEL;
}

static void end_thread(struct perf_source *source, struct seen_thread *thread, int64_t time_ns)
{
    account_until(source, thread, time_ns);
    kernel_time_hand_over(source->scene, thread, INT64_MAX);
    if (thread->state != THREAD_UNKNOWN)
        wait_hand_over(source->scene, thread, time_ns);
    scene_remove_thread(source->scene, thread, time_ns);
}

static void end_process(struct perf_source *source, pid_t pid, int64_t time_ns)
{
    if (scene_process(source->scene, pid))
        scene_each_thread (thread, source->scene)
            if (thread->process->pid == pid)
                end_thread(source, thread, time_ns);
}

struct task_record {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
};

static void take_fork(struct perf_source *source, const struct task_record *fork, int64_t time_ns)
{
    struct scene *scene = source->scene;
    const struct seen_thread *parent = scene_thread(scene, (pid_t)fork->parent_tid);
    if (!parent || scene_thread(scene, (pid_t)fork->tid))
        return;
    struct seen_process *process = parent->process;
    if (fork->pid != fork->parent_pid)
        process = scene_add_process(scene, (pid_t)fork->pid, parent->name,
                                    address_space_fork(process->space, (pid_t)fork->pid));
    scene_add_thread(scene, process, (pid_t)fork->tid, parent->name, time_ns)->state = THREAD_READY;
}

struct name_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[];
};

static void take_name(struct perf_source *source, const struct perf_record *record, int64_t time_ns)
{
    struct scene *scene = source->scene;
    const struct name_record *named = (const void *)record->header;
    struct task_name name = {0};
    memcpy(name.text, named->name, strnlen(named->name, sizeof name.text - 1));
    if (record->header->misc & PERF_RECORD_MISC_COMM_EXEC) {
        end_process(source, (pid_t)named->pid, time_ns);
        struct seen_process *process = scene_add_process(
            scene, (pid_t)named->pid, name, address_space_new(scene->modules, (pid_t)named->pid));
        scene_add_thread(scene, process, (pid_t)named->tid, name, time_ns);
        running_thread(source, record);
    } else if (scene_thread(scene, (pid_t)named->tid)) {
        scene_rename_thread(scene, scene_thread(scene, (pid_t)named->tid), name, time_ns);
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

static void take_mapping(struct perf_source *source, const struct mapping_record *mapped)
{
    const struct seen_process *process = scene_process(source->scene, (pid_t)mapped->pid);
    if (process)
        address_space_map(process->space,
                          &(struct mapping){mapped->start, mapped->length, mapped->file_offset,
                                            mapped->device_major, mapped->device_minor, mapped->inode,
                                            mapped->path});
}

/* Any switch, mapping or exit may be among the lost records, so all of that is asked of /proc again. */
static void recover_from_loss(struct perf_source *source, int64_t time_ns)
{
    struct scene *scene = source->scene;
    scene_add_missed(scene, (struct missed_samples){source->previous_round_ns, time_ns, 0, 1});
    for (struct seen_process *process = scene->processes; process; process = process->hh.next)
        address_space_load(process->space);
    scene_each_thread (thread, scene) {
        if (thread->state == THREAD_BLOCKED && thread->look.stack)
            continue;
        thread->state = THREAD_UNKNOWN;
        thread->since_ns = MAX(thread->since_ns, time_ns);
    }
}

static void take_record(void *context, const struct perf_record *record)
{
    struct perf_source *source = context;
    int64_t time_ns = (int64_t)record->stamp->time_ns;
    const struct task_record *task = (const void *)record->header;
    switch (record->header->type) {
    case PERF_RECORD_SAMPLE:
        take_sample(source, record);
        break;
    case PERF_RECORD_SWITCH:
        take_switch(source, record);
        break;
    case PERF_RECORD_MMAP2:
        take_mapping(source, (const void *)record->header);
        break;
    case PERF_RECORD_COMM:
        take_name(source, record, time_ns);
        break;
    case PERF_RECORD_FORK:
        take_fork(source, task, time_ns);
        break;
    case PERF_RECORD_EXIT:
        map_put(&source->exits, task->tid, exit_stamp(time_ns));
        if (scene_thread(source->scene, (pid_t)task->tid))
            end_thread(source, scene_thread(source->scene, (pid_t)task->tid), time_ns);
        break;
    case PERF_RECORD_THROTTLE: /* until the next tick */
        source->cpus.items[record->cpu].unreliable_until_ns = time_ns + 10 * MILLISECOND_NS;
        break;
    case PERF_RECORD_LOST: /* lost samples are counted as they fall due */
        if (!record->is_from_sample_ring)
            recover_from_loss(source, time_ns);
        break;
    default:
        break;
    }
}

static void take_records(struct perf_source *source)
{
    source->previous_round_ns = source->round_ns;
    source->round_ns = monotonic_ns();
    perf_events_refresh(&source->events);
    array_each (ring, &source->events.rings)
        if (ring->was_full)
            source->cpus.items[ring->cpu].unreliable_until_ns = source->round_ns + WRITING_NS;
    perf_events_visit(&source->events, source->round_ns, take_record, source);
}

static void look_at_wait(struct perf_source *source, struct seen_thread *thread)
{
    thread->times = (struct scheduler_times){0};
    procfs_scheduler_times(thread->process->pid, thread->tid, &thread->times);
    int rc = wait_take_look(source->scene, thread);
    if (thread->state == THREAD_UNKNOWN && (rc == -ENOENT || rc == -ESRCH))
        end_thread(source, thread, source->round_ns);
    else if (rc > 0)
        thread->state = THREAD_BLOCKED;
    else if (rc < 0)
        thread->look.time_ns = source->round_ns; /* asking again would fail again */
}

/* A thread that wakes another is often preempted in that very call, far from its last sample. */
static void look_at_waker(struct scene *scene, struct seen_thread *thread)
{
    struct kernel_clue clue = kernel_stack_now(scene, thread);
    thread->look = (struct wait_look){.time_ns = clue.time_ns, .stack = clue.stack, .state = STATE_PREEMPTED};
}

void perf_source_round(struct perf_source *source)
{
    take_records(source);
    struct scene *scene = source->scene;
    int64_t now_ns = source->round_ns;
    int looks_left[] = {LOOKS_AT_YOUNG_WAITS, LOOKS_AT_SETTLED_WAITS};
    scene_each_thread (thread, scene) {
        if (thread->is_ours)
            continue;
        account_until(source, thread, now_ns - WRITING_NS);
        if (!source->events.sees_kernel)
            kernel_time_look(scene, thread, now_ns);
        kernel_time_hand_over(scene, thread, now_ns - CLUE_PATIENCE_NS);
        wait_hand_over_if_old(scene, thread, now_ns);
        if (thread->state == THREAD_READY && thread->may_have_woken_it && thread->sp &&
            !thread->is_left_to_agent && !thread->look.time_ns && scene->options.wants_blocked &&
            now_ns - thread->since_ns >= SETTLED_WAIT_NS && looks_left[true]-- > 0)
            look_at_waker(scene, thread);
        bool may_be_blocked = thread->state == THREAD_BLOCKED || thread->state == THREAD_UNKNOWN;
        if (may_be_blocked && scene->options.wants_blocked && !thread->look.time_ns &&
            looks_left[now_ns - thread->since_ns >= SETTLED_WAIT_NS]-- > 0)
            look_at_wait(source, thread);
    }
}

/* Threads that start meanwhile inherit their events, and their records then make them known. Others do not.
 */
static int follow_running(struct perf_source *source, pid_t pid)
{
    for (size_t followed = 1, total = 0; followed;) {
        member_array members = {0};
        family_list(source->scene, pid, &members);
        if (total)
            take_records(source);
        followed = 0;
        int rc = 0;
        for (const struct member *member = members.items; rc >= 0 && member < members.items + members.count;
             member++) {
            if (scene_thread(source->scene, member->tid))
                continue;
            rc = perf_events_follow(&source->events, member->tid);
            if (rc >= 0)
                scene_adopt_thread(source->scene, member->pid, member->tid, monotonic_ns());
            followed += rc >= 0;
            rc = rc == -ESRCH || (rc == -EACCES && member->pid != pid) ? 0 : rc;
        }
        array_free(&members);
        total += followed;
        if (rc < 0 || !total)
            return rc < 0 ? rc : -ESRCH;
    }
    return 0;
}

int perf_source_open(struct perf_source **out, struct scene *scene, pid_t pid)
{
    struct perf_source *source = memory_zeroed(1, sizeof *source);
    source->scene = scene;
    source->events.options = &scene->options;
    source->round_ns = monotonic_ns();
    array_extend(&source->cpus, (size_t)sysconf(_SC_NPROCESSORS_CONF));
    array_extend(&source->last_leavers, source->cpus.count);
    int rc = scene->options.target == TARGET_LAUNCHED ? perf_events_follow(&source->events, pid)
                                                      : follow_running(source, pid);
    if (rc >= 0) {
        *out = source;
        return 0;
    }
    perf_events_close(&source->events);
    perf_source_close(source);
    return rc;
}

void perf_source_close(struct perf_source *source)
{
    take_records(source);
    perf_events_close(&source->events);
    scene_each_thread (thread, source->scene)
        end_thread(source, thread, source->round_ns);
    array_free(&source->cpus);
    array_free(&source->last_leavers);
    map_free(&source->exits);
    free(source);
}
