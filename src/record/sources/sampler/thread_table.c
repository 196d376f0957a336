#include "record/sources/sampler/thread_table.h"

#include "base/units.h"
#include "capture/model/model.h"
#include "record/scripts/scripts.h"

#include <unistd.h>

#define GLIMPSE_BURST_NS (20 * MILLISECOND_NS)

enum {
    GLIMPSE_SHARE_DIVISOR = 100
};

void thread_table_start(struct thread_table *table, const struct sampler_options *options,
                        struct module_set *modules, struct objects *objects)
{
    table->options = *options;
    table->period_ns = SECOND_NS / options->hz;
    table->own_pid_namespace = procfs_namespace(getpid(), "pid");
    table->modules = modules;
    table->objects = objects;
    table->glimpses = (struct time_budget){GLIMPSE_BURST_NS, .share_divisor = GLIMPSE_SHARE_DIVISOR};
}

void thread_table_free(struct thread_table *table)
{
    thread_table_each_thread (thread, table)
        thread_table_remove_thread(table, thread, 0);
    ordered_map_free(&table->threads);
    ordered_map_free(&table->processes);
    array_free(&table->visited);
    intern_free(&table->script_names);
    observations_free(&table->observed);
    sample_batch_free(&table->news);
}

struct seen_process *thread_table_process(const struct thread_table *table, pid_t pid)
{
    return ordered_map_find(&table->processes, 0, (uint64_t)pid);
}

struct seen_thread *thread_table_thread(const struct thread_table *table, pid_t tid)
{
    return ordered_map_find(&table->threads, 0, (uint64_t)tid);
}

struct seen_process *thread_table_add_process(struct thread_table *table, pid_t pid, struct task_name name,
                                              struct address_space *space)
{
    struct seen_process *process = ordered_map_add(&table->processes, 0, (uint64_t)pid, sizeof *process);
    uint64_t pid_namespace = procfs_namespace(pid, "pid");
    *process =
        (struct seen_process){.serial = ++table->process_count,
                              .pid = pid,
                              .pid_namespace = pid_namespace ? pid_namespace : table->own_pid_namespace,
                              .name = name,
                              .space = space};
    return process;
}

static void announce(struct thread_table *table, struct seen_thread *thread, enum thread_change change,
                     int64_t time_ns)
{
    const struct seen_process *process = thread->process;
    bool has_our_name = !strncmp(thread->name.text, OWN_THREAD_PREFIX, strlen(OWN_THREAD_PREFIX));
    thread->is_ours = table->options.target == TARGET_SELF ? has_our_name || process->pid != getpid()
                                                           : has_our_name && table->options.has_agent;
    array_push(&table->news.threads,
               (struct thread_news){change, time_ns, thread->serial, process->serial, process->pid,
                                    abs(thread->tid), thread->inner_tid, process->pid_namespace, thread->name,
                                    .process_name = process->name});
}

void thread_table_announce_fiber(struct thread_table *table, const struct seen_process *process,
                                 struct thread_news news)
{
    news.process = process->serial;
    news.pid = process->pid;
    news.tid = NO_NUMBER;
    news.process_name = process->name;
    array_push(&table->news.threads, news);
}

struct seen_thread *thread_table_add_thread(struct thread_table *table, struct seen_process *process,
                                            pid_t tid, struct task_name name, int64_t time_ns)
{
    bool has_inner_id = tid > 0 && process->pid_namespace != table->own_pid_namespace;
    struct seen_thread *thread = ordered_map_add(&table->threads, 0, (uint64_t)tid, sizeof *thread);
    *thread = (struct seen_thread){.serial = ++table->thread_count,
                                   .tid = tid,
                                   .inner_tid = has_inner_id ? procfs_inner_tid(process->pid, tid) : abs(tid),
                                   .process = process,
                                   .name = name,
                                   .moved_ns = time_ns,
                                   .since_ns = time_ns,
                                   .kernel.accounted_ns = time_ns,
                                   .poll.polled_ns = time_ns};
    process->began_ns = process->began_ns ?: time_ns;
    array_push(&process->moving, thread);
    announce(table, thread, THREAD_BEGAN, time_ns);
    return thread;
}

struct seen_thread *thread_table_adopt_thread(struct thread_table *table, pid_t pid, pid_t tid,
                                              int64_t time_ns)
{
    struct seen_process *process = thread_table_process(table, pid);
    if (!process) {
        process = thread_table_add_process(table, pid, procfs_name(pid, pid),
                                           address_space_new(table->modules, pid));
        process->inner_pid = procfs_inner_tid(pid, pid) ?: pid;
        process->image.signature = procfs_image_signature(pid);
        process->image.random_bytes_address = procfs_random_bytes_address(pid);
        address_space_load(process->space);
    }
    struct task_name name = procfs_name(pid, tid);
    return thread_table_add_thread(table, process, tid, name.text[0] ? name : process->name, time_ns);
}

void thread_table_rename_thread(struct thread_table *table, struct seen_thread *thread, struct task_name name,
                                int64_t time_ns)
{
    if (!name.text[0] || !strcmp(name.text, thread->name.text))
        return;
    thread->name = name;
    announce(table, thread, THREAD_RENAMED, time_ns);
}

void thread_table_name_thread(struct thread_table *table, struct seen_thread *thread, const char *name,
                              int64_t time_ns)
{
    announce(table, thread, THREAD_RENAMED, time_ns);
    array_last(&table->news.threads)->script_name =
        intern_text(&table->script_names, intern_string(&table->script_names, name));
}

static void leave_list(struct seen_thread *thread)
{
    thread_array *list = thread->is_still ? &thread->process->still : &thread->process->moving;
    size_t at = --list->count;
    while (list->items[at] != thread)
        at--;
    memmove(list->items + at, list->items + at + 1, (list->count - at) * array_item_bytes(list));
}

void thread_table_remove_thread(struct thread_table *table, struct seen_thread *thread, int64_t time_ns)
{
    struct seen_process *process = thread->process;
    array_push(&table->observed.all, (struct observation){OBSERVED_END, thread->serial, .time_ns = time_ns});
    array_free(&thread->kernel.unsampled_ns);
    script_process_forget_thread(process->scripts, thread->serial);
    leave_list(thread);
    ordered_map_remove(&table->threads, thread);
    if (process_thread_count(process))
        return;
    script_process_release(process->scripts);
    address_space_free(process->space);
    array_free(&process->moving);
    array_free(&process->still);
    ordered_map_remove(&table->processes, process);
}

void thread_note_movement(struct seen_thread *thread, int64_t time_ns)
{
    thread->moved_ns = time_ns;
    if (!thread->is_still)
        return;
    leave_list(thread);
    thread->is_still = false;
    array_push(&thread->process->moving, thread);
}

void thread_set_still(struct seen_thread *thread)
{
    leave_list(thread);
    thread->is_still = true;
    array_push(&thread->process->still, thread);
}

const thread_array *thread_table_moving(struct thread_table *table)
{
    table->visited.count = 0;
    ordered_map_each (const struct seen_process, process, &table->processes)
        array_each (thread, &process->moving)
            array_push(&table->visited, *thread);
    return &table->visited;
}

void thread_table_observe(struct thread_table *table, const struct seen_thread *thread,
                          struct observation observation)
{
    bool is_of_wait = observation.kind == OBSERVED_WAITING || observation.kind == OBSERVED_WAIT;
    observation.thread = thread->serial;
    if (!thread->is_ours && (is_of_wait ? table->options.wants_blocked : table->options.wants_running))
        array_push(&table->observed.all, observation);
}

void thread_table_add_missed(struct thread_table *table, struct missed_samples missed)
{
    struct missed_samples *last = table->news.missed.count ? array_last(&table->news.missed) : NULL;
    if (last && last->thread == missed.thread) {
        last->time_ns = MIN(last->time_ns, missed.time_ns);
        last->end_ns = MAX(last->end_ns, missed.end_ns);
        last->count += missed.count;
    } else {
        array_push(&table->news.missed, missed);
    }
}
