/* Searches a module's file for the signs of a runtime. Addresses are as linked, and 0 means none. */
#ifndef JUDDER_RECORD_SCRIPTS_MODULE_CONTENTS_H
#define JUDDER_RECORD_SCRIPTS_MODULE_CONTENTS_H

#include "native/modules/module.h"
#include "native/names/symbol_table.h"

struct module_contents {
    const struct module *module;
    Elf *elf;
    struct symbol_table symbols; /* not indexed by address */
};

/* False unless it is a readable file of x86-64 code. */
bool module_contents_open(struct module_contents *contents, const struct module *module);
void module_contents_close(struct module_contents *contents);

/* A function or a variable that the module defines, or NULL. */
const struct symbol *contents_symbol(const struct module_contents *contents, const char *name);

/* Whether a runtime without symbols is worth seeking in it. The system's libraries export theirs. */
static inline bool contents_may_hide_runtime(const struct module_contents *contents)
{
    return !contents->module->is_system;
}

/* The first place after `after` at which the constant data holds that text. It reads all of them. */
uint64_t contents_find_text(const struct module_contents *contents, const char *text, uint64_t after);

/* The first instruction after `after` that loads that address. It reads all of the code. */
uint64_t contents_find_use(const struct module_contents *contents, uint64_t address, uint64_t after);

/* Adds the function at that address: both its usual code and the rare code that the compiler moved away.
 * The address may be in either. Returns the function's start. */
uint64_t contents_add_function(const struct module_contents *contents, uint64_t address, span_array *spans);

/* Adds the code of a runtime that is linked into a larger program: all that lies among the global functions
 * with one of these prefixes, which end with NULL. */
void contents_add_family(const struct module_contents *contents, const char *const *prefixes,
                         span_array *spans);

#endif
