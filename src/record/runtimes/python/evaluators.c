#include "record/runtimes/python/evaluators.h"

#include "record/scripts/memory_blocks.h"

enum {
    ENOUGH_TRIALS = 4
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

/* Only the registers that calls preserve are sure not to be stale. */
static bool points_into(const struct unwind_state *state, struct remote_extent extent)
{
    for (unsigned number = 0; number < DWARF_REGISTER_COUNT; number++)
        if (state->known & CALLEE_SAVED_BITS & REGISTER_BIT(number) &&
            state->registers[number] - extent.address < extent.bytes)
            return true;
    return false;
}

static uint64_t variables_holding(struct stack_copy variables, uint64_t word)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < MIN(variables.length / sizeof word, 64); i++)
        bits |= (uint64_t)(word_at(variables.bytes, i * sizeof word) == word) << i;
    return bits;
}

bool evaluator_runs(struct evaluators *evaluators, size_t evaluator, const struct read_frame *frame)
{
    const struct python_layout *layout = evaluators->host->layout;
    const struct unwind_state *state = evaluator_frame(evaluators, evaluator)->state;
    /* Before 3.11, functions that look alike share their bytecode. */
    if (!state || (frame->object.bytes && !points_into(state, frame->object)))
        return false;
    bool is_pointed_at = points_into(state, frame->bytecode);
    struct stack_copy variables = variables_of(&evaluators->weaving->in, position_of(evaluators, evaluator));
    if (layout->minor > 11 || !state->after_call || !variables.length)
        return is_pointed_at;

    /* Around some calls no register has the instruction, and a variable that has it may be left over. But up
     * to 3.11 there is one for the start of the bytecode, which is found by trial. */
    uint64_t holding = variables_holding(variables, frame->bytecode.address);
    if (is_pointed_at) {
        evaluators->unfit_variables |= ~holding;
        evaluators->trials++;
    }
    uint64_t fit = evaluators->trials >= ENOUGH_TRIALS ? ~evaluators->unfit_variables : 0;
    return is_pointed_at || (fit && !(fit & ~holding));
}
