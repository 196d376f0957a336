/* The parts of one recording, and how they are started for a launched or a running program. */
#ifndef JUDDER_RECORD_RECORDING_H
#define JUDDER_RECORD_RECORDING_H

#include "record/arena_host.h"
#include "record/java_agent.h"
#include "record/launch.h"
#include "record/output_file.h"
#include "record/timebase.h"
#include "record/watched.h"

struct recording {
    const struct judder_record_options *options;
    struct output_file file;
    struct arena_host host;
    struct launch launch;
    struct timebase timebase;
    struct sampler *sampler; /* NULL when neither samples nor a watched function are wanted */
    struct sampler_reach reach;
    struct watched watched;
    struct java_agent java;
    char *title;
};

static inline bool recording_is_thinned(const struct judder_record_options *options)
{
    return options->keep_slow_ns || options->max_bytes;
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

#endif
