#include "record/sources/sampler/perf/wakeups.h"

#include "record/sources/waits/deadlines.h"
#include "record/sources/waits/waits.h"

#define WORTH_SPLITTING_NS (200 * MICROSECOND_NS)
#define WORTH_READING_NS MILLISECOND_NS
#define ORDINARY_WAKEUP_NS (20 * MICROSECOND_NS)

enum {
    MAX_REFUSALS = 3,
    MAX_UNSETTLED_WITHOUT_STACK = 128 /* which bounds a round's work */
};

struct wakeup {
    pid_t tid;
    uint32_t serial, cpu;
    int64_t end_ns, length_ns;
    struct deadline deadline;
    size_t place;
};

static bool is_ahead(const struct seen_thread *thread, const struct scheduler_times *times)
{
    return thread->wakeups.since_ns && times->slices > thread->times.slices + thread->wakeups.slices;
}

void wakeups_start_over(struct seen_thread *thread, struct scheduler_times times, int64_t time_ns)
{
    /* Sums that stay ahead have a slice of which no record will come. */
    if (is_ahead(thread, &times) && thread->wakeups.refusals++ < MAX_REFUSALS)
        return;
    thread->times = times;
    thread->wakeups = (struct wakeup_account){.since_ns = time_ns};
}

void wakeups_end_wait(struct wakeups *wakeups, struct thread_table *table, struct seen_thread *thread,
                      uint32_t cpu, int64_t end_ns)
{
    struct wakeup_account *account = &thread->wakeups;
    bool is_counted = end_ns > account->since_ns && thread->state != THREAD_RUNNING;
    int64_t length_ns = is_counted ? MAX(end_ns - thread->since_ns, 0) : 0;
    account->slices += is_counted;
    if (thread->state == THREAD_READY) {
        account->preempted_ns += is_counted ? MAX(end_ns - thread->left_ns, 0) : 0;
    } else {
        account->blocked_ns += length_ns;
        account->wakeup_count += is_counted;
    }
    bool is_worthwhile =
        thread->snapshot.has_stack
            ? length_ns >= WORTH_SPLITTING_NS
            : length_ns >= WORTH_READING_NS && wakeups->unsettled.count < MAX_UNSETTLED_WITHOUT_STACK;
    if (thread->state != THREAD_BLOCKED || !is_worthwhile || thread->is_ours ||
        !table->options.wants_blocked) {
        wait_end(table, thread, end_ns);
        return;
    }
    struct wakeup wakeup = {thread->tid, thread->serial, cpu,
                            end_ns,      length_ns,      .deadline = thread->snapshot.deadline};
    wakeup.place = wait_end_undivided(table, thread, end_ns);
    array_push(&wakeups->unsettled, wakeup);
}

/* Waits that outlast the thread's others by just about the time that it was ready owe their length to that.
 * Returns how long the others last, or INT64_MAX if no waits fit. */
static int64_t find_ordinary_length(const struct wakeup_account *account, const struct wakeup *first,
                                    const struct wakeup *end, int64_t unplaced_ns)
{
    int64_t found_ns = INT64_MAX, sum_ns = 0, others = (int64_t)account->wakeup_count;
    for (const struct wakeup *wakeup = first; wakeup < end && --others > 0; wakeup++) {
        sum_ns += wakeup->length_ns;
        int64_t next_ns = wakeup + 1 < end ? wakeup[1].length_ns : (account->blocked_ns - sum_ns) / others;
        int64_t excess_ns = sum_ns - (wakeup - first + 1) * next_ns;
        if (excess_ns >= unplaced_ns / 2 && excess_ns <= unplaced_ns * 4 / 3)
            found_ns = next_ns;
    }
    return found_ns;
}

/* The part of `unplaced_ns` that belongs to the longest of the account's waits. Were it the others' instead,
 * they would have to be long enough for it. */
static int64_t ready_part(const struct wakeup_account *account, const struct wakeup *wakeup,
                          int64_t ordinary_ns, int64_t unplaced_ns)
{
    int64_t others_ns = account->blocked_ns - wakeup->length_ns;
    if (others_ns <= unplaced_ns / 2)
        others_ns = MIN(others_ns, (int64_t)(account->wakeup_count - 1) * ORDINARY_WAKEUP_NS);
    int64_t overlong_ns =
        MAX(wakeup->length_ns - ordinary_ns, deadline_lateness_ns(wakeup->deadline, wakeup->end_ns));
    return MIN(MAX(unplaced_ns - others_ns, MIN(unplaced_ns, overlong_ns)), wakeup->length_ns);
}

/* They come longest first. */
static void settle_thread(struct thread_table *table, struct seen_thread *thread, const struct wakeup *first,
                          const struct wakeup *end)
{
    struct scheduler_times times;
    int64_t now_ns = monotonic_ns();
    if (!procfs_scheduler_times(thread->process->pid, thread->tid, &times))
        return;
    struct wakeup_account *account = &thread->wakeups;
    int64_t most_ns = MAX(times.ready_ns - thread->times.ready_ns - account->preempted_ns, 0),
            unplaced_ns = most_ns;
    /* It may have waited for a processor again since its last record. */
    if (is_ahead(thread, &times))
        unplaced_ns -= monotonic_ns() - thread->moved_ns;
    int64_t ordinary_ns = find_ordinary_length(account, first, end, unplaced_ns);
    for (const struct wakeup *wakeup = first; account->since_ns && wakeup < end; wakeup++) {
        int64_t ready_ns = ready_part(account, wakeup, ordinary_ns, unplaced_ns);
        ready_ns = ready_ns < WORTH_SPLITTING_NS ? 0 : ready_ns;
        bool is_late = deadline_lateness_ns(wakeup->deadline, wakeup->end_ns - most_ns);
        wait_divide(table, thread, wakeup->place,
                    (struct wait_ending){is_late ? wakeup->deadline.time_ns : 0, ready_ns, wakeup->cpu});
        if (!ready_ns)
            continue;
        unplaced_ns -= ready_ns;
        account->blocked_ns -= wakeup->length_ns;
        account->preempted_ns += ready_ns;
        account->wakeup_count--;
    }
    wakeups_start_over(thread, times, now_ns);
}

static int by_thread_and_length(const void *first, const void *second)
{
    const struct wakeup *a = first, *b = second;
    return COMPARE(a->serial, b->serial) ?: COMPARE(b->length_ns, a->length_ns);
}

void wakeups_settle(struct wakeups *wakeups, struct thread_table *table)
{
    array_sort(&wakeups->unsettled, by_thread_and_length);
    const struct wakeup *all = wakeups->unsettled.items;
    for (size_t first = 0, end = 0; first < wakeups->unsettled.count; first = end) {
        while (end < wakeups->unsettled.count && all[end].serial == all[first].serial)
            end++;
        struct seen_thread *thread = thread_table_thread(table, all[first].tid);
        if (thread && thread->serial == all[first].serial)
            settle_thread(table, thread, all + first, all + end);
    }
    wakeups->unsettled.count = 0;
}
