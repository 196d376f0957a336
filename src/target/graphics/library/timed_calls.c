#include "target/graphics/library/timed_calls.h"

#include "target/graphics/library/named_objects.h"

#include <inttypes.h>
#include <stdio.h>

#define MUCH_BYTES (1 << 20)

struct graphics_services services;

void timed_call_report(struct timed_call call, struct wire_graphics_call *facts)
{
    facts->start_ticks = call.start_ticks;
    if (services.wanted & WIRE_WANTS_GRAPHICS_CALLS)
        services.send(WIRE_GRAPHICS_CALL, call.name, facts, sizeof *facts);
}

void timed_call_end(struct timed_call call)
{
    if (timed_call_is_slow(call))
        timed_call_report(call, &(struct wire_graphics_call){0});
}

static uint32_t if_known(int32_t length)
{
    return length > 0 ? (uint32_t)length : 0;
}

void timed_call_end_on_image(struct timed_call call, struct extent extent, int64_t bytes)
{
    if (bytes >= MUCH_BYTES || timed_call_is_slow(call))
        timed_call_report(
            call, &(struct wire_graphics_call){
                      .bytes = bytes > 0 ? (uint64_t)bytes : 0,
                      .extent = {if_known(extent.width), if_known(extent.height), if_known(extent.depth)},
                      .object = WIRE_IMAGE});
}

void timed_call_end_on_buffer(struct timed_call call, int64_t bytes)
{
    if (bytes >= MUCH_BYTES || timed_call_is_slow(call))
        timed_call_report(call, &(struct wire_graphics_call){.bytes = bytes > 0 ? (uint64_t)bytes : 0,
                                                             .object = WIRE_BUFFER});
}

void timed_call_end_on_fence(struct timed_call call, uintptr_t owner, uint64_t fence)
{
    if (!timed_call_is_slow(call))
        return;
    struct wire_graphics_call facts = {.object = WIRE_FENCE};
    named_objects_describe(owner, fence, &facts);
    facts.serial = 0;
    if (fence && !*facts.object_name)
        snprintf(facts.object_name, sizeof facts.object_name, "%#" PRIx64, fence);
    timed_call_report(call, &facts);
}
