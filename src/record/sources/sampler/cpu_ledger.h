/* Makes the samples add up to the CPU time that the kernel charged. What no sample covers is booked as time
 * without a stack: to its thread where that is known, else to its process, else to the recording. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_CPU_LEDGER_H
#define JUDDER_RECORD_SOURCES_SAMPLER_CPU_LEDGER_H

#include "record/sources/sampler/thread_table.h"

void cpu_ledger_add_running(struct seen_thread *thread, int64_t ran_ns);

/* For a sample that the caller observes. */
void cpu_ledger_add_booked(struct seen_thread *thread, int64_t weight_ns);

/* Books some of a thread's time without a stack. */
void cpu_ledger_book(struct thread_table *table, struct seen_thread *thread, int64_t time_ns, int64_t ran_ns);

/* The same, for time of which there should have been samples. */
void cpu_ledger_miss(struct thread_table *table, struct seen_thread *thread, int64_t time_ns, int64_t ran_ns);

/* The account with which a process that ran before the recording starts. */
struct process_account cpu_ledger_opening(pid_t pid);

enum thread_end {
    END_BY_EXIT, /* or by the end of the recording */
    END_BY_EXEC,
};

/* Books the rest of a thread's time, and removes it from the table. After its process's last thread, returns
 * the account with which the next image starts. */
struct process_account cpu_ledger_end_thread(struct thread_table *table, struct seen_thread *thread,
                                             enum thread_end end, int64_t time_ns);

/* These two enclose a round in which the first returns true, so that nothing is charged before it could be
 * seen. With `reads_clocks` the first sets each `charged_ns`, which is otherwise the source's job. */
bool cpu_ledger_read(struct thread_table *table, int64_t now_ns, bool reads_clocks);
void cpu_ledger_settle(struct thread_table *table, int64_t now_ns);

/* Makes the next round such a one. */
void cpu_ledger_read_soon(struct thread_table *table);

/* After the last thread. */
void cpu_ledger_close(struct thread_table *table, int64_t now_ns);

#endif
