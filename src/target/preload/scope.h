/* Works out where the loader will look for a function that a library of dlopen() has yet to call. Asking the
 * loader could run constructors out of turn. No module may be loaded or unloaded meanwhile. */
#ifndef JUDDER_TARGET_PRELOAD_SCOPE_H
#define JUDDER_TARGET_PRELOAD_SCOPE_H

#include "target/preload/exports.h"

#include <stddef.h>

/* The library that dlopen() was given, then its dependencies, breadth first. */
struct scope {
    const struct link_map **members;
    size_t count;
    size_t sure_count; /* after these, one that could not be told by its name is missing */
};

struct definition {
    const struct link_map *module; /* NULL: none */
    void *function;                /* NULL for any other symbol, such as an indirect function */
};

static inline struct dynamic_section section_of(const struct link_map *module)
{
    return (struct dynamic_section){module->l_addr, module->l_ld};
}

/* The scope with which this module was loaded. `room` takes as many as there are modules. */
struct scope scope_around(const struct link_map *module, const struct link_map **room);

/* Whether the module with this dynamic section came with the scope, and not earlier. */
bool scope_has_loaded(const struct scope *scope, const ElfW(Dyn) * entries);

/* The version may be NULL. */
struct definition scope_find(const struct scope *scope, const char *name, const char *version);
struct definition definition_in(const struct link_map *module, const char *name, const char *version);

/* The name of the version that a symbol has or asks for, or NULL. */
const char *symbol_version(struct dynamic_section section, uint32_t index);

#endif
