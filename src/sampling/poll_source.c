#include "sampling/poll_source.h"

#include "base/units.h"
#include "sampling/family.h"
#include "sampling/waits.h"

#include <unistd.h>

#define LISTING_PERIOD_NS (10 * MILLISECOND_NS)
#define WORTH_TELLING_NS (200 * MICROSECOND_NS)

static void end_thread(struct scene *scene, struct seen_thread *thread, int64_t time_ns)
{
    if (thread->state == THREAD_BLOCKED)
        wait_hand_over(scene, thread, time_ns);
    scene_remove_thread(scene, thread, time_ns);
}

static void notice_execs(struct scene *scene, int64_t time_ns)
{
    pid_array replaced = {0};
    for (const struct seen_process *process = scene->processes; process; process = process->hh.next) {
        uint64_t signature = procfs_image_signature(process->pid);
        if (signature && signature != process->image_signature)
            array_push(&replaced, process->pid);
    }
    array_each (pid, &replaced)
        scene_each_thread (thread, scene)
            if (thread->process->pid == *pid)
                end_thread(scene, thread, time_ns);
    array_free(&replaced);
}

static void list_threads(struct poll_source *source)
{
    struct scene *scene = source->scene;
    int64_t now_ns = monotonic_ns();
    /* Whatever is new came at some time since the last listing, and its zones may be that old. */
    int64_t since_ns = source->listed_ns ? source->listed_ns : now_ns;
    source->listed_ns = now_ns;
    notice_execs(scene, since_ns);
    member_array members = {0};
    family_list(scene, source->pid, &members);
    array_each (member, &members) {
        struct seen_thread *thread = scene_thread(scene, member->tid);
        uint64_t signature = thread ? 0 : procfs_image_signature(member->pid);
        /* A launched child is a copy of the recorder until it calls exec. */
        bool is_unready = signature == IMAGE_IN_EXEC ||
                          (scene->options.target == TARGET_LAUNCHED && member->pid == source->pid &&
                           signature == source->own_image_signature);
        if (thread) {
            scene_rename_thread(scene, thread, procfs_name(member->pid, member->tid), now_ns);
        } else if (!is_unready && !strchr("ZX", procfs_state(member->pid, member->tid))) {
            thread = scene_adopt_thread(scene, member->pid, member->tid, since_ns);
            thread->since_ns = thread->polled_ns = now_ns;
            timer_source_add_thread(source->timers, thread);
        }
    }
    array_free(&members);
}

static struct seen_thread *find_thread(void *context, pid_t pid, pid_t tid, int64_t time_ns)
{
    struct poll_source *source = context;
    const struct seen_thread *known = scene_thread(source->scene, tid);
    /* A CPU clock runs on across exec, so only the image tells. */
    if (time_ns > source->listed_ns &&
        (!known || procfs_image_signature(pid) != known->process->image_signature))
        list_threads(source);
    struct seen_thread *thread = scene_thread(source->scene, tid);
    return thread && thread->process->pid == pid ? thread : NULL;
}

/* The scheduler's sums say how long the thread ran and was ready since the last poll, but not when. */
static void take_change(struct scene *scene, struct seen_thread *thread, const struct scheduler_times *times,
                        int64_t now_ns)
{
    bool was_blocked = thread->state == THREAD_BLOCKED;
    int64_t ready_ns = thread->state == THREAD_UNKNOWN ? 0 : times->ready_ns - thread->times.ready_ns;
    int64_t ran_ns =
        was_blocked ? MIN(times->running_ns - thread->times.running_ns, now_ns - thread->polled_ns) : 0;
    int64_t arrival_ns = (thread->polled_ns + now_ns - ran_ns) / 2;
    ready_ns = ready_ns < WORTH_TELLING_NS ? 0 : MIN(ready_ns, arrival_ns - thread->since_ns);
    if (!was_blocked) {
        thread->state = THREAD_RUNNING;
        thread->since_ns = MAX(thread->since_ns, ready_ns ? arrival_ns - ready_ns : 0);
    }
    if (was_blocked || ready_ns > 0)
        wait_end(scene, thread, arrival_ns, MAX(ready_ns, 0));

    struct scheduler_times after;
    pid_t pid = thread->process->pid;
    int rc = wait_take_look(scene, thread);
    char state = rc < 0 ? procfs_state(pid, thread->tid) : 0; /* this needs no permission */
    bool is_blocked = rc > 0 || state == 'S' || state == 'D';
    if (is_blocked && procfs_scheduler_times(pid, thread->tid, &after) && after.slices == times->slices) {
        thread->state = THREAD_BLOCKED;
        thread->since_ns = MAX(thread->since_ns, arrival_ns + ran_ns);
    } else {
        thread->look = (struct wait_look){0};
    }
}

static void poll_thread(struct scene *scene, struct seen_thread *thread)
{
    struct scheduler_times times;
    bool exists = procfs_scheduler_times(thread->process->pid, thread->tid, &times);
    int64_t now_ns = monotonic_ns();
    if (!exists) {
        end_thread(scene, thread, now_ns);
        return;
    }
    if (thread->state == THREAD_BLOCKED && times.slices == thread->times.slices)
        wait_hand_over_if_old(scene, thread, now_ns);
    else if (scene->options.wants_blocked && !thread->is_ours)
        take_change(scene, thread, &times, now_ns);
    thread->times = times;
    thread->polled_ns = now_ns;
}

void poll_source_round(struct poll_source *source, bool lists_threads)
{
    if (!source->own_image_signature)
        source->own_image_signature = procfs_image_signature(getpid());
    timer_source_round(source->timers, find_thread, source);
    if (lists_threads || monotonic_ns() - source->listed_ns >= LISTING_PERIOD_NS)
        list_threads(source);
    scene_each_thread (thread, source->scene)
        poll_thread(source->scene, thread);
}

void poll_source_close(struct poll_source *source)
{
    poll_source_round(source, false);
    int64_t now_ns = monotonic_ns();
    scene_each_thread (thread, source->scene)
        end_thread(source->scene, thread, now_ns);
}
