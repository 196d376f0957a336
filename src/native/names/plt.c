#include "native/names/plt.h"

#include "native/modules/elf_file.h"
#include "native/x86/x86_decode.h"

enum {
    JUMP_BYTES = 6, /* jmp *slot(%rip) */
    SHORT_STUB_BYTES = 8,
    STUB_BYTES = 16,
};

static const char *relocation_target(Elf *elf, const struct elf_section *relocations, const GElf_Rela *entry,
                                     const struct symbol_table *symbols)
{
    if (GELF_R_TYPE(entry->r_info) == R_X86_64_IRELATIVE) {
        const struct symbol *resolver = symbol_table_function_at(symbols, (uint64_t)entry->r_addend);
        return resolver ? resolver->name : NULL;
    }
    Elf_Scn *table = elf_getscn(elf, relocations->header.sh_link);
    Elf_Data *data = elf_getdata(table, NULL);
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!data || !gelf_getshdr(table, &header) || !gelf_getsym(data, (int)GELF_R_SYM(entry->r_info), &symbol))
        return NULL;
    return symbol.st_name ? elf_strptr(elf, header.sh_link, symbol.st_name) : NULL;
}

static const char *slot_target(Elf *elf, const struct symbol_table *symbols, uint64_t slot)
{
    for (struct elf_section section = {0}; elf_file_next_section(elf, &section);) {
        if (section.header.sh_type != SHT_RELA || !(section.header.sh_flags & SHF_ALLOC))
            continue;
        Elf_Data *data = elf_getdata(section.handle, NULL);
        GElf_Rela entry;
        for (int i = 0; data && gelf_getrela(data, i, &entry); i++)
            if (entry.r_offset == slot)
                return relocation_target(elf, &section, &entry, symbols);
    }
    return NULL;
}

static const char *stub_target(Elf *elf, const struct elf_section *plt, const struct symbol_table *symbols,
                               uint64_t address, uint64_t *start)
{
    Elf_Data *data = elf_getdata(plt->handle, NULL);
    if (!data || !data->d_buf || data->d_size < SHORT_STUB_BYTES)
        return NULL;
    const uint8_t *code = data->d_buf;
    /* Linkers do not all state the size. A short stub is the jump and a two-byte nop. */
    bool is_short = plt->header.sh_entsize == SHORT_STUB_BYTES ||
                    x86_decode(code + JUMP_BYTES, SHORT_STUB_BYTES - JUMP_BYTES, 0).action == X86_NOP;
    uint64_t stub_bytes = is_short ? SHORT_STUB_BYTES : STUB_BYTES;
    uint64_t first = (address - plt->header.sh_addr) / stub_bytes * stub_bytes;

    uint64_t end = MIN(first + stub_bytes, data->d_size);
    for (uint64_t at = first, length = 1; length && at < end; at += length) {
        struct x86_instruction jump = x86_decode(code + at, end - at, plt->header.sh_addr + at);
        length = jump.length;
        if (jump.action != X86_JUMP || jump.operand != X86_THROUGH_SLOT)
            continue;
        const char *target = slot_target(elf, symbols, jump.value);
        if (target) {
            *start = plt->header.sh_addr + first;
            return target;
        }
    }
    return NULL;
}

const char *plt_target_at(Elf *elf, const struct symbol_table *symbols, uint64_t address, uint64_t *start)
{
    for (struct elf_section section = {0}; elf_file_next_section(elf, &section);)
        if (address - section.header.sh_addr < section.header.sh_size && elf_section_is_plt(&section))
            return stub_target(elf, &section, symbols, address, start);
    return NULL;
}
