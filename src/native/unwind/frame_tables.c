#include "native/unwind/frame_tables.h"

#include "native/modules/elf_file.h"
#include "native/unwind/cfi_screen.h"
#include "native/unwind/function_bounds.h"

enum {
    MAX_SEARCHES = 20000 /* by then, a table of all bounds is the cheaper way */
};

struct frame_tables {
    const struct module *module;
    Elf *elf;
    struct debug_options options;
    Dwarf_CFI *eh_frame;
    struct cfi_table eh_frame_bytes;

    bool sought_debug_frame;
    struct debug_file debug_file;
    Dwarf *debug_frame;

    size_t searches;
    bool has_bounds;
    span_array bounds;
};

struct frame_tables *frame_tables_open(const struct module *module, const struct debug_options *options)
{
    struct frame_tables *tables = memory_zeroed(1, sizeof *tables);
    tables->module = module;
    tables->elf = module->elf[MODULE_FOR_UNWINDER];
    tables->options.folder = options->folder; /* and no debuginfod: samples cannot wait for a download */
    if (!module_is_readable(module))
        return tables;
    struct cfi_table *bytes = &tables->eh_frame_bytes;
    *bytes = (struct cfi_table){.ident = module->image, .is_eh_frame = true};
    /* Where there is an index, each entry is screened as it is used. */
    if (cfi_find_eh_frame(module, tables->elf, bytes) &&
        (cfi_look_up(module, tables->elf, 0, &(uint64_t){0}, &(uint64_t){0}) || cfi_table_is_sane(bytes)))
        tables->eh_frame = dwarf_getcfi_elf(tables->elf);
    return tables;
}

void frame_tables_close(struct frame_tables *tables)
{
    if (!tables)
        return;
    dwarf_cfi_end(tables->eh_frame);
    dwarf_end(tables->debug_frame);
    debug_file_close(&tables->debug_file);
    array_free(&tables->bounds);
    free(tables);
}

/* libdw decompresses every debug section that it sees, so mark the others as empty in this handle. */
static Dwarf *open_only_debug_frame(Elf *elf)
{
    struct elf_section wanted;
    if (!elf_file_find_dwarf_section(elf, "frame", &wanted))
        return NULL;
    for (struct elf_section section = {0}; elf_file_next_section(elf, &section);) {
        if (section.handle != wanted.handle && strstr(section.name, "debug_")) {
            section.header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section.handle, &section.header);
        }
    }
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    struct cfi_table bytes = {.ident = (const unsigned char *)elf_getident(elf, NULL)};
    if (dwarf && cfi_find_debug_frame(elf, &bytes) && cfi_table_is_sane(&bytes))
        return dwarf;
    dwarf_end(dwarf);
    return NULL;
}

static Dwarf *debug_frame(struct frame_tables *tables)
{
    if (!tables->sought_debug_frame) {
        tables->sought_debug_frame = true;
        tables->debug_frame = open_only_debug_frame(tables->elf);
        if (!tables->debug_frame) {
            tables->debug_file = debug_file_find(tables->module, tables->elf, &tables->options);
            tables->debug_frame = open_only_debug_frame(tables->debug_file.elf);
        }
        tables->has_bounds &= !tables->debug_frame;
    }
    return tables->debug_frame;
}

static bool has_sane_entry(struct frame_tables *tables, uint64_t address)
{
    uint64_t start, fde_address;
    return !cfi_look_up(tables->module, tables->elf, address, &start, &fde_address) ||
           cfi_entry_is_sane(&tables->eh_frame_bytes, fde_address - tables->eh_frame_bytes.address);
}

Dwarf_Frame *frame_tables_rules_at(struct frame_tables *tables, uint64_t address)
{
    if (!module_is_readable(tables->module))
        return NULL;
    Dwarf_Frame *rules;
    if (tables->eh_frame && has_sane_entry(tables, address) &&
        !dwarf_cfi_addrframe(tables->eh_frame, address, &rules))
        return rules;
    Dwarf_CFI *other = debug_frame(tables) ? dwarf_getcfi(tables->debug_frame) : NULL;
    return other && !dwarf_cfi_addrframe(other, address, &rules) ? rules : NULL;
}

bool frame_tables_function_at(struct frame_tables *tables, uint64_t address, uint64_t *start, uint64_t *end)
{
    const struct span *function = spans_find(&tables->bounds, address);
    if (!function && !tables->has_bounds && module_is_readable(tables->module)) {
        /* Reading every entry of a large library would hold up sampling. */
        if (tables->searches++ < MAX_SEARCHES &&
            function_bounds_search(tables->module, tables->elf, address, start, end))
            return true;
        tables->has_bounds = true;
        array_free(&tables->bounds);
        function_bounds_read(tables->module, tables->elf, dwarf_getelf(tables->debug_frame), &tables->bounds);
        function = spans_find(&tables->bounds, address);
    }
    if (!function)
        return false;
    *start = function->start;
    *end = function->end;
    return true;
}
