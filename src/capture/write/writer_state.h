/* What the two halves of the writer share. */
#ifndef JUDDER_CAPTURE_WRITE_WRITER_STATE_H
#define JUDDER_CAPTURE_WRITE_WRITER_STATE_H

#include "base/intern.h"
#include "capture/codec/zone_encoder.h"
#include "capture/write/writer_shard.h"
#include "capture/write/zone_sieve.h"

struct pending_records {
    byte_array bytes;
    struct block summary;
    int64_t previous_ns;
};

struct track_state {
    struct track track;
    struct zone_encoder *zones; /* from its first zone to its end */
    struct zone_sieve sieve;
    byte_array finished; /* whole blocks, which wait while the track is lent */
    uint64_t finished_zones;
    bool is_listed, is_timed, is_lent;
    bool is_active; /* it has had zones since the last flush */
};

struct writer_shard {
    struct writer *writer;
    ZSTD_CCtx *compressor;
    byte_array payload;
    struct sifting sifting;
};

struct writer {
    int fd;
    writer_sink *sink;
    void *sink_context;
    char *path;
    int error;
    int64_t step_ns;
    struct writer_shard *own;
    byte_array output, payload;
    struct intern strings, sites;
    ARRAY(struct track_state) tracks; /* by id */
    u32_array listed_tracks;          /* those that have had zones since the flush before last */
    u32_array timed_tracks;
    struct pending_records pending[BLOCK_TYPES];
    bool is_sifting;
    site_rule_array rules;
    struct writer_totals totals;
    int64_t pause_ns, resume_ns; /* the latest of writer_set_paused() */
};

void writer_note_timed(struct writer *writer, uint32_t track);

/* These two empty `payload` and `blocks`. */
void seal_block(byte_array *to, struct block block, byte_array *payload);
void writer_emit_bytes(struct writer *writer, byte_array *blocks);

void writer_emit_records(struct writer *writer, enum block_type first, enum block_type last);
void writer_flush_zones(struct writer *writer, int64_t time_ns);

/* Returns the end, which is no earlier than its last zone's. */
int64_t writer_end_zones(struct writer *writer, uint32_t track, int64_t end_ns);
void track_free_zones(struct track_state *state);

#endif
