#include "native/names/symbolizer.h"

#include "native/modules/system_code.h"
#include "native/names/debug_info.h"
#include "native/names/module_reader.h"
#include "native/names/pe_leaves.h"
#include "native/names/plt.h"
#include "native/names/symbol_name.h"
#include "native/names/unconditional_calls.h"
#include "native/pe/pe_functions.h"
#include "native/unwind/function_bounds.h"

#include <inttypes.h>

/* Of all code that is read for hints, which takes about a second. */
enum {
    MAX_HINTED_BYTES = 32 << 20
};

struct module_index {
    bool has_symbols, has_bounds;
    span_array bounds;
    struct debug_info *debug_info;
    struct unconditional_calls unconditional;
    struct hint_source hint_source;
    const char *build_id;
    struct map unnamed_numbers; /* by start: the position in `unnamed`, plus 1 */
};

struct symbolizer {
    struct module_readers readers;
    ARRAY(struct module_index) indexes; /* by id */
    struct intern strings;
    debug_scopes scopes;
    ARRAY(struct source_function) chain;
    ARRAY(struct unnamed_function *) unnamed;
    size_t hinted_bytes;
};

struct symbolizer *symbolizer_new(struct module_set *modules, const struct debug_options *options)
{
    struct symbolizer *symbolizer = memory_zeroed(1, sizeof *symbolizer);
    symbolizer->readers = module_readers_make(modules, MODULE_FOR_SYMBOLIZER, options);
    return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    array_each (index, &symbolizer->indexes) {
        array_free(&index->bounds);
        debug_info_free(index->debug_info);
        unconditional_calls_free(&index->unconditional);
        hint_source_free(&index->hint_source);
        map_free(&index->unnamed_numbers);
    }
    array_each (function, &symbolizer->unnamed)
        free(*function);
    array_free(&symbolizer->unnamed);
    array_free(&symbolizer->indexes);
    module_readers_free(&symbolizer->readers);
    intern_free(&symbolizer->strings);
    array_free(&symbolizer->scopes);
    array_free(&symbolizer->chain);
    free(symbolizer);
}

/* Frees the text. */
static const char *keep(struct symbolizer *symbolizer, char *text)
{
    const char *kept = intern_text(&symbolizer->strings, intern_string(&symbolizer->strings, text));
    free(text);
    return kept;
}

static struct module_index *index_of(struct symbolizer *symbolizer, const struct module *module)
{
    array_extend(&symbolizer->indexes, (size_t)module->id + 1);
    return &symbolizer->indexes.items[module->id];
}

static const struct symbol_table *symbols_of(struct symbolizer *symbolizer, struct module_reader *reader)
{
    struct module_index *index = index_of(symbolizer, reader->module);
    if (!index->has_symbols)
        symbol_table_index(&reader->symbols);
    index->has_symbols = true;
    return &reader->symbols;
}

static const struct span *bounds_at(struct symbolizer *symbolizer, struct module_reader *reader,
                                    uint64_t address)
{
    struct module_index *index = index_of(symbolizer, reader->module);
    if (!index->has_bounds)
        function_bounds_read(reader->module, reader->elf,
                             reader->debug_file.elf ? reader->debug_file.elf : reader->elf, &index->bounds);
    index->has_bounds = true;
    return spans_find(&index->bounds, address);
}

static void read_scopes(struct symbolizer *symbolizer, struct module_reader *reader, uint64_t address)
{
    struct module_index *index = index_of(symbolizer, reader->module);
    if (!index->debug_info && module_reader_dwarf(reader))
        index->debug_info = debug_info_new(reader->dwarf, &symbolizer->strings);
    if (index->debug_info)
        debug_info_scopes_at(index->debug_info, address, &symbolizer->scopes);
}

static void name_stub(struct symbolizer *symbolizer, const char *target, struct debug_scope *scope)
{
    char *name = symbol_display_name(target);
    scope->function = keep(symbolizer, string_format("%s@plt", name));
    scope->is_system = true;
    free(name);
}

/* An address that names the same function, and its start as far as that is known. */
static uint64_t start_in_pe(const struct pe_file *pe, const struct symbol_table *symbols, uint64_t address)
{
    uint64_t start;
    if (pe_function_start(pe, address - pe->base, &start))
        return pe->base + start;
    if (symbols->has_local_symbols)
        return address;
    const struct symbol *before = symbol_table_function_at(symbols, address);
    return pe->base + pe_leaf_start(pe, before ? before->address - pe->base : 0, address - pe->base);
}

/* A symbol outranks DWARF, which knows only one of a function's aliases, and often an internal one.
 * Returns whether it found the function's start. */
static bool name_outermost(struct symbolizer *symbolizer, struct module_reader *reader, uint64_t address,
                           struct debug_scope *scope, uint64_t *start)
{
    const struct symbol_table *symbols = symbols_of(symbolizer, reader);
    if (reader->module->kind == MODULE_PE)
        *start = address = start_in_pe(&reader->module->pe->file, symbols, address);
    const struct symbol *symbol = symbol_table_function_at(symbols, address);
    if (!symbol || symbol->size_is_guessed) {
        const char *target =
            reader->module->is_x86_64 ? plt_target_at(reader->elf, symbols, address, start) : NULL;
        if (target) {
            name_stub(symbolizer, target, scope);
            return true;
        }
        const struct span *bounds = bounds_at(symbolizer, reader, address);
        if (bounds && (!symbol || bounds->start > symbol->address)) {
            *start = bounds->start;
            return true;
        }
        /* Nothing says where it ends, and musl's memset is followed by its hidden system calls. */
        if (symbol && !bounds && !symbols->has_local_symbols && address != symbol->address)
            symbol = NULL;
    }
    if (!symbol)
        return false;
    *start = symbol->address;
    if (is_reserved_name(symbol->name) && symbol_is_fragment(symbol->name)) /* libc's __fseeko.cold */
        symbol = symbol_table_whole_of(symbols, symbol);
    scope->function = keep(symbolizer, symbol_display_name(symbol->name));
    scope->is_system |= is_system_function(scope->function, symbol_is_rust(symbol->name)) ||
                        (reader->module->is_static && !scope->line && is_reserved_name(scope->function));
    return true;
}

/* A Go name has dots of its own, so none of it is a compiler's suffix. */
static bool name_go_function(struct symbolizer *symbolizer, const struct module *module, uint64_t address,
                             uint64_t *start)
{
    struct go_function function;
    if (!go_function_at(module, address, &function))
        return false;
    *start = function.start;
    struct debug_scope *outermost = symbolizer->scopes.items;
    outermost->function = keep(symbolizer, string_copy(function.name));
    const char *file;
    if (!outermost->line && (outermost->line = go_line_at(module, &function, address, &file)))
        outermost->file = keep(symbolizer, string_copy(file));
    array_each (scope, &symbolizer->scopes)
        scope->is_system = is_go_library_function(scope->function);
    return true;
}

static const char *name_jit_code(const struct module *module, uint64_t place, uint64_t *start)
{
    const char *name = perf_map_name(module->perf_map, place, start);
    return name ? name : "";
}

static const char *name_unknown(struct symbolizer *symbolizer, const struct module *module, uint64_t start)
{
    /* Here nothing says where functions start, and a name for each address would scatter the samples. */
    if (!module || module->kind == MODULE_JIT)
        return module ? module->name : "[unknown]";
    return keep(symbolizer, string_format("%s+0x%" PRIx64, module->name, start));
}

/* The inlined functions that hold the deciding instruction too run in every call, like that instruction. */
static void mark_unconditional_calls(struct symbolizer *symbolizer, struct module_reader *reader,
                                     uint64_t address)
{
    struct source_function *chain = symbolizer->chain.items;
    size_t count = symbolizer->chain.count;
    uint64_t decider;
    enum call_condition verdict =
        call_condition_at(&index_of(symbolizer, reader->module)->unconditional, reader, address, &decider);
    size_t certain = verdict == CALL_DISPATCH ? count - 1 : 0;
    symbolizer->scopes.count = 0;
    if (verdict == CALL_DECIDED && count > 1)
        read_scopes(symbolizer, reader, decider);
    while (certain + 1 < MIN(count, symbolizer->scopes.count) &&
           !strcmp(chain[certain + 1].name, symbolizer->scopes.items[certain + 1].function))
        certain++;
    for (size_t i = 0; i < count; i++)
        chain[i].always_calls = verdict == CALL_ALWAYS || i < certain;
}

static struct symbolized look_up_script(struct symbolizer *symbolizer, const struct module *module,
                                        uint32_t number)
{
    struct script_place place = script_places_get(module->places, number);
    symbolizer->chain.count = 0;
    array_push(&symbolizer->chain, (struct source_function){place.function, place.file, place.line,
                                                            .is_system = place.is_system});
    return (struct symbolized){symbolizer->chain.items, 1, module->name, module->path, number, true};
}

static struct symbolized look_up(struct symbolizer *symbolizer, struct module_location location,
                                 bool reads_dwarf)
{
    const struct module *module = module_set_get(symbolizer->readers.modules, location.module);
    if (module && module->kind == MODULE_SCRIPTS)
        return look_up_script(symbolizer, module, (uint32_t)location.address);
    struct module_reader *reader = module_readers_get(&symbolizer->readers, location.module);
    struct symbolized result = {.module_name = module ? module->name : "",
                                .module_path = module ? module->path : "",
                                .function_start = location.address};

    symbolizer->scopes.count = 0;
    if (reader && reads_dwarf)
        read_scopes(symbolizer, reader, location.address);
    if (!symbolizer->scopes.count)
        array_push(&symbolizer->scopes, (struct debug_scope){.function = "", .file = ""});
    struct debug_scope *outermost = symbolizer->scopes.items;
    bool has_start = false;
    if (reader)
        has_start = name_go_function(symbolizer, reader->module, location.address, &result.function_start) ||
                    name_outermost(symbolizer, reader, location.address, outermost, &result.function_start);
    else if (module && module->kind == MODULE_JIT)
        outermost->function = name_jit_code(module, location.address, &result.function_start);
    result.is_named = outermost->function[0];
    if (!result.is_named)
        outermost->function = name_unknown(symbolizer, module, result.function_start);

    /* The unwinder gives a function's start when it knows no more than the function. */
    if (result.function_start == location.address && has_start)
        symbolizer->scopes.count = 1;

    symbolizer->chain.count = 0;
    array_each (scope, &symbolizer->scopes)
        if (scope->function[0])
            array_push(
                &symbolizer->chain,
                (struct source_function){scope->function, scope->file, scope->line,
                                         .is_system = scope->is_system || (module && module->is_system)});
    if (reader && !reader->module->is_system)
        mark_unconditional_calls(symbolizer, reader, location.address);
    result.functions = symbolizer->chain.items;
    result.count = symbolizer->chain.count;
    return result;
}

struct symbolized symbolize(struct symbolizer *symbolizer, struct module_location location)
{
    return look_up(symbolizer, location, true);
}

struct symbolized symbolize_briefly(struct symbolizer *symbolizer, struct module_location location)
{
    return look_up(symbolizer, location, false);
}

static struct unnamed_function *describe_unnamed(struct symbolizer *symbolizer, struct module_reader *reader,
                                                 uint64_t start)
{
    struct module_index *index = index_of(symbolizer, reader->module);
    if (!index->build_id)
        index->build_id = keep(symbolizer, build_id_text(reader->elf));
    struct unnamed_function *function = memory_zeroed(1, sizeof *function);
    *function = (struct unnamed_function){.path = reader->module->path, .build_id = index->build_id};
    const struct span *bounds = bounds_at(symbolizer, reader, start);
    if (!bounds || !reader->module->is_x86_64 || symbolizer->hinted_bytes >= MAX_HINTED_BYTES)
        return function;
    struct stripped_code code = {reader->module, symbols_of(symbolizer, reader), &index->bounds};
    symbolizer->hinted_bytes +=
        hints_find(&index->hint_source, reader->elf, &code, bounds, &symbolizer->strings, &function->hints);
    return function;
}

void symbolize_unnamed(struct symbolizer *symbolizer, struct module_location location, uint64_t start,
                       struct source_function *function)
{
    struct module_reader *reader = module_readers_get(&symbolizer->readers, location.module);
    if (!reader || location.address - start > UINT32_MAX)
        return;
    struct map *numbers = &index_of(symbolizer, reader->module)->unnamed_numbers;
    if (!map_get(numbers, start)) {
        struct unnamed_function *described = describe_unnamed(symbolizer, reader, start);
        array_push(&symbolizer->unnamed, described);
        map_put(numbers, start, (uint32_t)symbolizer->unnamed.count);
    }
    function->unnamed = symbolizer->unnamed.items[map_get(numbers, start) - 1];
    function->offset = (uint32_t)(location.address - start);
}

const char *symbolizer_debug_file(struct symbolizer *symbolizer, uint32_t module)
{
    const struct module_reader *reader = module_readers_get(&symbolizer->readers, module);
    return reader ? reader->debug_file.path : NULL;
}

const char *symbolize_variable(struct symbolizer *symbolizer, struct module_location location)
{
    struct module_reader *reader = module_readers_get(&symbolizer->readers, location.module);
    const struct symbol *symbol =
        reader ? symbol_table_variable_at(symbols_of(symbolizer, reader), location.address) : NULL;
    if (!symbol)
        return NULL;
    char *name = symbol_display_name(symbol->name);
    if (location.address == symbol->address)
        return keep(symbolizer, name);
    char *part = string_format("%s+0x%" PRIx64, name, location.address - symbol->address);
    free(name);
    return keep(symbolizer, part);
}
