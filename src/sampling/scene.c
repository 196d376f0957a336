#include "sampling/scene.h"

#include "base/units.h"
#include "symbols/module_set.h"

#include <unistd.h>

void scene_start(struct scene *scene, const struct sampler_options *options)
{
    scene->options = *options;
    scene->period_ns = SECOND_NS / options->hz;
    scene->own_pid_namespace = procfs_pid_namespace(getpid());
    scene->modules = module_set_new();
    scene->unwinder = unwinder_new(&scene->options.debug);
}

void scene_free(struct scene *scene)
{
    scene_each_thread (thread, scene)
        scene_remove_thread(scene, thread, 0);
    namer_free(scene->stacks.namer);
    stack_table_free(&scene->stacks);
    unwinder_free(scene->unwinder);
    module_set_free(scene->modules);
    findings_free(&scene->found);
}

struct seen_process *scene_process(const struct scene *scene, pid_t pid)
{
    struct seen_process *process;
    HASH_FIND_INT(scene->processes, &pid, process);
    return process;
}

struct seen_thread *scene_thread(const struct scene *scene, pid_t tid)
{
    struct seen_thread *thread;
    HASH_FIND_INT(scene->threads, &tid, thread);
    return thread;
}

struct seen_process *scene_add_process(struct scene *scene, pid_t pid, struct task_name name,
                                       struct address_space *space)
{
    struct seen_process *process = memory_zeroed(1, sizeof *process);
    uint64_t pid_namespace = procfs_pid_namespace(pid);
    *process =
        (struct seen_process){.serial = ++scene->process_count,
                              .pid = pid,
                              .pid_namespace = pid_namespace ? pid_namespace : scene->own_pid_namespace,
                              .name = name,
                              .space = space};
    HASH_ADD_INT(scene->processes, pid, process);
    return process;
}

static void announce(struct scene *scene, struct seen_thread *thread, enum thread_change change,
                     int64_t time_ns)
{
    const struct seen_process *process = thread->process;
    bool needs_inner_tid = change == THREAD_BEGAN && process->pid_namespace != scene->own_pid_namespace;
    bool has_our_name = !strncmp(thread->name.text, OWN_THREAD_PREFIX, strlen(OWN_THREAD_PREFIX));
    thread->is_ours = scene->options.target == TARGET_SELF ? has_our_name || process->pid != getpid()
                                                           : has_our_name && scene->options.has_agent;
    array_push(
        &scene->found.threads,
        (struct thread_news){change, time_ns, thread->serial, process->serial, process->pid, thread->tid,
                             needs_inner_tid ? procfs_inner_tid(process->pid, thread->tid) : thread->tid,
                             process->pid_namespace, thread->name, process->name});
}

struct seen_thread *scene_add_thread(struct scene *scene, struct seen_process *process, pid_t tid,
                                     struct task_name name, int64_t time_ns)
{
    struct seen_thread *thread = memory_zeroed(1, sizeof *thread);
    *thread = (struct seen_thread){.serial = ++scene->thread_count,
                                   .tid = tid,
                                   .process = process,
                                   .name = name,
                                   .since_ns = time_ns,
                                   .accounted_ns = time_ns,
                                   .polled_ns = time_ns};
    process->thread_count++;
    HASH_ADD_INT(scene->threads, tid, thread);
    announce(scene, thread, THREAD_BEGAN, time_ns);
    return thread;
}

struct seen_thread *scene_adopt_thread(struct scene *scene, pid_t pid, pid_t tid, int64_t time_ns)
{
    struct seen_process *process = scene_process(scene, pid);
    if (!process) {
        process =
            scene_add_process(scene, pid, procfs_name(pid, pid), address_space_new(scene->modules, pid));
        process->image_signature = procfs_image_signature(pid);
        address_space_load(process->space);
    }
    return scene_add_thread(scene, process, tid, procfs_name(pid, tid), time_ns);
}

void scene_rename_thread(struct scene *scene, struct seen_thread *thread, struct task_name name,
                         int64_t time_ns)
{
    if (!name.text[0] || !strcmp(name.text, thread->name.text))
        return;
    thread->name = name;
    announce(scene, thread, THREAD_RENAMED, time_ns);
}

void scene_remove_thread(struct scene *scene, struct seen_thread *thread, int64_t time_ns)
{
    struct seen_process *process = thread->process;
    announce(scene, thread, THREAD_ENDED, time_ns);
    HASH_DEL(scene->threads, thread); /* NOLINT(clang-analyzer-*): it cannot follow uthash's links */
    if (thread->has_timer)
        timer_delete(thread->timer);
    array_free(&thread->unsampled_ns);
    array_free(&thread->due_times);
    array_free(&thread->clues);
    free(thread);
    if (--process->thread_count)
        return;
    HASH_DEL(scene->processes, process); /* NOLINT(clang-analyzer-*) */
    address_space_free(process->space);
    free(process);
}

void scene_add_entry(struct scene *scene, enum sampled_series series, const struct seen_thread *thread,
                     struct entry entry)
{
    if (thread->is_ours || entry.weight <= 0 ||
        !(series == SERIES_WAITS ? scene->options.wants_blocked : scene->options.wants_running))
        return;
    entry.track = thread->serial;
    array_push(&scene->found.entries[series], entry);
}

void scene_add_missed(struct scene *scene, struct missed_samples missed)
{
    struct missed_samples *last = scene->found.missed.count ? array_last(&scene->found.missed) : NULL;
    if (last && last->thread == missed.thread) {
        last->time_ns = MIN(last->time_ns, missed.time_ns);
        last->end_ns = MAX(last->end_ns, missed.end_ns);
        last->count += missed.count;
    } else {
        array_push(&scene->found.missed, missed);
    }
}
