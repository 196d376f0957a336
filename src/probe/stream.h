/* The writing end of one thread's or fiber's events. One thread uses it at a time. */
#ifndef JUDDER_PROBE_STREAM_H
#define JUDDER_PROBE_STREAM_H

#include "probe/session.h"

struct stream {
    /* All that a zone touches, in one cache line. */
    struct wire_chunk *chunk;
    uint32_t used, capacity;
    uint64_t last_ticks;
    uint64_t epoch;
    uint32_t
        generations[2]; /* by `use_counter`; equals the control page's only while a fast path is allowed */
    uint32_t depth;
    uint32_t floor; /* this many outer zones are open in the program but not in the recording */
    bool use_counter;

    struct session *session;
    struct wire_slot *slot;
    uint64_t chunk_taken_ticks;
    _Atomic uint64_t
        pause_ticks; /* the first pause that this stream has not reported, set by the pausing thread */
    bool is_dropping;
    uint32_t zones_kept;        /* while dropping: the depth to which the recorder's stack is still right */
    uint32_t returns_seen;      /* while dropping: the arena's count when the search last failed */
    uint64_t lost_resume_ticks; /* of a resume that was dropped, or 0 */
    uint32_t lost_resume_generation; /* any later pause makes it void */

    uint64_t fiber_serial; /* 0 for a thread */
    struct stream *next_made, *next_unused;
    unsigned exit_rounds;
    char given_name[256];
    uint32_t open_zones[WIRE_MAX_DEPTH]; /* names, for restating after a gap */
};

/* Every slow path starts here. Returns whether the process is being recorded and is not paused. */
bool judder_stream_sync(struct stream *stream);

/* The rest need the session that judder_stream_sync() found. They leave errno alone. */

/* Writes a record that has a body and perhaps a text after it, or counts it as dropped. */
bool judder_stream_write(struct stream *stream, enum wire_operation operation, uint32_t name, uint64_t ticks,
                         const void *body, size_t body_bytes, const char *text, size_t text_bytes);
void judder_stream_begin_zone(struct stream *stream, uint32_t name);
void judder_stream_end_zone(struct stream *stream, uint64_t ticks);

/* Tells the recorder the given name, and for the calling thread's own stream the system's. */
void judder_stream_publish_names(struct stream *stream);

void judder_stream_close(struct stream *stream);

#endif
