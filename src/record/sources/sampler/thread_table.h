/* The processes and threads under watch. Every source of the sampler's first stage works on it. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_THREAD_TABLE_H
#define JUDDER_RECORD_SOURCES_SAMPLER_THREAD_TABLE_H

#include "base/intern.h"
#include "base/ordered_map.h"
#include "base/time_budget.h"
#include "os/procfs.h"
#include "record/sources/sampler/observations.h"
#include "record/sources/sampler/sampler.h"
#include "record/sources/waits/objects.h"

typedef ARRAY(struct seen_thread *) thread_array;

/* For cpu_ledger.c. The kernel's sums include the time before the recording or an exec, which is `earlier`.
 */
struct process_account {
    int64_t charged_ns, earlier_ns;
    int64_t seen_ns; /* that known threads ran, and that has been booked for the others */
    int64_t owed_ns; /* that its threads ran, less what has been booked for them */
    int64_t children_ns, earlier_children_ns;
    int64_t read_at_cpu_ns;
    bool is_reaped;
    uint32_t unseen_thread; /* a serial, or 0 */
};

/* For poll_source.c. The residue is the process's CPU time less what its threads were seen to use. */
struct process_poll {
    int64_t cpu_ns, threads_ns;
    int64_t residue_ns;       /* that is known to be no still thread's */
    int64_t least_residue_ns; /* since the ledger's last reading */
    int64_t still_ns;         /* when the still threads were last known to be so */
    bool has_news;            /* since the last listing */
    bool has_unpolled;        /* moving threads, in this round */
    struct {
        size_t left; /* 0: there is no search */
        int64_t start_ns, residue_ns;
    } search;
};

/* For process_image.c. */
struct process_image {
    uint64_t signature, random_bytes_address;
    uint64_t mapped_pages, unloads;
    int64_t checked_ns, resized_ns, loaded_ns, stale_ns;
    int64_t changed_ns; /* when a library was last found in another's place */
    bool is_replaced;
};

/* For quotas.c. */
struct process_quotas {
    uint64_t bits; /* of those that limit it */
    int64_t found_ns, period_ns;
};

struct seen_process {
    uint32_t serial;
    pid_t pid, inner_pid;
    uint64_t pid_namespace;
    struct task_name name;
    struct address_space *space;
    int64_t began_ns;               /* with its first thread */
    size_t searched_regions;        /* how many the follower of fibers has seen */
    struct script_process *scripts; /* may be NULL */
    size_t known_runtimes;          /* of scripts, as of this round */
    /* A round's work follows the moving threads. The last of the still ones came to rest last. */
    thread_array moving, still;
    struct process_account account;
    struct process_poll poll;
    struct process_image image;
    struct process_quotas quotas;
};

struct deadline {
    int64_t time_ns;   /* never too early; 0: there is none */
    int64_t leeway_ns; /* by which it is ordinary to be late */
};

/* What a look at a thread that was off the processor showed. */
struct wait_snapshot {
    int64_t time_ns; /* 0: nobody has looked */
    bool has_stack;
    enum entry_state state;
    uint32_t other_thread;
    uint32_t object;
    bool was_too_late; /* the thread had been woken */
    bool wants_second_look;
    bool ends_by_itself; /* it is a sleep */
    struct deadline deadline;
};

enum thread_state {
    THREAD_UNKNOWN, /* it has been blocked or running since `since_ns` */
    THREAD_RUNNING,
    THREAD_READY,
    THREAD_BLOCKED,
};

/* For kernel_time.c. */
struct kernel_account {
    int64_t accounted_ns;
    pid_t swapped_with;     /* the thread that last gave it timers, or 0 */
    unsigned lost_timers;   /* how often a short thread has ended with them */
    i64_array unsampled_ns; /* by processor: running time since the last sample there */
    int64_t drift_ns;       /* by which its samples have come later than one for each period */
    int64_t first_due_ns;   /* of those that did not come and await a stack, or 0 */
    int64_t clue_ns;        /* of its last fault or look */
    int64_t fault_ns;       /* of its last sampled fault */
    int64_t counted_ns;     /* when its faults were last counted */
    uint64_t faults;
};

/* For wakeups.c: what the records have told since the thread's `times` were read. */
struct wakeup_account {
    int64_t since_ns; /* 0: they never were */
    uint64_t slices, wakeup_count;
    unsigned refusals; /* of newer sums */
    int64_t preempted_ns, blocked_ns;
};

/* For rivals.c. */
struct queue_sighting {
    int64_t asked_ns, seen_ns; /* whether it was ready, and that it was */
    uint32_t cpu;
    pid_t rival_pid; /* the last that was found, if it went on running */
    int64_t rival_ns;
};

/* For polled_waits.c. */
struct wait_ledger {
    int64_t explained_ns;  /* the sums and the waits that were handed over add up to this time */
    int64_t placed_ns;     /* the unseen waits came after this */
    uint64_t unseen_count; /* of those that have yet to be handed over */
    uint64_t blockings;    /* that have been counted */

    bool has_switched, is_new; /* in this poll */
};

/* For thread_poll.c. */
struct thread_poll {
    int64_t adopted_ns, polled_ns;
    int64_t earlier_ns;    /* its CPU time before the recording or an exec */
    int64_t busy_until_ns; /* moves on with its CPU time, many times faster */
    int fd;                /* of its schedstat file */
    bool has_file, is_gone;
    bool wants_another_look; /* at its wait, as when there was no room for the stack */
    struct wait_ledger waits;
};

/* For timer_source.c. */
struct thread_timer {
    int64_t cpu_ns, kernel_ns; /* these three are of the last sample */
    uint64_t faults;
    int64_t doubted_ns;      /* `ran_ns` when a lack of samples was last looked into, or 0 */
    int64_t doubted_user_ns; /* its time in user mode when that began */
    int64_t sampled_ns;
    bool is_lacking;
    bool is_awaited; /* these two are for the own process */
    struct timed_thread *timed;
};

/* For wine_stacks.c. */
struct wine_thread {
    uint64_t frame_address; /* of its outermost system-call frame, or 0 */
    uint64_t rip, rsp;      /* in that, at the last look into the kernel */
};

struct seen_thread {
    uint32_t serial;
    pid_t tid, inner_tid;
    struct seen_process *process;
    struct task_name name;
    bool is_ours;
    bool is_left_to_agent; /* which takes its CPU samples and knows its stacks */
    bool is_still;
    int64_t moved_ns;
    struct module_location start; /* its start function, where that is known */

    enum thread_state state;
    int64_t since_ns;
    int64_t left_ns; /* with perf events: when its wait began, of which parts may have been handed over */
    uint32_t cpu;
    bool is_wait_counted; /* an earlier piece of this wait has been handed over */
    struct wait_snapshot snapshot;
    struct wait_snapshot glimpse; /* of a wait that has yet to be heard of */
    uint64_t unseen_waits;
    uint32_t displaced_by; /* the thread that took its processor, if that is one of the program's */
    bool may_have_woken_it;
    struct scheduler_times times; /* as last read */
    struct wakeup_account wakeups;
    struct queue_sighting queue;

    int64_t ran_ns, booked_ns; /* its CPU time, and how much of that has been observed */
    uint64_t sp;               /* as last seen */
    int64_t script_read_ns;
    int64_t stack_ran_ns; /* without perf events: `ran_ns` at its last stack */
    int64_t waker_ran_ns; /* and at its last snapshot, if that was a waker's; or else 0 */

    struct kernel_account kernel;
    struct thread_events *events; /* these two may be NULL */
    struct fault_watch *faults;
    struct thread_poll poll;
    struct thread_timer timer;
    struct wine_thread wine;
};

/* For cpu_ledger.c. */
struct family_account {
    int64_t excess_ns; /* by which the samples of ended processes outweigh their time */
    int64_t read_ns;
    _Atomic int64_t reported_reaped_ns; /* by the recorder, from any thread */
    int64_t reaped_ns;                  /* that, as of `read_ns` */
    int64_t booked_ns;                  /* for processes that have ended */
    uint32_t unseen_thread;
};

/* For script_stacks.c. */
struct script_round {
    uint64_t generation;
    int64_t spent_ns;
    int64_t due_ns; /* of the next sample of a script, or 0 */
};

struct thread_table {
    struct sampler_options options;
    int64_t period_ns;
    uint64_t own_pid_namespace;
    pid_t outsider; /* a child of the recorder that is not the program's */
    bool is_polled; /* so nothing announces a mapping */
    struct module_set *modules;
    struct objects *objects;
    struct rivals *rivals; /* may be NULL */
    struct time_budget glimpses;
    size_t fault_watches;
    struct ordered_map processes, threads; /* by pid and by tid */
    uint32_t process_count, thread_count;
    thread_array visited;
    int64_t rested_until_ns; /* no thread moved from the round before until then */
    struct family_account account;
    struct script_round scripts;
    struct intern script_names; /* of threads */

    struct observations observed;
    bool is_behind;           /* with unwinding, so no stack should be copied */
    struct sample_batch news; /* only new and renamed threads, and missed samples */
};

/* The thread may be removed meanwhile. */
#define thread_table_each_thread(thread, table) \
    ordered_map_each (struct seen_thread, thread, &(table)->threads)

void thread_table_start(struct thread_table *table, const struct sampler_options *options,
                        struct module_set *modules, struct objects *objects);
void thread_table_free(struct thread_table *table);

struct seen_process *thread_table_process(const struct thread_table *table, pid_t pid);
struct seen_thread *thread_table_thread(const struct thread_table *table, pid_t tid);

static inline size_t process_thread_count(const struct seen_process *process)
{
    return process->moving.count + process->still.count;
}

/* Counts from 0. Removing the last thread leaves the others in place. */
static inline struct seen_thread *process_thread(const struct seen_process *process, size_t index)
{
    return index < process->still.count ? process->still.items[index]
                                        : process->moving.items[index - process->still.count];
}

/* Takes the address space. The caller adds a thread at once, since a process ends with its last one. */
struct seen_process *thread_table_add_process(struct thread_table *table, pid_t pid, struct task_name name,
                                              struct address_space *space);

/* A negative `tid` is the inner id of a thread that ended before its outer one was known. */
struct seen_thread *thread_table_add_thread(struct thread_table *table, struct seen_process *process,
                                            pid_t tid, struct task_name name, int64_t time_ns);

/* Adds a thread whose start nobody saw, and its process if need be, from what /proc says. */
struct seen_thread *thread_table_adopt_thread(struct thread_table *table, pid_t pid, pid_t tid,
                                              int64_t time_ns);
void thread_table_rename_thread(struct thread_table *table, struct seen_thread *thread, struct task_name name,
                                int64_t time_ns);

/* The name that its runtime gave it, which then outranks the system's. */
void thread_table_name_thread(struct thread_table *table, struct seen_thread *thread, const char *name,
                              int64_t time_ns);
void thread_table_remove_thread(struct thread_table *table, struct seen_thread *thread, int64_t time_ns);

/* Fills in what the news says of the process. A fiber takes its serial from `thread_count`. */
void thread_table_announce_fiber(struct thread_table *table, const struct seen_process *process,
                                 struct thread_news news);

void thread_note_movement(struct seen_thread *thread, int64_t time_ns);
void thread_set_still(struct seen_thread *thread);

/* A list that stays as it is until the next call, whatever becomes of the threads. */
const thread_array *thread_table_moving(struct thread_table *table);

/* Drops what the user did not ask for, and all about our own threads. */
void thread_table_observe(struct thread_table *table, const struct seen_thread *thread,
                          struct observation observation);
void thread_table_add_missed(struct thread_table *table, struct missed_samples missed);

#endif
