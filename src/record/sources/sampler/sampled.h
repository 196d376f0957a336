/* Writes what the sampler finds into the capture, and gives each thread one track whoever reports on it. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_SAMPLED_H
#define JUDDER_RECORD_SOURCES_SAMPLER_SAMPLED_H

#include "capture/write/series_writer.h"
#include "record/runtimes/agent_reader.h"
#include "record/sources/sampler/sampler.h"
#include "record/thread_tracks.h"

struct sampled;

/* `origin_ns` is the start of the capture on CLOCK_MONOTONIC. The times below count from it. */
struct sampled *sampled_open(struct sampler *sampler, const struct sampler_reach *reach,
                             struct writer *writer, int64_t origin_ns);

/* Writes the entries that end by `limit_ns`, up to which all pauses must be known. */
void sampled_round(struct sampled *sampled, int64_t limit_ns);

/* Call it before flushing the writer. */
void sampled_flush(struct sampled *sampled);

/* Writes all that a stopped sampler has. */
void sampled_finish(struct sampled *sampled, int64_t end_ns);

/* These three take NULL. */
uint64_t sampled_count(const struct sampled *sampled);
uint64_t sampled_activity(const struct sampled *sampled); /* grows with every sample and every new wait */
void sampled_free(struct sampled *sampled);

/* For the series that a program reports itself, which share the sampler's stacks. */
struct sampler *sampled_sampler(const struct sampled *sampled);
struct series_writer *sampled_series_writer(struct sampled *sampled);
uint32_t sampled_add_series(struct sampled *sampled, const char *name, const char *unit, struct series flags);

/* All that it has told of so far. */
const struct thread_tracks *sampled_threads(const struct sampled *sampled);

/* Writes the stacks that the sampler has by now. */
void sampled_collect(struct sampled *sampled);

/* Writes the parts of an entry that lie outside its process's pauses. */
void sampled_write_entry(struct sampled *sampled, uint32_t series, uint32_t process, struct entry entry,
                         int64_t end_ns);

/* These four serve a runtime's agents. Call the first before any round: the sampler's entries then wait for
 * what the agents tell. */
void sampled_follow_agent(struct sampled *sampled, struct agent_reader *agent);
void sampled_leave_to_agent(struct sampled *sampled, uint32_t track, bool is_left);
void sampled_write_sample(struct sampled *sampled, uint32_t process, struct entry entry);

/* The system's shorter name then no longer counts. */
void sampled_name_track(struct sampled *sampled, uint32_t track, uint32_t name);

/* Each of the rest takes NULL for `sampled`, and gives 0 for a thread that the sampler never saw. */

/* The thread's process as tracks name it: always odd, to leave room for processes that only the probe
 * reports. */
uint32_t sampled_process(struct sampled *sampled, struct inner_thread thread, int64_t time_ns);
uint32_t sampled_track(struct sampled *sampled, pid_t tid, int64_t time_ns);
uint32_t sampled_inner_track(struct sampled *sampled, struct inner_thread thread, int64_t time_ns);

/* The track of one of the process's fibers, for its marks. `address` is the runtime's name for it. */
uint32_t sampled_fiber_track(struct sampled *sampled, pid_t pid, uint64_t address, int64_t time_ns);

/* Takes over naming the track, and keeps it from ending until it is released. A track is claimed only once.
 */
uint32_t sampled_claim_track(struct sampled *sampled, struct inner_thread thread, int64_t time_ns);

/* Returns whether the track was a claimed one. */
bool sampled_release_track(struct sampled *sampled, uint32_t track);

#define ALL_PROCESSES UINT32_MAX
void sampled_set_paused(struct sampled *sampled, uint32_t process, bool is_paused, int64_t time_ns);

#endif
