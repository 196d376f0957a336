/* Where a module's PLT stubs and GOT slots lead, and what it exports. All is read from the file, not from
 * the process. Uses the unwinder's handle. */
#ifndef JUDDER_NATIVE_UNWIND_DYNAMIC_LINKS_H
#define JUDDER_NATIVE_UNWIND_DYNAMIC_LINKS_H

#include "base/intern.h"
#include "base/map.h"
#include "native/modules/module.h"
#include "native/modules/spans.h"

enum destination_kind {
    DESTINATION_NONE,
    DESTINATION_ADDRESS, /* in the same module */
    DESTINATION_IMPORT,
    DESTINATION_IFUNC, /* picked by the loader: string and maths routines, which make no system call */
    DESTINATION_COMPUTED,
};

struct destination {
    enum destination_kind kind;
    uint64_t value; /* the address, or the number of the import's name */
};

/* Zeroed, it has read nothing yet. */
struct dynamic_links {
    bool has_sections;
    span_array stubs;
    struct map slots, exports; /* by address and by name: index + 1 */
    ARRAY(struct destination) destinations;
};

/* In all of these, `names` numbers the imports of every module. */

/* Reads the stubs and slots through the caller's own handle, so that following them holds up no unwinder. */
void dynamic_links_read(struct dynamic_links *links, const struct module *module, Elf *elf,
                        struct intern *names);

/* Where a call of an address ends up: beyond the stub, if it is one. */
struct destination dynamic_links_follow(struct dynamic_links *links, const struct module *module,
                                        struct intern *names, uint64_t address);

/* Any pointer outside the GOT may have changed, and so is DESTINATION_COMPUTED. */
struct destination dynamic_links_slot(struct dynamic_links *links, const struct module *module,
                                      struct intern *names, uint64_t slot);

struct destination dynamic_links_export(struct dynamic_links *links, const struct module *module,
                                        const struct intern *names, uint32_t name);

void dynamic_links_free(struct dynamic_links *links);

#endif
