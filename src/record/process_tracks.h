/* The processes of a recording, and the tracks that each of them owns. */
#ifndef JUDDER_RECORD_PROCESS_TRACKS_H
#define JUDDER_RECORD_PROCESS_TRACKS_H

#include "base/map.h"
#include "base/memory.h"
#include "record/sources/sampler/sampled.h"

enum process_fate {
    PROCESS_EXITED,
    PROCESS_REPLACED, /* by exec */
    PROCESS_RUNS_ON,  /* the recording ended first */
};

/* One program image: a pid from fork or exec to exec or exit. */
struct process {
    uint32_t serial;
    uint32_t image; /* the probe's number for it */
    int32_t pid;
    uint64_t pid_namespace;
    uint32_t name;
    bool has_ended;
    enum process_fate fate;
    int64_t end_ns;
    bool is_forked;
    struct pool *pools;
    int64_t dropped_until_ns; /* the end of its latest loss of events, or 0 */
    bool has_paused;          /* so the end of an async span may lack its begin with good reason */
    struct map named_tracks;
    const struct wire_control *control; /* may be NULL */
};

struct process_tracks {
    struct writer *writer;
    struct sampled *sampled; /* may be NULL */
    uint64_t own_pid_namespace;
    uint32_t *serial_count, own_serial_count; /* those that write one capture share the count */
    ARRAY(struct process *) all;
};

void process_tracks_start(struct process_tracks *processes, struct writer *writer);
void process_tracks_free(struct process_tracks *processes);

/* Finds the process with this image number, or adds it. */
struct process *process_tracks_process(struct process_tracks *processes, struct process identity,
                                       int64_t time_ns);

/* Whether its pid means the same to the recorder. */
bool process_tracks_can_see(const struct process_tracks *processes, const struct process *process);

/* A newer image with the same pid proves that the older ones have ended. */
void process_tracks_replace_images(struct process_tracks *processes, struct process newer, int64_t time_ns);
void process_tracks_notice_exits(struct process_tracks *processes, int64_t time_ns);

/* A stray write there can switch a probe off, which then cannot tell of it. */
void process_tracks_check_control_pages(struct process_tracks *processes, int64_t time_ns);
void process_tracks_end_all(struct process_tracks *processes, int64_t time_ns);
void process_tracks_forget_ended(struct process_tracks *processes);

uint32_t process_tracks_add_track(struct process_tracks *processes, const struct process *process,
                                  enum track_kind kind, int64_t tid, uint32_t name, int64_t start_ns);

/* The process's track of that kind, which is made at first use. `key` is a name, or for a fiber its serial.
 */
uint32_t process_tracks_keyed_track(struct process_tracks *processes, struct process *process,
                                    enum track_kind kind, uint64_t key, int64_t time_ns);

#endif
