#include "record/sources/waits/rivals.h"

#include "base/time_budget.h"
#include "os/cpu_time.h"
#include "record/sources/waits/quotas.h"
#include "record/sources/waits/run_log.h"

#define WORTH_NAMING_NS (900 * MICROSECOND_NS)
#define LONGEST_WATCHING_GAP_NS (16 * MILLISECOND_NS)
#define LONGEST_SCANNING_GAP_NS (200 * MILLISECOND_NS)
#define STEADY_NS (100 * MILLISECOND_NS)
#define LONGEST_BURST_NS (40 * MILLISECOND_NS)
/* The thread that took the processor is taken to have kept it for this long. */
#define DISPLACEMENT_NS (8 * MILLISECOND_NS)
/* By which the end of a run may be dated too late. */
#define DATING_NS (1500 * MICROSECOND_NS)

enum {
    SHARE_DIVISOR = 50,
    NOTABLE_PART_DIVISOR = 6,
    MAX_SUSPECTS = 16,
};

struct rivals {
    struct run_log log;
    struct quotas quotas;
    struct time_budget budget;
};

/* The recording's threads of one name, as those of a pool, or all outside processes of one name. */
struct suspect {
    const struct run *longest;
    int64_t longest_ns, ran_ns;
};

struct rivals *rivals_new(void)
{
    struct rivals *rivals = memory_zeroed(1, sizeof *rivals);
    rivals->budget.share_divisor = SHARE_DIVISOR;
    return rivals;
}

/* A longer wait may overdraw the budget further, so that a stream of short ones leaves enough for it. */
static bool can_afford(struct rivals *rivals, int64_t wait_ns, int64_t now_ns)
{
    rivals->budget.burst_ns = MIN(2 * wait_ns, LONGEST_BURST_NS);
    return now_ns >= time_budget_opens_ns(&rivals->budget);
}

static void pay(struct rivals *rivals, int64_t start_cpu_ns)
{
    time_budget_spend(&rivals->budget, monotonic_ns(), cpu_time_of_caller() - start_cpu_ns);
}

void rivals_tend(struct thread_table *table, struct seen_thread *thread, int64_t now_ns)
{
    struct rivals *rivals = table->rivals;
    if (!rivals)
        return;
    quotas_tend(&rivals->quotas, thread->process, now_ns);
    if (!rivals->log.clocks.last_pass_ns && now_ns > rivals->log.scanned_ns)
        run_log_scan(&rivals->log, table, (struct scan_request){.witness = thread});
}

static bool has_steady_rival(const struct seen_thread *thread, int64_t now_ns)
{
    return thread->queue.rival_pid && now_ns - thread->queue.rival_ns < STEADY_NS;
}

void rivals_watch(struct thread_table *table, struct seen_thread *thread, int64_t since_ns, int64_t now_ns)
{
    struct rivals *rivals = table->rivals;
    int64_t age_ns = now_ns - since_ns;
    if (!rivals ||
        age_ns <
            (thread->displaced_by || has_steady_rival(thread, now_ns) ? DISPLACEMENT_NS : WORTH_NAMING_NS) ||
        !can_afford(rivals, age_ns, now_ns))
        return;
    /* The scans come ever more rarely. A wait that is no wait for a processor is soon left alone. */
    int64_t gap_ns = MIN(age_ns * 2 / 3, LONGEST_WATCHING_GAP_NS);
    bool is_queued = thread->queue.seen_ns >= since_ns;
    if (now_ns - (is_queued ? rivals->log.scanned_ns : thread->queue.asked_ns) <
        (is_queued ? gap_ns : age_ns / 2))
        return;
    int64_t start_cpu_ns = cpu_time_of_caller();
    struct last_run last;
    thread->queue.asked_ns = now_ns;
    thread->queue.seen_ns = 0;
    if (last_run_read(thread->process->pid, thread->tid, &last) && last.is_runnable) {
        thread->queue.cpu = last.cpu;
        thread->queue.seen_ns = now_ns;
        if (now_ns - rivals->log.scanned_ns >= gap_ns)
            run_log_scan(&rivals->log, table,
                         (struct scan_request){thread, true, .least_ns = gap_ns / NOTABLE_PART_DIVISOR});
    }
    pay(rivals, start_cpu_ns);
}

/* How much of the run fell between those times. A thread that has changed processors is only known to have
 * been on this one at the end. */
static int64_t share_of(const struct run *run, int64_t start_ns, int64_t end_ns)
{
    int64_t overlap_ns = MIN(run->end_ns, end_ns) - MAX(run->start_ns, start_ns);
    bool ends_within = run->end_ns <= end_ns + (run->goes_on && !run->has_stayed ? 0 : DATING_NS);
    if (overlap_ns <= 0 || !(run->has_stayed || ends_within))
        return 0;
    int64_t even_ns =
        (int64_t)((double)run->ran_ns * (double)overlap_ns / (double)(run->end_ns - run->start_ns));
    int64_t last_burst_ns = MIN(run->burst_ns, run->ran_ns) - (ends_within ? 0 : run->end_ns - end_ns);
    return MIN(MAX(even_ns, last_burst_ns), overlap_ns);
}

static bool are_one(const struct run *a, const struct run *b)
{
    return !a->thread == !b->thread && !strcmp(a->name.text, b->name.text);
}

static int guiltiest_first(const void *a, const void *b)
{
    return COMPARE(((const struct suspect *)b)->ran_ns, ((const struct suspect *)a)->ran_ns);
}

static const struct run *find_rival(const struct run_log *log, uint32_t victim, uint32_t cpu,
                                    int64_t start_ns, int64_t end_ns, int64_t least_ns)
{
    struct suspect suspects[MAX_SUSPECTS + 1] = {0};
    size_t count = 0;
    int64_t total_ns = 0, wait_ns = end_ns - start_ns;
    const struct run *run;
    for (size_t age = 0; (run = run_log_at(log, age)) && run->scanned_ns > start_ns; age++) {
        int64_t share_ns = run->cpu == cpu && run->thread != victim ? share_of(run, start_ns, end_ns) : 0;
        if (share_ns <= 0)
            continue;
        struct suspect *suspect = suspects;
        while (suspect->longest && !are_one(suspect->longest, run))
            suspect++;
        if (!suspect->longest && count++ == MAX_SUSPECTS)
            return NULL;
        *suspect = (struct suspect){share_ns > suspect->longest_ns ? run : suspect->longest,
                                    MAX(share_ns, suspect->longest_ns), suspect->ran_ns + share_ns};
        total_ns += share_ns;
    }
    qsort(suspects, count, sizeof *suspects, guiltiest_first);
    /* Shares that add up to more than the wait are not all true. */
    bool is_clear = total_ns <= wait_ns * 5 / 4 || suspects[0].ran_ns >= 2 * suspects[1].ran_ns;
    return is_clear && suspects[0].ran_ns >= MAX(least_ns, total_ns * 2 / 5) ? suspects[0].longest : NULL;
}

static void scan_after(struct thread_table *table, const struct seen_thread *thread, int64_t wait_ns,
                       pid_t only_pid)
{
    int64_t start_cpu_ns = cpu_time_of_caller(),
            least_ns = MIN(wait_ns, LONGEST_WATCHING_GAP_NS) / NOTABLE_PART_DIVISOR;
    run_log_scan(&table->rivals->log, table,
                 (struct scan_request){thread, .least_ns = least_ns, .only_pid = only_pid});
    pay(table->rivals, start_cpu_ns);
}

static uint32_t processor_of(struct rivals *rivals, const struct seen_thread *thread)
{
    int64_t start_cpu_ns = cpu_time_of_caller();
    uint32_t cpu = last_run_processor(thread->process->pid, thread->tid);
    pay(rivals, start_cpu_ns);
    return cpu;
}

static const struct run *investigate(struct thread_table *table, struct seen_thread *thread, uint32_t cpu,
                                     const struct observation *wait)
{
    struct rivals *rivals = table->rivals;
    int64_t start_ns = wait->time_ns, end_ns = start_ns + wait->weight, now_ns = monotonic_ns();
    bool can_afford_little = can_afford(rivals, LONGEST_BURST_NS, now_ns);
    if (thread->queue.seen_ns >= start_ns && thread->queue.seen_ns <= end_ns)
        cpu = thread->queue.cpu;
    else if (cpu == CPU_UNKNOWN && can_afford_little)
        cpu = processor_of(rivals, thread);
    const struct run *rival = NULL;
    /* A steady rival is confirmed at a tenth of the cost. With the others unseen, it must have had most. */
    if (rivals->log.scanned_ns < end_ns && has_steady_rival(thread, now_ns) && can_afford_little) {
        scan_after(table, thread, wait->weight, thread->queue.rival_pid);
        rival = find_rival(&rivals->log, thread->serial, cpu, start_ns, end_ns, wait->weight * 2 / 3);
    }
    /* The cheaper looks could use up the budget for good, and no new rival would ever be found. */
    bool is_overdue = now_ns - rivals->log.scanned_ns >= LONGEST_SCANNING_GAP_NS;
    if (!rival && rivals->log.scanned_ns < end_ns && (is_overdue || can_afford(rivals, wait->weight, now_ns)))
        scan_after(table, thread, wait->weight, 0);
    rival = rival ?: find_rival(&rivals->log, thread->serial, cpu, start_ns, end_ns, wait->weight / 3);
    if (rival) {
        thread->queue.rival_pid = rival->goes_on ? rival->pid : 0;
        thread->queue.rival_ns = now_ns;
    }
    return rival;
}

void rivals_name(struct thread_table *table, struct seen_thread *thread, uint32_t cpu,
                 struct observation *wait)
{
    if (!table->rivals || thread->is_ours || wait->weight < WORTH_NAMING_NS)
        return;
    struct throttling throttling =
        quotas_find(&table->rivals->quotas, thread->process, wait->time_ns, wait->time_ns + wait->weight);
    /* Whoever uses the processor while a quota keeps the thread from it is not to blame. */
    bool is_settled = throttling.is_sure || (wait->other_thread && wait->weight < DISPLACEMENT_NS);
    const struct run *rival = is_settled ? NULL : investigate(table, thread, cpu, wait);
    if (!rival && !throttling.cgroup)
        return;
    wait->other_thread = rival ? rival->thread : 0;
    if (!rival)
        wait->object =
            objects_add(table->objects, (struct object_description){OBJECT_QUOTA, .name = throttling.cgroup});
    else if (!rival->thread)
        wait->object = objects_add(table->objects,
                                   (struct object_description){OBJECT_PROCESS, rival->name.text,
                                                               rival->name.text, .peer_pid = rival->pid});
}

void rivals_free(struct rivals *rivals)
{
    if (!rivals)
        return;
    run_log_free(&rivals->log);
    quotas_free(&rivals->quotas);
    free(rivals);
}
