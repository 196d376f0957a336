/* Names the functions whose calls arrive as zones, and decides which of them are recorded. */
#ifndef JUDDER_RECORD_SOURCES_CALLS_TRACED_CALLS_H
#define JUDDER_RECORD_SOURCES_CALLS_TRACED_CALLS_H

#include "record/process_tracks.h"
#include "record/sources/probe/arena_names.h"

#include <judder-kit.h>

struct traced_calls;

bool traced_calls_are_wanted(const struct judder_record_options *options);

struct traced_calls *traced_calls_open(const struct judder_record_options *options, struct sampler *sampler,
                                       struct writer *writer);

/* Each of the rest takes NULL. */

/* Call it before a name's first zone. It gives a place its site. */
void traced_calls_meet(struct traced_calls *calls, struct arena_names *names, const struct process *process,
                       uint32_t name);

/* Adds the files and lines that have been found since, and warns if the program seems to report no calls. */
void traced_calls_round(struct traced_calls *calls, int64_t time_ns);

/* Call it when the sampler has finished its names. */
void traced_calls_close(struct traced_calls *calls);

#endif
