/* Finds separate debug files, and makes sure that they belong to the module. */
#ifndef JUDDER_NATIVE_MODULES_DEBUG_FILE_H
#define JUDDER_NATIVE_MODULES_DEBUG_FILE_H

#include "native/modules/debug_options.h"
#include "native/modules/module.h"

#include <elfutils/libdw.h>

/* Zeroed when there is none. */
struct debug_file {
    Elf *elf;
    char *path;
    void *unpacked; /* the image, if it is no file of its own */
};

/* Among the given files, by build id, then .gnu_debuglink, then debuginfod, then the symbols in
 * .gnu_debugdata. `elf` is the caller's own handle on the module. */
struct debug_file debug_file_find(const struct module *module, Elf *elf, const struct debug_options *options);

/* For a module whose own file is gone from `path`, with the build id in hexadecimal. A new string, or NULL.
 */
char *debug_file_find_path(const char *build_id, const char *path, const struct debug_options *options);

/* The file into which dwz moved what several modules share. `dwarf` was read from `dwarf_path`. */
struct debug_file debug_file_find_shared(const struct module *module, Dwarf *dwarf, const char *dwarf_path,
                                         const struct debug_options *options);

bool elf_has_symbols(Elf *elf);

/* A new string: the build id in hexadecimal, or "". */
char *build_id_text(Elf *elf);

void debug_file_close(struct debug_file *file);

#endif
