#include "record/sources/sampler/perf/kernel_time.h"

#include "os/remote_memory.h"
#include "record/sources/sampler/cpu_ledger.h"
#include "record/sources/sampler/perf/sampler_events.h"
#include "record/sources/sampler/script_stacks.h"
#include "record/sources/sampler/wine_stacks.h"

/* Where a virtual machine's host must first supply the page. */
#define SLOWEST_FAULT_NS (100 * MICROSECOND_NS)

enum {
    STACK_WINDOW_BYTES = 65536
};

static void note_due(struct thread_table *table, struct seen_thread *thread, int64_t due_ns)
{
    cpu_ledger_add_booked(thread, table->period_ns);
    thread->kernel.first_due_ns = thread->kernel.first_due_ns ?: due_ns;
    thread_table_observe(table, thread,
                         (struct observation){OBSERVED_DUE, .time_ns = due_ns, .start = thread->start});
}

/* The thread has a timer on each processor, which keeps its phase while the thread is elsewhere. */
static int64_t *unsampled_here(struct seen_thread *thread)
{
    array_extend(&thread->kernel.unsampled_ns, (size_t)thread->cpu + 1);
    return &thread->kernel.unsampled_ns.items[thread->cpu];
}

/* Notes the samples that are more than `grace_ns` late. */
static void note_dues(struct thread_table *table, struct seen_thread *thread, int64_t grace_ns,
                      int64_t unreliable_ns)
{
    struct kernel_account *account = &thread->kernel;
    int64_t period_ns = table->period_ns;
    if (thread->is_left_to_agent)
        return;
    for (int64_t *unsampled_ns = unsampled_here(thread); *unsampled_ns >= period_ns + grace_ns;
         *unsampled_ns -= period_ns) {
        int64_t due_ns = account->accounted_ns - (*unsampled_ns - period_ns);
        due_ns = thread->state == THREAD_RUNNING ? MAX(due_ns, thread->since_ns) : due_ns;
        if (account->drift_ns <= -period_ns) /* an earlier one was only late */
            account->drift_ns += period_ns;
        else if (due_ns >= unreliable_ns)
            note_due(table, thread, due_ns);
        else
            cpu_ledger_miss(table, thread, due_ns, period_ns);
    }
}

void kernel_time_advance(struct thread_table *table, struct seen_thread *thread, int64_t until_ns,
                         int64_t unreliable_ns)
{
    int64_t ran_ns = until_ns - thread->kernel.accounted_ns;
    if (ran_ns <= 0 || !table->options.wants_running)
        return;
    thread->kernel.accounted_ns = until_ns;
    cpu_ledger_add_running(thread, ran_ns);
    *unsampled_here(thread) += thread->is_left_to_agent ? 0 : ran_ns;
    note_dues(table, thread, table->period_ns / 2, unreliable_ns);
}

int64_t kernel_time_next_sample_ns(const struct thread_table *table, struct seen_thread *thread)
{
    return thread->kernel.accounted_ns + table->period_ns - *unsampled_here(thread);
}

void kernel_time_swap_timers(struct thread_table *table, struct seen_thread *leaver,
                             struct seen_thread *arriving, int64_t unreliable_ns)
{
    /* With any grace, the leaver's time in the kernel would go to whoever came next. */
    note_dues(table, leaver, 0, unreliable_ns);
    array_swap(&leaver->kernel.unsampled_ns, &arriving->kernel.unsampled_ns);
    array_swap(&leaver->kernel.drift_ns, &arriving->kernel.drift_ns);
    arriving->kernel.swapped_with = leaver->tid;
}

void kernel_time_sampled(struct thread_table *table, struct seen_thread *thread, int64_t time_ns)
{
    struct kernel_account *account = &thread->kernel;
    int64_t *unsampled_ns = unsampled_here(thread);
    /* A timer stands still for a part of each switch, which adds up in a thread that switches all the time.
     */
    account->drift_ns = MAX(account->drift_ns + *unsampled_ns - table->period_ns, -table->period_ns);
    *unsampled_ns = 0;
    if (account->drift_ns >= table->period_ns) {
        account->drift_ns -= table->period_ns;
        note_due(table, thread, time_ns);
    }
    account->first_due_ns = 0;
}

uint32_t kernel_time_copy_stack(struct thread_table *table, struct seen_thread *thread)
{
    struct copied_stack stack;
    if (wine_stacks_read_in_kernel(table, thread, &stack))
        return observations_add_stack(&table->observed, thread->process->space, stack);
    uint8_t *room = observations_room(&table->observed, (size_t)2 * STACK_WINDOW_BYTES);
    uint64_t middle = thread->sp & ~UINT64_C(4095);
    size_t below = remote_memory_read_below(thread->tid, middle, room, STACK_WINDOW_BYTES);
    size_t above = remote_memory_read(thread->tid, middle, room + STACK_WINDOW_BYTES, STACK_WINDOW_BYTES);
    if (below < STACK_WINDOW_BYTES)
        memmove(room, room + STACK_WINDOW_BYTES - below, below + above);
    stack = (struct copied_stack){STACK_IN_KERNEL, thread->tid, monotonic_ns(),
                                  .registers.sp = middle - below, .byte_count = below + above};
    script_stacks_read(table, thread, &stack, false);
    return observations_add_stack(&table->observed, thread->process->space, stack);
}

/* Whether the thread is amid faults from user mode, of which it has made enough since the last look to
 * explain its time in the kernel. */
static bool is_faulting(struct seen_thread *thread, int64_t now_ns)
{
    struct kernel_account *account = &thread->kernel;
    if (now_ns - account->fault_ns > FAULT_PERIOD * SLOWEST_FAULT_NS)
        return false;
    uint64_t earlier = account->faults;
    bool is_first = account->counted_ns < account->fault_ns - FAULT_PERIOD * SLOWEST_FAULT_NS;
    struct task_stat stat;
    procfs_stat(thread->process->pid, thread->tid, &stat);
    account->faults = (uint64_t)stat.fields[STAT_MINOR_FAULTS];
    account->counted_ns = now_ns;
    return !is_first && (int64_t)(account->faults - earlier) * SLOWEST_FAULT_NS >= FAULT_REACH_NS;
}

bool kernel_time_look(struct thread_table *table, struct seen_thread *thread, int64_t now_ns)
{
    if (!thread->kernel.first_due_ns || !thread->sp || table->is_behind ||
        now_ns - thread->kernel.clue_ns < MAX(table->period_ns, FAULT_REACH_NS) * 3 / 4)
        return false;
    bool faults = is_faulting(thread, now_ns);
    uint32_t stack = faults ? 0 : kernel_time_copy_stack(table, thread);
    thread->kernel.clue_ns = monotonic_ns();
    thread_table_observe(table, thread,
                         (struct observation){OBSERVED_IN_KERNEL, .time_ns = thread->kernel.clue_ns,
                                              .stack = stack, .state = faults ? STATE_FAULT : STATE_KERNEL});
    return true;
}

void kernel_time_forked(struct thread_table *table, struct seen_thread *thread, int64_t time_ns)
{
    if (thread->kernel.first_due_ns)
        thread_table_observe(table, thread,
                             (struct observation){OBSERVED_FORK, .time_ns = time_ns, .label = "[fork]"});
    thread->kernel.first_due_ns = 0;
}

void kernel_time_blocked(struct thread_table *table, struct seen_thread *thread, int64_t time_ns)
{
    /* Most switches have nothing to settle, and there may be a million in a second. */
    if (thread->kernel.first_due_ns || thread->kernel.clue_ns)
        thread_table_observe(table, thread, (struct observation){OBSERVED_BLOCKING, .time_ns = time_ns});
    thread->kernel.first_due_ns = thread->kernel.clue_ns = 0;
}

void kernel_time_hand_over(struct thread_table *table, struct seen_thread *thread, int64_t before_ns)
{
    if (!thread->kernel.first_due_ns || thread->kernel.first_due_ns >= before_ns)
        return;
    thread_table_observe(table, thread, (struct observation){.kind = OBSERVED_DUES_END});
    thread->kernel.first_due_ns = 0;
}
