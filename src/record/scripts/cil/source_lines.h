/* Finds the source of a method's IL in a portable PDB, or in the .mdb file of Mono's compiler. */
#ifndef JUDDER_RECORD_SCRIPTS_CIL_SOURCE_LINES_H
#define JUDDER_RECORD_SCRIPTS_CIL_SOURCE_LINES_H

#include "record/scripts/cil/metadata.h"

#include <limits.h>

struct source_line {
    uint32_t il_offset; /* where it starts */
    uint32_t line;
    uint32_t file; /* for `name_file` */
};

typedef ARRAY(struct source_line) source_lines;

struct symbol_file;

struct symbol_format {
    /* Whether the bytes are in this format, and belong to the build with that id. */
    bool (*open)(struct symbol_file *symbols, const uint8_t id[GUID_BYTES]);

    /* Adds the method's lines by rising offset. Code that the compiler has hidden gets none. */
    void (*read)(const struct symbol_file *symbols, uint32_t method, source_lines *lines);
    void (*name_file)(const struct symbol_file *symbols, uint32_t file, char path[PATH_MAX]);
};

struct symbol_file {
    const struct symbol_format *format; /* NULL: there is none */
    byte_array bytes;
    struct metadata metadata; /* of a PDB */
};

extern const struct symbol_format portable_pdb_format, mdb_format;

enum {
    MAX_METHOD_LINES = 1 << 16
};

#endif
