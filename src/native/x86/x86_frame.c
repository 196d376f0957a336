#include "native/x86/x86_frame.h"

#include "native/x86/x86_decode.h"

enum {
    MAX_FUNCTION_BYTES = 256 * 1024,
    MAX_WIDENINGS = 3, /* a depth that changes more often does so in a loop */
};

static const struct frame_depth unknown = {0, DEPTH_UNBOUNDED};

/* What holds before an instruction, over all the ways to it. Zeroed, rbp is no frame pointer. */
struct state {
    struct frame_depth depth;
    uint32_t r11_depth; /* 0: unknown */
    bool has_frame, has_compared;
};

struct place {
    struct state state;
    uint8_t length, widenings;
    bool is_reached;
};

struct reading {
    const uint8_t *code;
    uint32_t length;
    struct place *places; /* by offset */
    u32_array pending;
    struct state at_switches, at_calls;
};

static bool is_same_depth(struct frame_depth a, struct frame_depth b)
{
    return a.least == b.least && a.most == b.most;
}

/* A way without a frame meets one with it only by running on after a call that never returns. */
static bool join(struct state *into, struct state other)
{
    if (!other.has_frame)
        return false;
    struct state old = *into;
    if (old.has_frame) {
        other.depth.least = MIN(old.depth.least, other.depth.least);
        other.depth.most = MAX(old.depth.most, other.depth.most);
        other.r11_depth = old.r11_depth == other.r11_depth ? old.r11_depth : 0;
        other.has_compared &= old.has_compared;
    }
    *into = other;
    return !old.has_frame || !is_same_depth(old.depth, other.depth) || old.r11_depth != other.r11_depth ||
           old.has_compared != other.has_compared;
}

static void reach(struct reading *reading, uint64_t offset, struct state state)
{
    if (offset >= reading->length)
        return;
    struct place *place = &reading->places[offset];
    struct state old = place->state;
    if (!join(&place->state, state) && place->is_reached)
        return;
    if (old.has_frame && ++place->widenings > MAX_WIDENINGS) {
        struct frame_depth *depth = &place->state.depth;
        *depth = (struct frame_depth){depth->least < old.depth.least ? 0 : depth->least,
                                      depth->most > old.depth.most ? DEPTH_UNBOUNDED : depth->most};
    }
    place->is_reached = true;
    array_push(&reading->pending, (uint32_t)offset);
}

static struct frame_depth deepened(struct frame_depth depth, int64_t by_least, int64_t by_most)
{
    int64_t least = depth.least + by_least, most = depth.most + by_most;
    if (least >= DEPTH_UNBOUNDED || (most < 0 && depth.most != DEPTH_UNBOUNDED))
        return unknown;
    return (struct frame_depth){(uint32_t)MAX(least, 0), depth.most == DEPTH_UNBOUNDED
                                                             ? DEPTH_UNBOUNDED
                                                             : (uint32_t)MIN(most, DEPTH_UNBOUNDED)};
}

static struct frame_depth depth_of(const struct state *state, enum x86_stack_register name)
{
    if (name == X86_RSP)
        return state->depth;
    if (name == X86_RBP)
        return (struct frame_depth){0, 0};
    return name == X86_R11 && state->r11_depth ? (struct frame_depth){state->r11_depth, state->r11_depth}
                                               : unknown;
}

static bool sets_up_frame(struct x86_stack_effect effect)
{
    return effect.action == X86_STACK_ASSIGN && effect.target == X86_RBP && effect.source == X86_RSP &&
           effect.amount >= 0;
}

static struct state after(struct state state, struct x86_stack_effect effect)
{
    state.has_compared = effect.action == X86_STACK_COMPARE;
    if (effect.action != X86_STACK_ASSIGN && effect.action != X86_STACK_LOWER)
        return state;
    if (effect.target == X86_RBP)
        return (struct state){{(uint32_t)effect.amount, (uint32_t)effect.amount},
                              .has_frame = sets_up_frame(effect)};
    struct frame_depth depth = depth_of(&state, effect.source);
    if (effect.action == X86_STACK_LOWER)
        depth = deepened(depth, 0, effect.amount ? effect.amount : DEPTH_UNBOUNDED);
    else if (!is_same_depth(depth, unknown))
        depth = deepened(depth, -effect.amount, -effect.amount);
    if (effect.target == X86_RSP)
        state.depth = depth;
    else
        state.r11_depth = depth.least == depth.most ? depth.least : 0;
    return state;
}

static void follow(struct reading *reading, uint32_t at)
{
    struct x86_instruction instruction = x86_decode(reading->code + at, reading->length - at, at);
    struct state state = reading->places[at].state;
    reading->places[at].length = (uint8_t)instruction.length;
    if (!instruction.length || instruction.action == X86_RETURN)
        return;
    if (instruction.action != X86_JUMP) {
        if (instruction.action == X86_CALL) {
            state.r11_depth = 0;
            join(&reading->at_calls, state);
        } else {
            state = after(state, x86_decode_stack_effect(reading->code + at, instruction.length));
        }
        reach(reading, at + instruction.length, state);
        return;
    }

    /* A loop that probes each page of a large frame ends when rsp has come down to r11. */
    bool ends_probing = state.has_compared && state.r11_depth && instruction.value < at;
    state.has_compared = false;
    if (instruction.operand == X86_DIRECT)
        reach(reading, instruction.value, state);
    else
        join(&reading->at_switches, state);
    if (ends_probing)
        state.depth = depth_of(&state, X86_R11);
    if (instruction.is_conditional)
        reach(reading, at + instruction.length, state);
}

static void follow_pending(struct reading *reading)
{
    while (reading->pending.count)
        follow(reading, reading->pending.items[--reading->pending.count]);
}

/* No jump names a switch's cases, nor the landing pads at which calls come back with an exception. */
static void follow_unnamed(struct reading *reading)
{
    for (uint32_t at = 0, length = 1; length && at < reading->length; at += length) {
        length = reading->places[at].length;
        if (reading->places[at].is_reached)
            continue;
        struct x86_instruction instruction = x86_decode(reading->code + at, reading->length - at, at);
        length = (uint32_t)instruction.length;
        if (instruction.action == X86_NOP || instruction.action == X86_TRAP)
            continue;
        reach(reading, at, reading->at_switches.has_frame ? reading->at_switches : reading->at_calls);
        follow_pending(reading);
    }
}

frame_depths x86_frame_read(const uint8_t *code, size_t length)
{
    frame_depths depths = {0};
    if (!length || length > MAX_FUNCTION_BYTES)
        return depths;
    struct reading reading = {code, (uint32_t)length, .places = memory_zeroed(length, sizeof(struct place))};
    reach(&reading, 0, (struct state){0});
    follow_pending(&reading);
    follow_unnamed(&reading);

    struct frame_depth last = unknown;
    for (uint32_t at = 0, end = 0; at < length; at++) {
        const struct place *place = &reading.places[at];
        if (!place->is_reached && at < end)
            continue;
        end = at + place->length;
        struct frame_depth depth = place->state.has_frame ? place->state.depth : unknown;
        if (!is_same_depth(depth, last))
            array_push(&depths, (struct depth_change){at, depth});
        last = depth;
    }
    array_free(&reading.pending);
    free(reading.places);
    return depths;
}

struct frame_depth frame_depth_at(const frame_depths *depths, uint64_t offset)
{
    size_t low = 0, high = depths->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (depths->items[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? depths->items[low - 1].depth : unknown;
}

size_t x86_frame_set_up_end(const uint8_t *code, size_t length)
{
    for (size_t at = 0, step = 1; step && at < length; at += step) {
        step = x86_decode(code + at, length - at, at).length;
        if (sets_up_frame(x86_decode_stack_effect(code + at, step)))
            return at + step;
    }
    return SIZE_MAX;
}
