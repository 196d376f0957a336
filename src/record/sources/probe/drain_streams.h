/* The drain's work on single streams: finding their slots, following their chunks, and giving both back. */
#ifndef JUDDER_RECORD_DRAIN_STREAMS_H
#define JUDDER_RECORD_DRAIN_STREAMS_H

#include "record/decoder.h"

struct stream_reader {
    struct stream_state state;
    uint32_t slot;
    int64_t tid;
    uint32_t chunk, at;
    bool skips_chunk; /* it held garbage, so its later words cannot be told apart */
    bool is_broken;   /* the chain itself is garbage */
    bool is_caught_up, has_ended, is_shared;
    uint32_t given_name;
    uint64_t system_name[2];
    int64_t name_polled_ns;
};

struct drain {
    struct wire_arena *arena;
    struct timebase *timebase;
    struct writer *writer;
    struct roster roster;
    struct decoder decoder;
    struct async_spans async;
    ARRAY(struct stream_reader *) streams;
    uint64_t followed_slots[WIRE_SLOTS / 64];
    bool is_chunk_followed[WIRE_CHUNKS + 1];
    uint32_t exhausted; /* enum wire_chunk_size: none was free before this round, and none has come back */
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

/* Returns how many words it took. */
uint64_t streams_read(struct drain *drain, struct stream_reader *stream);
void streams_poll_names(struct drain *drain);
void streams_close(struct drain *drain, struct stream_reader *stream, bool is_abandoned);

#endif
