/* Names functions at once, on the caller's thread, since it reads only symbol tables on this machine. */
#ifndef JUDDER_RECORD_STACKS_SYMBOL_LOOKUP_H
#define JUDDER_RECORD_STACKS_SYMBOL_LOOKUP_H

#include "base/map.h"
#include "native/modules/location.h"
#include "native/names/module_reader.h"

struct symbol_lookup {
    struct module_readers readers;
    struct map is_indexed; /* by module */
};

/* It takes the place of a function finder among the users of `modules`. */
void symbol_lookup_start(struct symbol_lookup *lookup, struct module_set *modules,
                         struct debug_options options);

/* A new string: the name of the function that starts there, or else "module+0xSTART". */
char *symbol_lookup_name(struct symbol_lookup *lookup, struct module_location start);
void symbol_lookup_free(struct symbol_lookup *lookup);

#endif
