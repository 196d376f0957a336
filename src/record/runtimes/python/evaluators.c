#include "record/runtimes/python/evaluators.h"

#include "record/scripts/memory_blocks.h"

enum {
    INSTRUCTION_BYTES = 32 /* at most, with its inline cache */
};

/* Under an evaluator in a host without symbols, nothing tells whose code it is, and none of it has a name. */
enum run_part run_part_at(const struct evaluators *evaluators, struct run run, size_t at)
{
    const struct python_layout *layout = evaluators->host->layout;
    struct module_location place = run.frames[at].place;
    if (place.module != evaluators->host->module->id)
        return PART_FOREIGN;
    if (spans_find(&layout->evaluator, place.address))
        return PART_EVALUATOR;
    if (spans_find(&layout->collector, place.address))
        return PART_COLLECTOR;
    bool is_own =
        layout->own_code.count ? spans_find(&layout->own_code, place.address) != NULL : !run.is_outer;
    return is_own ? PART_INTERPRETER : PART_FOREIGN;
}

bool run_has(const struct evaluators *evaluators, struct run run, enum run_part part)
{
    for (size_t at = 0; at < run.count; at++)
        if (run_part_at(evaluators, run, at) == part)
            return true;
    return false;
}

void evaluators_find(struct evaluators *evaluators, struct weaving *weaving)
{
    struct run all = {weaving->in.items, weaving->in.count, true};
    evaluators->weaving = weaving;
    evaluators->positions.count = 0;
    for (uint32_t at = 0; at < all.count; at++)
        if (run_part_at(evaluators, all, at) == PART_EVALUATOR)
            array_push(&evaluators->positions, at);
}

static size_t position_of(const struct evaluators *evaluators, size_t evaluator)
{
    return evaluator < evaluators->positions.count ? evaluators->positions.items[evaluator]
                                                   : evaluators->weaving->in.count;
}

const struct woven_frame *evaluator_frame(const struct evaluators *evaluators, size_t evaluator)
{
    return &evaluators->weaving->in.items[position_of(evaluators, evaluator)];
}

struct run evaluator_run(const struct evaluators *evaluators, size_t evaluator)
{
    return (struct run){evaluator_frame(evaluators, evaluator) + 1,
                        .count =
                            position_of(evaluators, evaluator + 1) - position_of(evaluators, evaluator) - 1};
}

struct run evaluators_outer_run(const struct evaluators *evaluators)
{
    return (struct run){evaluators->weaving->in.items, position_of(evaluators, 0), true};
}

bool frame_is_saved_in(const struct read_frame *frame, struct stack_copy stack)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= stack.length; at += sizeof(uint64_t))
        if (word_at(stack.bytes, at) - frame->instruction <= INSTRUCTION_BYTES)
            return true;
    return false;
}

/* A native frame's own part of the copy. */
static struct stack_copy variables_of(const woven_frames *frames, size_t at)
{
    const struct unwind_state *own = frames->items[at].state, *caller = NULL;
    while (at && !caller)
        caller = frames->items[--at].state;
    if (!own || !caller)
        return (struct stack_copy){0};
    uint64_t start = own->registers[DWARF_RSP] - own->stack_start,
             end = caller->registers[DWARF_RSP] - own->stack_start;
    return start < end && end <= own->stack_bytes ? (struct stack_copy){own->stack + start, end - start}
                                                  : (struct stack_copy){0};
}

/* Whether the native stack has stayed the same, down to the first function that stacks show. */
static bool is_in_same_call(const struct evaluators *evaluators, size_t evaluator, struct read_stack stack)
{
    const struct unwind_state *caller = evaluator_frame(evaluators, evaluator)->state;
    struct run run = evaluator_run(evaluators, evaluator);
    size_t reach = run_shows(evaluators, run) ? run.count : 0;
    for (size_t at = 0; at < reach && run_part_at(evaluators, run, at) == PART_INTERPRETER; at++)
        caller = run.frames[at].state ?: caller;
    return run.count && caller &&
           caller->registers[DWARF_RSP] - sizeof(uint64_t) >=
               caller->stack_start + caller->stack_bytes - stack.unchanged_bytes;
}

/* Only the registers that calls preserve are sure not to be stale. */
static bool points_into(const struct unwind_state *state, struct remote_extent extent)
{
    for (unsigned number = 0; state && number < DWARF_REGISTER_COUNT; number++)
        if (state->known & CALLEE_SAVED_BITS & REGISTER_BIT(number) &&
            state->registers[number] - extent.address < extent.bytes)
            return true;
    return false;
}

/* Before 3.11, functions that look alike share their bytecode, so the frame must fit too. Around some calls
 * the compiler keeps the pointer in a variable instead, but such a one may also be left over from another
 * function. */
bool evaluator_runs(const struct evaluators *evaluators, size_t evaluator, struct read_stack stack,
                    size_t position)
{
    const struct read_frame *frame = &stack.frames[position];
    const struct unwind_state *state = evaluator_frame(evaluators, evaluator)->state;
    if (points_into(state, frame->bytecode) && (!frame->object.bytes || points_into(state, frame->object)))
        return true;
    return stack.unchanged_bytes && is_in_same_call(evaluators, evaluator, stack) &&
           frame_is_saved_in(frame,
                             variables_of(&evaluators->weaving->in, position_of(evaluators, evaluator)));
}
