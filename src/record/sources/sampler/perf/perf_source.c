#include "record/sources/sampler/perf/perf_source.h"

#include "record/sources/sampler/perf/family.h"
#include "record/sources/sampler/perf/kernel_time.h"
#include "record/sources/sampler/perf/perf_records.h"
#include "record/sources/sampler/perf/thread_events.h"
#include "record/sources/sampler/script_stacks.h"
#include "record/sources/waits/rivals.h"
#include "record/sources/waits/waits.h"

#include <errno.h>

#define CLUE_PATIENCE_NS (20 * MILLISECOND_NS)
#define SETTLED_WAIT_NS MILLISECOND_NS
#define SHORT_WAIT_NS (300 * MICROSECOND_NS)
#define LASTING_NS (1500 * MICROSECOND_NS)
/* Longer than a frame at 60 Hz, so that a game's wait for the display gets no bell. */
#define STILL_NS (20 * MILLISECOND_NS)
/* A first bell has a lasting price, which a mere pause of the program is not worth. */
#define IDLE_NS (500 * MILLISECOND_NS)

/* These bound a round's work, however many threads there are. Young waits are only sampled. */
enum {
    SNAPSHOTS_OF_SETTLED_WAITS = 64,
    SNAPSHOTS_OF_YOUNG_WAITS = 2,
    LOOKS_INTO_KERNEL = 8,
    BELLS_IN_A_ROUND = 16,
};

enum {
    BEARABLE_LOST_TIMERS = 3
};

struct perf_source {
    struct thread_table *table;
    struct perf_records records;
    int64_t swept_ns, moved_ns;
    int snapshots_left[2]; /* of young and of settled waits */
    int looks_left;
    size_t first_turn;
    bool lacks_bell; /* a still thread could get none */
};

static void take_wait_snapshot(struct perf_source *source, struct seen_thread *thread)
{
    struct scheduler_times times;
    int64_t now_ns = monotonic_ns();
    if (procfs_scheduler_times(thread->process->pid, thread->tid, &times))
        wakeups_start_over(thread, times, now_ns);
    int rc = wait_take_snapshot(source->table, thread);
    if (thread->state == THREAD_UNKNOWN && (rc == -ENOENT || rc == -ESRCH))
        perf_records_end_thread(&source->records, thread, END_BY_EXIT, source->records.taken_ns);
    else if (rc > 0)
        thread->state = THREAD_BLOCKED;
    else if (rc < 0)
        thread->snapshot.time_ns = source->records.taken_ns; /* asking again would fail again */
    else
        thread->snapshot.was_too_late = !source->table->is_behind;
}

static void tend_moving(struct perf_source *source, struct seen_thread *thread, int64_t now_ns)
{
    struct thread_table *table = source->table;
    struct sampler_events *events = &source->records.events;
    perf_records_account(&source->records, thread, now_ns - WRITING_NS);
    if (thread->state == THREAD_RUNNING)
        script_stacks_expect(table, thread, kernel_time_next_sample_ns(table, thread));
    if (table->options.wants_running && thread->kernel.lost_timers >= BEARABLE_LOST_TIMERS)
        thread_events_keep_timers(events, thread);
    if (events->is_lean && thread->ran_ns >= LASTING_NS)
        thread_events_sample_faults(events, thread);
    if (!events->sees_kernel && source->looks_left)
        source->looks_left -= kernel_time_look(table, thread, now_ns);
    kernel_time_hand_over(table, thread, now_ns - CLUE_PATIENCE_NS);

    bool lacks_snapshot = table->options.wants_blocked && !thread->snapshot.time_ns;
    if (lacks_snapshot && wait_wants_glimpse(thread) && now_ns - thread->since_ns < SHORT_WAIT_NS) {
        wait_glimpse(table, thread);
        return;
    }
    bool is_settled = now_ns - thread->since_ns >= SETTLED_WAIT_NS;
    if (lacks_snapshot && thread->state == THREAD_READY && thread->may_have_woken_it && thread->sp &&
        !thread->is_left_to_agent && is_settled && source->snapshots_left[true]-- > 0)
        wait_take_waker_snapshot(table, thread);
    rivals_tend(table, thread, now_ns);
    if (thread->state == THREAD_READY || (thread->state == THREAD_BLOCKED && thread->snapshot.was_too_late))
        rivals_watch(table, thread, thread->since_ns, now_ns);
    if (thread->state != THREAD_BLOCKED && thread->state != THREAD_UNKNOWN)
        return;
    wait_watch_if_overdue(table, thread, now_ns);
    if (lacks_snapshot && source->snapshots_left[is_settled]-- > 0)
        take_wait_snapshot(source, thread);
    else if (thread->snapshot.wants_second_look && source->snapshots_left[true]-- > 0)
        wait_look_again(table, thread, now_ns);
    else if (!lacks_snapshot && now_ns - thread->moved_ns >= STILL_NS)
        thread_set_still(thread);
}

void perf_source_round(struct perf_source *source)
{
    struct thread_table *table = source->table;
    bool settles = cpu_ledger_read(table, monotonic_ns(), true);
    perf_records_take(&source->records);
    int64_t now_ns = source->records.taken_ns;
    source->snapshots_left[false] = SNAPSHOTS_OF_YOUNG_WAITS;
    source->snapshots_left[true] = SNAPSHOTS_OF_SETTLED_WAITS;
    const thread_array *moving = thread_table_moving(table);
    source->looks_left = LOOKS_INTO_KERNEL;
    /* Those that the bounds leave out come first in the next round. */
    size_t first = source->first_turn;
    for (size_t turn = first; turn < first + moving->count; turn++) {
        struct seen_thread *thread = moving->items[turn % moving->count];
        if (source->looks_left && source->snapshots_left[false] > 0)
            source->first_turn = (turn + 1) % moving->count;
        if (!thread->is_ours)
            tend_moving(source, thread, now_ns);
    }
    if (now_ns - source->swept_ns >= WAIT_SWEEP_NS) {
        source->swept_ns = now_ns;
        source->lacks_bell = false;
        thread_table_each_thread (thread, table)
            wait_hand_over_if_old(table, thread, now_ns);
    }
    if (settles)
        cpu_ledger_settle(table, now_ns);
}

static bool is_all_still(struct thread_table *table)
{
    ordered_map_each (const struct seen_process, process, &table->processes)
        array_each (thread, &process->moving)
            if (!(*thread)->is_ours)
                return false;
    return table->threads.count;
}

bool perf_source_arm_bells(struct perf_source *source, int bells)
{
    bool is_still = is_all_still(source->table);
    source->moved_ns = is_still ? source->moved_ns : source->records.taken_ns;
    if (source->lacks_bell || !is_still)
        return false;
    int left = BELLS_IN_A_ROUND;
    thread_table_each_thread (thread, source->table) {
        if (!thread->events && (source->records.taken_ns - source->moved_ns < IDLE_NS || !left--))
            return false;
        source->lacks_bell =
            thread->is_still && !thread_events_arm_bell(&source->records.events, thread, bells);
        if (source->lacks_bell)
            return false;
    }
    /* One may have moved just before its bell was armed. */
    perf_records_take(&source->records);
    return is_all_still(source->table);
}

/* Threads that start meanwhile inherit their events, and their records then make them known. Others do not.
 */
static int follow_running(struct perf_source *source, pid_t pid)
{
    for (size_t followed = 1, total = 0; followed;) {
        member_array members = {0};
        family_list(source->table, pid, &members);
        if (total)
            perf_records_take(&source->records);
        followed = 0;
        int rc = 0;
        for (const struct member *member = members.items; rc >= 0 && member < members.items + members.count;
             member++) {
            if (thread_table_thread(source->table, member->tid))
                continue;
            rc = sampler_events_follow(&source->records.events, member->tid);
            if (rc >= 0)
                family_adopt_running(source->table, *member, monotonic_ns());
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

int perf_source_open(struct perf_source **out, struct thread_table *table, pid_t pid)
{
    struct perf_source *source = memory_zeroed(1, sizeof *source);
    struct perf_records *records = &source->records;
    source->table = records->table = table;
    records->events.options = &table->options;
    records->taken_ns = monotonic_ns();
    bool is_launched = table->options.target == TARGET_LAUNCHED;
    int rc = is_launched ? sampler_events_follow(&records->events, pid) : follow_running(source, pid);
    if (is_launched)
        records->opening = cpu_ledger_opening(pid);
    if (rc >= 0) {
        *out = source;
        return 0;
    }
    sampler_events_close(&records->events);
    perf_source_close(source);
    return rc;
}

void perf_source_close(struct perf_source *source)
{
    struct perf_records *records = &source->records;
    perf_records_take(records);
    thread_table_each_thread (thread, source->table)
        perf_records_end_thread(records, thread, END_BY_EXIT, records->taken_ns);
    perf_records_free(records);
    free(source);
}
