#include "record/sources/sampler/attribution.h"

#include "base/units.h"
#include "record/sources/sampler/kernel_clues.h"

/* In a virtual machine, much of a fault's time is the host's and looks like user mode. */
#define SLOW_FAULT_NS (10 * MICROSECOND_NS)

#define FORK_RETURN_NS (20 * MICROSECOND_NS)
/* What is seen of a thread says nothing of the time before this. */
#define LOOK_REACH_NS (2 * MILLISECOND_NS)

struct thread_stacks {
    uint32_t serial;
    uint32_t latest;            /* of a sample or a wait */
    uint32_t latest_running;    /* of a sample or a fault */
    uint32_t start;             /* its start function alone, if that came before any stack */
    uint32_t waiting, glimpsed; /* as last looked at, or 0 */
    i64_array due_times;
    kernel_clues clues;
};

/* One observation, with all that taking it needs. */
struct step {
    struct attribution *attribution;
    struct stack_table *stacks;
    struct sample_batch *into;
    struct thread_stacks *thread;
    const struct observation *seen;
    struct unwind_result result;
    uint32_t stack; /* 0: none was copied, or none was found in the kernel */
};

static void add_entry(const struct step *step, enum sampled_series series, struct entry entry)
{
    entry.track = step->thread->serial;
    if (entry.weight > 0)
        array_push(&step->into->entries[series], entry);
}

static void add_sample(const struct step *step, struct kernel_clue sample, int64_t weight_ns)
{
    if (sample.state != STATE_USER)
        sample.stack = stack_with_label(step->stacks, sample.stack,
                                        sample.state == STATE_FAULT ? LABEL_FAULT : LABEL_KERNEL);
    add_entry(
        step, SERIES_SAMPLES,
        (struct entry){sample.time_ns, weight_ns, .stack = sample.stack, .count = 1, .state = sample.state});
}

static uint32_t stack_or_label(const struct step *step)
{
    return step->stack ? step->stack : stack_with_label(step->stacks, 0, LABEL_NO_STACK);
}

/* `next` is the sample that came after them, in STATE_KERNEL if it stood just after a system call. */
static void explain_dues(const struct step *step, struct kernel_clue next)
{
    struct thread_stacks *thread = step->thread;
    int64_t reach_ns = 2 * step->attribution->period_ns + LOOK_REACH_NS;
    array_each (due_ns, &thread->due_times) {
        const struct kernel_clue *clue =
            kernel_clues_best(&thread->clues, *due_ns, MIN(next.time_ns, *due_ns + reach_ns));
        struct kernel_clue found = {0, stack_shared(step->stacks, thread->latest, next.stack), STATE_UNSEEN};
        /* An interrupt that comes just as a call returns is taken at the instruction after it. */
        if (next.state == STATE_KERNEL && next.time_ns - *due_ns <= reach_ns)
            found = next;
        found = clue ? *clue : found;
        found.time_ns = *due_ns;
        add_sample(step, found, step->attribution->period_ns);
    }
    thread->due_times.count = 0;
}

static void end_dues(const struct step *step)
{
    if (!step->thread->due_times.count)
        return;
    /* With no sample after them, the thread may have left the last one's function long ago. */
    explain_dues(step, (struct kernel_clue){INT64_MAX, step->thread->start, STATE_USER});
    kernel_clues_keep_latest(&step->thread->clues, STATE_KERNEL);
}

/* A fork keeps others from reading the stack, so a look that ended before the fork did was a look at it. */
static void explain_dues_by_fork(const struct step *step)
{
    struct thread_stacks *thread = step->thread;
    const struct kernel_clue *look = NULL;
    array_each (clue, &thread->clues)
        look = clue->state == STATE_KERNEL && clue->time_ns <= step->seen->time_ns + FORK_RETURN_NS ? clue
                                                                                                    : look;
    uint32_t stack = look ? look->stack : stack_with_label(step->stacks, 0, step->seen->label);
    array_each (due_ns, &thread->due_times) {
        const struct kernel_clue *earlier = kernel_clues_best(&thread->clues, *due_ns, *due_ns);
        struct kernel_clue found = earlier ? *earlier : (struct kernel_clue){0, stack, STATE_KERNEL};
        found.time_ns = *due_ns;
        add_sample(step, found, step->attribution->period_ns);
    }
    thread->due_times.count = 0;
    kernel_clues_keep_latest(&thread->clues, STATE_FAULT);
}

static void take_sample(const struct step *step)
{
    struct thread_stacks *thread = step->thread;
    bool is_at_call = step->result.follows_system_call;
    struct kernel_clue sample = {step->seen->time_ns, stack_or_label(step), step->seen->state};
    const struct kernel_clue *clue = kernel_clues_best(&thread->clues, sample.time_ns, 0);
    if (sample.state == STATE_KERNEL && !is_at_call && clue)
        sample.state = STATE_FAULT;
    explain_dues(step,
                 (struct kernel_clue){sample.time_ns, sample.stack, is_at_call ? STATE_KERNEL : STATE_USER});
    kernel_clues_keep_latest(&thread->clues, STATE_FAULT);
    add_sample(step, sample, step->attribution->period_ns);
    thread->latest = thread->latest_running = sample.stack;
}

/* A timer that fell due in the kernel is delivered as the call or fault returns. So its sample stands for all
 * that time, and is spread back over it. */
static void take_timer_sample(const struct step *step)
{
    const struct observation *seen = step->seen;
    int64_t faults = (int64_t)seen->count;
    struct kernel_clue sample = {seen->time_ns, step->thread->latest = stack_or_label(step), STATE_USER};
    add_entry(step, SERIES_FAULTS, (struct entry){seen->time_ns, faults, .stack = sample.stack, .count = 1});
    if (step->result.follows_system_call)
        sample.state = STATE_KERNEL;
    else if (faults && (seen->state == STATE_KERNEL || faults * SLOW_FAULT_NS >= seen->weight))
        sample.state = STATE_FAULT;
    int64_t pieces = sample.state == STATE_KERNEL ? MAX(seen->weight / step->attribution->period_ns, 1) : 1;
    int64_t piece_ns = seen->weight / pieces / MICROSECOND_NS * MICROSECOND_NS;
    while (pieces--) {
        sample.time_ns = seen->time_ns - pieces * piece_ns;
        add_sample(step, sample, piece_ns);
    }
}

static void take_fault(const struct step *step)
{
    struct thread_stacks *thread = step->thread;
    struct kernel_clue fault = {step->seen->time_ns, stack_or_label(step), STATE_FAULT};
    add_entry(step, SERIES_FAULTS,
              (struct entry){fault.time_ns, step->seen->weight, .stack = fault.stack, .count = 1});
    /* At a low rate of sampling, most faults are far from any sample that could be due. */
    int64_t reach_ns = 2 * MIN(step->attribution->period_ns, 10 * MILLISECOND_NS);
    if (!thread->due_times.count && thread->clues.count > (size_t)(reach_ns / SLOW_FAULT_NS))
        kernel_clues_keep_latest(&thread->clues, STATE_FAULT);
    array_push(&thread->clues, fault);
    thread->latest_running = fault.stack;
}

/* Faults that are slow are too few for a sampled one to be near each moment of a burst. */
static void take_look_into_kernel(const struct step *step)
{
    struct thread_stacks *thread = step->thread;
    struct kernel_clue clue = {step->seen->time_ns, step->stack, step->stack ? STATE_KERNEL : STATE_UNSEEN};
    if (step->seen->state == STATE_FAULT)
        clue = (struct kernel_clue){clue.time_ns, thread->latest_running, STATE_FAULT};
    array_push(&thread->clues, clue);
}

static void take_look_at_wait(const struct step *step)
{
    struct thread_stacks *thread = step->thread;
    const char *label = step->seen->label;
    *(step->seen->look == LOOK_GLIMPSE ? &thread->glimpsed : &thread->waiting) =
        step->stack || step->seen->state != STATE_PREEMPTED
            ? stack_with_label(step->stacks, step->stack, label)
            : 0;
    if (step->stack && step->seen->state != STATE_PREEMPTED)
        thread->latest = step->stack;
}

static void take_wait(const struct step *step)
{
    const struct observation *seen = step->seen;
    uint32_t stack = seen->look == LOOK_GLIMPSE ? step->thread->glimpsed
                     : seen->look               ? step->thread->waiting
                                                : 0;
    if (!stack)
        stack = seen->state == STATE_PREEMPTED
                    ? stack_with_label(step->stacks, step->thread->latest, LABEL_PREEMPTED)
                    : stack_with_label(step->stacks, 0, LABEL_NO_STACK);
    add_entry(
        step, SERIES_WAITS,
        (struct entry){seen->time_ns, seen->weight, .stack = stack, .count = seen->count,
                       .other_track = seen->other_thread, .state = seen->state,
                       .has_timed_out = seen->has_timed_out,
                       .label = objects_location(step->attribution->objects, step->stacks, seen->object)});
}

static void take_stackless(const struct step *step)
{
    struct attribution *attribution = step->attribution;
    const struct observation *seen = step->seen;
    int64_t weight_ns = seen->weight / MICROSECOND_NS * MICROSECOND_NS;
    uint32_t start = seen->start.module ? stack_with_place(step->stacks, 0, seen->start) : 0;
    attribution->uncounted_ns += weight_ns;
    add_entry(step, SERIES_SAMPLES,
              (struct entry){seen->time_ns, weight_ns,
                             .stack = stack_with_label(step->stacks, start, LABEL_NO_STACK),
                             .count = (uint64_t)(attribution->uncounted_ns / attribution->period_ns)});
    attribution->uncounted_ns %= attribution->period_ns;
}

static void forget_thread(struct attribution *attribution, struct thread_stacks *thread)
{
    array_free(&thread->due_times);
    array_free(&thread->clues);
    ordered_map_remove(&attribution->threads, thread);
}

static void take(const struct step *step)
{
    struct thread_stacks *thread = step->thread;
    int64_t time_ns = step->seen->time_ns;
    switch (step->seen->kind) {
    case OBSERVED_SAMPLE:
        take_sample(step);
        break;
    case OBSERVED_TIMER_SAMPLE:
        take_timer_sample(step);
        break;
    case OBSERVED_FAULT:
        take_fault(step);
        break;
    case OBSERVED_DUE:
        array_push(&thread->due_times, time_ns);
        if (!thread->latest && step->seen->start.module) /* all that may ever be known of a short thread */
            thread->latest = thread->start = stack_with_place(step->stacks, 0, step->seen->start);
        break;
    case OBSERVED_IN_KERNEL:
        take_look_into_kernel(step);
        break;
    case OBSERVED_FORK:
        explain_dues_by_fork(step);
        break;
    case OBSERVED_BLOCKING:
        kernel_clues_forget_after(&thread->clues, time_ns);
        end_dues(step);
        kernel_clues_keep_latest(&thread->clues, STATE_FAULT);
        break;
    case OBSERVED_DUES_END:
        end_dues(step);
        break;
    case OBSERVED_WAITING:
        take_look_at_wait(step);
        break;
    case OBSERVED_WAIT:
        take_wait(step);
        break;
    case OBSERVED_STACKLESS:
        take_stackless(step);
        break;
    case OBSERVED_FIBER:
        array_push(&step->into->switches,
                   (struct fiber_switch){time_ns, thread->serial, step->seen->other_thread});
        break;
    case OBSERVED_END:
        end_dues(step);
        array_push(&step->into->threads,
                   (struct thread_news){THREAD_ENDED, time_ns, .thread = thread->serial});
        forget_thread(step->attribution, thread);
        break;
    }
}

static uint32_t stack_with_callers(struct stack_table *stacks, const struct observations *observations,
                                   const struct observation *seen)
{
    struct unwound_stack inner = observations_unwound(observations, seen->stack);
    struct unwound_stack outer = seen->callers ? observations_unwound(observations, seen->callers) : inner;
    if (!seen->callers || inner.result.status == UNWIND_COMPLETE || outer.result.status != UNWIND_COMPLETE)
        return stack_of_unwound(stacks, inner);
    uint32_t stack = stack_of_unwound(stacks, outer);
    for (size_t i = inner.result.count; i--;)
        stack = stack_with_place(stacks, stack, inner.locations[i]);
    return stack;
}

void attribution_take(struct attribution *attribution, const struct observations *observations,
                      struct sample_batch *into)
{
    array_each (seen, &observations->all) {
        struct step step = {attribution, attribution->stacks, into,
                            ordered_map_find(&attribution->threads, 0, seen->thread), .seen = seen};
        if (!step.thread) {
            step.thread = ordered_map_add(&attribution->threads, 0, seen->thread, sizeof *step.thread);
            step.thread->serial = seen->thread;
        }
        if (seen->stack) {
            step.result = observations_unwound(observations, seen->stack).result;
            step.stack = step.result.count ? stack_with_callers(step.stacks, observations, seen) : 0;
        }
        take(&step);
    }
}

void attribution_free(struct attribution *attribution)
{
    ordered_map_each (struct thread_stacks, thread, &attribution->threads)
        forget_thread(attribution, thread);
    ordered_map_free(&attribution->threads);
}
