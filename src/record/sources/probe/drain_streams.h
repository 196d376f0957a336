/* The drain's work on single streams: finding their slots, following their chunks, and giving both back. */
#ifndef JUDDER_RECORD_SOURCES_PROBE_DRAIN_STREAMS_H
#define JUDDER_RECORD_SOURCES_PROBE_DRAIN_STREAMS_H

#include "record/sources/probe/decoder.h"
#include "record/sources/probe/shard_pool.h"

struct stream_reader {
    struct stream_state state;
    uint32_t slot;
    int64_t tid;
    uint32_t chunk, at;
    bool skips_chunk; /* it held garbage, so its later words cannot be told apart */
    bool is_broken;   /* the chain itself is garbage */
    bool has_ended, is_shared, is_lent;
    enum decoded progress;     /* of the latest reading, in which garbage is passed over */
    struct wire_losses losses; /* as that began */
    uint32_t given_name;
    uint64_t system_name[2];
    int64_t active_ns; /* the last round in which it had events */
    int64_t name_polled_ns;
};

struct drain {
    struct wire_arena *arena;
    struct drain *next; /* of another arena, which takes its rounds with this one */
    struct timebase *timebase;
    struct writer *writer;
    struct process_tracks processes;
    struct decoder decoder;
    struct async_spans async;
    ARRAY(struct stream_reader *) streams, busy;
    struct shard_pool *pool; /* NULL until it is needed */
    uint64_t followed_slots[WIRE_SLOTS / 64];
    _Atomic uint64_t words; /* taken in this slice of the round */
    _Atomic bool is_chunk_followed[WIRE_CHUNKS + 1];
    /* enum wire_chunk_size: none was free before this round, and none has come back */
    _Atomic uint32_t exhausted;
    u32_array notices; /* the slots of this round's */
    uint64_t reported_without_slot;
    int64_t previous_round_ns;
    size_t next_name_poll;
    bool has_hooked_image, has_unhooked_image;
};

/* Notices are collected first and applied last: all streams of the image that one replaces were published
 * before it, so the scan in between finds them. A stream that starts after the decoder's limit waits for the
 * next round, since the sampler may not know its thread yet. */
void streams_scan_slots(struct drain *drain, u32_array *notices);
void streams_give_back_slot(struct drain *drain, uint32_t index);

/* Between these two, call streams_read() while the stream's progress is DECODED_PART. */
void streams_begin_reading(struct drain *drain, struct stream_reader *stream);
void streams_end_reading(struct drain *drain, struct stream_reader *stream);

/* Takes about `most_words`, or fewer. This alone may run in a shard, which stops at garbage. */
void streams_read(struct drain *drain, struct stream_reader *stream, uint64_t most_words);

/* Takes the records that a shard has left. */
void streams_catch_up(struct drain *drain, struct stream_reader *stream);

/* About how many words wait in the stream, due or not. */
uint64_t streams_backlog(struct drain *drain, const struct stream_reader *stream);

void streams_poll_names(struct drain *drain);
void streams_close(struct drain *drain, struct stream_reader *stream, bool is_abandoned);

#endif
