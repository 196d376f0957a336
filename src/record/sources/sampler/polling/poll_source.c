#include "record/sources/sampler/polling/poll_source.h"

#include "os/cpu_time.h"
#include "record/sources/sampler/cpu_ledger.h"
#include "record/sources/sampler/polling/poll_listing.h"
#include "record/sources/sampler/script_stacks.h"
#include "record/sources/waits/waits.h"

#define LISTING_PERIOD_NS (10 * MILLISECOND_NS)
#define STILL_NS (100 * MILLISECOND_NS)
#define BUSY_CREDIT_NS (20 * MILLISECOND_NS)

/* These bound a round's work, however many threads there are. */
enum {
    ALWAYS_MOVING = 16, /* so few cost little, and their waits are timed best */
    LIGHT_POLLS = 64,
    STILL_POLLS = 64,
    SAVED_STILL_POLLS = 1024, /* so that a rare search is over before a short wait is */
};

struct poll_source {
    struct poller poller;
    struct poll_listing listing;
    size_t next_turn;   /* among the moving threads */
    size_t still_polls; /* that rounds have left unused */
    int64_t swept_ns;
};

struct poll_source *poll_source_open(struct thread_table *table, struct timer_source *timers, pid_t pid)
{
    struct poll_source *source = memory_zeroed(1, sizeof *source);
    source->poller = poller_of(table);
    poll_listing_start(&source->listing, &source->poller, timers, pid);
    if (table->options.target == TARGET_RUNNING) /* what it runs decides what can be sampled */
        poll_listing_run(&source->listing, true);
    return source;
}

static void read_clock(struct seen_process *process, int64_t now_ns)
{
    int64_t cpu_ns = cpu_time_of_process(process->pid);
    process->poll.has_news |= cpu_ns != process->poll.cpu_ns || process->image.is_replaced;
    process->poll.cpu_ns = MAX(process->poll.cpu_ns, cpu_ns);
    process->poll.has_unpolled = false;
    if (cpu_ns >= 0)
        return;
    process->account.is_reaped = true;
    while (process->still.count)
        thread_note_movement(*array_last(&process->still), now_ns);
    array_each (thread, &process->moving)
        (*thread)->poll.is_gone = true;
}

static void poll_thread(struct poll_source *source, struct seen_thread *thread, int64_t now_ns)
{
    thread_poll_take(&source->poller, thread);
    timer_source_book_unsampled(source->listing.timers, source->poller.table, thread, now_ns);
    if (thread->state == THREAD_RUNNING)
        script_stacks_glance(source->poller.table, thread);
    /* Timers fire at the kernel's tick. */
    int64_t tick_ns = source->poller.tick_ns;
    if (thread->state == THREAD_RUNNING && thread->timer.sampled_ns)
        script_stacks_expect(source->poller.table, thread,
                             now_ns + tick_ns - (now_ns - thread->timer.sampled_ns) % tick_ns);
}

/* Threads that use little CPU time take turns. A program's loop is in a busy one, or else in its first. */
static void poll_moving(struct poll_source *source, int64_t now_ns)
{
    const thread_array *moving = thread_table_moving(source->poller.table);
    size_t first = source->next_turn, light_polls = LIGHT_POLLS, count = moving->count;
    for (size_t turn = first; turn < first + moving->count; turn++) {
        struct seen_thread *thread = moving->items[turn % moving->count];
        if (thread->poll.is_gone) {
            poll_listing_end_thread(&source->listing, thread, now_ns);
            count--;
            continue;
        }
        bool is_light =
            thread->poll.busy_until_ns < now_ns + BUSY_CREDIT_NS && thread->tid != source->listing.root;
        if (is_light && !light_polls) {
            thread->process->poll.has_unpolled = true;
            continue;
        }
        if (is_light && !--light_polls)
            source->next_turn = (turn + 1) % moving->count;
        poll_thread(source, thread, now_ns);
        if (count > ALWAYS_MOVING && now_ns - thread->moved_ns >= STILL_NS &&
            thread->tid != source->listing.root) {
            thread_poll_close_file(&source->poller, thread);
            thread_set_still(thread);
            count--;
        }
    }
}

/* The clock was read before the threads, so this is never more than the truth. */
static int64_t residue_of(const struct seen_process *process)
{
    return process->poll.cpu_ns - process->poll.threads_ns;
}

static bool is_explained(const struct seen_process *process)
{
    return residue_of(process) <= process->poll.residue_ns && !process->poll.has_unpolled;
}

/* Those that came to rest last are the likeliest to have moved. What none of them explains was used by
 * threads that are unknown. */
static void search_still(struct poll_source *source, struct seen_process *process, int64_t now_ns)
{
    struct process_poll *poll = &process->poll;
    if (!poll->search.left) {
        poll->search.start_ns = now_ns;
        poll->search.residue_ns = residue_of(process);
    }
    poll->search.left = MIN(poll->search.left ?: SIZE_MAX, process->still.count);
    for (; poll->search.left && source->still_polls && !is_explained(process); source->still_polls--) {
        int64_t threads_ns = poll->threads_ns;
        poll_thread(source, process->still.items[--poll->search.left], now_ns);
        poll->search.residue_ns -= poll->threads_ns - threads_ns;
    }
    if (is_explained(process)) {
        poll->search.left = 0;
    } else if (!poll->search.left) {
        poll->residue_ns =
            poll->has_unpolled ? poll->residue_ns : MAX(poll->residue_ns, poll->search.residue_ns);
        poll->still_ns = poll->search.start_ns;
    }
}

static void tend_process(struct poll_source *source, struct seen_process *process, int64_t now_ns)
{
    struct process_poll *poll = &process->poll;
    if (is_explained(process)) {
        poll->search.left = 0;
        poll->still_ns = now_ns;
    } else {
        search_still(source, process, now_ns);
    }
    /* A new thread has explained some of it. Unless the clock has stood still, the threads are merely ahead.
     */
    if (residue_of(process) < poll->residue_ns && cpu_time_of_process(process->pid) == poll->cpu_ns)
        poll->residue_ns = residue_of(process);
    poll->least_residue_ns = MIN(poll->least_residue_ns, residue_of(process));
}

/* Only the residue that has lasted since the ledger's last reading is sure to be nobody's. */
static void charge(struct seen_process *process)
{
    process->account.charged_ns = process->poll.least_residue_ns + process->poll.threads_ns;
    process->poll.least_residue_ns = residue_of(process);
}

void poll_source_round(struct poll_source *source, bool finds_all)
{
    struct thread_table *table = source->poller.table;
    int64_t now_ns = monotonic_ns();
    bool settles = cpu_ledger_read(table, now_ns, false);
    ordered_map_each (struct seen_process, process, &table->processes)
        read_clock(process, now_ns);
    /* Between seeing that a thread has gone and ending it, so that its last samples are in. */
    timer_source_round(source->listing.timers, &source->poller, poll_listing_find, &source->listing);
    if (finds_all || now_ns - source->listing.listed_ns >= LISTING_PERIOD_NS)
        poll_listing_run(&source->listing, finds_all);
    /* A thread that ended before the listing came to it has left its last record by now. */
    if (finds_all)
        timer_source_round(source->listing.timers, &source->poller, poll_listing_find, &source->listing);
    now_ns = monotonic_ns();
    poll_moving(source, now_ns);
    source->still_polls = MIN(source->still_polls + STILL_POLLS, SAVED_STILL_POLLS);
    ordered_map_each (struct seen_process, process, &table->processes) {
        source->still_polls = MAX(source->still_polls, 1);
        tend_process(source, process, now_ns);
        if (settles)
            charge(process);
    }
    if (now_ns - source->swept_ns >= WAIT_SWEEP_NS) {
        source->swept_ns = now_ns;
        thread_table_each_thread (thread, table)
            if (thread->state == THREAD_BLOCKED)
                wait_hand_over_if_old(table, thread, thread_poll_known_ns(&source->poller, thread));
    }
    if (settles)
        cpu_ledger_settle(table, now_ns);
}

void poll_source_close(struct poll_source *source)
{
    int64_t now_ns = monotonic_ns();
    thread_table_each_thread (thread, source->poller.table) {
        thread->poll.is_gone = false; /* nothing new is looked for */
        poll_listing_end_thread(&source->listing, thread, now_ns);
    }
    poll_listing_free(&source->listing);
    free(source);
}
