/* Picks what tells most about a function without a name, out of its calls and strings. */
#ifndef JUDDER_NATIVE_NAMES_HINTS_H
#define JUDDER_NATIVE_NAMES_HINTS_H

#include "native/names/code_references.h"
#include "native/unwind/dynamic_links.h"

enum {
    HINT_COUNT = 3
};

/* The most telling come first, and missing ones are NULL. */
struct hints {
    const char *calls[HINT_COUNT];
    const char *strings[HINT_COUNT]; /* a function's name, a source file, messages */
    const char *own_name;
};

/* What is kept of a module from one function to the next. Zeroed, it has read nothing yet. */
struct hint_source {
    struct dynamic_links links;
    struct map sightings; /* by the address of a function or a slot: its calls in a sample of the code */
    size_t all_sightings;
    struct map exported_names; /* a set of hashes */
};

/* The texts go into `texts`, which must be the same each time. Returns how many bytes of code it read. */
size_t hints_find(struct hint_source *source, Elf *elf, const struct stripped_code *code,
                  const struct span *function, struct intern *texts, struct hints *out);
void hint_source_free(struct hint_source *source);

#endif
