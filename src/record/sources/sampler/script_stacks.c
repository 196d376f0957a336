#include "record/sources/sampler/script_stacks.h"

#include "record/scripts/scripts.h"
#include "record/sources/sampler/cpu_ledger.h"

/* A round that reads scripts for longer would let the kernel's rings overflow. */
#define ROUND_BUDGET_NS (3 * MILLISECOND_NS)
#define GLANCES_BUDGET_NS (200 * MICROSECOND_NS)
#define SHORTEST_REST_NS (200 * MICROSECOND_NS)

static struct script_process *scripts_of(struct thread_table *table, struct seen_process *process)
{
    if (!process->scripts && table->options.scripts)
        process->scripts = script_process_new(table->options.scripts, table->modules, process->pid);
    return process->scripts;
}

static struct script_moment moment_of(const struct seen_thread *thread, enum stack_kind kind, int64_t time_ns)
{
    return (struct script_moment){thread->process->pid, thread->tid, thread->inner_tid,
                                  thread->serial,       kind,        .time_ns = time_ns};
}

static void end_moment(struct thread_table *table, struct seen_thread *thread, struct script_moment *moment,
                       int64_t start_ns)
{
    thread->script_read_ns = monotonic_ns();
    table->scripts.spent_ns += thread->script_read_ns - start_ns;
    if (moment->thread_name)
        thread_table_name_thread(table, thread, moment->thread_name, moment->time_ns);
    free(moment->thread_name);
}

void script_stacks_read(struct thread_table *table, struct seen_thread *thread, struct copied_stack *stack,
                        bool may_move)
{
    struct seen_process *process = thread->process;
    if (!scripts_of(table, process) || thread->is_left_to_agent)
        return;
    struct script_moment moment = moment_of(thread, stack->kind, stack->time_ns);
    moment.registers = stack->registers;
    moment.stack =
        (struct stack_copy){observations_room(&table->observed, stack->byte_count), stack->byte_count};
    moment.may_move = may_move;
    int64_t start_ns = monotonic_ns();
    bool is_hurried = stack->kind != STACK_BLOCKED && table->scripts.spent_ns > ROUND_BUDGET_NS;
    stack->scripts = script_process_read(process->scripts, process->space, &moment, is_hurried);
    end_moment(table, thread, &moment, start_ns);
}

void script_stacks_glance(struct thread_table *table, struct seen_thread *thread)
{
    struct seen_process *process = thread->process;
    if (!process->known_runtimes || !table->options.wants_running ||
        table->scripts.spent_ns > GLANCES_BUDGET_NS)
        return;
    struct script_moment moment = moment_of(thread, STACK_NONE, monotonic_ns());
    if (moment.time_ns - thread->script_read_ns < SHORTEST_REST_NS)
        return;
    script_process_glance(process->scripts, process->space, &moment);
    end_moment(table, thread, &moment, moment.time_ns);
}

bool script_stacks_sample(struct thread_table *table, struct seen_thread *thread, int64_t ran_ns)
{
    if (table->is_behind || thread->is_left_to_agent ||
        !script_process_needs_no_registers(thread->process->scripts))
        return false;
    struct copied_stack stack = {STACK_NONE, thread->tid, .time_ns = monotonic_ns()};
    script_stacks_read(table, thread, &stack, true);
    cpu_ledger_add_booked(thread, ran_ns);
    thread_table_observe(table, thread,
                         (struct observation){OBSERVED_TIMER_SAMPLE, .time_ns = stack.time_ns, ran_ns,
                                              .stack = observations_add_stack(
                                                  &table->observed, thread->process->space, stack)});
    return true;
}

bool script_stacks_find_lock(struct thread_table *table, const struct seen_thread *thread, uint64_t futex,
                             struct wait_snapshot *snapshot)
{
    const struct seen_process *process = thread->process;
    struct script_lock lock = script_process_find_lock(process->scripts, thread->tid, futex);
    if (!lock.name)
        return false;
    snapshot->state = STATE_LOCK;
    snapshot->object =
        objects_add(table->objects, (struct object_description){OBJECT_LOCK, .name = lock.name});
    for (size_t i = 0; lock.holder && i < process_thread_count(process); i++)
        if (process_thread(process, i)->inner_tid == lock.holder && process_thread(process, i) != thread)
            snapshot->other_thread = process_thread(process, i)->serial;
    return true;
}

bool script_stacks_examine(struct thread_table *table)
{
    bool can_sample = false;
    ordered_map_each (struct seen_process, process, &table->processes) {
        if (scripts_of(table, process))
            script_process_examine(process->scripts, process->space);
        can_sample |= script_process_needs_no_registers(process->scripts);
    }
    return can_sample;
}

static void look_at_waits_again(struct seen_process *process)
{
    while (process->still.count)
        thread_note_movement(*array_last(&process->still), monotonic_ns());
    array_each (each, &process->moving) {
        struct seen_thread *thread = *each;
        if (thread->state != THREAD_BLOCKED || !thread->snapshot.has_stack)
            continue;
        thread->snapshot = (struct wait_snapshot){0};
        thread->poll.wants_another_look = true;
    }
}

void script_stacks_begin_round(struct thread_table *table)
{
    uint64_t generation = table->options.scripts ? scripts_generation(table->options.scripts) : 0;
    bool has_news = generation != table->scripts.generation;
    table->scripts = (struct script_round){.generation = generation};
    if (!has_news)
        return;
    ordered_map_each (struct seen_process, process, &table->processes) {
        size_t count = script_process_runtime_count(process->scripts);
        if (count > process->known_runtimes)
            look_at_waits_again(process);
        process->known_runtimes = count;
    }
}

void script_stacks_expect(struct thread_table *table, const struct seen_thread *thread, int64_t due_ns)
{
    if (!thread->process->known_runtimes)
        return;
    int64_t soonest_ns = monotonic_ns() + SHORTEST_REST_NS * (table->scripts.spent_ns > 0);
    if (due_ns > soonest_ns && (!table->scripts.due_ns || due_ns < table->scripts.due_ns))
        table->scripts.due_ns = due_ns;
}

int64_t script_stacks_rest_ns(const struct thread_table *table, int64_t rest_ns)
{
    return table->scripts.due_ns ? MAX(MIN(rest_ns, table->scripts.due_ns - monotonic_ns()), 0) : rest_ns;
}
