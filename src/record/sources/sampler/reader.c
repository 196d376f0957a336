#include "record/sources/sampler/reader.h"

#include "os/cpu_time.h"
#include "os/perf_event.h"
#include "record/sources/sampler/cpu_ledger.h"
#include "record/sources/sampler/own_thread.h"
#include "record/sources/sampler/perf/kernel_time.h"
#include "record/sources/sampler/perf/perf_source.h"
#include "record/sources/sampler/perf/sampler_events.h"
#include "record/sources/sampler/polling/poll_source.h"
#include "record/sources/sampler/script_stacks.h"
#include "record/sources/waits/rivals.h"
#include "record/sources/waits/waits.h"

#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A wait that lasts two rounds is sure to get its stack. */
#define REST_NS MILLISECOND_NS
#define LONGEST_POLLING_REST_NS \
    (4 * MILLISECOND_NS) /* a tick, which may bring a sample from each processor */
#define LISTING_REST_NS (10 * MILLISECOND_NS)
#define SHORT_TURN_NS (100 * MICROSECOND_NS)
#define BATCH_NS (8 * MILLISECOND_NS)

enum {
    BATCH_BYTES = 1 << 20,
    STILL_REST_MS = 200,
};

struct sample_reader {
    struct unwind_pool *pool;
    pthread_t thread;
    int bells, kick; /* an epoll descriptor and an eventfd in it; negative without perf events */

    pthread_mutex_t lock; /* over these, and held for a round */
    struct thread_table table;
    int perf_errno;
    struct perf_source *perf;
    struct poll_source *polling;
    struct timer_source timers;
    void *fibers; /* the state of the options' follower, or NULL */
    int64_t put_ns;
    bool is_running;
    atomic_bool awaits_bell; /* may be read without the lock */

    pthread_mutex_t news_lock;
    struct sample_batch news;
};

struct sample_reader *sample_reader_new(const struct sampler_options *options, struct module_set *modules,
                                        struct objects *objects)
{
    struct sample_reader *reader = memory_zeroed(1, sizeof *reader);
    struct thread_table *table = &reader->table;
    pthread_mutex_init(&reader->lock, NULL);
    pthread_mutex_init(&reader->news_lock, NULL);
    reader->bells = reader->kick = -1;
    thread_table_start(table, options, modules, objects);
    table->rivals = options->wants_blocked && options->target != TARGET_SELF ? rivals_new() : NULL;
    reader->perf_errno =
        options->target == TARGET_SELF ? perf_events_denial_in_place() : perf_events_denial();
    /* Once a program has been launched, it is too late to give it timers. */
    if (!reader->perf_errno && options->target == TARGET_LAUNCHED)
        reader->perf_errno = -sampler_events_try(options);
    if (reader->perf_errno && options->wants_running && options->target == TARGET_LAUNCHED)
        timer_source_open(&reader->timers, table);
    if (reader->perf_errno && options->has_agent)
        table->period_ns = MAX(table->period_ns, cpu_time_tick_ns());
    return reader;
}

const char *sample_reader_timer_locator(const struct sample_reader *reader)
{
    return reader->timers.ring ? reader->timers.memory.locator : NULL;
}

void sample_reader_leave_out(struct sample_reader *reader, pid_t child)
{
    reader->table.outsider = child;
}

void sample_reader_follow_scripts(struct sample_reader *reader, struct scripts *scripts)
{
    reader->table.options.scripts = scripts;
}

void sample_reader_note_reaped(struct sample_reader *reader, int64_t cpu_ns)
{
    reader->table.account.reported_reaped_ns = cpu_ns;
}

static void move_news(struct sample_batch *from, struct sample_batch *to)
{
    array_each (news, &from->threads)
        array_push(&to->threads, *news);
    array_each (missed, &from->missed)
        array_push(&to->missed, *missed);
    sample_batch_empty(from);
}

/* Batches spare the pool a wake-up for each sample. */
static void pass_on(struct sample_reader *reader, bool is_urgent)
{
    struct thread_table *table = &reader->table;
    if (table->news.threads.count || table->news.missed.count) {
        pthread_mutex_lock(&reader->news_lock);
        move_news(&table->news, &reader->news);
        pthread_mutex_unlock(&reader->news_lock);
    }
    int64_t now_ns = monotonic_ns();
    if (table->observed.all.count &&
        (is_urgent || now_ns - reader->put_ns >= BATCH_NS || table->observed.bytes.count >= BATCH_BYTES)) {
        unwind_pool_put(reader->pool, &table->observed);
        reader->put_ns = now_ns;
    }
}

static void run_round(struct sample_reader *reader, bool finds_all)
{
    reader->table.is_behind = unwind_pool_is_full(reader->pool);
    size_t first = reader->table.observed.all.count;
    script_stacks_begin_round(&reader->table);
    if (reader->perf)
        perf_source_round(reader->perf);
    else
        poll_source_round(reader->polling, finds_all);
    if (reader->fibers)
        reader->table.options.fibers->poll(reader->fibers, first);
}

/* Returns how long to rest. Polling is held to a quarter of one processor, as far as it can be. */
static int64_t run_own_round(struct sample_reader *reader)
{
    const struct sampler_options *options = &reader->table.options;
    int64_t start_ns = reader->polling ? cpu_time_of_caller() : 0;
    run_round(reader, false);
    int64_t busy_ns = reader->polling ? cpu_time_of_caller() - start_ns : 0;
    if (!options->wants_running && !options->wants_blocked)
        return LISTING_REST_NS;
    reader->awaits_bell =
        reader->kick >= 0 && reader->perf && perf_source_arm_bells(reader->perf, reader->bells);
    return MIN(MAX(3 * busy_ns, script_stacks_rest_ns(&reader->table, REST_NS)), LONGEST_POLLING_REST_NS);
}

/* From Linux 6.12 on, a thread that asks for short turns gets the processor soon after it wakes. Its share
 * stays the same, and it needs no privilege. */
static void ask_for_short_turns(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes;
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) || attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime_ns = SHORT_TURN_NS;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void *run(void *argument)
{
    struct sample_reader *reader = argument;
    pthread_mutex_lock(&reader->lock);
    for (bool follows_scripts = false; reader->is_running;) {
        int64_t rest_ns = run_own_round(reader);
        if (!follows_scripts && (follows_scripts = reader->table.scripts.generation))
            ask_for_short_turns();
        bool awaits_bell = reader->awaits_bell;
        pass_on(reader, awaits_bell);
        pthread_mutex_unlock(&reader->lock);
        struct epoll_event rung[16];
        if (!awaits_bell || epoll_wait(reader->bells, rung, COUNT_OF(rung), STILL_REST_MS) < 0)
            nanosleep(&(struct timespec){.tv_nsec = rest_ns}, NULL);
        pthread_mutex_lock(&reader->lock);
        if (reader->awaits_bell)
            reader->table.rested_until_ns = monotonic_ns() - REST_NS;
    }
    pthread_mutex_unlock(&reader->lock);
    return NULL;
}

static void open_bells(struct sample_reader *reader)
{
    reader->bells = epoll_create1(EPOLL_CLOEXEC);
    reader->kick = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (epoll_ctl(reader->bells, EPOLL_CTL_ADD, reader->kick,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET})) {
        close(reader->kick);
        reader->kick = -1;
    }
}

/* Another thread's round may have silenced the bell that was about to wake the reader. */
static void unlock_after_round(struct sample_reader *reader)
{
    if (reader->awaits_bell)
        eventfd_write(reader->kick, 1);
    reader->awaits_bell = false;
    pthread_mutex_unlock(&reader->lock);
}

int64_t sample_reader_start(struct sample_reader *reader, pid_t pid, struct unwind_pool *pool,
                            struct sampler_reach *reach)
{
    struct thread_table *table = &reader->table;
    struct sampler_options *options = &table->options;
    reader->pool = pool;
    pthread_mutex_lock(&reader->lock);
    reader->is_running = true;
    reader->fibers = options->fibers ? options->fibers->open(table) : NULL;
    /* It starts before any event is opened, so that it inherits none. */
    reader->thread = own_thread_start(OWN_THREAD_PREFIX "sampler", run, reader);
    if (!reader->perf_errno)
        reader->perf_errno = -perf_source_open(&reader->perf, table, pid);
    if (!reader->perf && options->wants_running && options->target == TARGET_SELF)
        timer_source_open(&reader->timers, table);
    table->is_polled = !reader->perf;
    if (reader->perf)
        open_bells(reader);
    else
        reader->polling = poll_source_open(table, &reader->timers, pid);

    bool can_sample_scripts = options->target == TARGET_RUNNING && script_stacks_examine(table);
    bool can_sample = reader->perf || reader->timers.ring || options->has_agent;
    if (!can_sample && can_sample_scripts)
        table->period_ns = MAX(table->period_ns, cpu_time_tick_ns());
    options->wants_running &= can_sample || can_sample_scripts;
    bool has_waits = options->wants_blocked &&
                     (reader->perf || procfs_scheduler_times(pid, pid, &(struct scheduler_times){0}));
    *reach = (struct sampler_reach){
        reader->perf_errno, options->wants_running ? (unsigned)(SECOND_NS / table->period_ns) : 0, has_waits,
        has_waits && procfs_system_call(pid, procfs_live_thread(pid), &(struct system_call){0}) >= 0,
        !can_sample && can_sample_scripts};
    pthread_mutex_unlock(&reader->lock);
    return table->period_ns;
}

bool sample_reader_is_resting(const struct sample_reader *reader)
{
    return reader->awaits_bell;
}

void sample_reader_catch_up(struct sample_reader *reader)
{
    pthread_mutex_lock(&reader->lock);
    if (reader->is_running) {
        run_round(reader, true);
        pass_on(reader, false);
    }
    unlock_after_round(reader);
}

void sample_reader_settle(struct sample_reader *reader)
{
    struct thread_table *table = &reader->table;
    pthread_mutex_lock(&reader->lock);
    int64_t now_ns = monotonic_ns();
    if (reader->is_running)
        run_round(reader, true);
    thread_table_each_thread (thread, table) {
        kernel_time_hand_over(table, thread, now_ns);
        if (thread->state != THREAD_UNKNOWN)
            wait_hand_over(table, thread, now_ns);
    }
    if (reader->fibers)
        table->options.fibers->settle(reader->fibers);
    pass_on(reader, true);
    unlock_after_round(reader);
}

void sample_reader_take_news(struct sample_reader *reader, struct sample_batch *batch)
{
    pthread_mutex_lock(&reader->news_lock);
    move_news(&reader->news, batch);
    pthread_mutex_unlock(&reader->news_lock);
}

void sample_reader_leave_to_agent(struct sample_reader *reader, pid_t tid, bool is_left)
{
    pthread_mutex_lock(&reader->lock);
    struct seen_thread *thread = thread_table_thread(&reader->table, tid);
    if (thread)
        thread->is_left_to_agent = is_left;
    pthread_mutex_unlock(&reader->lock);
}

void sample_reader_adopt_fiber(struct sample_reader *reader, pid_t pid, uint64_t address)
{
    pthread_mutex_lock(&reader->lock);
    if (reader->is_running && reader->fibers) {
        reader->table.options.fibers->adopt(reader->fibers, pid, address);
        pass_on(reader, false);
    }
    pthread_mutex_unlock(&reader->lock);
}

void sample_reader_stop(struct sample_reader *reader)
{
    pthread_mutex_lock(&reader->lock);
    bool was_running = reader->is_running;
    reader->is_running = false;
    unlock_after_round(reader);
    if (!was_running)
        return;
    pthread_join(reader->thread, NULL);
    cpu_ledger_read_soon(&reader->table);
    run_round(reader, true); /* the marks that are still to be read may be of a new thread */
    if (reader->fibers)
        reader->table.options.fibers->close(reader->fibers);
    reader->fibers = NULL;
    if (reader->perf)
        perf_source_close(reader->perf);
    else
        poll_source_close(reader->polling);
    timer_source_close(&reader->timers);
    cpu_ledger_close(&reader->table, monotonic_ns());
    pass_on(reader, true);
}

char *sample_reader_losses(const struct sample_reader *reader)
{
    return timer_source_losses(&reader->timers);
}

void sample_reader_free(struct sample_reader *reader)
{
    if (!reader)
        return;
    sample_reader_stop(reader);
    timer_source_close(&reader->timers);
    if (reader->bells >= 0)
        close(reader->bells);
    if (reader->kick >= 0)
        close(reader->kick);
    rivals_free(reader->table.rivals);
    thread_table_free(&reader->table);
    sample_batch_free(&reader->news);
    free(reader);
}
