#include "record/process_tracks.h"

#include "os/procfs.h"
#include "record/sources/probe/control_page.h"

#include <errno.h>
#include <signal.h>

void process_tracks_start(struct process_tracks *processes, struct writer *writer)
{
    *processes =
        (struct process_tracks){.writer = writer, .own_pid_namespace = procfs_namespace(PROCFS_SELF, "pid")};
    processes->serial_count = &processes->own_serial_count;
}

void process_tracks_free(struct process_tracks *processes)
{
    process_tracks_end_all(processes, 0);
    process_tracks_forget_ended(processes);
    array_free(&processes->all);
}

struct process *process_tracks_process(struct process_tracks *processes, struct process identity,
                                       int64_t time_ns)
{
    for (size_t i = processes->all.count; i--;)
        if (processes->all.items[i]->image == identity.image)
            return processes->all.items[i];
    struct process *process = memory_zeroed(1, sizeof *process);
    *process = identity;
    process->serial = sampled_process(processes->sampled,
                                      (struct inner_thread){identity.pid_namespace, identity.pid}, time_ns);
    process->serial = process->serial ? process->serial : 2 * ++*processes->serial_count;
    process->control = process_tracks_can_see(processes, process) ? control_page_watch(process->pid) : NULL;
    array_push(&processes->all, process);
    return process;
}

bool process_tracks_can_see(const struct process_tracks *processes, const struct process *process)
{
    return process->pid > 0 && process->pid_namespace == processes->own_pid_namespace;
}

static void end_process(struct process *process, enum process_fate fate, int64_t time_ns)
{
    process->fate = process->has_ended && fate != PROCESS_REPLACED ? process->fate : fate;
    process->end_ns = process->has_ended ? MIN(process->end_ns, time_ns) : time_ns;
    process->has_ended = true;
}

void process_tracks_replace_images(struct process_tracks *processes, struct process newer, int64_t time_ns)
{
    array_each (older, &processes->all)
        if ((*older)->pid == newer.pid && (*older)->pid_namespace == newer.pid_namespace &&
            (*older)->image < newer.image)
            end_process(*older, PROCESS_REPLACED, time_ns);
}

static bool is_running(const struct process_tracks *processes, const struct process *process)
{
    return process_tracks_can_see(processes, process) && !(kill(process->pid, 0) && errno == ESRCH);
}

void process_tracks_notice_exits(struct process_tracks *processes, int64_t time_ns)
{
    array_each (process, &processes->all)
        if (process_tracks_can_see(processes, *process) && !is_running(processes, *process))
            end_process(*process, PROCESS_EXITED, time_ns);
}

void process_tracks_check_control_pages(struct process_tracks *processes, int64_t time_ns)
{
    array_each (process, &processes->all) {
        if (!(*process)->control || control_page_is_sound((*process)->control))
            continue;
        writer_event(processes->writer,
                     &(struct event){.kind = EVENT_GARBLED, .time_ns = time_ns, .value = 1});
        control_page_unwatch((*process)->control);
        (*process)->control = NULL;
    }
}

void process_tracks_end_all(struct process_tracks *processes, int64_t time_ns)
{
    array_each (process, &processes->all)
        end_process(*process, is_running(processes, *process) ? PROCESS_RUNS_ON : PROCESS_EXITED, time_ns);
}

void process_tracks_forget_ended(struct process_tracks *processes)
{
    size_t kept = 0;
    array_each (process, &processes->all) {
        if ((*process)->has_ended) {
            control_page_unwatch((*process)->control);
            map_free(&(*process)->named_tracks);
            free(*process);
        } else {
            processes->all.items[kept++] = *process;
        }
    }
    processes->all.count = kept;
}

uint32_t process_tracks_add_track(struct process_tracks *processes, const struct process *process,
                                  enum track_kind kind, int64_t tid, uint32_t name, int64_t start_ns)
{
    return writer_add_track(processes->writer, (struct track){.kind = kind,
                                                              .process = process->serial,
                                                              .pid = process->pid,
                                                              .tid = tid,
                                                              .name = name,
                                                              .process_name = process->name,
                                                              .start_ns = start_ns});
}

uint32_t process_tracks_keyed_track(struct process_tracks *processes, struct process *process,
                                    enum track_kind kind, uint64_t key, int64_t time_ns)
{
    uint32_t track = map_get(&process->named_tracks, key * TRACK_KINDS + kind);
    if (!track) {
        uint32_t name = kind == TRACK_FIBER ? writer_text(processes->writer, "fiber") : (uint32_t)key;
        track = process_tracks_add_track(processes, process, kind, NO_NUMBER, name, time_ns);
        map_put(&process->named_tracks, key * TRACK_KINDS + kind, track);
    }
    return track;
}
