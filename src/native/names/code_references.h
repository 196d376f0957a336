/* Lists the calls that an x86-64 function makes and the strings that it refers to. */
#ifndef JUDDER_NATIVE_NAMES_CODE_REFERENCES_H
#define JUDDER_NATIVE_NAMES_CODE_REFERENCES_H

#include "native/modules/module.h"
#include "native/names/symbol_table.h"

enum {
    ARGUMENT_REGISTERS = 6
};

struct stripped_code {
    const struct module *module;
    const struct symbol_table *symbols;
    const span_array *bounds; /* of all functions */
};

/* Zeroed, it is unknown. */
struct argument {
    const char *text;
    uint64_t number;
};

/* Jumps count too: a tail call is one, and so is the way to a call that several places share. */
struct code_call {
    uint64_t target; /* an address outside the function, or 0 */
    bool is_through_slot;
    bool is_rare;       /* the compiler has moved it out of the function */
    const char *symbol; /* left for the caller to fill in */
    struct argument arguments[ARGUMENT_REGISTERS];
};

/* Strings point into the module's file, and are printable ASCII but for line ends and tabs. */
struct code_references {
    ARRAY(struct code_call) calls;
    ARRAY(const char *) strings;
    size_t read_bytes;
    bool is_whole; /* all of the function could be read */
};

struct code_references code_references_read(const struct stripped_code *code, const struct span *function);
void code_references_free(struct code_references *references);

#endif
