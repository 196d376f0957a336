#include "native/pe/pe_names.h"

enum {
    TYPE_FUNCTION = 0x20,
    CLASS_EXTERNAL = 2,
    EXPORT_HEADER_BYTES = 40,
    IMPORT_HEADER_BYTES = 20,
    HINT_BYTES = 2,
    MAX_IMPORTS = 1 << 16,
};

static bool is_code(const struct pe_file *pe, uint64_t address)
{
    const struct pe_section *section = pe_section_at(pe, address);
    return section && section->executable;
}

static void add_symbol(const struct pe_file *pe, const uint8_t *symbol, pe_name_array *names)
{
    size_t section_index = (size_t)pe_u16(symbol + 12) - 1;
    uint32_t offset = pe_u32(symbol + 8);
    struct pe_name name = {.is_local = symbol[16] != CLASS_EXTERNAL};
    /* Assembly often leaves out the type. The other local symbols are labels and the names of sections. */
    if (section_index >= pe->sections.count || (name.is_local && pe_u16(symbol + 14) != TYPE_FUNCTION))
        return;
    const struct pe_section *section = &pe->sections.items[section_index];
    name.address = section->address + offset;
    if (pe_u32(symbol))
        memcpy(name.short_text, symbol, COFF_NAME_BYTES);
    else
        name.text = pe_coff_string(pe, pe_u32(symbol + 4));
    if (section->executable && offset < section->memory_bytes && (name.text || name.short_text[0]))
        array_push(names, name);
}

pe_name_array pe_coff_functions(const struct pe_file *pe)
{
    pe_name_array names = {0};
    for (size_t i = 0; i < pe->symbol_count; i++) {
        const uint8_t *symbol = pe->bytes + pe->symbols_offset + i * COFF_SYMBOL_BYTES;
        add_symbol(pe, symbol, &names);
        i += symbol[17]; /* auxiliary records */
    }
    return names;
}

pe_name_array pe_exports(const struct pe_file *pe)
{
    pe_name_array names = {0};
    const uint8_t *header = pe->exports.bytes ? pe_bytes(pe, pe->exports.address, EXPORT_HEADER_BYTES) : NULL;
    if (!header)
        return names;
    size_t address_count = pe_u32(header + 20), count = pe_u32(header + 24);
    const uint8_t *addresses = pe_bytes(pe, pe_u32(header + 28), 4 * address_count);
    const uint8_t *texts = pe_bytes(pe, pe_u32(header + 32), 4 * count);
    const uint8_t *numbers = pe_bytes(pe, pe_u32(header + 36), 2 * count);
    for (size_t i = 0; addresses && texts && numbers && i < count; i++) {
        size_t number = pe_u16(numbers + 2 * i);
        if (number >= address_count)
            continue;
        struct pe_name name = {pe_u32(addresses + 4 * number), .text = pe_string(pe, pe_u32(texts + 4 * i))};
        bool is_forwarded = name.address - pe->exports.address < pe->exports.bytes;
        if (name.text && !is_forwarded && is_code(pe, name.address))
            array_push(&names, name);
    }
    return names;
}

pe_name_array pe_imports(const struct pe_file *pe)
{
    pe_name_array names = {0};
    size_t steps = 0;
    for (uint64_t at = pe->imports.address; pe->imports.bytes && steps++ < MAX_IMPORTS;
         at += IMPORT_HEADER_BYTES) {
        const uint8_t *library = pe_bytes(pe, at, IMPORT_HEADER_BYTES);
        uint32_t slots = library ? pe_u32(library + 16) : 0;
        if (!slots)
            break;
        uint64_t wishes = pe_u32(library) ?: slots;
        for (uint32_t offset = 0; steps++ < MAX_IMPORTS; offset += 8) {
            const uint8_t *wish = pe_bytes(pe, wishes + offset, 8);
            if (!wish || !pe_u64(wish))
                break;
            /* One by number has its top bit set, and so lies in no section. */
            const char *text = pe_string(pe, pe_u64(wish) + HINT_BYTES);
            if (text)
                array_push(&names, (struct pe_name){slots + offset, .text = text});
        }
    }
    return names;
}
