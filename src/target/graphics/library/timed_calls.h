/* Times a graphics call, and reports it if it was slow or is of note. All of these keep errno. */
#ifndef JUDDER_TARGET_GRAPHICS_LIBRARY_TIMED_CALLS_H
#define JUDDER_TARGET_GRAPHICS_LIBRARY_TIMED_CALLS_H

#include "target/graphics/library.h"
#include "wire/clock.h"
#include "wire/graphics.h"

/* A tenth of a millisecond, with a counter that runs at 2.5 GHz. */
#define SLOW_COUNTER_TICKS 250000
#define SLOW_NS 100000

struct extent {
    int32_t width, height, depth;
};

extern __attribute__((visibility("hidden"))) struct graphics_services services;

static inline struct timed_call timed_call_begin(const char *name)
{
    return (struct timed_call){name, wire_ticks(services.use_counter)};
}

static inline bool timed_call_is_slow(struct timed_call call)
{
    int64_t ticks = (int64_t)(wire_ticks(services.use_counter) - call.start_ticks);
    return __builtin_expect(ticks >= (services.use_counter ? SLOW_COUNTER_TICKS : SLOW_NS), 0);
}

/* Whatever its length. A call without a name only renames the object. */
void timed_call_report(struct timed_call call, struct wire_graphics_call *facts);

/* These report a call that was slow, or that moved much. Numbers below 1 are unknown. */
void timed_call_end(struct timed_call call);
void timed_call_end_on_image(struct timed_call call, struct extent extent, int64_t bytes);
void timed_call_end_on_buffer(struct timed_call call, int64_t bytes);
void timed_call_end_on_fence(struct timed_call call, uintptr_t owner, uint64_t fence);

#endif
