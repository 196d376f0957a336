/* One process image's part in one recording: its view of the arena, and what it takes from there. */
#ifndef JUDDER_PROBE_SESSION_H
#define JUDDER_PROBE_SESSION_H

#include "wire/arena.h"

#include <judder.h>

/* The preloaded copy outranks the rest: it matches the recorder and is never unloaded. */
#ifndef JUDDER_PROBE_RANK
#define JUDDER_PROBE_RANK 1
#endif

/* Never changed or freed, nor is its arena unmapped: a thread may be preempted while it uses one, for any
 * length of time. */
struct session {
    struct wire_arena *arena;
    uint64_t epoch; /* in the high half; says for which arena a site's cached id holds */
    uint64_t pid_namespace;
    uint32_t image;
    uint32_t program_name;
    int32_t pid;
    bool use_counter;
    bool lossless;
    bool joined_late; /* zones may have begun unseen */
    bool is_forked;
    struct wire_wishes wishes;
};

/* These return NULL when there is no live recording to join. */
struct session *judder_session_from_environment(void);
struct session *judder_session_from_file(int fd, uint64_t offset);
struct session *judder_session_after_fork(const struct session *parents);

/* Maps the chunks' pages now, so that no zone pays for a page fault. */
void judder_session_prefault(const struct session *session);

/* Returns a filled-in slot for the caller to publish, or NULL if none is free. */
struct wire_slot *judder_session_take_slot(const struct session *session, enum wire_slot_kind kind);

/* Returns a chunk's number, or 0 if none of that size is free. */
uint32_t judder_session_take_chunk(const struct session *session, bool large);

#endif
