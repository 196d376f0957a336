#include "record/sources/sampler/cpu_ledger.h"

#include "capture/model/model.h"
#include "os/cpu_time.h"

#define READING_PERIOD_NS (100 * MILLISECOND_NS)

/* Less than this is not worth a track of its own. */
#define LEAST_UNSEEN_NS (20 * MILLISECOND_NS)

enum {
    TOLERANCE_DIVISOR = 50
};

static const struct task_name unseen = {"[unseen]"};

void cpu_ledger_add_booked(struct seen_thread *thread, int64_t weight_ns)
{
    thread->booked_ns += weight_ns;
    thread->process->account.owed_ns -= weight_ns;
}

void cpu_ledger_add_running(struct seen_thread *thread, int64_t ran_ns)
{
    thread->ran_ns += ran_ns;
    thread->process->account.owed_ns += ran_ns;
    cpu_ledger_add_booked(thread, thread->is_left_to_agent || thread->is_ours ? ran_ns : 0);
    thread->process->account.seen_ns += ran_ns;
}

void cpu_ledger_book(struct thread_table *table, struct seen_thread *thread, int64_t time_ns, int64_t ran_ns)
{
    cpu_ledger_add_booked(thread, ran_ns);
    thread_table_observe(table, thread,
                         (struct observation){OBSERVED_STACKLESS, .time_ns = time_ns, .weight = ran_ns,
                                              .start = thread->start});
}

void cpu_ledger_miss(struct thread_table *table, struct seen_thread *thread, int64_t time_ns, int64_t ran_ns)
{
    if (thread->is_ours)
        return;
    cpu_ledger_book(table, thread, time_ns, ran_ns);
    thread_table_add_missed(table, (struct missed_samples){time_ns, time_ns, thread->serial,
                                                           (uint64_t)(ran_ns / table->period_ns)});
}

struct process_account cpu_ledger_opening(pid_t pid)
{
    int64_t cpu_ns = cpu_time_of_process(pid), children_ns = cpu_time_of_reaped_children(pid);
    return (struct process_account){
        .earlier_ns = MAX(cpu_ns, 0), .children_ns = children_ns, .earlier_children_ns = children_ns};
}

/* A program that profiles itself chooses threads and times, so there is no whole to add up to. */
static bool balances(const struct thread_table *table)
{
    return table->options.wants_running && table->options.target != TARGET_SELF;
}

/* Books the time on a thread that stands for all that were not seen. Returns how much it booked. */
static int64_t book_unseen(struct thread_table *table, uint32_t *serial, struct thread_news owner,
                           int64_t unseen_ns, int64_t seen_ns)
{
    int64_t tolerance_ns = MAX(MIN(seen_ns / TOLERANCE_DIVISOR, 5 * LEAST_UNSEEN_NS), LEAST_UNSEEN_NS);
    if (!balances(table) || unseen_ns < (*serial ? table->period_ns : tolerance_ns))
        return 0;
    if (!*serial) {
        owner.thread = *serial = ++table->thread_count;
        owner.process = owner.process ?: ++table->process_count;
        owner.tid = owner.inner_tid = NO_NUMBER;
        owner.name = unseen;
        array_push(&table->news.threads, owner);
    }
    array_push(&table->observed.all,
               (struct observation){OBSERVED_STACKLESS, *serial, owner.time_ns, .weight = unseen_ns});
    return unseen_ns;
}

static void end_unseen(struct thread_table *table, uint32_t serial, int64_t time_ns)
{
    if (serial)
        array_push(&table->observed.all, (struct observation){OBSERVED_END, serial, .time_ns = time_ns});
}

static void settle_process(struct thread_table *table, struct seen_process *process, int64_t time_ns)
{
    struct process_account *account = &process->account;
    struct thread_news owner = {THREAD_BEGAN, time_ns, .process = process->serial, .pid = process->pid,
                                .process_name = process->name};
    int64_t unseen_ns = account->charged_ns - account->earlier_ns - account->seen_ns;
    /* A timer also runs between the records of two switches, so samples may have some of that time. */
    int64_t sampled_ns = table->is_polled ? 0 : MAX(MIN(unseen_ns, -account->owed_ns), 0);
    account->owed_ns += sampled_ns;
    account->seen_ns += sampled_ns;
    account->seen_ns +=
        book_unseen(table, &account->unseen_thread, owner, unseen_ns - sampled_ns, account->seen_ns);
}

struct process_account cpu_ledger_end_thread(struct thread_table *table, struct seen_thread *thread,
                                             enum thread_end end, int64_t time_ns)
{
    struct seen_process *process = thread->process;
    struct process_account *account = &process->account, next = {0};
    /* Where threads pass a timer around, one's lack of samples is another's excess. So it is with a process
     * and its forks. */
    int64_t *excess_ns = &table->account.excess_ns;
    int64_t rest_ns = MIN(thread->ran_ns - thread->booked_ns, account->owed_ns - *excess_ns);
    if (rest_ns > thread->ran_ns / TOLERANCE_DIVISOR)
        cpu_ledger_book(table, thread, time_ns - MICROSECOND_NS, rest_ns);
    if (process_thread_count(process) == 1) {
        if (!table->is_polled)
            *excess_ns = MAX(*excess_ns + MIN(-account->owed_ns, table->period_ns), 0);
        settle_process(table, process, time_ns - MICROSECOND_NS);
        end_unseen(table, account->unseen_thread, time_ns);
        next = (struct process_account){.earlier_ns = account->earlier_ns + account->seen_ns,
                                        .children_ns = account->children_ns,
                                        .earlier_children_ns = account->earlier_children_ns};
        /* All of this is about to turn up in the sums of whoever reaps the process. */
        table->account.booked_ns += end == END_BY_EXIT ? next.earlier_ns + next.earlier_children_ns : 0;
    }
    thread_table_remove_thread(table, thread, time_ns);
    return next;
}

bool cpu_ledger_read(struct thread_table *table, int64_t now_ns, bool reads_clocks)
{
    if (!balances(table) || now_ns - table->account.read_ns < READING_PERIOD_NS)
        return false;
    table->account.read_ns = now_ns;
    table->account.reaped_ns = table->account.reported_reaped_ns;
    ordered_map_each (struct seen_process, process, &table->processes) {
        struct process_account *account = &process->account;
        int64_t charged_ns = cpu_time_of_process(process->pid);
        account->is_reaped = charged_ns < 0;
        account->charged_ns = MAX(account->charged_ns, reads_clocks ? charged_ns : 0);
        /* Reaping a child takes CPU time. */
        int64_t cpu_ns = MAX(account->charged_ns, process->poll.cpu_ns);
        if (cpu_ns == account->read_at_cpu_ns)
            continue;
        account->read_at_cpu_ns = cpu_ns;
        int64_t children_ns = cpu_time_of_reaped_children(process->pid);
        account->children_ns = MAX(account->children_ns, children_ns);
    }
    return true;
}

void cpu_ledger_read_soon(struct thread_table *table)
{
    table->account.read_ns = 0;
}

void cpu_ledger_settle(struct thread_table *table, int64_t now_ns)
{
    struct family_account *family = &table->account;
    int64_t ended_ns = family->reaped_ns;
    ordered_map_each (struct seen_process, process, &table->processes) {
        settle_process(table, process, now_ns);
        const struct process_account *account = &process->account;
        /* Its reaper's sums may hold it before the news of its end has come. */
        ended_ns += account->is_reaped ? -(account->earlier_ns + account->seen_ns) : account->children_ns;
        ended_ns -= account->earlier_children_ns;
    }
    struct thread_news owner = {THREAD_BEGAN, now_ns, .pid = NO_NUMBER, .process_name = unseen};
    family->booked_ns +=
        book_unseen(table, &family->unseen_thread, owner, ended_ns - family->booked_ns, family->booked_ns);
}

void cpu_ledger_close(struct thread_table *table, int64_t now_ns)
{
    cpu_ledger_settle(table, now_ns - MICROSECOND_NS);
    end_unseen(table, table->account.unseen_thread, now_ns);
}
