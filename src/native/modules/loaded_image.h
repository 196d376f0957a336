/* Copies what a process has loaded of an ELF file, for when the file itself is out of reach. */
#ifndef JUDDER_NATIVE_MODULES_LOADED_IMAGE_H
#define JUDDER_NATIVE_MODULES_LOADED_IMAGE_H

#include "base/bytes.h"
#include "native/modules/mapping.h"

enum image_finding {
    IMAGE_MISSING, /* the process has it no longer, or may not be read */
    IMAGE_NOT_ELF,
    IMAGE_FOUND,
};

/* The first page of the file, as the process has it. */
struct loaded_header {
    uint64_t address;
    uint8_t bytes[4096];
};

/* `memory` is from memory_file_open(). */
enum image_finding loaded_image_find(int memory, const struct mapping_list *list,
                                     const struct mapping *mapping, struct loaded_header *out);

/* An ELF file with the exported symbols and the call-frame information. Empty on failure. */
byte_array loaded_image_copy(int memory, const struct mapping_list *list, const struct mapping *mapping,
                             const struct loaded_header *header, size_t most_bytes);

#endif
