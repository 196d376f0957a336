#include "record/stacks/symbol_lookup.h"

#include "native/names/plt.h"
#include "native/names/symbol_name.h"

#include <inttypes.h>

void symbol_lookup_start(struct symbol_lookup *lookup, struct module_set *modules,
                         struct debug_options options)
{
    options.debuginfod = false;
    *lookup = (struct symbol_lookup){.readers = module_readers_make(modules, MODULE_FOR_FINDER, &options)};
}

static const char *symbol_at(struct symbol_lookup *lookup, struct module_location start)
{
    struct module_reader *reader = module_readers_get(&lookup->readers, start.module);
    if (!reader)
        return NULL;
    if (!map_get(&lookup->is_indexed, start.module))
        symbol_table_index(&reader->symbols);
    map_put(&lookup->is_indexed, start.module, 1);
    const struct symbol *symbol = symbol_table_function_at(&reader->symbols, start.address);
    if (symbol && symbol->address == start.address)
        return symbol->name;
    /* In a program at a fixed address, a stub serves as the address of a library's function. */
    return reader->module->is_x86_64
               ? plt_target_at(reader->elf, &reader->symbols, start.address, &(uint64_t){0})
               : NULL;
}

char *symbol_lookup_name(struct symbol_lookup *lookup, struct module_location start)
{
    const char *symbol = symbol_at(lookup, start);
    const struct module *module = module_set_get(lookup->readers.modules, start.module);
    return symbol ? symbol_display_name(symbol)
                  : string_format("%s+0x%" PRIx64, module ? module->name : "[unknown]", start.address);
}

void symbol_lookup_free(struct symbol_lookup *lookup)
{
    module_readers_free(&lookup->readers);
    map_free(&lookup->is_indexed);
}
