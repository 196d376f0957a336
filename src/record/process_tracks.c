#include "record/roster.h"

#include "record/control_page.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>

void roster_start(struct roster *roster, struct writer *writer)
{
    struct stat pid_namespace;
    *roster = (struct roster){.writer = writer,
                              .own_pid_namespace =
                                  stat("/proc/self/ns/pid", &pid_namespace) ? 0 : pid_namespace.st_ino};
}

void roster_free(struct roster *roster)
{
    roster_end_all(roster, 0);
    roster_forget_ended(roster);
    array_free(&roster->processes);
}

struct process *roster_process(struct roster *roster, struct process identity, int64_t time_ns)
{
    for (size_t i = roster->processes.count; i--;)
        if (roster->processes.items[i]->image == identity.image)
            return roster->processes.items[i];
    struct process *process = memory_zeroed(1, sizeof *process);
    *process = identity;
    process->serial = sampled_process(roster->sampled,
                                      (struct inner_thread){identity.pid_namespace, identity.pid}, time_ns);
    process->serial = process->serial ? process->serial : 2 * ++roster->serial_count;
    process->control = roster_can_see(roster, process) ? control_page_watch(process->pid) : NULL;
    array_push(&roster->processes, process);
    return process;
}

bool roster_can_see(const struct roster *roster, const struct process *process)
{
    return process->pid > 0 && process->pid_namespace == roster->own_pid_namespace;
}

static void end_process(struct process *process, enum process_fate fate, int64_t time_ns)
{
    process->fate = process->has_ended && fate != PROCESS_REPLACED ? process->fate : fate;
    process->end_ns = process->has_ended ? MIN(process->end_ns, time_ns) : time_ns;
    process->has_ended = true;
}

void roster_replace_images(struct roster *roster, struct process newer, int64_t time_ns)
{
    array_each (older, &roster->processes)
        if ((*older)->pid == newer.pid && (*older)->pid_namespace == newer.pid_namespace &&
            (*older)->image < newer.image)
            end_process(*older, PROCESS_REPLACED, time_ns);
}

static bool is_running(const struct roster *roster, const struct process *process)
{
    return roster_can_see(roster, process) && !(kill(process->pid, 0) && errno == ESRCH);
}

void roster_notice_exits(struct roster *roster, int64_t time_ns)
{
    array_each (process, &roster->processes)
        if (roster_can_see(roster, *process) && !is_running(roster, *process))
            end_process(*process, PROCESS_EXITED, time_ns);
}

void roster_check_control_pages(struct roster *roster, int64_t time_ns)
{
    array_each (process, &roster->processes) {
        if (!(*process)->control || control_page_is_sound((*process)->control))
            continue;
        writer_event(roster->writer, &(struct event){.kind = EVENT_GARBLED, .time_ns = time_ns, .value = 1});
        control_page_unwatch((*process)->control);
        (*process)->control = NULL;
    }
}

void roster_end_all(struct roster *roster, int64_t time_ns)
{
    array_each (process, &roster->processes)
        end_process(*process, is_running(roster, *process) ? PROCESS_RUNS_ON : PROCESS_EXITED, time_ns);
}

void roster_forget_ended(struct roster *roster)
{
    size_t kept = 0;
    array_each (process, &roster->processes) {
        if ((*process)->has_ended) {
            control_page_unwatch((*process)->control);
            map_free(&(*process)->named_tracks);
            free(*process);
        } else {
            roster->processes.items[kept++] = *process;
        }
    }
    roster->processes.count = kept;
}

uint32_t roster_add_track(struct roster *roster, const struct process *process, enum track_kind kind,
                          int64_t tid, uint32_t name, int64_t start_ns)
{
    return writer_add_track(roster->writer, (struct track){.kind = kind,
                                                           .process = process->serial,
                                                           .pid = process->pid,
                                                           .tid = tid,
                                                           .name = name,
                                                           .process_name = process->name,
                                                           .start_ns = start_ns});
}

uint32_t roster_keyed_track(struct roster *roster, struct process *process, enum track_kind kind,
                            uint64_t key, int64_t time_ns)
{
    uint32_t track = map_get(&process->named_tracks, key * TRACK_KINDS + kind);
    if (!track) {
        uint32_t name = kind == TRACK_FIBER ? writer_text(roster->writer, "fiber") : (uint32_t)key;
        track = roster_add_track(roster, process, kind, NO_NUMBER, name, time_ns);
        map_put(&process->named_tracks, key * TRACK_KINDS + kind, track);
    }
    return track;
}
