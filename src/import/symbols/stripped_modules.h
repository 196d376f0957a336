/* The functions of a capture that have no names, by the build of the module that they are in. */
#ifndef JUDDER_IMPORT_SYMBOLS_STRIPPED_MODULES_H
#define JUDDER_IMPORT_SYMBOLS_STRIPPED_MODULES_H

#include "capture/read/reader.h"
#include "native/modules/debug_options.h"

struct stripped_function {
    uint32_t site;
    uint64_t start;
    u32_array locations;
};

/* It outlasts the capture. */
struct stripped_module {
    char *name, *path, *build_id; /* the last two are "" if unknown */
    ARRAY(struct stripped_function) functions;

    char *source; /* the file whose symbols were applied, or NULL */
    size_t named, with_lines;
};

typedef ARRAY(struct stripped_module) stripped_modules;

/* Those with the most functions come first. */
stripped_modules stripped_modules_list(const struct capture *capture);
void stripped_modules_free(stripped_modules *modules);

#endif
