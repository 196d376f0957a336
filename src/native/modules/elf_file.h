/* Small conveniences over libelf. */
#ifndef JUDDER_NATIVE_MODULES_ELF_FILE_H
#define JUDDER_NATIVE_MODULES_ELF_FILE_H

#include <gelf.h>
#include <stdbool.h>

/* A handle that maps the file and so outlives `fd`. NULL if this is no ELF file. Close it with elf_end(). */
Elf *elf_file_map(int fd);

/* A handle on an image that outlives it, or NULL. */
Elf *elf_file_in_memory(const void *image, size_t bytes);

struct elf_section {
    Elf_Scn *handle;
    GElf_Shdr header;
    const char *name;
};

/* Moves to the next readable section. Start with a zeroed one. */
bool elf_file_next_section(Elf *elf, struct elf_section *section);

/* Finds a section that has contents in this file. */
bool elf_file_find_section(Elf *elf, const char *name, struct elf_section *out);

/* The same for a DWARF section such as "info", which older tools renamed when compressing it. */
bool elf_file_find_dwarf_section(Elf *elf, const char *name, struct elf_section *out);

bool elf_section_is_plt(const struct elf_section *section);

#endif
