#include "record/sources/sampler/polling/timer_source.h"

#include "os/cpu_time.h"
#include "os/seccomp.h"
#include "record/sources/sampler/cpu_ledger.h"
#include "record/sources/sampler/polling/process_image.h"
#include "record/sources/sampler/script_stacks.h"
#include "record/sources/sampler/wine_stacks.h"
#include "target/cpu_timers/own_process.h"
#include "target/cpu_timers/system_calls.h"

#include <assert.h>
#include <unistd.h>

enum {
    DOUBT_PERIODS = 12,
    /* A timer fires within a period and a tick of user time. Two readings of that may be 10 ms off. */
    LACKING_PERIODS = 8,
};

static_assert(sizeof(struct user_registers) == sizeof(uint64_t[TIMER_REGISTERS]), "one layout");

static struct timer_ring *share_ring(struct timer_source *source)
{
    shared_memory_open(&source->memory, "judder-timers", sizeof(struct timer_ring));
    return source->memory.start;
}

static bool make_needed_calls(unsigned verdict)
{
    for (const struct needed_call *call = needed_calls; call < needed_calls + needed_call_count; call++) {
        const long *words = call->arguments;
        long rc = call->verdict != verdict || call->number == SYS_rt_sigreturn
                      ? 0
                      : raw_call(call->number, words[0], words[1], words[2], words[3], words[4], words[5]);
        /* Reading is tried on a process that is not ours, and does no harm when it merely fails. */
        if (verdict == TIMER_FORBIDS_SAMPLING && (rc == -EPERM || rc == -EACCES || rc == -ENOSYS))
            return false;
    }
    return true;
}

/* gVisor keeps a timer's pending signal across exec, where it would kill. It is known by its lack of the
 * scheduler's sums, without which no thread can be followed anyway. */
static bool timers_are_harmless(void)
{
    return procfs_scheduler_times(getpid(), gettid(), &(struct scheduler_times){0});
}

bool timer_source_open(struct timer_source *source, struct thread_table *table)
{
    if (!timers_are_harmless())
        return false;
    int64_t tick_ns = cpu_time_tick_ns(), period_ns = MAX(table->period_ns, tick_ns);
    bool is_own = table->options.target == TARGET_SELF;
    struct timer_ring *ring = is_own ? own_process_ring() : share_ring(source);
    /* A period just short of the tick fires at every one. */
    if (!ring || (is_own && !timers_take_signal()) ||
        !atomic_compare_exchange_strong(&ring->header.period_ns, &(int64_t){0},
                                        period_ns == tick_ns ? period_ns * 3 / 4 : period_ns))
        return false;
    struct timer_header *header = &ring->header;
    header->magic = TIMER_RING_MAGIC;
    header->first_filters = seccomp_filter_count(getpid(), gettid());
    for (unsigned verdict = TIMER_FORBIDS_SAMPLING; !is_own && verdict <= TIMER_FORBIDS_LOOKING;
         verdict <<= 1)
        header->first_verdict |= seccomp_forbids(make_needed_calls, verdict) ? verdict : 0;
    source->table = table;
    source->ring = ring;
    source->missed = header->missed;
    table->period_ns = period_ns;
    return true;
}

void timer_source_add_thread(struct timer_source *source, struct seen_thread *thread)
{
    /* A blocked signal would stay pending, and interrupt the first call that unblocks it. glibc blocks it for
     * a moment in each thread that starts another or is new. */
    thread->timer.is_awaited =
        source->ring && source->table->options.target == TARGET_SELF && !thread->is_ours;
}

void timer_source_tend_thread(struct timer_source *source, struct seen_thread *thread)
{
    struct thread_timer *timer = &thread->timer;
    if (!source->ring || source->table->options.target != TARGET_SELF)
        return;
    if (timer->is_awaited && !(procfs_blocked_signals(getpid(), thread->tid) & SIGNAL_BIT(TIMER_SIGNAL))) {
        timer->is_awaited = false;
        if (seccomp_filter_count(getpid(), thread->tid) <= source->ring->header.first_filters)
            timer->timed = own_process_start_timer(thread->tid);
    }
    timer->is_lacking = !timer->timed || timer->timed->timer == NO_TIMER;
}

/* A thread in a long system call gets its sample as that returns, so only time in user mode tells. */
static void doubt_timer(struct seen_thread *thread, int64_t period_ns)
{
    struct thread_timer *timer = &thread->timer;
    if (thread->ran_ns - MAX(thread->booked_ns, timer->doubted_ns) < DOUBT_PERIODS * period_ns)
        return;
    int64_t user_ns = cpu_time_in_user_mode(thread->process->pid, thread->tid);
    if (!timer->doubted_ns)
        timer->doubted_user_ns = user_ns;
    timer->doubted_ns = thread->ran_ns;
    timer->is_lacking = user_ns - timer->doubted_user_ns >= LACKING_PERIODS * period_ns;
}

void timer_source_book_unsampled(const struct timer_source *source, struct thread_table *table,
                                 struct seen_thread *thread, int64_t now_ns)
{
    int64_t whole_ns = (thread->ran_ns - thread->booked_ns) / table->period_ns * table->period_ns;
    if (whole_ns <= 0 || !table->options.wants_running)
        return;
    if (source->ring && !thread->timer.is_lacking)
        doubt_timer(thread, table->period_ns);
    if (!source->ring && !script_stacks_sample(table, thread, whole_ns))
        cpu_ledger_book(table, thread, now_ns, whole_ns);
    else if (source->ring && thread->timer.is_lacking)
        cpu_ledger_miss(table, thread, now_ns, whole_ns);
}

void timer_source_end_thread(struct seen_thread *thread)
{
    if (thread->timer.timed)
        timers_stop(thread->timer.timed);
}

char *timer_source_losses(const struct timer_source *source)
{
    static const char *const reasons[TIMER_LOSSES] = {
        [TIMER_LOSS_FILTER] = "a seccomp filter may forbid the system calls that sampling needs",
        [TIMER_LOSS_RESOURCES] =
            "there was no room for a timer or its memory (see `ulimit -v`, `-l` and `-i`)",
        [TIMER_LOSS_SIGNALS] = "the program handles signals in a way that a timer would disturb",
    };
    uint32_t losses = source->last_losses;
    char *text = NULL;
    for (int loss = 0; loss < TIMER_LOSSES; loss++) {
        if (!(losses >> loss & 1))
            continue;
        char *longer =
            text ? string_format("%s, and %s", text, reasons[loss])
                 : string_format("some threads were not sampled to their end, because %s", reasons[loss]);
        free(text);
        text = longer;
    }
    return text;
}

static uint32_t copy_stack(const struct timer_source *source, struct seen_thread *thread,
                           const struct timer_sample *sample, const void *stack, bool may_move)
{
    struct thread_table *table = source->table;
    if (thread->is_left_to_agent || table->is_behind)
        return 0;
    struct copied_stack copy = {STACK_RUNNING, thread->tid, sample->time_ns,
                                .byte_count = sample->stack_bytes - sample->windows_bytes,
                                .windows = {sample->windows_address, .length = sample->windows_bytes}};
    memcpy(&copy.registers, sample->registers, sizeof copy.registers);
    thread->sp = copy.registers.sp;
    void *bytes =
        memcpy(observations_room(&table->observed, sample->stack_bytes), stack, sample->stack_bytes);
    struct address_space *space = process_image_space_for(
        thread, (struct image_signs){sample->time_ns, sample->unloads, copy.registers.ip},
        (struct stack_copy){bytes, sample->stack_bytes}, &source->ring->header);
    if (!space)
        return 0;
    wine_stacks_read(table, thread, &copy);
    script_stacks_read(table, thread, &copy, may_move);
    return observations_add_stack(&table->observed, space, copy);
}

static uint64_t faults_since_last(const struct thread_timer *timer, const struct timer_sample *sample)
{
    int64_t ran_ns = sample->cpu_ns - timer->cpu_ns;
    uint64_t faults = sample->faults - timer->faults;
    return timer->cpu_ns && ran_ns > 0 && faults <= (uint64_t)ran_ns ? faults : 0;
}

static void observe_end(const struct timer_source *source, struct seen_thread *thread,
                        const struct timer_sample *sample)
{
    struct thread_table *table = source->table;
    struct image_signs signs = {sample->time_ns, sample->unloads, sample->start_function};
    const struct address_space *space =
        signs.ip ? process_image_space_for(thread, signs, (struct stack_copy){0}, &source->ring->header)
                 : NULL;
    if (space)
        thread->start = address_space_locate(space, sample->start_function);
    if (thread->ran_ns > thread->booked_ns)
        cpu_ledger_book(table, thread, sample->time_ns, thread->ran_ns - thread->booked_ns);
    uint64_t faults = faults_since_last(&thread->timer, sample);
    thread->timer.faults += faults;
    if (faults)
        thread_table_observe(
            table, thread,
            (struct observation){OBSERVED_TIMER_SAMPLE, .time_ns = sample->time_ns, .count = faults});
}

/* Each sample weighs the CPU time since the one before, or since its timer started. */
static void observe_sample(const struct timer_source *source, struct seen_thread *thread,
                           const struct timer_sample *sample, const void *stack)
{
    struct thread_table *table = source->table;
    struct thread_timer *timer = &thread->timer;
    int64_t unbooked_ns = sample->cpu_ns - thread->poll.earlier_ns - thread->booked_ns;
    struct observation seen = {OBSERVED_TIMER_SAMPLE, .time_ns = sample->time_ns,
                               .weight = MAX(MIN(unbooked_ns, sample->cpu_ns - sample->timed_ns), 0)};
    if (unbooked_ns > seen.weight)
        cpu_ledger_book(table, thread, sample->time_ns, unbooked_ns - seen.weight);
    seen.count = faults_since_last(timer, sample);
    seen.state = sample->kernel_ns - timer->kernel_ns > (sample->cpu_ns - timer->cpu_ns) / 2 ? STATE_KERNEL
                                                                                             : STATE_USER;
    *timer = (struct thread_timer){sample->cpu_ns, sample->kernel_ns, sample->faults, .timed = timer->timed};
    seen.stack = copy_stack(source, thread, sample, stack, seen.state == STATE_USER);
    thread->timer.sampled_ns = sample->time_ns;
    thread->stack_ran_ns = sample->cpu_ns - thread->poll.earlier_ns;
    if (table->is_behind)
        thread_table_add_missed(table,
                                (struct missed_samples){seen.time_ns, seen.time_ns, thread->serial, 1});
    cpu_ledger_add_booked(thread, seen.weight);
    thread_table_observe(table, thread, seen);
}

static void take_sample(const struct timer_source *source, const struct poller *poller,
                        struct seen_thread *thread, const struct timer_sample *sample, const void *stack)
{
    /* No clock runs faster than time, unless the program has written over the ring. */
    if (sample->cpu_ns - thread->poll.earlier_ns - thread->ran_ns >
        sample->time_ns - thread->since_ns + 10 * SECOND_NS)
        return;
    thread_poll_note_clock(poller, thread, sample->cpu_ns);
    if (sample->is_last)
        observe_end(source, thread, sample);
    else
        observe_sample(source, thread, sample, stack);
}

struct full_run {
    struct timer_sample sample; /* a copy, since the program could change it */
    unsigned shelf, first_block;
};

typedef ARRAY(struct full_run) full_run_array;

static int compare_times(const void *a, const void *b)
{
    return COMPARE(((const struct full_run *)a)->sample.time_ns,
                   ((const struct full_run *)b)->sample.time_ns);
}

/* Leaves for the next round what is written meanwhile, which could overtake an earlier sample of its thread.
 */
static void list_full_runs(const struct timer_ring *ring, full_run_array *runs)
{
    int64_t start_ns = monotonic_ns();
    for (unsigned shelf = 0; shelf < TIMER_SHELVES; shelf++) {
        for (uint64_t full = ring->header.shelves[shelf].full; full; full &= full - 1) {
            struct full_run run = {.shelf = shelf, .first_block = (unsigned)__builtin_ctzll(full)};
            struct timer_sample *sample = &run.sample;
            memcpy(sample, ring->shelves[shelf].blocks[run.first_block], sizeof *sample);
            sample->blocks = MAX(MIN(sample->blocks, TIMER_SHELF_BLOCKS - run.first_block), 1);
            size_t room = (size_t)sample->blocks * TIMER_BLOCK_BYTES - sizeof *sample;
            sample->stack_bytes = (uint32_t)MIN(sample->stack_bytes, MIN(room, TIMER_STACK_BYTES));
            sample->windows_bytes = MIN(sample->windows_bytes, sample->stack_bytes);
            if (sample->time_ns <= start_ns || sample->time_ns > monotonic_ns())
                array_push(runs, run);
        }
    }
    if (runs->count)
        qsort(runs->items, runs->count, sizeof *runs->items, compare_times);
}

void timer_source_round(struct timer_source *source, struct poller *poller,
                        struct seen_thread *(*find_thread)(void *context, const struct timer_sample *sample),
                        void *context)
{
    struct timer_ring *ring = source->ring;
    if (!ring)
        return;
    full_run_array runs = {0};
    list_full_runs(ring, &runs);
    int64_t now_ns = monotonic_ns();
    uint64_t all_missed = ring->header.missed, missed = MIN(all_missed - source->missed, UINT32_MAX);
    source->missed = all_missed;
    poller->unloads = ring->header.unloads;
    array_each (run, &runs) {
        const struct timer_sample *sample = &run->sample;
        bool is_sane = sample->time_ns > 0 && sample->time_ns <= now_ns && sample->cpu_ns > 0 &&
                       sample->tid > 0 && sample->timed_ns >= 0 && sample->kernel_ns > -SECOND_NS &&
                       sample->kernel_ns < INT64_MAX / 2;
        /* The ledger accounts for a process that has come and gone. */
        struct seen_thread *thread = is_sane ? find_thread(context, sample) : NULL;
        if (thread)
            take_sample(source, poller, thread, sample,
                        ring->shelves[run->shelf].blocks[run->first_block] + sizeof *sample);
        missed += !is_sane;
        struct timer_shelf_state *shelf = &ring->header.shelves[run->shelf];
        shelf->full &= ~timer_block_bits(run->first_block, 1);
        shelf->used &= ~timer_block_bits(run->first_block, sample->blocks);
    }
    array_free(&runs);
    if (missed)
        thread_table_add_missed(source->table, (struct missed_samples){now_ns, now_ns, 0, missed});
}

void timer_source_close(struct timer_source *source)
{
    if (!source->ring)
        return;
    source->ring->header.period_ns = 0;
    source->last_losses = source->ring->header.losses;
    shared_memory_close(&source->memory);
    source->ring = NULL;
}
