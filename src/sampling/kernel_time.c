#include "sampling/kernel_time.h"

#include "base/units.h"

/* Faults are sampled so sparsely that one this near means a burst. */
#define FAULT_REACH_NS MILLISECOND_NS

void kernel_time_advance(struct scene *scene, struct seen_thread *thread, struct cpu_account *cpu,
                         int64_t until_ns)
{
    int64_t period_ns = scene->period_ns, overdue_ns = period_ns + period_ns / 2;
    if (thread->is_left_to_agent)
        thread->accounted_ns = MAX(thread->accounted_ns, until_ns);
    if (until_ns <= thread->accounted_ns || !scene->options.wants_running)
        return;
    array_extend(&thread->unsampled_ns, (size_t)thread->cpu + 1);
    int64_t *unsampled_ns = &thread->unsampled_ns.items[thread->cpu];
    *unsampled_ns += until_ns - thread->accounted_ns;
    cpu->unsampled_ns += until_ns - thread->accounted_ns;
    thread->accounted_ns = until_ns;
    /* The kernel lets threads of one program take over each other's timer, so a thread that runs in short
     * slices may miss its samples by chance. The processor's account tells whether others got them. */
    for (; *unsampled_ns >= overdue_ns; *unsampled_ns -= period_ns) {
        bool is_one_slice = until_ns - MAX(thread->since_ns, thread->sampled_ns) >= overdue_ns;
        if (!is_one_slice && cpu->unsampled_ns < period_ns)
            continue;
        cpu->unsampled_ns -= period_ns;
        int64_t due_ns = MAX(until_ns - (*unsampled_ns - period_ns), thread->since_ns);
        if (due_ns >= cpu->unreliable_until_ns)
            array_push(&thread->due_times, due_ns);
        else if (!thread->is_ours)
            scene_add_missed(scene, (struct missed_samples){due_ns, due_ns, thread->serial, 1});
    }
}

/* A fault nearby, else the latest look before, else the first one after. */
static const struct kernel_clue *best_clue(const struct seen_thread *thread, int64_t due_ns, int64_t until_ns)
{
    const struct kernel_clue *fault = NULL, *look = NULL;
    array_each (clue, &thread->clues) {
        if (clue->state == STATE_FAULT &&
            llabs(clue->time_ns - due_ns) < (fault ? llabs(fault->time_ns - due_ns) : FAULT_REACH_NS))
            fault = clue;
        if (clue->state == STATE_KERNEL && clue->time_ns <= until_ns && (!look || clue->time_ns <= due_ns))
            look = clue;
    }
    return fault ? fault : look;
}

static void hand_over_due(struct scene *scene, struct seen_thread *thread, struct kernel_clue next)
{
    array_each (due_ns, &thread->due_times) {
        const struct kernel_clue *clue = best_clue(thread, *due_ns, next.time_ns);
        struct kernel_clue guess = {0, stack_shared(&scene->stacks, thread->stack, next.stack), STATE_UNSEEN};
        /* An interrupt that comes just as a call returns is taken at the instruction after it. */
        if (next.state == STATE_KERNEL || thread->was_at_system_call)
            guess = (struct kernel_clue){0, next.state == STATE_KERNEL ? next.stack : thread->stack,
                                         STATE_KERNEL};
        clue = clue ? clue : &guess;
        uint32_t stack = stack_with_label(&scene->stacks, clue->stack,
                                          clue->state == STATE_FAULT ? LABEL_FAULT : LABEL_KERNEL);
        scene_add_entry(scene, SERIES_SAMPLES, thread,
                        (struct entry){.time_ns = *due_ns,
                                       .weight = scene->period_ns,
                                       .stack = stack,
                                       .count = 1,
                                       .state = clue->state});
    }
    thread->due_times.count = 0;
}

/* Keeps the latest clue of a kind, and forgets the rest. */
static void keep_latest_clue(struct seen_thread *thread, enum entry_state state)
{
    size_t kept = 0;
    array_each (clue, &thread->clues) {
        if (clue->state == state) {
            thread->clues.items[0] = *clue;
            kept = 1;
        }
    }
    thread->clues.count = kept;
}

void kernel_time_sampled(struct scene *scene, struct seen_thread *thread, struct cpu_account *cpu,
                         struct kernel_clue sample)
{
    hand_over_due(scene, thread, sample);
    keep_latest_clue(thread, STATE_FAULT);
    array_extend(&thread->unsampled_ns, (size_t)thread->cpu + 1);
    thread->unsampled_ns.items[thread->cpu] = 0;
    cpu->unsampled_ns -= scene->period_ns;
}

void kernel_time_faulted(struct scene *scene, struct seen_thread *thread, int64_t time_ns, uint32_t stack)
{
    /* At a low rate of sampling, most faults are far from any sample that could be due. */
    if (!thread->due_times.count &&
        thread->clues.count >
            2 * (size_t)(MIN(scene->period_ns, 10 * MILLISECOND_NS) / (10 * MICROSECOND_NS)))
        keep_latest_clue(thread, STATE_FAULT);
    array_push(&thread->clues, (struct kernel_clue){time_ns, stack, STATE_FAULT});
}

bool kernel_time_is_faulting(const struct seen_thread *thread, int64_t time_ns)
{
    const struct kernel_clue *clue = best_clue(thread, time_ns, 0);
    return clue && clue->state == STATE_FAULT;
}

struct kernel_clue kernel_stack_now(struct scene *scene, const struct seen_thread *thread)
{
    uint64_t middle = thread->sp & ~UINT64_C(4095);
    size_t below = memory_read_below(thread->tid, middle, scene->stack_copy, STACK_WINDOW_BYTES);
    size_t above =
        memory_read(thread->tid, middle, scene->stack_copy + STACK_WINDOW_BYTES, STACK_WINDOW_BYTES);
    int64_t time_ns = monotonic_ns();
    struct unwind_result result =
        unwind_in_kernel(scene->unwinder, thread->process->space, middle - below,
                         (struct stack_copy){scene->stack_copy + STACK_WINDOW_BYTES - below, below + above},
                         scene->stacks.unwound, MOST_FRAMES);
    return (struct kernel_clue){time_ns, result.count ? stack_of_unwound(&scene->stacks, result) : 0,
                                result.count ? STATE_KERNEL : STATE_UNSEEN};
}

void kernel_time_look(struct scene *scene, struct seen_thread *thread, int64_t now_ns)
{
    int64_t latest_clue_ns = thread->clues.count ? array_last(&thread->clues)->time_ns : 0;
    if (!thread->due_times.count || !thread->sp ||
        now_ns - latest_clue_ns < MAX(scene->period_ns, FAULT_REACH_NS) * 3 / 4)
        return;
    array_push(&thread->clues, kernel_stack_now(scene, thread));
}

void kernel_time_blocked(struct scene *scene, struct seen_thread *thread, int64_t time_ns)
{
    while (thread->clues.count && array_last(&thread->clues)->time_ns > time_ns)
        thread->clues.count--;
    kernel_time_hand_over(scene, thread, INT64_MAX);
    keep_latest_clue(thread, STATE_FAULT);
}

void kernel_time_hand_over(struct scene *scene, struct seen_thread *thread, int64_t before_ns)
{
    if (!thread->due_times.count || thread->due_times.items[0] >= before_ns)
        return;
    hand_over_due(scene, thread, (struct kernel_clue){INT64_MAX, thread->stack, STATE_USER});
    keep_latest_clue(thread, STATE_KERNEL);
}
