/* All of V8's code keeps frame pointers, but a sample may fall in a prologue, an epilogue or a stub without a
 * frame. The frame pointer is then a caller's. Where in doubt, the innermost function is left out, since the
 * rest is still true. */
#include "record/runtimes/v8/frames.h"

#include "record/runtimes/v8/tables.h"

enum {
    RETURN_REACH_WORDS = 4,
    OFFSET_REGISTER = 9, /* the interpreter's */
    BYTECODE_REGISTER = DWARF_R12,
};

struct inquiry {
    struct v8_code_cache *cache;
    const struct v8_frame *frame;
    uint64_t sp, fp;
    struct v8_closure closure;
    struct v8_activations found;
};

/* 0 for what is not on the stack. */
static uint64_t stack_word(const struct inquiry *inquiry, uint64_t address)
{
    uint64_t word;
    return address >= inquiry->sp && state_read_stack(inquiry->frame->state, address, &word) == STEP_OK ? word
                                                                                                        : 0;
}

static uint64_t slot(const struct inquiry *inquiry, int offset)
{
    return stack_word(inquiry, inquiry->fp + (uint64_t)offset);
}

static bool add(struct inquiry *inquiry, struct v8_known_code *known, struct v8_spot spot)
{
    inquiry->found.each[inquiry->found.count++] = (struct v8_activation){known, spot};
    return true;
}

static bool add_without_line(struct inquiry *inquiry, struct v8_known_code *known)
{
    return add(inquiry, known, (struct v8_spot){.offset = V8_UNKNOWN_OFFSET});
}

static bool is_function(const struct v8_known_code *known)
{
    return known && (known->code.kind == V8_CODE_BASELINE || known->code.kind == V8_CODE_OPTIMIZED);
}

static bool owns_frame(const struct inquiry *inquiry, const struct v8_code *code, uint64_t address)
{
    if (code->kind == V8_CODE_OPTIMIZED)
        return !spans_find(&code->frameless, address - code->start);
    struct cursor lengths = cursor_over(&code->positions);
    return address - code->start >= cursor_get(&lengths) ||
           (inquiry->frame->state->after_call && slot(inquiry, V8_FRAME_BYTECODE) == code->function.bytecode);
}

/* Code that was first read after the sample might have replaced what ran then. */
static bool was_there(const struct inquiry *inquiry, const struct v8_known_code *known)
{
    return known->read_ns <= inquiry->frame->time_ns;
}

/* For a closure that does not lead to the code, which may be because it has moved. */
static bool can_do_without_closure(const struct inquiry *inquiry, const struct v8_known_code *known)
{
    return !inquiry->closure.is_fresh && was_there(inquiry, known);
}

static bool is_builtin(const struct inquiry *inquiry, uint64_t address)
{
    struct module_location place = address_space_locate(inquiry->frame->space, address);
    return place.module == inquiry->frame->module->id &&
           v8_native_at(inquiry->cache->heap.layout, place.address) == V8_BUILTIN;
}

/* Compiled code that has called something without a frame has its return address near the top. */
static bool add_compiled_owner(struct inquiry *inquiry)
{
    for (uint64_t i = 0; i < RETURN_REACH_WORDS; i++) {
        uint64_t at = inquiry->sp + i * V8_WORD;
        uint64_t address = at < inquiry->fp + V8_FRAME_FUNCTION ? stack_word(inquiry, at) : 0;
        const struct code_region *region =
            address ? address_space_region_at(inquiry->frame->space, address) : NULL;
        struct v8_known_code *known =
            region && region->module->kind == MODULE_JIT
                ? v8_find_machine_code(inquiry->cache, address - 1, &inquiry->closure)
                : NULL;
        if (is_function(known) && owns_frame(inquiry, &known->code, address) &&
            v8_closure_runs(inquiry->cache, &inquiry->closure, known))
            return add(inquiry, known, (struct v8_spot){(int32_t)(address - known->code.start), true});
    }
    return false;
}

static bool is_in_handler(const struct inquiry *inquiry)
{
    const struct unwind_state *state = inquiry->frame->state;
    return !state->after_call && state_knows(state, BYTECODE_REGISTER) &&
           state->registers[BYTECODE_REGISTER] == slot(inquiry, V8_FRAME_BYTECODE);
}

/* The interpreter saves its offset only before a call. It counts from the bytecode's tagged address. */
static bool add_interpreted(struct inquiry *inquiry, struct v8_known_code *known)
{
    uint64_t saved = slot(inquiry, V8_FRAME_OFFSET);
    uint64_t first = (uint64_t)inquiry->cache->heap.layout->bytecode_start - 1;
    if (!saved || !v8_is_integer(saved)) /* a baseline frame */
        return add_without_line(inquiry, known);
    uint64_t offset = inquiry->frame->state->registers[OFFSET_REGISTER] - first;
    if (!is_in_handler(inquiry) || offset >= known->code.end)
        offset = (uint64_t)v8_integer(saved) - first;
    return offset + 1 <= known->code.end ? add(inquiry, known, (struct v8_spot){.offset = (int32_t)offset})
                                         : add_without_line(inquiry, known);
}

/* Where built-in code that owns the frame makes a call, as linked, or 0. */
static uint64_t own_call(const struct inquiry *inquiry)
{
    const struct v8_frame *frame = inquiry->frame;
    return frame->state->after_call && !frame->is_compiled &&
                   !is_builtin(inquiry, stack_word(inquiry, inquiry->sp))
               ? address_space_locate(frame->space, frame->state->registers[DWARF_RIP]).address
               : 0;
}

/* Other kinds of frame may have any bytecode left over in its slot. */
static bool add_uncompiled_owner(struct inquiry *inquiry)
{
    struct v8_code_cache *cache = inquiry->cache;
    uint64_t bytecode = slot(inquiry, V8_FRAME_BYTECODE);
    bool is_known_builtin = map_get(&cache->builtins, inquiry->closure.address) ||
                            (inquiry->closure.is_fresh && map_get(&cache->builtins, inquiry->closure.shared));
    struct v8_known_code *builtin = is_known_builtin ? v8_find_builtin(cache, &inquiry->closure) : NULL;
    struct v8_known_code *known = builtin ? NULL : v8_find_bytecode(cache, bytecode, &inquiry->closure);
    if (known && v8_closure_runs(cache, &inquiry->closure, known))
        return add_interpreted(inquiry, known);

    uint64_t call = own_call(inquiry);
    if (call && map_get(&cache->nameless_calls, call))
        return true;
    builtin = builtin ?: v8_find_builtin(cache, &inquiry->closure);
    if (builtin && *builtin->code.function.name)
        return add_without_line(inquiry, builtin);
    /* One without a name is young, so it may have taken the place of the frame's closure. */
    if (builtin && call && inquiry->closure.is_fresh)
        map_put(&cache->nameless_calls, call, 1);
    if (builtin)
        return inquiry->closure.is_fresh || !v8_is(cache->heap, bytecode, cache->heap.layout->types.bytecode);
    return known && can_do_without_closure(inquiry, known) &&
           (inquiry->frame->state->after_call || is_in_handler(inquiry)) && add_interpreted(inquiry, known);
}

/* `callee` is the function without a frame that is running, if any. */
static bool add_owner(struct inquiry *inquiry, struct v8_known_code *callee)
{
    uint64_t context = slot(inquiry, V8_FRAME_CONTEXT), top = stack_word(inquiry, inquiry->sp);
    bool is_direct_caller = !v8_is_object(context) || add_compiled_owner(inquiry);
    if (!is_direct_caller) {
        bool is_half_built =
            !inquiry->frame->state->after_call && inquiry->sp > inquiry->fp + V8_FRAME_OFFSET;
        if (!add_uncompiled_owner(inquiry))
            return is_half_built;
        is_direct_caller =
            is_builtin(inquiry, top == inquiry->fp ? stack_word(inquiry, inquiry->sp + V8_WORD) : top);
    }
    if (callee && is_direct_caller && was_there(inquiry, callee))
        add_without_line(inquiry, callee);
    return true;
}

static enum v8_verdict read_compiled(struct inquiry *inquiry)
{
    const struct unwind_state *state = inquiry->frame->state;
    uint64_t context = slot(inquiry, V8_FRAME_CONTEXT), address = state->registers[DWARF_RIP];
    if (context && context == (uint64_t)inquiry->cache->heap.layout->wasm_frame << 1)
        return V8_FRAME_FOREIGN;
    struct v8_known_code *known =
        v8_find_machine_code(inquiry->cache, state_code_address(state), &inquiry->closure);
    if (!known && (!v8_is_object(context) || !v8_is_object(inquiry->closure.address)))
        return V8_FRAME_FOREIGN;
    if (!known && state->after_call)
        return V8_FRAME_MISSED;
    bool is_read;
    if (known && known->code.kind == V8_CODE_REGEXP)
        is_read = add_without_line(inquiry, known);
    else if (is_function(known) && owns_frame(inquiry, &known->code, address))
        is_read =
            (v8_closure_runs(inquiry->cache, &inquiry->closure, known) ||
             can_do_without_closure(inquiry, known)) &&
            add(inquiry, known, (struct v8_spot){(int32_t)(address - known->code.start), state->after_call});
    else
        is_read = add_owner(inquiry, is_function(known) ? known : NULL);
    return is_read ? V8_FRAME_READ : V8_FRAME_MISSED;
}

struct v8_activations v8_frame_read(struct v8_code_cache *cache, const struct v8_frame *frame)
{
    struct inquiry inquiry = {cache, frame, frame->state->registers[DWARF_RSP],
                              .fp = frame->state->registers[DWARF_RBP]};
    inquiry.closure = v8_closure_at(frame->closures, slot(&inquiry, V8_FRAME_FUNCTION), frame->time_ns);
    if (frame->is_compiled)
        inquiry.found.verdict = read_compiled(&inquiry);
    else if (!add_owner(&inquiry, NULL))
        inquiry.found.verdict = V8_FRAME_MISSED;
    return inquiry.found;
}
