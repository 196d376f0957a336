/* Finds separate debug files, and makes sure that they belong to the module. */
#ifndef JUDDER_SYMBOLS_DEBUG_FILE_H
#define JUDDER_SYMBOLS_DEBUG_FILE_H

#include "symbols/debug_options.h"
#include "symbols/module.h"

#include <elfutils/libdw.h>

/* Zeroed when there is none. */
struct debug_file {
    Elf *elf;
    char *path;
};

/* By build id, then .gnu_debuglink, then debuginfod. `elf` is the caller's own handle on the module. */
struct debug_file debug_file_find(const struct module *module, Elf *elf, const struct debug_options *options);

/* The file into which dwz moved what several modules share. `dwarf` was read from `dwarf_path`. */
struct debug_file debug_file_find_shared(const struct module *module, Dwarf *dwarf, const char *dwarf_path,
                                         const struct debug_options *options);

void debug_file_close(struct debug_file *file);

#endif
