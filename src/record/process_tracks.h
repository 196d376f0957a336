/* The processes of a recording, and the tracks that each of them owns. */
#ifndef JUDDER_RECORD_ROSTER_H
#define JUDDER_RECORD_ROSTER_H

#include "base/map.h"
#include "base/memory.h"
#include "record/sampled.h"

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
    bool has_paused; /* so the end of an async span may lack its begin with good reason */
    struct map named_tracks;
    const struct wire_control *control; /* may be NULL */
};

struct roster {
    struct writer *writer;
    struct sampled *sampled; /* may be NULL */
    uint64_t own_pid_namespace;
    uint32_t serial_count;
    ARRAY(struct process *) processes;
};

void roster_start(struct roster *roster, struct writer *writer);
void roster_free(struct roster *roster);

/* Finds the process with this image number, or adds it. */
struct process *roster_process(struct roster *roster, struct process identity, int64_t time_ns);

/* Whether its pid means the same to the recorder. */
bool roster_can_see(const struct roster *roster, const struct process *process);

/* A newer image with the same pid proves that the older ones have ended. */
void roster_replace_images(struct roster *roster, struct process newer, int64_t time_ns);
void roster_notice_exits(struct roster *roster, int64_t time_ns);

/* A stray write there can switch a probe off, which then cannot tell of it. */
void roster_check_control_pages(struct roster *roster, int64_t time_ns);
void roster_end_all(struct roster *roster, int64_t time_ns);
void roster_forget_ended(struct roster *roster);

uint32_t roster_add_track(struct roster *roster, const struct process *process, enum track_kind kind,
                          int64_t tid, uint32_t name, int64_t start_ns);

/* The process's track of that kind, which is made at first use. `key` is a name, or for a fiber its serial.
 */
uint32_t roster_keyed_track(struct roster *roster, struct process *process, enum track_kind kind,
                            uint64_t key, int64_t time_ns);

#endif
