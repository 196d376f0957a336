/* The processes and threads under watch, and what has been found about them. Every source of samples works on
 * it. */
#ifndef JUDDER_SAMPLING_SCENE_H
#define JUDDER_SAMPLING_SCENE_H

#include "sampling/procfs.h"
#include "sampling/sampler.h"
#include "sampling/stack_table.h"
#include "symbols/address_space.h"

#include <time.h>
#include <uthash.h>

enum {
    STACK_WINDOW_BYTES = 65536
};

struct seen_process {
    uint32_t serial;
    pid_t pid;
    uint64_t pid_namespace;
    struct task_name name;
    struct address_space *space;
    size_t thread_count;
    uint64_t image_signature, unloads; /* only polling needs these three */
    int64_t maps_read_ns;
    UT_hash_handle hh;
};

/* Where a blocked thread stood at `time_ns`. */
struct wait_look {
    int64_t time_ns; /* 0: nobody has looked */
    uint32_t stack;
    enum entry_state state;
    uint32_t other_thread;
    bool ends_by_itself; /* it is a sleep */
};

enum thread_state {
    THREAD_UNKNOWN, /* it has been blocked or running since `since_ns` */
    THREAD_RUNNING,
    THREAD_READY,
    THREAD_BLOCKED,
};

/* A sign of what a thread was doing in the kernel. */
struct kernel_clue {
    int64_t time_ns;
    uint32_t stack;
    enum entry_state state;
};

struct seen_thread {
    uint32_t serial;
    pid_t tid;
    struct seen_process *process;
    struct task_name name;
    bool is_ours;
    bool is_left_to_agent; /* which takes its CPU samples and knows its stacks */

    enum thread_state state;
    int64_t since_ns;
    bool is_wait_counted; /* an earlier piece of this wait has been handed over */
    struct wait_look look;
    uint32_t displaced_by; /* the thread that took its processor, if that is one of the program's */
    bool may_have_woken_it;
    struct scheduler_times times; /* as of the look, or the last poll */

    /* The latest sample. */
    uint32_t stack;
    uint64_t sp;
    int64_t sampled_ns;
    bool was_at_system_call;

    /* For kernel_time.c. */
    uint32_t cpu;
    int64_t accounted_ns;
    i64_array unsampled_ns; /* by processor: running time since the last sample there */
    i64_array due_times;    /* of samples that did not come */
    ARRAY(struct kernel_clue) clues;

    /* For polling and timers. */
    int64_t polled_ns, cpu_ns, kernel_ns;
    uint64_t faults;
    bool has_timer;
    timer_t timer;

    UT_hash_handle hh;
};

struct scene {
    struct sampler_options options;
    int64_t period_ns;
    uint64_t own_pid_namespace;
    struct module_set *modules;
    struct unwinder *unwinder;
    struct stack_table stacks;
    struct seen_process *processes;
    struct seen_thread *threads;
    uint32_t process_count, thread_count;
    struct findings found;
    uint8_t stack_copy[2 * STACK_WINDOW_BYTES];
};

/* The thread may be removed meanwhile. */
#define scene_each_thread(thread, scene)                                                                   \
    for (struct seen_thread *thread = (scene)->threads, *next_; thread && (next_ = thread->hh.next, true); \
         thread = next_)

void scene_start(struct scene *scene, const struct sampler_options *options);
void scene_free(struct scene *scene);

struct seen_process *scene_process(const struct scene *scene, pid_t pid);
struct seen_thread *scene_thread(const struct scene *scene, pid_t tid);

/* Takes the address space. The caller adds a thread at once, since a process ends with its last one. */
struct seen_process *scene_add_process(struct scene *scene, pid_t pid, struct task_name name,
                                       struct address_space *space);
struct seen_thread *scene_add_thread(struct scene *scene, struct seen_process *process, pid_t tid,
                                     struct task_name name, int64_t time_ns);

/* Adds a thread whose start nobody saw, and its process if need be, from what /proc says. */
struct seen_thread *scene_adopt_thread(struct scene *scene, pid_t pid, pid_t tid, int64_t time_ns);
void scene_rename_thread(struct scene *scene, struct seen_thread *thread, struct task_name name,
                         int64_t time_ns);
void scene_remove_thread(struct scene *scene, struct seen_thread *thread, int64_t time_ns);

/* Drops what the user did not ask for. */
void scene_add_entry(struct scene *scene, enum sampled_series series, const struct seen_thread *thread,
                     struct entry entry);
void scene_add_missed(struct scene *scene, struct missed_samples missed);

#endif
