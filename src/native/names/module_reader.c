#include "native/names/module_reader.h"

#include "native/modules/elf_file.h"

struct module_readers module_readers_make(struct module_set *modules, enum module_user user,
                                          const struct debug_options *options)
{
    return (struct module_readers){
        .modules = modules, .user = user, .options = options ? *options : (struct debug_options){0}};
}

static void close_reader(struct module_reader *reader)
{
    if (!reader)
        return;
    symbol_table_free(&reader->symbols);
    dwarf_end(reader->dwarf);
    dwarf_end(reader->shared_dwarf);
    debug_file_close(&reader->shared_file);
    debug_file_close(&reader->debug_file);
    free(reader);
}

void module_readers_free(struct module_readers *readers)
{
    array_each (reader, &readers->by_id)
        close_reader(*reader);
    array_free(&readers->by_id);
}

static bool has_debug_info(Elf *elf)
{
    struct elf_section section;
    return elf_file_find_dwarf_section(elf, "info", &section);
}

static struct module_reader *open_reader(struct module_readers *readers, const struct module *module)
{
    struct module_reader *reader = memory_zeroed(1, sizeof *reader);
    reader->module = module;
    reader->options = &readers->options;
    reader->elf = module->elf[readers->user];
    if (!has_debug_info(reader->elf))
        reader->debug_file = debug_file_find(module, reader->elf, reader->options);
    symbol_table_add(&reader->symbols, reader->elf);
    symbol_table_add(&reader->symbols, reader->debug_file.elf);
    if (module->kind == MODULE_PE)
        symbol_table_add_pe(&reader->symbols, module);
    if (!reader->symbols.has_local_symbols)
        symbol_table_add_go(&reader->symbols, module);
    return reader;
}

struct module_reader *module_readers_get(struct module_readers *readers, uint32_t id)
{
    const struct module *module = module_set_get(readers->modules, id);
    if (!module || !module_is_readable(module))
        return NULL;
    array_extend(&readers->by_id, (size_t)id + 1);
    if (!readers->by_id.items[id])
        readers->by_id.items[id] = open_reader(readers, module);
    return readers->by_id.items[id];
}

Dwarf *module_reader_dwarf(struct module_reader *reader)
{
    if (reader->sought_dwarf)
        return reader->dwarf;
    reader->sought_dwarf = true;
    Elf *elf = reader->debug_file.elf ? reader->debug_file.elf : reader->elf;
    if (!has_debug_info(elf) || !(reader->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL)))
        return NULL;
    dwarf_new_oom_handler(reader->dwarf, memory_run_out);

    const char *path = reader->debug_file.elf ? reader->debug_file.path : reader->module->path;
    reader->shared_file = debug_file_find_shared(reader->module, reader->dwarf, path, reader->options);
    if (reader->shared_file.elf)
        reader->shared_dwarf = dwarf_begin_elf(reader->shared_file.elf, DWARF_C_READ, NULL);
    if (reader->shared_dwarf) {
        dwarf_new_oom_handler(reader->shared_dwarf, memory_run_out);
        dwarf_setalt(reader->dwarf, reader->shared_dwarf);
    }
    return reader->dwarf;
}
