/* The steps of a round, which move events and samples from their sources into one capture: drain, take
 * samples, flush when that is due, and rest. The recorder and a program that profiles itself both take them.
 */
#ifndef JUDDER_RECORD_PIPELINE_H
#define JUDDER_RECORD_PIPELINE_H

#include "base/units.h"
#include "record/sources/probe/arena_host.h"
#include "record/sources/probe/drain.h"

#define QUIET_REST_NS (8 * MILLISECOND_NS)
#define FLUSH_INTERVAL_NS (40 * MILLISECOND_NS)

/* No event waits longer than this for its flush, which keeps a capture well within 100 ms of the program. */
#define POLLING_REST_NS (FLUSH_INTERVAL_NS + QUIET_REST_NS)

/* For a source whose every event would wake the recorder. Meanwhile only the capture's length is out of date.
 */
#define LONGEST_REST_NS (2 * POLLING_REST_NS)

struct pipeline {
    struct writer *writer;
    struct drain *drain; /* either of these may be NULL */
    struct sampled *sampled;
    struct agent_readers agents;
};

/* Joins a sampler and an arena to the pipeline's writer. `sampler` may be NULL, and `host` may have no arena.
 */
void pipeline_open(struct pipeline *pipeline, struct timebase *timebase, struct sampler *sampler,
                   const struct sampler_reach *reach, const struct arena_host *host);

/* Between rounds. */
void pipeline_add_arena(struct pipeline *pipeline, struct timebase *timebase, const struct arena_host *host);

/* Before any round, in a pipeline with a drain and a sampler that then stays in its place. */
void pipeline_add_agent(struct pipeline *pipeline, struct agent_reader *reader);

/* Advances the timebase and takes the probe's events up to its limit. Returns how many words those were. */
uint64_t pipeline_drain(const struct pipeline *pipeline, struct timebase *timebase);

/* Writes the samples up to `limit_ns`, up to which all pauses must be known. */
void pipeline_take_samples(const struct pipeline *pipeline, int64_t limit_ns);

/* Waits for all names, and writes all that a stopped sampler has. */
void pipeline_finish_samples(const struct pipeline *pipeline, int64_t end_ns);

/* Lets readers see all up to the watermark. */
int pipeline_flush(const struct pipeline *pipeline, int64_t watermark_ns);

/* How long to rest after draining `words`. A round counts as busy if it took as many as a busy program writes
 * in `busy_rest_ns`. */
int64_t pipeline_rest_ns(uint64_t words, int64_t busy_rest_ns);

/* The drain must have been closed, which writes its last events. */
void pipeline_free(struct pipeline *pipeline);

#endif
