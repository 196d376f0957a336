#include "target/preload/references.h"

#include <sys/mman.h>
#include <unistd.h>

void references_visit(const struct dl_phdr_info *module, enum reference_table table,
                      void (*visit)(const struct reference *reference, void *context), void *context)
{
    struct dynamic_section section = module_dynamic_section(module);
    bool is_data = table == DATA_REFERENCES;
    const ElfW(Rela) *relocations = dynamic_table(section, is_data ? DT_RELA : DT_JMPREL);
    const ElfW(Sym) *symbols = dynamic_table(section, DT_SYMTAB);
    const char *names = dynamic_table(section, DT_STRTAB);
    if (!relocations || !symbols || !names)
        return;
    size_t count = dynamic_value(section, is_data ? DT_RELASZ : DT_PLTRELSZ) / sizeof *relocations;
    /* Relative relocations come first, are the great majority, and name no symbol. */
    for (size_t i = is_data ? dynamic_value(section, DT_RELACOUNT) : 0; i < count; i++) {
        uint32_t index = (uint32_t)ELF64_R_SYM(relocations[i].r_info);
        if (index)
            visit(&(struct reference){module, names + symbols[index].st_name, &symbols[index], index,
                                      (void **)(module->dlpi_addr + relocations[i].r_offset)},
                  context);
    }
}

static bool is_in_segment(const struct dl_phdr_info *module, const ElfW(Phdr) * segment, uintptr_t address,
                          uintptr_t rounding)
{
    uintptr_t start = module->dlpi_addr + segment->p_vaddr;
    return address >= (start & -rounding) && address < ((start + segment->p_memsz) & -rounding);
}

void reference_set(const struct reference *reference, void *value)
{
    const struct dl_phdr_info *module = reference->module;
    uintptr_t address = (uintptr_t)reference->word, page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE);
    bool is_data = false, is_protected = false;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        is_data |= segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
                   is_in_segment(module, segment, address, 1);
        /* The loader rounds both ends of this segment down. */
        is_protected |=
            segment->p_type == PT_GNU_RELRO && is_in_segment(module, segment, address, page_bytes);
    }
    void *page = (void *)(address & -page_bytes);
    if (!is_data || (is_protected && mprotect(page, page_bytes, PROT_READ | PROT_WRITE)))
        return;
    *reference->word = value;
    if (is_protected)
        mprotect(page, page_bytes, PROT_READ);
}

bool module_has_address(const struct dl_phdr_info *module, const void *address)
{
    for (int i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_LOAD &&
            is_in_segment(module, &module->dlpi_phdr[i], (uintptr_t)address, 1))
            return true;
    return false;
}
