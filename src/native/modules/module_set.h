/* Every module of a recording, shared between processes by file identity. Modules are opened when they are
 * added, hold no descriptor, and last as long as the set.
 *
 * Any thread may add modules, directly or through address spaces, and get them.
 * A set serves any number of unwinders, but one symbolizer and one function finder, each on any one thread.
 * Free those and the address spaces first. */
#ifndef JUDDER_NATIVE_MODULES_MODULE_SET_H
#define JUDDER_NATIVE_MODULES_MODULE_SET_H

#include "native/modules/mapping.h"
#include "native/modules/module.h"

struct module_set;

struct module_set *module_set_new(void);
void module_set_free(struct module_set *set);

/* Ids count up from 1. Returns NULL for 0 and for an id not yet given out. */
const struct module *module_set_get(struct module_set *set, uint32_t id);

/* Returns a thread of the process through which /proc shows it. */
pid_t module_set_find_root(struct module_set *set, pid_t pid, const struct process_root **root);

/* The module of a file that has been mapped before and has not changed, or NULL. It is quick. */
const struct module *module_set_find_mapped(struct module_set *set, const struct process_root *root,
                                            const struct mapping *mapping);

/* Returns NULL when the mapping is JIT code. */
const struct module *module_set_add_mapped(struct module_set *set, pid_t task,
                                           const struct process_root *root, const struct mapping *mapping);

/* For a file that no process has mapped, which stands in for the one at `path`. NULL unless it is an ELF
 * or PE file. */
const struct module *module_set_add_path(struct module_set *set, const char *file, const char *path);
const struct module *module_set_add_jit(struct module_set *set, pid_t pid, const struct process_root *root,
                                        const struct module *forked_from);
const struct module *module_set_add_scripts(struct module_set *set, const char *language);

#endif
