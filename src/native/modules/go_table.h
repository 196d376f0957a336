/* The table of functions that Go's linker puts into every program for the runtime's own tracebacks. Stripping
 * leaves it in. Addresses are those of the module. */
#ifndef JUDDER_NATIVE_MODULES_GO_TABLE_H
#define JUDDER_NATIVE_MODULES_GO_TABLE_H

#include "base/memory.h"

#include <gelf.h>

struct module;

/* Zeroed, there is none: the module is no Go, or older than Go 1.18. */
struct go_table {
    uint64_t text, names, units, files, values, functions;
    uint32_t count;
    uint32_t record_bytes; /* of a function, up to its list of tables */
};

struct go_function {
    const char *name; /* points into the module */
    uint64_t start, end;
    bool is_outermost;
    bool switches_stacks;
    const uint8_t *record;
};

/* Needs only the module's image and segments. */
struct go_table go_table_find(const struct module *module, Elf *elf);

bool go_function_number(const struct module *module, uint32_t number, struct go_function *out);
bool go_function_at(const struct module *module, uint64_t address, struct go_function *out);

/* Reads every function's name. */
bool go_function_named(const struct module *module, const char *name, struct go_function *out);

/* How far the stack pointer is below the return address there. Negative if that is unknown. */
int32_t go_frame_bytes_at(const struct module *module, const struct go_function *function, uint64_t address);

/* Returns 0 where it is unknown, as in code that was inlined. */
uint32_t go_line_at(const struct module *module, const struct go_function *function, uint64_t address,
                    const char **file);

#endif
