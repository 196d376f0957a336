#include "symbols/function_bounds.h"

#include "base/map.h"
#include "symbols/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
    FORMAT_BITS = 0x0f,
    BASE_BITS = 0x70,
    ENCODING_KNOWN = 0x100, /* the map's values must not be zero */
};

struct table {
    const unsigned char *ident;
    Elf_Data data;
    uint64_t address;
    bool is_eh_frame;
};

static size_t pointer_bytes(const struct table *table, uint8_t encoding)
{
    switch (encoding & FORMAT_BITS & ~DW_EH_PE_signed) {
    case DW_EH_PE_absptr:
        return table->ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
    case DW_EH_PE_udata2:
        return 2;
    case DW_EH_PE_udata4:
        return 4;
    case DW_EH_PE_udata8:
        return 8;
    default:
        return 0;
    }
}

static bool read_pointer(const struct table *table, uint8_t encoding, const uint8_t **at, const uint8_t *end,
                         uint64_t *out)
{
    size_t bytes = pointer_bytes(table, encoding);
    if (!bytes || *at > end || bytes > (size_t)(end - *at))
        return false;
    uint64_t value = 0;
    for (size_t i = 0; i < bytes; i++)
        value = value << 8 | (*at)[table->ident[EI_DATA] == ELFDATA2MSB ? i : bytes - 1 - i];
    if (encoding & DW_EH_PE_signed) {
        uint64_t sign = UINT64_C(1) << (8 * bytes - 1);
        value = (value ^ sign) - sign;
    }
    if ((encoding & BASE_BITS) == DW_EH_PE_pcrel)
        value += table->address + (uint64_t)(*at - (const uint8_t *)table->data.d_buf);
    else if (encoding & BASE_BITS)
        return false;
    *at += bytes;
    *out = value;
    return true;
}

static uint8_t address_encoding(const struct table *table, const Dwarf_CIE *cie)
{
    if (cie->augmentation[0] != 'z' || !cie->augmentation_data)
        return DW_EH_PE_absptr;
    size_t at = 0;
    for (const char *letter = cie->augmentation + 1; *letter && at < cie->augmentation_data_size; letter++) {
        if (*letter == 'R')
            return cie->augmentation_data[at];
        if (*letter == 'P')
            at += 1 + pointer_bytes(table, cie->augmentation_data[at]);
        else if (*letter == 'L')
            at++;
    }
    return DW_EH_PE_absptr;
}

static void read_table(struct table *table, span_array *bounds)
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
            map_put(&encodings, offset, ENCODING_KNOWN | address_encoding(table, &entry.cie));
            continue;
        }
        uint8_t encoding = (uint8_t)map_get(&encodings, entry.fde.CIE_pointer);
        const uint8_t *at = entry.fde.start;
        uint64_t start, length;
        /* The linker leaves the entries of discarded functions at address zero. */
        if (read_pointer(table, encoding, &at, entry.fde.end, &start) &&
            read_pointer(table, encoding & FORMAT_BITS, &at, entry.fde.end, &length) && start)
            spans_add(bounds, start, start + length, 0);
    }
    map_free(&encodings);
}

static bool point_at(const struct module *module, uint64_t address, struct table *table)
{
    table->address = address;
    table->data.d_buf = (void *)module_bytes_at(module, address, &table->data.d_size);
    return table->data.d_buf;
}

static bool find_eh_frame_hdr(const struct module *module, Elf *elf, struct table *table)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_GNU_EH_FRAME)
            return point_at(module, segment.p_vaddr, table) && table->data.d_size >= 4;
    return false;
}

static bool find_eh_frame(const struct module *module, Elf *elf, struct table *table)
{
    struct elf_section section;
    if (elf_file_find_section(elf, ".eh_frame", &section) &&
        point_at(module, section.header.sh_addr, table)) {
        table->data.d_size = MIN(table->data.d_size, section.header.sh_size);
        return true;
    }
    /* Without section headers, .eh_frame_hdr points to it: a version, three encodings, then the pointer. */
    if (!find_eh_frame_hdr(module, elf, table))
        return false;
    const uint8_t *header = table->data.d_buf, *at = header + 4;
    uint64_t address;
    return read_pointer(table, header[1], &at, header + table->data.d_size, &address) &&
           point_at(module, address, table);
}

static bool find_debug_frame(Elf *elf, struct table *table)
{
    struct elf_section section;
    if (!elf_file_find_dwarf_section(elf, "frame", &section))
        return false;
    if ((section.header.sh_flags & SHF_COMPRESSED) && elf_compress(section.handle, 0, 0) < 0)
        return false;
    Elf_Data *data = elf_getdata(section.handle, NULL);
    if (data)
        table->data = *data;
    return data && data->d_buf;
}

void function_bounds_read(const struct module *module, Elf *elf, Elf *debug_elf, span_array *bounds)
{
    const unsigned char *ident = (const unsigned char *)elf_getident(elf, NULL);
    struct table eh_frame = {.ident = ident, .is_eh_frame = true}, debug_frame = {.ident = ident};
    if (ident && find_eh_frame(module, elf, &eh_frame))
        read_table(&eh_frame, bounds);
    if (ident && find_debug_frame(debug_elf, &debug_frame))
        read_table(&debug_frame, bounds);
    spans_sort(bounds);
}

static uint64_t number_at(const struct table *table, size_t offset, uint8_t encoding)
{
    const uint8_t *bytes = table->data.d_buf, *at = bytes + MIN(offset, table->data.d_size);
    uint64_t number = 0;
    read_pointer(table, encoding, &at, bytes + table->data.d_size, &number);
    return number;
}

bool function_bounds_search(const struct module *module, Elf *elf, uint64_t address, uint64_t *start,
                            uint64_t *end)
{
    enum {
        COUNT_AT = 8,
        PAIRS_AT = 12, /* a function's start and its FDE, sorted */
        PAIR_BYTES = 8,
        FDE_START_AT = 8,
        FDE_LENGTH_AT = 12,
    };
    static const uint8_t usual_header[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                           DW_EH_PE_datarel | DW_EH_PE_sdata4};
    struct table index = {.ident = (const unsigned char *)elf_getident(elf, NULL)}, entry = index;
    if (!index.ident || !find_eh_frame_hdr(module, elf, &index) ||
        memcmp(index.data.d_buf, usual_header, sizeof usual_header) != 0)
        return false;

    size_t low = 0, high = number_at(&index, COUNT_AT, DW_EH_PE_udata4);
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (index.address + number_at(&index, PAIRS_AT + middle * PAIR_BYTES, DW_EH_PE_sdata4) <= address)
            low = middle;
        else
            high = middle;
    }
    size_t pair = PAIRS_AT + low * PAIR_BYTES;
    *start = index.address + number_at(&index, pair, DW_EH_PE_sdata4);
    /* The FDE repeats the start, which confirms its encoding. */
    if (!point_at(module, index.address + number_at(&index, pair + 4, DW_EH_PE_sdata4), &entry) ||
        number_at(&entry, FDE_START_AT, DW_EH_PE_pcrel | DW_EH_PE_sdata4) != *start)
        return false;
    *end = *start + number_at(&entry, FDE_LENGTH_AT, DW_EH_PE_udata4);
    return address >= *start && address < *end;
}
