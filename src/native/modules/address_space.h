/* Which module lies where in one process. Use it on the thread that adds to its module set. */
#ifndef JUDDER_SYMBOLS_ADDRESS_SPACE_H
#define JUDDER_SYMBOLS_ADDRESS_SPACE_H

#include "symbols/location.h"
#include "symbols/module_set.h"

struct address_space;

struct code_region {
    uint64_t start, end;
    uint64_t bias; /* an address in the process, less the same address in the module */
    const struct module *module;
};

struct address_space *address_space_new(struct module_set *modules, pid_t pid);
struct address_space *address_space_fork(const struct address_space *parent, pid_t child);
void address_space_exec(struct address_space *space);
void address_space_free(struct address_space *space);

/* Adds an executable mapping in place of whatever it overlaps, and returns its module's id (0 for an empty
 * mapping). A file that cannot be opened still gets a module, of kind MODULE_UNREADABLE. */
uint32_t address_space_map(struct address_space *space, const struct mapping *mapping);

/* Adds every executable mapping in /proc/PID/maps. */
int address_space_load(struct address_space *space);

/* Regions are in address order, and valid until the space changes. */
const struct code_region *address_space_regions(const struct address_space *space, size_t *count);
const struct code_region *address_space_region_at(const struct address_space *space, uint64_t address);

struct module_location address_space_locate(const struct address_space *space, uint64_t address);

/* Where a location's code is in the process: once for each time its module is loaded. Stores at most
 * `capacity` addresses and returns how many it stored. */
size_t address_space_addresses_of(const struct address_space *space, struct module_location location,
                                  uint64_t *addresses, size_t capacity);

#endif
