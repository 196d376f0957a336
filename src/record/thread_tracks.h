/* The threads and fibers that the sampler has seen, and their tracks. Times are the capture's. */
#ifndef JUDDER_RECORD_THREAD_TRACKS_H
#define JUDDER_RECORD_THREAD_TRACKS_H

#include "base/map.h"
#include "capture/write/writer.h"
#include "record/sources/sampler/sample_batch.h"

/* A thread as the probe inside it knows it. */
struct inner_thread {
    uint64_t pid_namespace;
    pid_t tid;
};

/* One thread from its start, or an exec, to its end. */
struct thread_track {
    uint32_t track, process;
    uint32_t earlier[2]; /* the threads that had its outer and its inner id before */
    int64_t start_ns, end_ns;
    pid_t tid;
    bool is_claimed, is_released, is_named, is_agent;
    bool makes_frames; /* a fiber, and the sampler knows */
};

enum id_kind {
    OUTER_ID,
    INNER_ID
};

struct thread_tracks {
    struct writer *writer;
    /* With a name, new tracks wait for thread_tracks_add_tracks(): a thread that takes it gets none. */
    const char *agent_name;
    ARRAY(struct thread_track) all; /* by the sampler's serial, after a placeholder */
    struct map latest[2], latest_fibers, of_track;
    u32_array ending; /* whose tracks have yet to end */
    ARRAY(struct newborn) newborns;
};

void thread_tracks_start(struct thread_tracks *threads, struct writer *writer);
void thread_tracks_take_news(struct thread_tracks *threads, const struct thread_news *news, int64_t time_ns);

/* For those that began by `time_ns`. */
void thread_tracks_add_tracks(struct thread_tracks *threads, int64_t time_ns);

/* A short thread can end before the probe's stream of it has been seen, but not before `limit_ns`. */
void thread_tracks_end_tracks(struct thread_tracks *threads, int64_t limit_ns);

/* Without a thread, these three give the placeholder. An outer id needs no namespace. */
struct thread_track *thread_tracks_find(struct thread_tracks *threads, enum id_kind kind,
                                        struct inner_thread thread, int64_t time_ns);
struct thread_track *thread_tracks_find_fiber(const struct thread_tracks *threads, uint32_t process,
                                              uint64_t address, int64_t time_ns);
struct thread_track *thread_tracks_of_track(const struct thread_tracks *threads, uint32_t track);
void thread_tracks_free(struct thread_tracks *threads);

#endif
