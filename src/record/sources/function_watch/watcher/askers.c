#include "record/sources/function_watch/watcher/askers.h"

#include "base/error.h"
#include "os/listeners.h"
#include "os/procfs.h"
#include "os/seccomp.h"
#include "record/sources/function_watch/watcher/jump_plan.h"
#include "record/sources/function_watch/watcher/processes.h"

#include <limits.h>
#include <sys/epoll.h>
#include <unistd.h>

struct asker {
    int fd;
    pid_t pid;
    unsigned attempt;
    bool has_allowed_tracer;
};

static struct listeners listeners;
static ARRAY(struct asker) askers;

int askers_listen(void)
{
    int rc = listeners_open(&listeners);
    if (!rc)
        error_set("%s", listeners.text);
    return rc;
}

int askers_fd(void)
{
    return listeners.wakeups;
}

bool askers_can_reach_us(pid_t pid)
{
    return socket_is_seen_by(&listeners.locator, pid) &&
           seccomp_filter_count(pid, pid) <= listeners.locator.seccomp_filters;
}

static bool send_step(const struct asker *asker, struct watcher_step step, int fd)
{
    step.secret = listeners.locator.hosts_secret;
    return listeners_send(asker->fd, &step, sizeof step, fd);
}

/* Returns whether the program has yet to do so. */
static bool allow_tracer(struct asker *asker, struct jump_plan *plan)
{
    if (asker->has_allowed_tracer)
        return false;
    jump_plan_add(plan, (struct watcher_step){.kind = STEP_ALLOW_TRACER}, -1);
    return plan->is_tentative = asker->has_allowed_tracer = true;
}

static void plan_for_exec(struct asker *asker, const struct watcher_request *request, const char *path,
                          struct jump_plan *plan)
{
    if (search_file(asker->pid, path, request->keeps_environment) == FILE_HAS_FUNCTION &&
        !allow_tracer(asker, plan))
        process_await_exec(processes_note_fork(0, asker->pid));
}

static void plan_for_code(struct asker *asker, const struct watcher_request *request, struct jump_plan *plan)
{
    bool is_start = request->occasion == OCCASION_START;
    struct process *process = processes_note_asker(asker->pid, is_start && !asker->attempt);
    struct sighting sighting;
    pid_t task = procfs_live_thread(asker->pid);
    if (search_process(task, &process->lasting_modules, is_start, &sighting)) {
        process->is_mute = process->needs_search = true;
        return;
    }
    jump_plan_make(plan, task, request, &sighting, asker->attempt++);
    if (!plan->is_tentative &&
        !(plan->obstacle && breakpoints_fall_short(&sighting) && allow_tracer(asker, plan)))
        process_take_answer(process, &sighting, plan->obstacle);
}

/* Returns whether more is to come. */
static bool answer(struct asker *asker)
{
    struct {
        struct watcher_request request;
        char path[PATH_MAX];
    } message = {0};
    if (listeners_receive(&listeners, asker->fd, &message, sizeof message - 1) < sizeof message.request ||
        !asker->pid)
        return false;
    struct jump_plan plan = {0};
    if (message.request.occasion == OCCASION_EXEC)
        plan_for_exec(asker, &message.request, message.path, &plan);
    else
        plan_for_code(asker, &message.request, &plan);
    jump_plan_add(&plan, (struct watcher_step){.kind = plan.is_tentative ? STEP_ASK_AGAIN : STEP_END}, -1);
    bool is_heard = true;
    for (size_t i = 0; i < plan.count; i++) {
        is_heard = is_heard && send_step(asker, plan.steps[i], plan.fds[i]);
        if (plan.fds[i] >= 0)
            close(plan.fds[i]);
    }
    struct process *process = processes_find(asker->pid);
    if (!is_heard && process)
        process->is_mute = process->needs_search = true;
    return is_heard && plan.is_tentative;
}

static void accept_asker(int listener)
{
    struct ucred peer;
    int fd = listeners_accept(&listeners, listener, &peer);
    if (fd >= 0)
        array_push(&askers, (struct asker){.fd = fd, .pid = peer.pid});
}

void askers_answer(void)
{
    struct epoll_event event;
    if (epoll_wait(listeners.wakeups, &event, 1, 0) != 1)
        return;
    if (listeners_include(&listeners, event.data.fd)) {
        accept_asker(event.data.fd);
        return;
    }
    for (size_t i = 0; i < askers.count; i++) {
        if (askers.items[i].fd == event.data.fd && !answer(&askers.items[i])) {
            listeners_hang_up(&listeners, event.data.fd);
            askers.items[i] = askers.items[--askers.count];
        }
    }
}

void askers_tend(void)
{
    listeners_tend(&listeners);
}

void askers_close(void)
{
    array_each (asker, &askers)
        listeners_hang_up(&listeners, asker->fd);
    askers.count = 0;
    listeners_close(&listeners);
}
