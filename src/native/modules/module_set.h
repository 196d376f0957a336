/* Every module of a recording, shared between processes by file identity. Modules are opened when they are
 * added, hold no descriptor, and last as long as the set.
 *
 * One thread adds modules, directly or through address spaces. Any thread may call module_set_get().
 * A set serves one unwinder, one symbolizer and one function finder at a time, each on any one thread.
 * Free those and the address spaces first. */
#ifndef JUDDER_SYMBOLS_MODULE_SET_H
#define JUDDER_SYMBOLS_MODULE_SET_H

#include "symbols/mapping.h"
#include "symbols/module.h"

struct module_set;

struct module_set *module_set_new(void);
void module_set_free(struct module_set *set);

/* Ids count up from 1. Returns NULL for 0 and for an id not yet given out. */
const struct module *module_set_get(struct module_set *set, uint32_t id);

/* Opens a program or library before it runs. A process that maps it later gets the same id. */
int module_set_open(struct module_set *set, const char *path, uint32_t *out_id);

/* The rest is for address_space.c. */

void module_set_find_root(struct module_set *set, pid_t pid, const struct process_root **root);

/* Returns NULL when the mapping is JIT code. */
const struct module *module_set_add_mapped(struct module_set *set, pid_t pid, const struct process_root *root,
                                           const struct mapping *mapping);
const struct module *module_set_add_jit(struct module_set *set, pid_t pid, const struct process_root *root,
                                        const struct module *forked_from);

#endif
