/* Lets other threads encode and compress the zones of some tracks, while one thread owns the writer.
 *
 * The owner lends tracks, waits while each is filled through one shard, and takes them back. Meanwhile nobody
 * may change the writer in any other way. */
#ifndef JUDDER_CAPTURE_WRITE_WRITER_SHARD_H
#define JUDDER_CAPTURE_WRITE_WRITER_SHARD_H

#include "capture/write/writer.h"

/* What one thread needs for that work. */
struct writer_shard;

struct writer_shard *writer_shard_new(struct writer *writer);
void writer_shard_free(struct writer_shard *shard);

/* The owner's, which takes any track, lent or not. */
struct writer_shard *writer_own_shard(struct writer *writer);

/* Returns false if the track is lent already. */
bool writer_lend_track(struct writer *writer, uint32_t track);

/* Appends the blocks that were finished meanwhile, after every definition and gap so far. */
void writer_take_back_track(struct writer *writer, uint32_t track);

/* As writer_zones() and writer_cut_zones(). A shard may also call writer_innermost_site(). */
void writer_shard_zones(struct writer_shard *shard, uint32_t track, const uint32_t *operations,
                        const int64_t *steps, size_t count);
void writer_shard_cut_zones(struct writer_shard *shard, uint32_t track, size_t keep, int64_t time_ns);

/* Quicker, for operations below 65,535. Deltas count from the event before, the first from `step`. */
void writer_shard_short_zones(struct writer_shard *shard, uint32_t track, int64_t step,
                              const uint16_t *operations, const uint16_t *deltas, size_t count);

/* Ends the innermost zone. While sifting, one that has only just begun leaves no trace. */
void writer_shard_withdraw_zone(struct writer_shard *shard, uint32_t track, int64_t time_ns);

/* How many of the track's events the next flush must compress, unless a shard finishes their block. */
size_t writer_pending_zone_events(const struct writer *writer, uint32_t track);
void writer_shard_finish_block(struct writer_shard *shard, uint32_t track);

#endif
