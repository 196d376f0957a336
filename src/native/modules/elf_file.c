#include "native/modules/elf_file.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

static pthread_once_t libelf_once = PTHREAD_ONCE_INIT;

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

static Elf *only_if_elf(Elf *elf)
{
    GElf_Ehdr header;
    if (elf && elf_kind(elf) == ELF_K_ELF && gelf_getehdr(elf, &header) && elf_rawfile(elf, NULL))
        return elf;
    elf_end(elf);
    return NULL;
}

Elf *elf_file_map(int fd)
{
    pthread_once(&libelf_once, start_libelf);
    Elf *elf = only_if_elf(elf_begin(fd, ELF_C_READ_MMAP, NULL));
    if (elf)
        elf_cntl(elf, ELF_C_FDDONE);
    return elf;
}

Elf *elf_file_in_memory(const void *image, size_t bytes)
{
    pthread_once(&libelf_once, start_libelf);
    return only_if_elf(elf_memory((char *)image, bytes));
}

bool elf_file_next_section(Elf *elf, struct elf_section *section)
{
    size_t names;
    if (!elf || elf_getshdrstrndx(elf, &names))
        return false;
    while ((section->handle = elf_nextscn(elf, section->handle))) {
        if (!gelf_getshdr(section->handle, &section->header))
            continue;
        section->name = elf_strptr(elf, names, section->header.sh_name);
        if (section->name)
            return true;
    }
    return false;
}

bool elf_file_find_section(Elf *elf, const char *name, struct elf_section *out)
{
    *out = (struct elf_section){0};
    while (elf_file_next_section(elf, out))
        if (out->header.sh_type != SHT_NOBITS && !strcmp(out->name, name))
            return true;
    return false;
}

bool elf_file_find_dwarf_section(Elf *elf, const char *name, struct elf_section *out)
{
    char plain[32], compressed[32];
    snprintf(plain, sizeof plain, ".debug_%s", name);
    snprintf(compressed, sizeof compressed, ".zdebug_%s", name);
    return elf_file_find_section(elf, plain, out) || elf_file_find_section(elf, compressed, out);
}

bool elf_section_is_plt(const struct elf_section *section)
{
    return section->header.sh_type == SHT_PROGBITS &&
           (!strcmp(section->name, ".plt") || !strcmp(section->name, ".iplt") ||
            !strncmp(section->name, ".plt.", strlen(".plt.")));
}
