#include "record/sources/function_watch/watcher/stack_arguments.h"

#include "record/sources/function_watch/watcher/code.h"
#include "record/sources/function_watch/watcher/parameters.h"
#include "wire/watcher.h"

enum {
    WORD = 8,
    MAX_PIECES = 64,
    MAX_CALLERS = 64,
    PLAIN_RETURN_BYTES = 2, /* with a prefix; the form that pops arguments has three */
};

#define UNBOUNDED SIZE_MAX

/* What the function's code shows, with that of its cold pieces and of all that it leaves by tail calls. */
struct survey {
    const struct module_reader *reader;
    code_spans pieces;
    size_t bytes_used;
    bool may_use_more;
    bool minds_caller, is_irregular, takes_address;
};

static bool is_import(struct destination to, const char *const *names, size_t count)
{
    for (size_t i = 0; to.kind == DESTINATION_IMPORT && i < count; i++)
        if (!strcmp(intern_text(&code_graph()->import_names, (uint32_t)to.value), names[i]))
            return true;
    return false;
}

/* The compiler's instrumentation reads the return address only to report it. */
static bool is_instrumented(const struct function_exits *exits)
{
    static const char *const hooks[] = {"__cyg_profile_func_enter", "__cyg_profile_func_exit",
                                        "__tsan_func_entry"};
    array_each (call, &exits->calls)
        if (is_import(*call, hooks, COUNT_OF(hooks)))
            return true;
    return false;
}

static void follow_jumps(struct survey *survey, const struct function_exits *exits)
{
    static const char *const mind_caller[] = {"dlopen", "dlmopen", "dlsym", "dlvsym", "dl_iterate_phdr"};
    array_each (jump, &exits->jumps) {
        struct code_span piece = {0};
        /* Whatever takes the place of the module's own export has the same parameters. */
        struct destination to =
            jump->to.kind == DESTINATION_IMPORT
                ? call_graph_export(code_graph(), survey->reader->module, (uint32_t)jump->to.value)
                : jump->to;
        if (to.kind == DESTINATION_ADDRESS && survey->pieces.count < MAX_PIECES)
            piece = code_span_at(survey->reader, to.value);
        code_spans_add(&survey->pieces, piece);
        survey->may_use_more |= !piece.end;
        survey->minds_caller |= is_import(jump->to, mind_caller, COUNT_OF(mind_caller));
    }
}

/* Returns whether it reads the return address. */
static bool survey_instruction(struct survey *survey, const struct code_function *function,
                               const struct code_walk *walk)
{
    const struct x86_instruction *instruction = &walk->instruction;
    struct unwind_row row = unwind_rules_at(code_graph()->rules, walk->module, walk->address);
    if (row.kind != ROW_FLAT || (row.cfa_register != DWARF_RSP && row.cfa_register != DWARF_RBP) ||
        (instruction->action == X86_RETURN && instruction->length > PLAIN_RETURN_BYTES)) {
        survey->is_irregular = true;
        return false;
    }
    enum x86_base base = row.cfa_register == DWARF_RSP ? X86_FROM_RSP : X86_FROM_RBP;
    survey->may_use_more |= instruction->action == X86_JUMP && instruction->operand == X86_THROUGH_TABLE &&
                            base == X86_FROM_RSP && row.cfa_offset == WORD && !code_walk_is_at_switch(walk);
    struct x86_reference reference = x86_decode_reference(walk->bytes, instruction->length);
    if (reference.base == X86_FROM_RSP && base == X86_FROM_RBP) {
        /* Where the distance varies, rsp cannot lead to the arguments. */
        struct frame_depth depth = call_graph_frame_depth(code_graph(), function, walk->address);
        reference.base = depth.least == depth.most ? base : X86_NO_BASE;
        reference.displacement -= depth.least;
    }
    if (reference.base != base)
        return false;
    /* The arguments start at 0, above the return address. */
    int64_t offset = reference.displacement - row.cfa_offset, end = offset + (int64_t)reference.bytes;
    survey->may_use_more |= reference.is_indexed;
    survey->takes_address |= offset >= -WORD && !reference.bytes;
    survey->bytes_used = MAX(survey->bytes_used, (size_t)MAX(end, 0));
    bool is_return_address = offset < 0 && end > -WORD && !reference.is_indexed;
    survey->is_irregular |= is_return_address && reference.is_written;
    return is_return_address;
}

static void survey_piece(struct survey *survey, struct code_span piece)
{
    const struct module *module = survey->reader->module;
    const struct code_function *function = call_graph_function_at(code_graph(), module, piece.start);
    struct code_walk walk = {.module = module, .span = piece};
    bool reads_return_address = false;
    while (function && code_walk_next(&walk))
        reads_return_address |= survey_instruction(survey, function, &walk);
    if (!function || walk.has_failed) {
        survey->is_irregular = true;
        return;
    }
    const struct function_exits *exits = call_graph_exits(code_graph(), function);
    survey->minds_caller |= reads_return_address && !is_instrumented(exits);
    follow_jumps(survey, exits);
}

static size_t frame_bytes_at(const struct module *module, uint64_t call)
{
    const struct code_function *caller = call_graph_function_at(code_graph(), module, call);
    struct unwind_row row = unwind_rules_at(code_graph()->rules, module, call);
    if (!caller || row.kind != ROW_FLAT || row.cfa_offset < WORD)
        return UNBOUNDED;
    uint32_t depth = row.cfa_register == DWARF_RSP   ? 0
                     : row.cfa_register == DWARF_RBP ? call_graph_frame_depth(code_graph(), caller, call).most
                                                     : DEPTH_UNBOUNDED;
    return depth == DEPTH_UNBOUNDED ? UNBOUNDED : depth + (size_t)row.cfa_offset - WORD;
}

/* Every call passes the same arguments, and they lie in the caller's frame. */
static size_t smallest_callers_frame(const struct module *module, uint64_t entry)
{
    size_t least = UNBOUNDED;
    uint64_t place = 0;
    bool is_call;
    for (int i = 0; i < MAX_CALLERS &&
                    code_next_far_branch(module, (struct code_span){entry, entry + 1}, &place, &is_call);
         i++) {
        size_t bytes = is_call ? frame_bytes_at(module, place) : UNBOUNDED;
        least = MIN(least, bytes);
    }
    return least;
}

const char *stack_arguments_bound(struct module_reader *reader, uint64_t entry, size_t *bytes)
{
    struct survey survey = {.reader = reader};
    code_spans_add(&survey.pieces, code_span_at(reader, entry));
    for (size_t i = 0; i < survey.pieces.count; i++)
        survey_piece(&survey, survey.pieces.items[i]);
    array_free(&survey.pieces);
    if (survey.is_irregular)
        return "its unwind tables are missing or unusual";
    if (survey.minds_caller)
        return "it depends on its return address";
    /* A function that takes the arguments' address may be variadic, and then its callers differ. */
    size_t bound = survey.takes_address  ? UNBOUNDED
                   : survey.may_use_more ? smallest_callers_frame(reader->module, entry)
                                         : 0;
    if (bound > LARGE_ARGUMENT_BYTES && !parameters_bytes(reader, entry, &bound))
        bound = UNBOUNDED;
    bound = MAX(bound, survey.bytes_used);
    if (bound > LARGE_ARGUMENT_BYTES)
        return "its arguments on the stack are large or of unknown size";
    *bytes = (bound + WORD - 1) / WORD * WORD;
    return NULL;
}
