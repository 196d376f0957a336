/* The threads that the sampler has seen, and their tracks. Times are the capture's. */
#ifndef JUDDER_RECORD_LIVES_H
#define JUDDER_RECORD_LIVES_H

#include "base/map.h"
#include "capture/writer.h"
#include "sampling/findings.h"

/* A thread as the probe inside it knows it. */
struct inner_thread {
    uint64_t pid_namespace;
    pid_t tid;
};

/* One thread from its start, or an exec, to its end. */
struct life {
    uint32_t track, process;
    uint32_t earlier[2]; /* the lives that had its outer and its inner id before */
    int64_t start_ns, end_ns;
    pid_t tid;
    bool is_claimed, is_released, is_named, is_agent;
};

enum id_kind {
    OUTER_ID,
    INNER_ID
};

struct lives {
    struct writer *writer;
    bool holds_back; /* new tracks, until lives_add_tracks(): a thread may turn out to be a JVM's agent, which
                        has none */
    ARRAY(struct life) all; /* by the sampler's serial, after a placeholder */
    struct map latest[2], of_track;
    u32_array ending; /* whose tracks have yet to end */
    ARRAY(struct newborn) newborns;
};

void lives_start(struct lives *lives, struct writer *writer);
void lives_take_news(struct lives *lives, const struct thread_news *news, int64_t time_ns);

/* For those that began by `time_ns`. */
void lives_add_tracks(struct lives *lives, int64_t time_ns);

/* A short thread can end before the probe's stream of it has been seen, but not before `limit_ns`. */
void lives_end_tracks(struct lives *lives, int64_t limit_ns);

/* Without a life, these two give the placeholder. An outer id needs no namespace. */
struct life *lives_find(struct lives *lives, enum id_kind kind, struct inner_thread thread, int64_t time_ns);
struct life *lives_of_track(const struct lives *lives, uint32_t track);
void lives_free(struct lives *lives);

#endif
