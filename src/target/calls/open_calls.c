#include "target/calls/open_calls.h"

#include <signal.h>

void calls_find_signal_stack(struct calls *calls)
{
    stack_t stack = {0};
    sigaltstack(NULL, &stack);
    calls->signal_stack = (uintptr_t)stack.ss_sp;
    calls->signal_stack_bytes = stack.ss_size;
}

/* Zones must nest. So one of the program's that outlives the call begins again after it, and one that ended
 * inside the call lasts until then. */
static void end_innermost(struct stream *stream, bool do_zones_outlive, uint64_t ticks)
{
    const struct call *call = &stream->open_calls[stream->call_count - 1];
    uint32_t inside = call->depth + call->is_zone;
    uint32_t outliving_end = do_zones_outlive ? stream->depth : 0, floor = stream->floor;
    if (call->is_zone || !do_zones_outlive) {
        while (do_zones_outlive && stream->depth > inside && judder_stream_is_live(stream))
            judder_stream_end_zone(stream, WIRE_MOVE_OUT, ticks);
        while (stream->depth > call->depth - call->ends_due)
            end_zone(stream, ticks);
        for (uint32_t at = inside; at < outliving_end; at++) {
            if (at >= floor && judder_stream_is_live(stream))
                begin_zone(stream, at < WIRE_MAX_DEPTH ? stream->open_zones[at] : WIRE_OVERFLOW_NAME, ticks);
            else
                begin_unrecorded_zone(stream);
        }
    }
    forget_innermost_call(stream);
}

/* A call that was left takes its zones with it, as those of a block that longjmp() skips never end. */
static void end_down_to(struct stream *stream, uint32_t count, bool do_zones_outlive, uint64_t ticks)
{
    while (stream->call_count > count)
        end_innermost(stream, do_zones_outlive, ticks ? ticks : (ticks = wire_ticks(stream->use_counter)));
}

static uint32_t count_from(const struct stream *stream, uintptr_t frame, bool is_now)
{
    const struct calls *calls = stream->calls;
    uint32_t count = stream->call_count;
    for (; count; count--) {
        const struct call *call = &stream->open_calls[count - 1];
        if (height_of(calls, call->frame) >= height_of(calls, frame) &&
            !(is_now && call->frame > frame && is_overwritten(call, frame)))
            break;
    }
    return count;
}

static void end_deeper(struct stream *stream, uintptr_t frame, bool is_now, uint64_t ticks)
{
    if (count_from(stream, frame, is_now) == stream->call_count)
        return;
    calls_find_signal_stack(stream->calls);
    end_down_to(stream, count_from(stream, frame, is_now), false, ticks);
}

void calls_end_those_below(struct stream *stream, uintptr_t stack_pointer)
{
    end_deeper(stream, stack_pointer + 1, false, 0);
}

void calls_end_those_left(struct stream *stream, const struct call *entry, bool is_now, uint64_t ticks)
{
    end_deeper(stream, entry->frame, is_now, ticks);
    const struct call *open = stream->open_calls;
    uint32_t at = stream->call_count;
    while (at && open[at - 1].frame == entry->frame)
        at--;
    if (at == stream->call_count)
        return;
    /* A function's own code enters it once, and again only where it was inlined into itself. */
    const struct call *host = &open[at];
    if (host->call_site != entry->call_site ||
        (entry->is_in_own_code && (host->function != entry->function || host->origin == entry->origin))) {
        end_down_to(stream, at, false, ticks);
        return;
    }
    while (at < stream->call_count && open[at].origin != entry->origin)
        at++;
    end_down_to(stream, at, true, ticks);
}

void calls_take_exit(struct stream *stream, const struct call *exit, uint64_t ticks)
{
    for (uint32_t at = stream->call_count; at--;) {
        const struct call *call = &stream->open_calls[at];
        if (call->function != exit->function ||
            (call->is_guessed ? call->call_site != exit->call_site : call->frame < exit->frame))
            continue;
        end_down_to(stream, count_from(stream, call->frame, false), false, ticks);
        end_down_to(stream, at, true, ticks);
        return;
    }
}

bool judder_calls_put_off_end(struct stream *stream)
{
    struct call *outermost = NULL;
    uint32_t depth = stream->depth;
    for (uint32_t at = stream->call_count; at--;) {
        struct call *call = &stream->open_calls[at];
        if (depth > call->depth + call->is_zone && (call->is_zone || !outermost))
            break;
        if (call->is_zone) {
            outermost = call;
            depth = call->depth - call->ends_due;
        }
    }
    if (outermost && depth)
        outermost->ends_due += outermost->ends_due < UINT8_MAX;
    else if (outermost && judder_stream_is_live(stream))
        judder_stream_write(stream, WIRE_STRAY_END, 0, wire_ticks(stream->use_counter), NULL, 0, NULL, 0);
    return outermost;
}
