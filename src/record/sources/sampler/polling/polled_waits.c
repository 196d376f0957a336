#include "record/sources/sampler/polling/polled_waits.h"

#include "record/sources/waits/deadlines.h"
#include "record/sources/waits/rivals.h"
#include "record/sources/waits/waits.h"

#define WORTH_TELLING_NS (200 * MICROSECOND_NS)
#define SHORTEST_WAIT_NS (2 * MICROSECOND_NS)
#define FRESH_STACK_NS MILLISECOND_NS
#define HALF_ROUND_NS (500 * MICROSECOND_NS)

enum {
    MAX_ENTRIES_IN_A_POLL = 64, /* more waits than that share entries */
    MAX_EARLY_BLOCKINGS = 2,
};

/* Slices also count preemptions. The count of blockings is read after them, so it may be ahead. */
static uint64_t count_unseen_waits(struct seen_thread *thread, uint64_t slices)
{
    struct wait_ledger *ledger = &thread->poll.waits;
    if (!slices && thread->state != THREAD_UNKNOWN)
        return 0;
    uint64_t blockings =
        procfs_status_number(thread->process->pid, thread->tid, "voluntary_ctxt_switches", 10);
    if (thread->state == THREAD_UNKNOWN) {
        ledger->blockings = blockings;
        return 0;
    }
    uint64_t count = MIN(blockings - MIN(ledger->blockings, blockings), slices);
    ledger->blockings = MAX(ledger->blockings + count, blockings - MIN(blockings, MAX_EARLY_BLOCKINGS));
    return count;
}

/* The thread got a processor between the polls, and `ready_ns` after it was woken. Returns when. */
static int64_t end_seen_wait(struct thread_table *table, struct seen_thread *thread, int64_t latest_ns,
                             int64_t ready_ns, uint64_t slices)
{
    int64_t polled_ns = thread->poll.polled_ns;
    struct deadline deadline = thread->snapshot.deadline;
    /* With more slices, the time that it was ready is more likely to have come after the first. */
    int64_t earliest_ns = slices > 1 ? polled_ns + ready_ns : MAX(polled_ns, thread->since_ns + ready_ns);
    earliest_ns = MIN(earliest_ns, latest_ns);
    int64_t arrival_ns =
        earliest_ns + (latest_ns - earliest_ns) / (int64_t)(2 + 2 * thread->poll.waits.unseen_count);
    /* Polls may be far apart, and a sleep is not taken to be later than it was seen to be. */
    if (deadline.time_ns && deadline.time_ns + ready_ns < latest_ns && thread->snapshot.ends_by_itself)
        arrival_ns = MAX(arrival_ns, deadline.time_ns + ready_ns);
    bool is_late = deadline_lateness_ns(deadline, polled_ns - ready_ns);
    if (deadline.time_ns)
        arrival_ns =
            MIN(arrival_ns, MAX(polled_ns, deadline.time_ns + ready_ns) + (is_late ? HALF_ROUND_NS : 0));
    ready_ns = ready_ns < WORTH_TELLING_NS ? 0 : ready_ns;
    if (arrival_ns > thread->since_ns)
        wait_divide(table, thread, wait_end_undivided(table, thread, arrival_ns),
                    (struct wait_ending){is_late ? deadline.time_ns : 0, ready_ns, CPU_UNKNOWN});
    else
        wait_end(table, thread, arrival_ns);
    return arrival_ns;
}

static void end_preemption(struct thread_table *table, struct seen_thread *thread, int64_t arrival_ns,
                           int64_t ready_ns)
{
    /* One that was preempted by the last poll had its sums complete then. */
    int64_t ran_ns = arrival_ns - ready_ns < thread->poll.polled_ns
                         ? thread->times.running_ns - thread->poll.earlier_ns
                         : thread->ran_ns;
    bool is_at_waker = thread->waker_ran_ns && ran_ns - thread->waker_ran_ns <= FRESH_STACK_NS;
    /* Samples are a tick apart, or there are none, so the last stack may be of something else entirely. */
    bool is_stale = !is_at_waker && llabs(ran_ns - thread->stack_ran_ns) > FRESH_STACK_NS;
    if (is_stale) {
        thread_table_observe(table, thread, (struct observation){OBSERVED_WAITING, .label = LABEL_PREEMPTED});
        thread->waker_ran_ns = 0;
    }
    thread->snapshot =
        (struct wait_snapshot){arrival_ns, .has_stack = is_at_waker || is_stale, .state = STATE_PREEMPTED};
    thread->state = THREAD_READY;
    thread->cpu = CPU_UNKNOWN;
    thread->since_ns = MAX(thread->since_ns, arrival_ns - ready_ns);
    wait_end(table, thread, arrival_ns);
}

void polled_waits_end(struct thread_table *table, struct seen_thread *thread,
                      const struct scheduler_times *times, int64_t now_ns)
{
    struct wait_ledger *ledger = &thread->poll.waits;
    int64_t polled_ns = thread->poll.polled_ns;
    int64_t ready_ns = MAX(times->ready_ns - thread->times.ready_ns, 0);
    int64_t ran_ns = MAX(times->running_ns - thread->times.running_ns, 0);
    uint64_t slices = times->slices - MIN(thread->times.slices, times->slices);
    bool was_blocked = thread->state == THREAD_BLOCKED;
    ledger->has_switched = slices;
    ledger->unseen_count += count_unseen_waits(thread, slices - (was_blocked && slices));
    if (thread->state == THREAD_UNKNOWN) {
        ledger->placed_ns = ledger->explained_ns = (polled_ns + now_ns) / 2;
        ledger->is_new = true;
    } else if (was_blocked) {
        ran_ns = MIN(ran_ns, now_ns - polled_ns);
        ledger->placed_ns = end_seen_wait(table, thread, now_ns - ran_ns, ready_ns, slices);
        ledger->explained_ns = ledger->placed_ns + ran_ns;
    } else {
        int64_t earliest_ns = ledger->explained_ns + ready_ns;
        ledger->explained_ns = MIN(earliest_ns + ran_ns, now_ns);
        if (ready_ns >= WORTH_TELLING_NS) {
            int64_t arrival_ns = MIN(MAX((polled_ns + now_ns) / 2, earliest_ns), ledger->explained_ns);
            end_preemption(table, thread, arrival_ns, ready_ns);
        }
    }
    thread->state = THREAD_RUNNING;
    thread->snapshot = (struct wait_snapshot){0};
}

/* Spreads them evenly over the time that nothing has been placed in, and adds them to what is explained. */
static void hand_over_unseen(struct thread_table *table, struct seen_thread *thread, int64_t total_ns)
{
    struct wait_ledger *ledger = &thread->poll.waits;
    uint64_t count = ledger->unseen_count, entries = MIN(count, MAX_ENTRIES_IN_A_POLL);
    int64_t start_ns = MIN(MAX(ledger->placed_ns, thread->since_ns), ledger->explained_ns);
    int64_t gap_ns = (ledger->explained_ns - start_ns) / (int64_t)(entries + 1);
    int64_t each_ns = total_ns / (int64_t)entries;
    for (uint64_t at = 0; at < entries; at++, start_ns += gap_ns + each_ns) {
        struct observation wait = {OBSERVED_WAIT, .time_ns = start_ns + gap_ns, .weight = each_ns,
                                   .count = (count + at) / entries, .state = STATE_BLOCKED};
        if (thread->glimpse.has_stack)
            wait_describe(table, thread, &thread->glimpse, thread->glimpse.time_ns, &wait);
        thread->glimpse.has_stack = false;
        thread_table_observe(table, thread, wait);
    }
    thread->unseen_waits += count;
    thread->since_ns = MAX(thread->since_ns, start_ns);
    ledger->explained_ns += total_ns;
    ledger->unseen_count = 0;
}

void polled_waits_go_on(struct thread_table *table, struct seen_thread *thread, bool is_blocked,
                        int64_t now_ns)
{
    struct wait_ledger *ledger = &thread->poll.waits;
    int64_t polled_ns = thread->poll.polled_ns, count = (int64_t)ledger->unseen_count;
    ledger->explained_ns = MAX(ledger->explained_ns, thread->since_ns);
    /* The sums lack what the thread has done since they changed, which was after the last poll. */
    int64_t unexplained_ns = now_ns - ledger->explained_ns, between_ns = now_ns - polled_ns;
    int64_t lacking_ns = between_ns;
    if (is_blocked)
        lacking_ns =
            MIN(between_ns, ledger->has_switched ? unexplained_ns / (2 * count + 1) : between_ns / 2);
    if (count && unexplained_ns - lacking_ns >= count * SHORTEST_WAIT_NS)
        hand_over_unseen(table, thread, unexplained_ns - lacking_ns);
    else if (is_blocked || !ledger->has_switched)
        ledger->unseen_count = 0;
    /* Without a wait, time that stays unexplained went to interrupts or a hypervisor. */
    ledger->placed_ns = ledger->unseen_count ? ledger->placed_ns : MAX(ledger->explained_ns, polled_ns);
    ledger->explained_ns = ledger->unseen_count ? ledger->explained_ns : ledger->placed_ns;
    if (is_blocked) {
        ledger->blockings += !ledger->is_new;
        thread->state = THREAD_BLOCKED;
        thread->since_ns = ledger->explained_ns;
    } else {

        thread->snapshot = (struct wait_snapshot){0};
    }
    ledger->is_new = false;
}
