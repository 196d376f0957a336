#include "record/runtimes/python/evaluators.h"

#include "record/scripts/memory_blocks.h"

enum {
    ENOUGH_TRIALS = 4,
    LINE_BYTES = 64,
    MAX_NOTED_LINES = 1 << 19,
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

static struct remote_extent bytecode_at(const struct evaluators *evaluators, uint64_t address)
{
    uint32_t number = map_get(&evaluators->line_numbers, address / LINE_BYTES);
    struct remote_extent near = number ? evaluators->bytecodes.items[number - 1] : (struct remote_extent){0};
    return address - near.address < near.bytes ? near : (struct remote_extent){0};
}

static void note_bytecode(struct evaluators *evaluators, struct remote_extent bytecode)
{
    struct remote_extent known = bytecode_at(evaluators, bytecode.address);
    if (known.address == bytecode.address && known.bytes == bytecode.bytes)
        return;
    if (evaluators->line_numbers.count + evaluators->bytecodes.count > MAX_NOTED_LINES) {
        map_free(&evaluators->line_numbers);
        evaluators->bytecodes.count = 0;
    }
    array_push(&evaluators->bytecodes, bytecode);
    for (size_t at = 0; at < bytecode.bytes + LINE_BYTES; at += LINE_BYTES)
        map_put(&evaluators->line_numbers, (bytecode.address + MIN(at, bytecode.bytes - 1)) / LINE_BYTES,
                (uint32_t)evaluators->bytecodes.count);
}

void evaluators_free(struct evaluators *evaluators)
{
    array_free(&evaluators->positions);
    map_free(&evaluators->line_numbers);
    array_free(&evaluators->bytecodes);
    map_free(&evaluators->live_variables);
}

void evaluators_find(struct evaluators *evaluators, struct weaving *weaving,
                     const struct python_reading *reading)
{
    for (size_t i = 0; reading && i < reading->after.count; i++)
        note_bytecode(evaluators, reading->after.frames[i].bytecode);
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

/* Up to 3.11 a variable holds the start of the bytecode. Where registers tell the frame, that can be tried.
 */
static uint64_t start_variables(struct evaluators *evaluators, uint64_t holding, bool is_pointed_at)
{
    if (is_pointed_at) {
        evaluators->unfit_variables |= ~holding;
        evaluators->trials++;
    }
    return evaluators->trials >= ENOUGH_TRIALS ? ~evaluators->unfit_variables : 0;
}

/* Variables may be left over from other functions, so they tell only if all agree. One that is alone is the
 * one in use at that call. */
static bool variables_agree(struct evaluators *evaluators, const struct woven_frame *evaluator,
                            struct stack_copy variables, struct remote_extent bytecode)
{
    const struct unwind_state *state = evaluator->state;
    for (unsigned number = 0; number < DWARF_REGISTER_COUNT; number++)
        if (state->known & CALLEE_SAVED_BITS & REGISTER_BIT(number) &&
            bytecode_at(evaluators, state->registers[number]).bytes)
            return false;
    uint32_t live = map_get(&evaluators->live_variables, evaluator->place.address), count = 0, last = 0;
    bool do_all_fit = true, does_live_fit = false;
    for (uint32_t i = 0; i < variables.length / sizeof(uint64_t); i++) {
        uint64_t word = word_at(variables.bytes, i * sizeof word);
        struct remote_extent pointed = bytecode_at(evaluators, word);
        if (!pointed.bytes || word == pointed.address)
            continue;
        do_all_fit &= pointed.address == bytecode.address;
        does_live_fit |= i + 1 == live && pointed.address == bytecode.address;
        count++;
        last = i + 1;
    }
    if (count == 1 && do_all_fit)
        map_put(&evaluators->live_variables, evaluator->place.address, last);
    return does_live_fit || (count && do_all_fit);
}

bool evaluator_runs(struct evaluators *evaluators, size_t evaluator, const struct read_frame *frame)
{
    const struct python_layout *layout = evaluators->host->layout;
    const struct woven_frame *native = evaluator_frame(evaluators, evaluator);
    /* Before 3.11, functions that look alike share their bytecode. */
    if (!native->state || (frame->object.bytes && !points_into(native->state, frame->object)))
        return false;
    bool is_pointed_at = points_into(native->state, frame->bytecode);
    struct stack_copy variables = variables_of(&evaluators->weaving->in, position_of(evaluators, evaluator));
    uint64_t holding = variables_holding(variables, frame->bytecode.address);
    bool has_start = layout->minor <= 11 && native->state->after_call && variables.length;
    uint64_t starts = has_start ? start_variables(evaluators, holding, is_pointed_at) : 0;
    /* Some builds, and some calls in any, keep the instruction in no register. */
    return is_pointed_at ||
           (starts ? !(starts & ~holding) : variables_agree(evaluators, native, variables, frame->bytecode));
}
