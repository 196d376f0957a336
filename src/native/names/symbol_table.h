/* The functions and variables in symbol tables. Names point into the files. */
#ifndef JUDDER_NATIVE_NAMES_SYMBOL_TABLE_H
#define JUDDER_NATIVE_NAMES_SYMBOL_TABLE_H

#include "base/intern.h"
#include "native/modules/go_table.h"
#include "native/modules/spans.h"

struct symbol {
    const char *name;
    uint64_t address, size;
    uint8_t binding;
    bool is_function;
    bool is_ifunc;        /* the address is that of a resolver, which picks the real function */
    bool is_exported;     /* in .dynsym, and the default version there */
    bool size_is_guessed; /* it runs up to the next symbol */
};

/* Zeroed, it is empty. */
struct symbol_table {
    ARRAY(struct symbol) symbols;
    span_array functions, variables;
    bool has_local_symbols;    /* from a .symtab; without them, other functions may lie between two symbols */
    struct intern short_names; /* which a PE file stores without an end */
};

/* Adds .symtab and .dynsym. `elf` may be NULL. */
void symbol_table_add(struct symbol_table *table, Elf *elf);

/* Adds the functions that a Go program lists for its own use. */
void symbol_table_add_go(struct symbol_table *table, const struct module *module);

/* Adds the functions among the exports and the COFF symbols of a PE file. */
void symbol_table_add_pe(struct symbol_table *table, const struct module *module);

/* Call it after adding, and before finding by address. */
void symbol_table_index(struct symbol_table *table);

/* Among aliases these give the most public name. */
const struct symbol *symbol_table_function_at(const struct symbol_table *table, uint64_t address);
const struct symbol *symbol_table_variable_at(const struct symbol_table *table, uint64_t address);

/* The most public name of the function that a .cold or .part piece was split from. Reads every symbol. */
const struct symbol *symbol_table_whole_of(const struct symbol_table *table, const struct symbol *fragment);

void symbol_table_free(struct symbol_table *table);

#endif
