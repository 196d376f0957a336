/* What the two halves of the writer share. */
#ifndef JUDDER_CAPTURE_WRITER_STATE_H
#define JUDDER_CAPTURE_WRITER_STATE_H

#include "base/intern.h"
#include "capture/writer.h"
#include "capture/zone_encoder.h"
#include "capture/zone_sieve.h"

struct pending_records {
    byte_array bytes;
    struct block summary;
    int64_t previous_ns;
};

struct track_state {
    struct track track;
    struct zone_encoder *zones; /* from its first zone to its end */
    struct zone_sieve sieve;
    bool is_listed;
};

struct writer {
    int fd;
    writer_sink *sink;
    void *sink_context;
    char *path;
    int error;
    int64_t step_ns;
    ZSTD_CCtx *compressor;
    byte_array output, payload, scratch;
    struct intern strings, sites;
    ARRAY(struct track_state) tracks; /* by id */
    u32_array listed_tracks;          /* those that have had zones since the flush before last */
    struct pending_records pending[BLOCK_TYPES];
    bool is_sifting;
    struct sifting sifting;
    struct writer_totals totals;
    int64_t pause_ns, resume_ns; /* the latest of writer_set_paused() */
};

void writer_emit_block(struct writer *writer, struct block block);
void writer_emit_records(struct writer *writer, enum block_type first, enum block_type last);
void writer_flush_zones(struct writer *writer, int64_t time_ns);

/* Returns the end, which is no earlier than its last zone's. */
int64_t writer_end_zones(struct writer *writer, uint32_t track, int64_t end_ns);
void track_free_zones(struct track_state *state);

#endif
