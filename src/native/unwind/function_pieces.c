#include "native/unwind/function_pieces.h"

#include "native/modules/debug_file.h"
#include "native/modules/elf_file.h"
#include "native/names/symbol_name.h"
#include "native/names/symbol_table.h"

#include <xxhash.h>

static uint64_t stem_hash(const char *symbol)
{
    return XXH3_64bits(symbol, symbol_stem_length(symbol));
}

static void read_symbols(struct function_pieces *pieces, const struct symbol_table *table)
{
    struct map split_stems = {0};
    array_each (symbol, &table->symbols) {
        if (symbol->is_function && symbol_is_thunk(symbol->name))
            map_put(&pieces->thunks, symbol->address, 1);
        if (symbol->is_function && !symbol->size_is_guessed && symbol_is_fragment(symbol->name)) {
            uint64_t stem = stem_hash(symbol->name);
            spans_add(&pieces->fragments, symbol->address, symbol->address + symbol->size, stem);
            map_put(&split_stems, stem, 1);
        }
    }
    spans_sort(&pieces->fragments);
    array_each (symbol, &table->symbols) {
        uint64_t stem = symbol->is_function ? stem_hash(symbol->name) : 0;
        if (map_get(&split_stems, stem))
            map_put(&pieces->owners, symbol->address + stem, 1);
    }
    map_free(&split_stems);
}

struct function_pieces function_pieces_read(const struct module *module, const struct debug_options *options)
{
    struct function_pieces pieces = {0};
    if (!module_is_readable(module))
        return pieces;
    Elf *elf = module_borrow_elf(module);
    struct elf_section section;
    struct debug_file debug_file = {0};
    if (!elf_file_find_section(elf, ".symtab", &section)) /* no debuginfod: samples cannot wait for it */
        debug_file = debug_file_find(module, elf, &(struct debug_options){.folder = options->folder});

    struct symbol_table table = {0};
    symbol_table_add(&table, elf);
    symbol_table_add(&table, debug_file.elf);
    module_return_elf(module);
    read_symbols(&pieces, &table);
    symbol_table_free(&table);
    debug_file_close(&debug_file);
    return pieces;
}

void function_pieces_free(struct function_pieces *pieces)
{
    array_free(&pieces->fragments);
    map_free(&pieces->owners);
    map_free(&pieces->thunks);
}

bool function_pieces_join(const struct function_pieces *pieces, uint64_t function, uint64_t address)
{
    for (const struct span *fragment = spans_find(&pieces->fragments, address); fragment;
         fragment = spans_find_earlier(&pieces->fragments, fragment, address))
        if (map_get(&pieces->owners, function + fragment->value))
            return true;
    return false;
}
