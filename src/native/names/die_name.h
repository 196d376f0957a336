/* The names and files of functions in DWARF. */
#ifndef JUDDER_NATIVE_NAMES_DIE_NAME_H
#define JUDDER_NATIVE_NAMES_DIE_NAME_H

#include <elfutils/libdw.h>

/* The entry that declares the function of which this is an instance or a definition. */
Dwarf_Die die_declaration(Dwarf_Die *function);

/* The mangled name, or NULL. */
const char *die_linkage_name(Dwarf_Die *function);

/* These return new strings, or NULL. */

/* Spelled like symbol_display_name(). */
char *die_display_name(Dwarf_Die *function);

/* The file that DW_AT_call_file or DW_AT_decl_file refers to. */
char *die_file(Dwarf_Die *die, unsigned attribute);

/* A path from the unit's line table, made absolute if possible and without "." and "..". */
char *unit_source_path(Dwarf_Die *unit, const char *path);

#endif
