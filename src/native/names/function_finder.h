/* Finds functions by name. Use it on any one thread.
 *
 * A name may be mangled, or demangled with or without leading scopes, template arguments and parameters:
 * "tick", "World::tick", "game::World::tick(float)". "::tick" is only the one outside any scope. */
#ifndef JUDDER_NATIVE_NAMES_FUNCTION_FINDER_H
#define JUDDER_NATIVE_NAMES_FUNCTION_FINDER_H

#include "native/modules/debug_options.h"
#include "native/modules/location.h"
#include "native/modules/module_set.h"

/* Each search adds to its result, so start with a zeroed one and pass it for module after module.
 * Free the arrays with array_free(). The strings last as long as the finder. */

struct function_entry {
    struct module_location location;
    const char *name; /* demangled, with parameters */
};

struct function_entries {
    ARRAY(struct function_entry) found;
    bool is_whole_name; /* then functions that have the name only inside some other scope are left out */
    bool has_ifunc;     /* the loader picks the code at run time, so that function has no entry here */
};

struct near_name {
    const char *name;
    size_t distance;
};

struct near_names {
    struct near_name items[5]; /* nearest first */
    size_t count;
};

typedef ARRAY(const char *) function_names;

struct function_finder;

/* `options` may be NULL. */
struct function_finder *function_finder_new(struct module_set *modules, const struct debug_options *options);
void function_finder_free(struct function_finder *finder);

/* Each address at which calls enter the function: overloads, static namesakes and .constprop or .isra clones,
 * but not .cold or .part pieces. Reads only symbol tables. */
void find_function_entries(struct function_finder *finder, uint32_t module, const char *name,
                           struct function_entries *entries);

/* The functions that hold an inlined copy, each once. With no entries as well, the function exists only
 * inlined; with entries, those miss some calls. Reads all of the module's DWARF. */
void find_inlining_callers(struct function_finder *finder, uint32_t module, const char *name,
                           function_names *callers);

/* Demangles every symbol of the module, so keep it for a miss. */
void find_near_names(struct function_finder *finder, uint32_t module, const char *name,
                     struct near_names *nearest);

#endif
