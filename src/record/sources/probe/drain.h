/* Follows every stream in the arena from its first event to its end, and gives slots and chunks back. */
#ifndef JUDDER_RECORD_SOURCES_PROBE_DRAIN_H
#define JUDDER_RECORD_SOURCES_PROBE_DRAIN_H

#include "record/sources/sampler/sampled.h"
#include "record/timebase.h"
#include "wire/arena.h"

struct drain;

/* `sampled` may be NULL. */
struct drain *drain_open(struct wire_arena *arena, struct timebase *timebase, struct writer *writer,
                         struct sampled *sampled);

/* Between rounds. The functions that advance, announce and close then cover this arena too. */
void drain_add_arena(struct drain *drain, struct wire_arena *arena);

/* Call it before the first round, with what the arena's header asks for. Any flag needs `sampled`. */
void drain_apply_record_flags(struct drain *drain, struct wire_wishes record_flags);
struct traced_calls;
void drain_trace_calls(struct drain *drain, struct traced_calls *calls);
struct graphics;
void drain_take_graphics(struct drain *drain, struct graphics *graphics);
void drain_follow_agent(struct drain *drain, struct agent_reader *agent);

/* Advances the timebase and takes every event before that moment. Returns how many words those were. */
uint64_t drain_round(struct drain *drain);

/* Call before flushing the writer. */
void drain_announce(struct drain *drain);

/* Takes what is left, and ends whatever is still open as unfinished. */
void drain_close(struct drain *drain);

/* Whether some program so far, or every one, has run without the preloaded libraries. */
bool drain_lacks_hooks(const struct drain *drain);

#endif
