/* Gives locations their names. It may run on a thread of its own while another maps modules and unwinds.
 * The first location in a module loads its debug information, which can take long. */
#ifndef JUDDER_NATIVE_NAMES_SYMBOLIZER_H
#define JUDDER_NATIVE_NAMES_SYMBOLIZER_H

#include "native/modules/debug_options.h"
#include "native/modules/location.h"
#include "native/modules/module_set.h"
#include "native/names/hints.h"

/* A function that has no name. */
struct unnamed_function {
    const char *path, *build_id; /* of its module; the id is "" if there is none */
    struct hints hints;
};

/* Strings are never NULL and last as long as the symbolizer. They come from files, so may not be UTF-8. */
struct source_function {
    const char *name;
    const char *file;  /* "" if unknown */
    uint32_t line;     /* 0 if unknown; where the next function in the chain is called, if there is one */
    bool is_system;    /* comes with the system or the language */
    bool always_calls; /* every call of it gets to the next function in the chain, or to this instruction */
    /* Only symbolize_unnamed() sets these. */
    const struct unnamed_function *unnamed;
    uint32_t offset; /* of the location from the function's start */
};

struct symbolized {
    const struct source_function *functions; /* outermost first; valid until the next call */
    size_t count;                            /* at least 1 */
    const char *module_name, *module_path;
    uint64_t function_start; /* of the outermost function or of this piece of it, in the module */
    bool is_named;           /* false for "module+0xSTART"; JIT code may have a name if asked again later */
};

struct symbolizer;

/* `options` may be NULL. */
struct symbolizer *symbolizer_new(struct module_set *modules, const struct debug_options *options);
void symbolizer_free(struct symbolizer *symbolizer);

/* The first address of a function gives that function alone, without what is inlined there. */
struct symbolized symbolize(struct symbolizer *symbolizer, struct module_location location);

/* The same from symbols alone, which are quick to load: without lines or inlined functions. */
struct symbolized symbolize_briefly(struct symbolizer *symbolizer, struct module_location location);

/* Adds what the file still tells to a function that was just found to have no name. It lasts as long as the
 * symbolizer. */
void symbolize_unnamed(struct symbolizer *symbolizer, struct module_location location, uint64_t start,
                       struct source_function *function);

/* The path of the module's separate debug file, or NULL. */
const char *symbolizer_debug_file(struct symbolizer *symbolizer, uint32_t module);

/* The global or static variable at a location, as "name" or "name+0x28", or NULL. */
const char *symbolize_variable(struct symbolizer *symbolizer, struct module_location location);

#endif
