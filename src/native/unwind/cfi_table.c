#include "native/unwind/cfi_table.h"

#include "native/modules/elf_file.h"

size_t cfi_pointer_bytes(const struct cfi_table *table, uint8_t encoding)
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

bool cfi_read_pointer(const struct cfi_table *table, uint8_t encoding, const uint8_t **at, const uint8_t *end,
                      uint64_t *out)
{
    size_t bytes = cfi_pointer_bytes(table, encoding);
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

uint8_t cfi_address_encoding(const struct cfi_table *table, const Dwarf_CIE *cie)
{
    if (cie->augmentation[0] != 'z' || !cie->augmentation_data)
        return DW_EH_PE_absptr;
    size_t at = 0;
    for (const char *letter = cie->augmentation + 1; *letter && at < cie->augmentation_data_size; letter++) {
        if (*letter == 'R')
            return cie->augmentation_data[at];
        if (*letter == 'P')
            at += 1 + cfi_pointer_bytes(table, cie->augmentation_data[at]);
        else if (*letter == 'L')
            at++;
    }
    return DW_EH_PE_absptr;
}

bool cfi_point_at(const struct module *module, uint64_t address, struct cfi_table *table)
{
    table->address = address;
    table->data.d_buf = (void *)module_bytes_at(module, address, &table->data.d_size);
    return table->data.d_buf;
}

static bool find_eh_frame_hdr(const struct module *module, Elf *elf, struct cfi_table *table)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_GNU_EH_FRAME)
            return cfi_point_at(module, segment.p_vaddr, table) && table->data.d_size >= 4;
    return false;
}

bool cfi_find_eh_frame(const struct module *module, Elf *elf, struct cfi_table *table)
{
    struct elf_section section;
    if (elf_file_find_section(elf, ".eh_frame", &section) &&
        cfi_point_at(module, section.header.sh_addr, table)) {
        table->data.d_size = MIN(table->data.d_size, section.header.sh_size);
        return true;
    }
    /* Without section headers, .eh_frame_hdr points to it: a version, three encodings, then the pointer. */
    if (!find_eh_frame_hdr(module, elf, table))
        return false;
    const uint8_t *header = table->data.d_buf, *at = header + 4;
    uint64_t address;
    return cfi_read_pointer(table, header[1], &at, header + table->data.d_size, &address) &&
           cfi_point_at(module, address, table);
}

bool cfi_find_debug_frame(Elf *elf, struct cfi_table *table)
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

uint64_t cfi_number_at(const struct cfi_table *table, size_t offset, uint8_t encoding)
{
    const uint8_t *bytes = table->data.d_buf, *at = bytes + MIN(offset, table->data.d_size);
    uint64_t number = 0;
    cfi_read_pointer(table, encoding, &at, bytes + table->data.d_size, &number);
    return number;
}

bool cfi_look_up(const struct module *module, Elf *elf, uint64_t address, uint64_t *start,
                 uint64_t *fde_address)
{
    enum {
        COUNT_AT = 8,
        PAIRS_AT = 12, /* a function's start and its FDE, sorted */
        PAIR_BYTES = 8,
    };
    static const uint8_t usual_header[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                           DW_EH_PE_datarel | DW_EH_PE_sdata4};
    struct cfi_table index = {.ident = (const unsigned char *)elf_getident(elf, NULL)};
    if (!index.ident || !find_eh_frame_hdr(module, elf, &index) ||
        memcmp(index.data.d_buf, usual_header, sizeof usual_header) != 0)
        return false;

    size_t low = 0, high = cfi_number_at(&index, COUNT_AT, DW_EH_PE_udata4);
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (index.address + cfi_number_at(&index, PAIRS_AT + middle * PAIR_BYTES, DW_EH_PE_sdata4) <= address)
            low = middle;
        else
            high = middle;
    }
    size_t pair = PAIRS_AT + low * PAIR_BYTES;
    *start = index.address + cfi_number_at(&index, pair, DW_EH_PE_sdata4);
    *fde_address = index.address + cfi_number_at(&index, pair + 4, DW_EH_PE_sdata4);
    return high;
}
