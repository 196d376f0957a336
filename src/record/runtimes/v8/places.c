#include "record/runtimes/v8/places.h"

#include "record/runtimes/v8/tables.h"

enum {
    INLINING_BYTES = 16,
    INLINING_FUNCTION = 8,
    EXIT_BYTES = 4,

    /* In the data for deoptimization, from the inlinings on. */
    DEOPT_EXITS_START = 1,
    DEOPT_FIRST_ENTRY = 4,
    ENTRY_ITEMS = 3,
    ENTRY_TRANSLATION = 1,
    ENTRY_RETURN_OFFSET = 2,
};

/* Innermost first. */
struct chain {
    const struct v8_function *functions[V8_MAX_INLINED_DEPTH];
    int32_t positions[V8_MAX_INLINED_DEPTH];
    size_t count;
};

static void add_link(struct chain *chain, const struct v8_function *function, int32_t position)
{
    chain->functions[chain->count] = function;
    chain->positions[chain->count++] = position;
}

static int32_t bytecode_position(const struct v8_layout *layout, const struct v8_function *function,
                                 int64_t offset)
{
    return v8_position_at(layout, &function->positions, offset).in_source;
}

static const struct v8_function *inlined_function(const struct v8_code *code, int64_t number)
{
    return number >= 0 && (size_t)number < code->inlined.count ? &code->inlined.items[number] : NULL;
}

static int32_t entry_item(const struct v8_layout *layout, const struct v8_code *code, int64_t number,
                          int item)
{
    int64_t index =
        layout->deopt_inlining + DEOPT_FIRST_ENTRY + (int64_t)(uint32_t)number * ENTRY_ITEMS + item;
    return (size_t)index < code->deoptimizations.count / V8_WORD
               ? v8_integer(v8_item(&code->deoptimizations, index))
               : -1;
}

static bool follow_positions(const struct v8_layout *layout, const struct v8_code *code, int64_t offset,
                             struct chain *chain)
{
    struct v8_position position = v8_position_at(layout, &code->positions, offset);
    while (position.inlining >= 0) {
        size_t at = (size_t)position.inlining * INLINING_BYTES;
        if (at + INLINING_BYTES > code->inlinings.count || chain->count + 1 == V8_MAX_INLINED_DEPTH)
            return false;
        int32_t number = int_at(code->inlinings.items, at + INLINING_FUNCTION);
        const struct v8_function *function = number == -1 ? &code->function : inlined_function(code, number);
        if (!function)
            return false;
        add_link(chain, function, position.in_source);
        position = v8_unpack_position(word_at(code->inlinings.items, at));
    }
    add_link(chain, &code->function, position.in_source);
    return true;
}

static bool follow_translation(const struct v8_layout *layout, const struct v8_code *code, int64_t number,
                               struct chain *chain)
{
    struct v8_unoptimized_frame frames[V8_MAX_INLINED_DEPTH];
    size_t count = v8_translation_frames(layout, &code->translations,
                                         entry_item(layout, code, number, ENTRY_TRANSLATION), frames);
    for (size_t i = count; i--;) {
        const struct v8_function *function = frames[i].literal == frames[0].literal
                                                 ? &code->function
                                                 : inlined_function(code, frames[i].literal);
        if (!function)
            return false;
        add_link(chain, function, bytecode_position(layout, function, frames[i].bytecode_offset));
    }
    return count;
}

static bool follow_optimized(const struct v8_layout *layout, const struct v8_code *code, struct v8_spot spot,
                             struct chain *chain)
{
    int64_t offset = spot.offset;
    int64_t exits = v8_integer(v8_item(&code->deoptimizations, layout->deopt_inlining + DEOPT_EXITS_START));
    int64_t number = spot.is_return_address
                         ? v8_safepoint_deoptimization(layout, &code->safepoints, (uint64_t)offset)
                         : -1;
    if (number >= 0 && layout->operand_counts.count)
        return follow_translation(layout, code, number, chain);

    /* When V8 gives up code that is waiting for a call, it makes the call return to an exit at the end. */
    if (spot.is_return_address && exits > 0 && offset >= exits)
        offset = entry_item(layout, code, (offset - exits) / EXIT_BYTES, ENTRY_RETURN_OFFSET);
    return code->positions.count && offset >= 0 && (exits <= 0 || offset < exits + spot.is_return_address) &&
           follow_positions(layout, code, offset - spot.is_return_address, chain);
}

bool v8_places_at(const struct v8_layout *layout, const struct v8_code *code, struct v8_spot spot,
                  struct script_places *places, u32_array *into)
{
    struct chain chain = {.count = 0};
    bool is_known = spot.offset != V8_UNKNOWN_OFFSET;
    if (code->kind == V8_CODE_OPTIMIZED) {
        is_known = is_known && follow_optimized(layout, code, spot, &chain);
    } else if (is_known) {
        int64_t offset = spot.offset;
        if (code->kind == V8_CODE_BASELINE)
            offset = v8_baseline_origin(layout, &code->positions, &code->bytecode,
                                        (uint64_t)(offset - spot.is_return_address));
        add_link(&chain, &code->function, bytecode_position(layout, &code->function, offset));
    }
    if (!is_known) {
        chain.count = 0;
        add_link(&chain, &code->function, -1);
    }
    for (size_t i = chain.count; i--;) {
        const struct v8_source *source = chain.functions[i]->source;
        struct script_place place = {chain.functions[i]->name, "", .is_system = true};
        if (source)
            place = (struct script_place){place.function, source->file,
                                          v8_source_line(source, chain.positions[i]), source->is_system};
        array_push(into, script_places_add(places, place));
    }
    return is_known || !code->inlined.count;
}
