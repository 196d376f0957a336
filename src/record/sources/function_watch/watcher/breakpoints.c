#include "record/sources/function_watch/watcher/breakpoints.h"

#include "base/units.h"
#include "os/procfs.h"

#include <errno.h>
#include <unistd.h>

enum {
    MAX_ATTEMPTS = 20
};

struct breakpoints {
    fd_array fds;
    size_t users;
};

static void close_all(fd_array *fds)
{
    array_each (fd, fds)
        close(*fd);
    array_free(fds);
}

static int add_thread(pid_t tid, const struct sighting *sighting, fd_array *fds)
{
    if (!sighting)
        return rings_add_news(tid, fds);
    /* Exits first, or a call that began meanwhile would seem never to end. */
    bool is_go = sighting->go.is_watched;
    int rc = 0;
    for (size_t i = 0; !rc && i < sighting->exits.count; i++)
        rc = rings_add_breakpoint(tid, sighting->exits.items[i], is_go ? SITE_IN_GO : SITE_EXIT, fds);
    for (size_t i = 0; !rc && i < sighting->entries.count; i++)
        rc = rings_add_breakpoint(tid, sighting->entries.items[i], is_go ? SITE_IN_GO : SITE_ENTRY, fds);
    return rc;
}

/* Nothing tells whether a thread or a child that starts meanwhile has inherited the events, so then we start
 * again. */
static int add_process(pid_t pid, const struct sighting *sighting, fd_array *fds, int64_t *armed_ns)
{
    pid_array before = {0}, after = {0};
    int rc = 0;
    bool has_newcomer = true;
    for (int attempt = 0; !rc && has_newcomer && attempt < MAX_ATTEMPTS; attempt++) {
        close_all(fds);
        procfs_list_threads(pid, &before);
        size_t threads = before.count;
        procfs_add_all_children(pid, &before);
        for (size_t i = 0; !rc && i < threads; i++) {
            rc = add_thread(before.items[i], sighting, fds);
            if (rc && (rc == -ESRCH || procfs_status(before.items[i]).is_zombie))
                rc = 0;
        }
        *armed_ns = monotonic_ns();
        procfs_list_threads(pid, &after);
        procfs_add_all_children(pid, &after);
        has_newcomer = false;
        array_each (tid, &after)
            has_newcomer |= !pids_include(&before, *tid);
    }
    array_free(&before);
    array_free(&after);
    if (rc)
        close_all(fds);
    return rc || fds->count ? rc : -ESRCH;
}

bool breakpoints_fall_short(const struct sighting *sighting)
{
    return !rings_are_open() || sighting->has_unknown_exits ||
           (search_state()->wants_returns &&
            sighting->entries.count + sighting->exits.count > DEBUG_REGISTERS);
}

int breakpoints_open(pid_t pid, const struct sighting *sighting, struct breakpoints **out, int64_t *armed_ns)
{
    fd_array fds = {0};
    int rc = add_process(pid, sighting, &fds, armed_ns);
    if (rc)
        return rc;
    *out = memory_zeroed(1, sizeof **out);
    **out = (struct breakpoints){.fds = fds, .users = 1};
    return 0;
}

int breakpoints_ask_for_news(pid_t pid)
{
    fd_array fds = {0};
    int rc = add_process(pid, NULL, &fds, &(int64_t){0});
    array_free(&fds);
    return rc;
}

struct breakpoints *breakpoints_share(struct breakpoints *breakpoints)
{
    if (breakpoints)
        breakpoints->users++;
    return breakpoints;
}

void breakpoints_release(struct breakpoints *breakpoints)
{
    if (!breakpoints || --breakpoints->users)
        return;
    close_all(&breakpoints->fds);
    free(breakpoints);
}

void breakpoints_disarm(struct breakpoints *breakpoints)
{
    if (breakpoints)
        close_all(&breakpoints->fds);
}

bool breakpoints_are_armed(const struct breakpoints *breakpoints)
{
    return breakpoints && breakpoints->fds.count;
}
