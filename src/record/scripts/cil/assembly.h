/* A PE file with metadata, as a process has loaded it. It is read from there, since it may have come from a
 * bundle or from memory, or have been rebuilt since. */
#ifndef JUDDER_RECORD_SCRIPTS_CIL_ASSEMBLY_H
#define JUDDER_RECORD_SCRIPTS_CIL_ASSEMBLY_H

#include "native/modules/process_root.h"
#include "record/scripts/cil/source_lines.h"

struct assembly_place {
    uint64_t base;
    bool is_mapped; /* its sections lie at their addresses, not as in the file */
};

struct assembly {
    struct assembly_place place;
    struct metadata metadata;
    uint8_t build_id[GUID_BYTES];
    char name[NAME_MAX + 1]; /* such as "Game.dll" */
    bool is_system;
    struct symbol_file symbols;
};

/* NULL if there is none. Symbols are left out if they are larger than `*budget_bytes`, which they reduce. */
struct assembly *assembly_open(struct memory_blocks *memory, struct assembly_place place,
                               const struct process_root *root, size_t *budget_bytes);
void assembly_free(struct assembly *assembly);

/* False once another has taken its place. */
bool assembly_is_loaded(const struct assembly *assembly, struct memory_blocks *memory);

#endif
