/* What the sources of one recording share, and how they are started for a launched or a running program. */
#ifndef JUDDER_RECORD_RECORDING_H
#define JUDDER_RECORD_RECORDING_H

#include "record/launch/environment.h"
#include "record/launch/launch.h"
#include "record/launch/silent_processes.h"
#include "record/output_file.h"
#include "record/pipeline.h"

#include <judder-kit.h>

/* What the sources ask of each other. */
struct recording_plan {
    struct arena_settings arena;
    struct sampler_options sampling;
    uint32_t states;    /* the options', but a runtime's own count as JUDDER_STATE_BLOCKED */
    bool needs_sampler; /* for its knowledge of threads and of code, even without samples */

    /* For a program that is launched. A source may add these as late as its open(). */
    environment variables; /* new strings, without a last NULL */
    const char *timer_locator, *watcher_socket;
    pid_t tracer;
};

struct recording {
    const struct judder_record_options *options;
    pid_t running_pid; /* 0 if the program is launched */
    char *title;
    struct recording_plan plan;
    ARRAY(struct source_in_use) sources;
    struct output_file file;
    struct launch launch;
    struct silent_processes silent;
    struct timebase timebase;
    struct pipeline pipeline;
    struct arena_host host;  /* without an arena if a running program has no probe */
    int wake_fd;             /* unless negative, an eventfd that ends a rest */
    struct sampler *sampler; /* may be NULL */
    struct scripts *scripts; /* likewise */
    struct sampler_reach reach;
    bool can_watch_presents, has_watched_presents; /* in processes that lack the hooks */
};

static inline bool recording_is_thinned(const struct judder_record_options *options)
{
    return options->keep_slow_ns || options->max_bytes;
}

static inline struct debug_options debug_options_of(const struct judder_record_options *options)
{
    return (struct debug_options){options->debug_folder,
                                  .debuginfod = options->flags & JUDDER_RECORD_DEBUGINFOD};
}

/* The function whose calls make the frames, or NULL. */
static inline const char *watched_function(const struct judder_record_options *options)
{
    return options->frame_on ? options->frame_on : options->frame_call;
}

/* A rate of 0 stands for the default. */
int check_sampling_options(uint32_t hz, uint32_t states);

/* After this the program is being recorded, though nothing has been written yet. */
int recording_start(struct recording *recording);

/* Lets go of the program. It may be called more than once. */
void recording_detach(struct recording *recording);

/* Follows any outcome of recording_start(). */
int recording_close(struct recording *recording);

/* Frees the message. */
void recording_warn(const struct recording *recording, char *message);

/* Of the watched function. */
void recording_warn_of_no_calls(const struct recording *recording);

#endif
