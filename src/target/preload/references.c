/* A program may test a weak reference to learn whether a library is there, and then go on to use the rest of
 * it. Where only a wrapper answered such a reference, this puts back the null that the program would have
 * had. */
#include "hooks/modules.h"
#include "hooks/wrappers.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

static bool is_in_segment(const struct dl_phdr_info *module, const ElfW(Phdr) * segment, uintptr_t address,
                          uintptr_t rounding)
{
    uintptr_t start = module->dlpi_addr + segment->p_vaddr;
    return address >= (start & -rounding) && address < ((start + segment->p_memsz) & -rounding);
}

static void clear_reference(const struct dl_phdr_info *module, void **reference)
{
    uintptr_t address = (uintptr_t)reference, page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE);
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
    *reference = NULL;
    if (is_protected)
        mprotect(page, page_bytes, PROT_READ);
}

static int clear_in_module(struct dl_phdr_info *module, size_t size, void *hooks_position)
{
    (void)size;
    struct dynamic_section section = module_dynamic_section(module);
    const ElfW(Rela) *relocations = dynamic_table(section, DT_RELA);
    const ElfW(Sym) *symbols = dynamic_table(section, DT_SYMTAB);
    const char *names = dynamic_table(section, DT_STRTAB);
    size_t count =
        relocations && symbols && names ? dynamic_value(section, DT_RELASZ) / sizeof *relocations : 0;
    /* Relative relocations come first, are the great majority, and name no symbol. */
    for (size_t i = dynamic_value(section, DT_RELACOUNT); i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        if (ELF64_ST_BIND(symbol->st_info) != STB_WEAK || symbol->st_shndx != SHN_UNDEF)
            continue;
        enum call call = call_named(names + symbol->st_name);
        void **reference = (void **)(module->dlpi_addr + relocations[i].r_offset);
        if (call != CALL_COUNT && *reference == wrapper_exported(call) &&
            !modules_define(call_name(call), *(unsigned *)hooks_position).count)
            clear_reference(module, reference);
    }
    return 0;
}

__attribute__((constructor)) static void clear_weak_references(void)
{
    int callers_errno = errno;
    unsigned hooks_position = module_of_hooks().position;
    dl_iterate_phdr(clear_in_module, &hooks_position);
    errno = callers_errno;
}
