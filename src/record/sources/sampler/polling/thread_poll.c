#include "record/sources/sampler/polling/thread_poll.h"

#include "os/cpu_time.h"
#include "os/last_run.h"
#include "record/sources/sampler/cpu_ledger.h"
#include "record/sources/sampler/polling/polled_waits.h"
#include "record/sources/sampler/polling/process_image.h"
#include "record/sources/waits/rivals.h"
#include "record/sources/waits/waits.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#define SAME_ROUND_NS (500 * MICROSECOND_NS)
#define LONGEST_CREDIT_NS SECOND_NS

enum {
    MAX_OPEN_FILES = 128,
    BUSY_SHARE_DIVISOR = 50,
};

struct poller poller_of(struct thread_table *table)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    /* In the own process they would be the program's descriptors. */
    size_t spare_files = table->options.target == TARGET_SELF ? 0 : MIN(files.rlim_cur / 8, MAX_OPEN_FILES);
    return (struct poller){table, cpu_time_tick_ns(), .spare_files = spare_files};
}

void thread_poll_close_file(struct poller *poller, struct seen_thread *thread)
{
    if (!thread->poll.has_file)
        return;
    close(thread->poll.fd);
    thread->poll.has_file = false;
    poller->spare_files++;
}

static bool read_times(struct poller *poller, struct seen_thread *thread, struct scheduler_times *times)
{
    struct thread_poll *poll = &thread->poll;
    if (!poll->has_file && !thread->is_still && poller->spare_files) {
        poll->fd = procfs_open(thread->process->pid, thread->tid, "schedstat", O_RDONLY);
        poll->has_file = poll->fd >= 0;
        poller->spare_files -= poll->has_file;
    }
    return poll->has_file ? procfs_reread_scheduler_times(poll->fd, times)
                          : procfs_scheduler_times(thread->process->pid, thread->tid, times);
}

int64_t thread_poll_known_ns(const struct poller *poller, const struct seen_thread *thread)
{
    return MAX(thread->poll.polled_ns,
               thread->is_still ? thread->process->poll.still_ns - poller->tick_ns : 0);
}

void thread_poll_note_clock(const struct poller *poller, struct seen_thread *thread, int64_t cpu_ns)
{
    struct thread_poll *poll = &thread->poll;
    struct process_poll *process = &thread->process->poll;
    int64_t ran_ns = MAX(cpu_ns - poll->earlier_ns - thread->ran_ns, 0), now_ns = monotonic_ns();
    if (thread->is_still)
        poll->polled_ns = MAX(poll->polled_ns, process->still_ns - MIN(ran_ns, poller->tick_ns));
    thread_note_movement(thread, now_ns);
    cpu_ledger_add_running(thread, ran_ns);
    process->threads_ns += ran_ns;
    process->has_news = true;
    poll->busy_until_ns =
        MIN(MAX(poll->busy_until_ns, now_ns) + ran_ns * BUSY_SHARE_DIVISOR, now_ns + LONGEST_CREDIT_NS);
}

static bool are_same(const struct scheduler_times *a, const struct scheduler_times *b)
{
    return a->running_ns == b->running_ns && a->slices == b->slices;
}

/* Whether it has been blocked since `times` were read. */
static bool look_at_wait(struct poller *poller, struct seen_thread *thread,
                         const struct scheduler_times *times, int64_t now_ns)
{
    struct thread_table *table = poller->table;
    bool can_copy = !table->is_behind &&
                    process_image_refresh(thread, (struct image_signs){now_ns, .unloads = poller->unloads});
    thread->poll.wants_another_look = !can_copy;
    int rc = can_copy ? wait_take_snapshot(table, thread) : -EAGAIN;
    char state = rc < 0 ? procfs_state(thread->process->pid, thread->tid) : 0; /* this needs no permission */
    thread->poll.is_gone |= state == 'Z' || state == 'X';
    struct scheduler_times after;
    return (rc > 0 || state == 'S' || state == 'D') && read_times(poller, thread, &after) &&
           are_same(&after, times);
}

static void take_change(struct poller *poller, struct seen_thread *thread,
                        const struct scheduler_times *times, int64_t now_ns)
{
    bool was_woken = thread->state == THREAD_BLOCKED && !thread->snapshot.ends_by_itself;
    polled_waits_end(poller->table, thread, times, now_ns);
    bool is_blocked = look_at_wait(poller, thread, times, now_ns);
    thread->glimpse.has_stack &= !is_blocked; /* it may be of that very wait */
    polled_waits_go_on(poller->table, thread, is_blocked, now_ns);
    thread->glimpse = (struct wait_snapshot){0};
    if (wait_wants_glimpse(thread) && !is_blocked && !thread->poll.wants_another_look)
        wait_glimpse(poller->table, thread);
    rivals_tend(poller->table, thread, now_ns);
    if (was_woken && thread->state == THREAD_RUNNING) {
        poller->woken = thread->tid;
        poller->woken_ns = now_ns;
    }
}

/* Its sums last changed just as another thread woke. If that one has its processor now, it may have woken it.
 */
static void look_for_displacer(struct poller *poller, struct seen_thread *thread, int64_t now_ns)
{
    struct thread_table *table = poller->table;
    const struct seen_thread *woken = thread_table_thread(table, poller->woken);
    if (!woken || woken == thread || woken->state != THREAD_RUNNING || table->is_behind ||
        llabs(thread->moved_ns - poller->woken_ns) > SAME_ROUND_NS ||
        now_ns - poller->asked_ns < SAME_ROUND_NS)
        return;
    poller->asked_ns = thread->snapshot.time_ns = now_ns;
    struct last_run own, other;
    if (!last_run_read(thread->process->pid, thread->tid, &own) ||
        !last_run_read(woken->process->pid, woken->tid, &other) || own.cpu != other.cpu || !own.is_runnable ||
        other.until_ns < own.until_ns ||
        !process_image_refresh(thread, (struct image_signs){now_ns, .unloads = poller->unloads}))
        return;
    wait_take_waker_snapshot(table, thread);
    struct scheduler_times after;
    thread->snapshot.has_stack = read_times(poller, thread, &after) && are_same(&after, &thread->times);
    thread->waker_ran_ns = thread->snapshot.has_stack ? thread->ran_ns : 0;
}

/* The sums of a thread that runs change at every tick. */
static void take_standstill(struct poller *poller, struct seen_thread *thread, int64_t now_ns)
{
    if (thread->state == THREAD_RUNNING && !thread->snapshot.time_ns && thread->sp &&
        !thread->is_left_to_agent)
        look_for_displacer(poller, thread, now_ns);
    if (thread->state == THREAD_RUNNING && now_ns - thread->moved_ns > poller->tick_ns)
        rivals_watch(poller->table, thread, thread->moved_ns, now_ns);
    wait_watch_if_overdue(poller->table, thread, now_ns);
    wait_look_again(poller->table, thread, now_ns);
}

void thread_poll_take(struct poller *poller, struct seen_thread *thread)
{
    struct scheduler_times times;
    errno = 0;
    bool exists = read_times(poller, thread, &times);
    if (!exists && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        return;
    int64_t now_ns = monotonic_ns();
    if (!exists) {
        thread->poll.is_gone = true;
        thread_note_movement(thread, now_ns);
        return;
    }
    /* A thread that calls exec takes the first one's id, and brings its own sums. */
    int64_t ran_ns = times.running_ns - thread->poll.earlier_ns - thread->ran_ns;
    if (thread->tid == thread->process->pid &&
        (ran_ns < 0 || ran_ns > now_ns - thread->poll.polled_ns + poller->tick_ns) &&
        process_image_is_replaced(thread->process))
        return;
    /* A thread that blocks adds to its running time, and one that gets a processor to its slices. */
    if (!are_same(&times, &thread->times)) {
        thread_poll_note_clock(poller, thread, times.running_ns);
        if (poller->table->options.wants_blocked && !thread->is_ours)
            take_change(poller, thread, &times, now_ns);
        else if (thread->tid == thread->process->pid)
            thread->poll.is_gone = procfs_state(thread->tid, thread->tid) == 'Z';
        thread->times = times;
    } else if (thread->state == THREAD_BLOCKED && !thread->snapshot.has_stack &&
               thread->poll.wants_another_look) {
        if (!look_at_wait(poller, thread, &times, now_ns))
            thread->snapshot = (struct wait_snapshot){0};
    } else {
        take_standstill(poller, thread, now_ns);
    }
    thread->poll.polled_ns = now_ns;
}
