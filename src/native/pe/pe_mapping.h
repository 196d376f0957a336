/* Maps a PE file behind an ELF header that lists its DWARF sections, so that libdw can read those. */
#ifndef JUDDER_NATIVE_PE_PE_MAPPING_H
#define JUDDER_NATIVE_PE_PE_MAPPING_H

#include "native/pe/pe_file.h"

struct pe_mapping {
    struct pe_file file;
    uint8_t *elf_image;
    size_t elf_bytes;
};

/* It outlives `fd`. NULL if this is no PE file for x86-64. */
struct pe_mapping *pe_mapping_open(int fd);
void pe_mapping_close(struct pe_mapping *mapping);

#endif
