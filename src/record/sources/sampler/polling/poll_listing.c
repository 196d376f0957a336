#include "record/sources/sampler/polling/poll_listing.h"

#include "os/cpu_time.h"
#include "record/sources/sampler/cpu_ledger.h"
#include "record/sources/sampler/polling/process_image.h"
#include "record/sources/waits/waits.h"

#include <unistd.h>

/* A thread may be named by its creator while it sleeps. */
#define NAMING_NS (100 * MILLISECOND_NS)

void poll_listing_start(struct poll_listing *listing, struct poller *poller, struct timer_source *timers,
                        pid_t root)
{
    *listing = (struct poll_listing){poller, timers, root, cpu_ledger_opening(root),
                                     .own_image_signature = procfs_image_signature(getpid())};
    array_push(&listing->unready, root);
}

static struct process_account end_thread(struct poll_listing *listing, struct seen_thread *thread,
                                         enum thread_end end, int64_t time_ns)
{
    struct thread_table *table = listing->poller->table;
    timer_source_end_thread(thread);
    thread_poll_close_file(listing->poller, thread);
    if (thread->state == THREAD_BLOCKED)
        wait_hand_over(table, thread, time_ns);
    thread->process->poll.has_news = true;
    return cpu_ledger_end_thread(table, thread, end, time_ns);
}

/* Whatever is new came at some time since the last listing, and its zones may be that old. */
static struct seen_thread *adopt(struct poll_listing *listing, pid_t pid, pid_t tid)
{
    struct thread_table *table = listing->poller->table;
    int64_t now_ns = monotonic_ns();
    struct seen_thread *thread = thread_table_adopt_thread(table, pid, tid, listing->listed_ns ?: now_ns);
    thread->since_ns = thread->poll.polled_ns = thread->poll.adopted_ns = thread->moved_ns = now_ns;
    timer_source_add_thread(listing->timers, thread);
    return thread;
}

static int64_t running_ns(const struct seen_thread *thread)
{
    struct scheduler_times times = {0};
    procfs_scheduler_times(thread->process->pid, thread->tid, &times);
    return times.running_ns;
}

/* Clocks run on across exec. Of the first thread's, only what the process's account lacks is new. */
static void open_account(struct seen_thread *thread, struct process_account account)
{
    struct seen_process *process = thread->process;
    process->account = account;
    process->poll.residue_ns = process->poll.least_residue_ns = account.earlier_ns;
    int64_t own_ns = running_ns(thread), unbooked_ns = cpu_time_of_process(process->pid) - account.earlier_ns;
    thread->poll.earlier_ns = MAX(own_ns - MAX(unbooked_ns, 0), 0);
}

static void adopt_threads(struct poll_listing *listing, pid_t pid)
{
    struct thread_table *table = listing->poller->table;
    bool ran_before = !listing->listed_ns && table->options.target != TARGET_LAUNCHED;
    pid_array tids = {0};
    procfs_list_threads(pid, &tids);
    array_each (tid, &tids) {
        if (thread_table_thread(table, *tid) || strchr("ZX", procfs_state(pid, *tid)))
            continue;
        struct seen_thread *thread = adopt(listing, pid, *tid);
        bool is_first = process_thread_count(thread->process) == 1;
        if (is_first && (ran_before || pid == listing->root))
            open_account(thread, ran_before ? cpu_ledger_opening(pid) : listing->opening);
        else if (ran_before)
            thread->poll.earlier_ns = running_ns(thread);
    }
    array_free(&tids);
}

static void replace_image(struct poll_listing *listing, pid_t pid)
{
    struct process_account account = {0};
    for (const struct seen_process *process; (process = thread_table_process(listing->poller->table, pid));)
        account = end_thread(listing, process_thread(process, process_thread_count(process) - 1), END_BY_EXEC,
                             listing->listed_ns);
    open_account(adopt(listing, pid, pid), account);
}

/* A launched child is a copy of the recorder until it calls exec. */
static bool is_unready(const struct poll_listing *listing, pid_t pid)
{
    uint64_t signature = procfs_image_signature(pid);
    return signature == IMAGE_IN_EXEC || (listing->poller->table->options.target == TARGET_LAUNCHED &&
                                          pid == listing->root && signature == listing->own_image_signature);
}

static void look_at_threads(struct poll_listing *listing, struct seen_process *process, bool is_thorough,
                            pid_array *children)
{
    struct thread_table *table = listing->poller->table;
    bool follows_children = table->options.target != TARGET_SELF;
    int64_t now_ns = monotonic_ns();
    /* The first thread inherits the children of those that end. */
    if (follows_children)
        procfs_add_children(process->pid, process->pid, children);
    for (size_t at = is_thorough ? 0 : process->still.count; at < process_thread_count(process); at++) {
        struct seen_thread *thread = process_thread(process, at);
        bool has_moved = thread->moved_ns >= listing->listed_ns;
        if (has_moved || now_ns - thread->poll.adopted_ns < NAMING_NS || (is_thorough && !thread->is_still))
            thread_table_rename_thread(table, thread, procfs_name(process->pid, thread->tid), now_ns);
        if (follows_children && (has_moved || is_thorough) && thread->tid != process->pid)
            procfs_add_children(process->pid, thread->tid, children);
        timer_source_tend_thread(listing->timers, thread);
    }
}

static void list_process(struct poll_listing *listing, pid_t pid, bool is_thorough, pid_array *children)
{
    struct thread_table *table = listing->poller->table;
    struct seen_process *process = thread_table_process(table, pid);
    if (process && !is_thorough && !process->poll.has_news)
        return;
    bool is_new = !process || process_image_is_replaced(process);
    if (is_new && is_unready(listing, pid)) {
        array_push(&listing->unready, pid);
        return;
    }
    if (is_new && process)
        replace_image(listing, pid);
    if (is_new || is_thorough || procfs_thread_count(pid) != process_thread_count(process))
        adopt_threads(listing, pid);
    if (!(process = thread_table_process(table, pid)))
        return;
    process->poll.has_news = false;
    look_at_threads(listing, process, is_thorough, children);
}

void poll_listing_run(struct poll_listing *listing, bool is_thorough)
{
    struct thread_table *table = listing->poller->table;
    int64_t start_ns = monotonic_ns();
    pid_array pids = listing->unready;
    listing->unready = (pid_array){0};
    if (table->options.target == TARGET_LAUNCHED) /* orphans have become our children */
        procfs_add_children(getpid(), getpid(), &pids);
    ordered_map_each (const struct seen_process, process, &table->processes)
        array_push(&pids, process->pid);
    struct map listed = {0};
    for (size_t next = 0; next < pids.count; next++) {
        pid_t pid = pids.items[next];
        if (map_get(&listed, (uint64_t)pid) || pid == table->outsider ||
            (pid == getpid() && table->options.target != TARGET_SELF))
            continue;
        map_put(&listed, (uint64_t)pid, 1);
        list_process(listing, pid, is_thorough, &pids);
    }
    map_free(&listed);
    array_free(&pids);
    listing->listed_ns = start_ns;
}

static bool wrote(const struct seen_process *process, const struct timer_sample *sample)
{
    uint64_t image = process->image.random_bytes_address;
    return process->inner_pid == sample->pid && (!image || image == sample->image);
}

/* The ids in a sample are those of its own pid namespace, so other processes may have them too. */
static struct seen_process *process_of(struct thread_table *table, const struct timer_sample *sample)
{
    struct seen_process *same_pid = thread_table_process(table, sample->pid);
    if (same_pid && wrote(same_pid, sample))
        return same_pid;
    ordered_map_each (struct seen_process, process, &table->processes)
        if (wrote(process, sample))
            return process;
    return NULL;
}

static struct seen_thread *thread_of(const struct seen_process *process, pid_t inner_tid)
{
    for (size_t at = process_thread_count(process); at--;)
        if (process_thread(process, at)->inner_tid == inner_tid)
            return process_thread(process, at);
    return NULL;
}

struct seen_thread *poll_listing_find(void *context, const struct timer_sample *sample)
{
    struct poll_listing *listing = context;
    struct thread_table *table = listing->poller->table;
    struct seen_process *process = process_of(table, sample);
    if (!process && sample->time_ns > listing->listed_ns) {
        poll_listing_run(listing, true);
        process = process_of(table, sample);
    }
    struct seen_thread *thread = process ? thread_of(process, sample->tid) : NULL;
    if (thread || !process)
        return thread;
    bool has_our_ids = process->pid_namespace == table->own_pid_namespace;
    if (!has_our_ids) {
        adopt_threads(listing, process->pid);
        thread = thread_of(process, sample->tid);
    }
    pid_t tid = has_our_ids ? sample->tid : -sample->tid;
    return thread || thread_table_thread(table, tid) ? thread : adopt(listing, process->pid, tid);
}

void poll_listing_end_thread(struct poll_listing *listing, struct seen_thread *thread, int64_t time_ns)
{
    struct seen_process *process = thread->process;
    /* The process may live on in threads that nobody has seen yet. */
    if (thread->poll.is_gone && process_thread_count(process) == 1)
        adopt_threads(listing, process->pid);
    if (process_thread_count(process) == 1) {
        int64_t cpu_ns = cpu_time_of_process(process->pid);
        process->account.charged_ns = MAX(cpu_ns, process->poll.cpu_ns);
    }
    end_thread(listing, thread, END_BY_EXIT, time_ns);
}

void poll_listing_free(struct poll_listing *listing)
{
    array_free(&listing->unready);
}
