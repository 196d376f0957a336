/* judder-kit: whatever the judder command does, for C and C++ programs.
 *
 * A function that can fail returns a negative errno and leaves a message for judder_last_error().
 * Running out of memory exits with status 2. Each object serves one thread at a time. Times are nanoseconds
 * from the start of the capture. Structs with a `size` grow at their end: set it to sizeof the struct and
 * zero the rest. */
#ifndef JUDDER_KIT_H
#define JUDDER_KIT_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define JUDDER_KIT_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

JUDDER_KIT_API const char *judder_version(void);

/* Why the calling thread's latest call failed. It may quote file names and other text as it found them. */
JUDDER_KIT_API const char *judder_last_error(void);

/* Recording */

enum {
    JUDDER_RECORD_LOSSLESS = 1 << 0,        /* threads wait for the recorder rather than drop events */
    JUDDER_RECORD_MONOTONIC_CLOCK = 1 << 1, /* never the time-stamp counter */
    JUDDER_RECORD_NO_SAMPLING = 1 << 2,     /* no stacks, waits or faults */
    JUDDER_RECORD_DEBUGINFOD = 1 << 3,      /* ask the servers in DEBUGINFOD_URLS for missing debug files */
    JUDDER_RECORD_ALLOCATIONS = 1 << 4,
    JUDDER_RECORD_LOCKS = 1 << 5, /* waits for contended mutexes and read-write locks */
    JUDDER_RECORD_CALLS = 1 << 6, /* a zone for each call in code built with -finstrument-functions */
    /* Loads an agent into each JVM. Stacks, allocations, locks and the frames' function are then Java's. */
    JUDDER_RECORD_JVM = 1 << 7,
    JUDDER_RECORD_INTERPRETER_STACKS = 1 << 8, /* an interpreter's own functions stay between the script's */
    JUDDER_RECORD_NO_SCRIPTS = 1 << 9,         /* stacks have only native functions */
    JUDDER_RECORD_GPU_TIME = 1 << 10,          /* adds timestamp queries to OpenGL's and Vulkan's commands */
};

/* Which threads are sampled. A thread that is ready but preempted counts as blocked. */
enum {
    JUDDER_STATE_ANY = 0,
    JUDDER_STATE_RUNNING = 1,
    JUDDER_STATE_BLOCKED = 2,
    /* With JUDDER_RECORD_JVM, only the waits of Java threads in that java.lang.Thread.State. */
    JUDDER_STATE_JAVA_BLOCKED = 3,
    JUDDER_STATE_JAVA_WAITING = 4,
    JUDDER_STATE_JAVA_TIMED_WAITING = 5,
};

#define JUDDER_KEEP_SLOW_AUTO INT64_C(-1) /* the frames that stand out from those before them */

struct judder_progress {
    size_t size;
    int64_t elapsed_ns;
    uint64_t file_bytes;
    uint64_t marks;
    uint64_t zones;
    uint64_t dropped_events;
    uint64_t samples, missed_samples;
};

struct judder_record_options {
    size_t size;
    const char *output;
    const char *const *command; /* the program and its arguments, then NULL */
    int64_t duration_ns;        /* 0: until the last descendant has exited */
    uint64_t flags;
    void (*on_progress)(void *context,
                        const struct judder_progress *progress); /* whenever the file has grown */
    void (*on_warning)(void *context, const char *message);
    void *context;
    const char *process; /* in place of `command`: the pid or name of a running one */
    uint32_t hz;         /* up to 10,000; 0: 1,000, or less with JUDDER_RECORD_JVM */
    uint32_t states;
    const char *frame_on;          /* a function, each call of which marks a frame */
    const char *frame_call;        /* or one whose calls are the frames, from entry to return */
    const char *debug_folder;      /* searched for debug files before /usr/lib/debug */
    uint64_t alloc_interval_bytes; /* records one allocation in this many bytes, on average; up to 2^30 */
    /* Each of these four implies JUDDER_RECORD_CALLS. The lists hold names or shell patterns, then NULL. */
    const char *const *call_includes; /* only the functions that match one of these */
    const char *const *call_excludes; /* and none of these */
    uint64_t call_depth;              /* only calls up to this deep; the outermost is 1 */
    int64_t call_min_ns;              /* only calls that last at least this long */
    /* Is asked every few milliseconds. While it returns nonzero, nothing but frees is recorded of any
     * process. */
    int (*wants_pause)(void *context);
    /* With either of the next two, SIGUSR1 is taken as well, and saves the last seconds like JUDDER_SAVE().
     */
    int64_t keep_slow_ns; /* keeps detail only around longer frames; or JUDDER_KEEP_SLOW_AUTO. 0: keeps all */
    uint64_t max_bytes;   /* the file is never larger; at least 65,536. 0: no cap */
    int64_t save_last_ns; /* how far a save reaches back; 0: 10 s */
};

/* Runs a program and records it. `*program_status` becomes its exit status, 128 + N after signal N, or 0 if
 * it was left running. Meanwhile this reaps every child of the calling process, and takes SIGCHLD, SIGINT,
 * SIGTERM, SIGQUIT and SIGHUP, which the caller's other threads should block. The last four go on to the
 * program, which decides whether to end. The caller never dies of them, or of what killed the program. */
JUDDER_KIT_API int judder_record(const struct judder_record_options *options, int *program_status);

/* Reading */

struct judder_capture;

/* Opens a capture or another profiler's file, plain or compressed. The path "-" is standard input. A damaged,
 * cut or growing file opens with the records that are whole. */
JUDDER_KIT_API int judder_capture_open(struct judder_capture **out, const char *path);

enum {
    /* Does not wait for a pipe's end: a thread reads it until the capture is closed, and gives the warnings.
     */
    JUDDER_OPEN_FOLLOW = 1 << 0,
    JUDDER_OPEN_SHOW_HIDDEN = 1 << 1, /* keeps a runtime's wrapper functions */
    /* For work on a small part of a large capture: damage to zones is found when they are read, not at once.
     */
    JUDDER_OPEN_SKIM = 1 << 2,
};

struct judder_open_progress {
    size_t size;
    uint64_t read_bytes, file_bytes; /* the second is 0 for a pipe */
    uint64_t events, written_events; /* all are read before any is written */
};

struct judder_open_options {
    size_t size;
    const char *const *paths; /* then NULL; several only for "tharsis" */
    const char *format;       /* as for --from; NULL: told from the content */
    uint64_t flags;
    void (*on_progress)(void *context, const struct judder_open_progress *progress);
    void (*on_warning)(void *context, const char *message);
    void *context;
};

JUDDER_KIT_API int judder_capture_open_with(struct judder_capture **out,
                                            const struct judder_open_options *options);

/* Takes in what has been written since. Returns a positive number if there was any. */
JUDDER_KIT_API int judder_capture_update(struct judder_capture *capture);

/* Nonzero once it is known that no update will bring more. */
JUDDER_KIT_API int judder_capture_has_ended(const struct judder_capture *capture);
JUDDER_KIT_API void judder_capture_close(struct judder_capture *capture);

/* What to look at and how to show it. Wherever a query is taken, NULL stands for the defaults. */
struct judder_query;

JUDDER_KIT_API struct judder_query *judder_query_new(void);

/* Takes the command's long options without their dashes: ("frames", "10-20"), ("format", "json"),
 * ("lockstep", NULL). */
JUDDER_KIT_API int judder_query_set(struct judder_query *query, const char *option, const char *value);
JUDDER_KIT_API void judder_query_free(struct judder_query *query);

/* Writes what `judder NAME` prints, for a name such as "frames" or "why". `warnings` may be NULL. */
JUDDER_KIT_API int judder_report(struct judder_capture *capture, const char *name,
                                 const struct judder_query *query, FILE *results, FILE *warnings);

/* Writes what `judder convert` does, in a format such as "pprof" or "judder". `warnings` may be NULL. */
JUDDER_KIT_API int judder_export(struct judder_capture *capture, const char *format,
                                 const struct judder_query *query, FILE *to, FILE *warnings);

/* Writes what `judder doctor` prints, and returns how many features are reduced or missing here. */
JUDDER_KIT_API int judder_doctor(const struct judder_query *query, FILE *results);

/* Budgets and baselines, as in `judder check`. */
struct judder_check;

enum {
    JUDDER_CHECK_PASS = 0,
    JUDDER_CHECK_FAIL = 1,
    JUDDER_CHECK_INCONCLUSIVE = 3,
};

JUDDER_KIT_API struct judder_check *judder_check_new(void);

/* Takes the options that only `check` has: ("budget", "p99<=16.7ms"), ("baseline", "old.judder"). */
JUDDER_KIT_API int judder_check_set(struct judder_check *check, const char *option, const char *value);

/* Writes what the command prints, and returns the verdict. The query applies to the baselines too. */
JUDDER_KIT_API int judder_check_run(struct judder_check *check, struct judder_capture *capture,
                                    const struct judder_query *query, FILE *results, FILE *warnings);
JUDDER_KIT_API size_t judder_check_finding_count(const struct judder_check *check);

/* Returns a finding's verdict. Its texts last until the check runs again or is freed. */
JUDDER_KIT_API int judder_check_finding(const struct judder_check *check, size_t position, const char **rule,
                                        const char **name, const char **detail);
JUDDER_KIT_API void judder_check_free(struct judder_check *check);

struct judder_frames;

JUDDER_KIT_API int judder_frames_find(struct judder_frames **out, struct judder_capture *capture,
                                      const struct judder_query *query);
JUDDER_KIT_API size_t judder_frames_count(const struct judder_frames *frames);

/* `position` counts the selected frames from 0, while the index is a frame's number in the whole capture.
 * Past the end they return SIZE_MAX and -1. */
JUDDER_KIT_API size_t judder_frames_index(const struct judder_frames *frames, size_t position);
JUDDER_KIT_API int64_t judder_frames_start_ns(const struct judder_frames *frames, size_t position);
JUDDER_KIT_API int64_t judder_frames_duration_ns(const struct judder_frames *frames, size_t position);

/* 0 where --keep-slow or --max-size left the frame's detail out, and past the end. */
JUDDER_KIT_API int judder_frames_has_detail(const struct judder_frames *frames, size_t position);

/* The position of the longest frame, or SIZE_MAX without frames. */
JUDDER_KIT_API size_t judder_frames_worst(const struct judder_frames *frames);
JUDDER_KIT_API void judder_frames_free(struct judder_frames *frames);

#ifdef __cplusplus
}
#endif

#include "judder-navigator.h"
#include "judder-profile.h"
#include "judder-stats.h"

#endif
