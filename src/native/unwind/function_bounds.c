#include "native/unwind/function_bounds.h"

#include "base/map.h"
#include "native/pe/pe_functions.h"
#include "native/unwind/cfi_table.h"

enum {
    ENCODING_KNOWN = 0x100 /* the map's values must not be zero */
};

static void read_table(struct cfi_table *table, span_array *bounds)
{
    struct map encodings = {0};
    for (Dwarf_Off offset = 0, next = 0;; offset = next) {
        Dwarf_CFI_Entry entry;
        int rc = dwarf_next_cfi(table->ident, &table->data, table->is_eh_frame, offset, &next, &entry);
        if (rc > 0 || next <= offset || next > table->data.d_size)
            break;
        if (rc < 0)
            continue;
        if (dwarf_cfi_cie_p(&entry)) {
            map_put(&encodings, offset, ENCODING_KNOWN | cfi_address_encoding(table, &entry.cie));
            continue;
        }
        uint8_t encoding = (uint8_t)map_get(&encodings, entry.fde.CIE_pointer);
        const uint8_t *at = entry.fde.start;
        uint64_t start, length;
        /* The linker leaves the entries of discarded functions at address zero. */
        if (cfi_read_pointer(table, encoding, &at, entry.fde.end, &start) &&
            cfi_read_pointer(table, encoding & FORMAT_BITS, &at, entry.fde.end, &length) && start)
            spans_add(bounds, start, start + length, 0);
    }
    map_free(&encodings);
}

static void read_pe_table(const struct pe_file *pe, span_array *bounds)
{
    uint64_t start, end, read_until = 0;
    for (size_t number = 0; number < pe_entry_count(pe); number++) {
        uint32_t address = pe_entry_number(pe, number).start;
        if (address >= read_until && pe_bounds_at(pe, address, &start, &end)) {
            spans_add(bounds, pe->base + start, pe->base + end, 0);
            read_until = end;
        }
    }
}

static bool search_pe_table(const struct module *module, uint64_t address, uint64_t *start, uint64_t *end)
{
    const struct pe_file *pe = &module->pe->file;
    if (!module_is_readable(module) || !pe_bounds_at(pe, address - pe->base, start, end))
        return false;
    *start += pe->base;
    *end += pe->base;
    return true;
}

void function_bounds_read(const struct module *module, Elf *elf, Elf *debug_elf, span_array *bounds)
{
    if (module->kind == MODULE_PE)
        read_pe_table(&module->pe->file, bounds);
    const unsigned char *ident = (const unsigned char *)elf_getident(elf, NULL);
    struct cfi_table eh_frame = {.ident = ident, .is_eh_frame = true}, debug_frame = {.ident = ident};
    if (ident && cfi_find_eh_frame(module, elf, &eh_frame))
        read_table(&eh_frame, bounds);
    if (ident && cfi_find_debug_frame(debug_elf, &debug_frame))
        read_table(&debug_frame, bounds);
    spans_sort(bounds);
}

bool function_bounds_search(const struct module *module, Elf *elf, uint64_t address, uint64_t *start,
                            uint64_t *end)
{
    enum {
        FDE_START_AT = 8,
        FDE_LENGTH_AT = 12,
    };
    if (module->kind == MODULE_PE)
        return search_pe_table(module, address, start, end);
    struct cfi_table entry = {.ident = (const unsigned char *)elf_getident(elf, NULL)};
    uint64_t fde_address;
    /* The FDE repeats the start, which confirms its encoding. */
    if (!cfi_look_up(module, elf, address, start, &fde_address) ||
        !cfi_point_at(module, fde_address, &entry) ||
        cfi_number_at(&entry, FDE_START_AT, DW_EH_PE_pcrel | DW_EH_PE_sdata4) != *start)
        return false;
    *end = *start + cfi_number_at(&entry, FDE_LENGTH_AT, DW_EH_PE_udata4);
    return address >= *start && address < *end;
}
