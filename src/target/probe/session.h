/* One process image's part in one recording: its view of the arena, and what it takes from there. */
#ifndef JUDDER_TARGET_PROBE_SESSION_H
#define JUDDER_TARGET_PROBE_SESSION_H

#include "target/probe/arena_view.h"
#include "target/probe/table.h"

#include <judder.h>

/* The preloaded copy outranks the rest: it matches the recorder and is never unloaded. */
#ifndef JUDDER_PROBE_RANK
#define JUDDER_PROBE_RANK 1
#endif

/* Never changed or freed, nor is its view: a thread may be preempted while it uses one, for any length of
 * time. */
struct session {
    struct wire_arena *arena; /* the header and the free bits; the rest is reached through `view` */
    struct arena_view *view;
    uint64_t epoch; /* in the high half; says for which arena a site's cached id holds */
    uint64_t pid_namespace;
    uint32_t image;
    int32_t pid;
    bool use_counter;
    bool lossless;
    bool joined_late; /* zones may have begun unseen */
    bool is_forked;
    struct wire_wishes record_flags;
    char program_name[256];
};

/* Most launched processes never write an event, and joining would be much of a short one's life. If that can
 * wait, this maps one page, by which a later join needs no descriptor. May change errno. */
void judder_session_join_or_put_off(const struct probe_table *(*join_now)(void));

/* That page, or NULL. */
struct wire_header *judder_session_kept_header(void);

/* These return NULL when there is no live recording to join, or no memory for it. */
struct session *judder_session_from_environment(void);
struct session *judder_session_from_file(int fd, uint64_t offset, bool *lacks_memory);
struct session *judder_session_after_fork(const struct session *parents);

/* Returns a filled-in slot for the caller to publish, or NULL if none can be had. */
struct wire_slot *judder_session_take_slot(const struct session *session, enum wire_slot_kind kind);

/* Comes before LATE_FUTEX is forbidden, and keeps the recorder from resting long from then on. */
void judder_session_stop_ringing(const struct session *session);

struct held_chunk {
    struct wire_chunk *chunk;
    uint32_t number;
};

/* Returns a chunk that is held in the view, or zeroes. Sets `lacks_memory` if a free one cannot be mapped. */
struct held_chunk judder_session_take_chunk(const struct session *session, bool large, bool *lacks_memory);

#endif
