/* Questions about the modules that are loaded now. None of them touches errno or dlerror(). */
#ifndef JUDDER_TARGET_PRELOAD_MODULES_H
#define JUDDER_TARGET_PRELOAD_MODULES_H

#include "target/preload/exports.h"

struct module {
    const char *path;     /* empty for the program, NULL for no module */
    uintptr_t start, end; /* both 0 for no module */
    unsigned position;    /* in load order, from 1 */
    struct dynamic_section dynamic;
};

struct definitions {
    void *first;
    unsigned first_position;
    unsigned count;
};

struct module module_at(const void *address);
struct module module_of_hooks(void);

static inline bool module_holds(struct module module, const void *address)
{
    return (uintptr_t)address >= module.start && (uintptr_t)address < module.end;
}

struct dynamic_section module_dynamic_section(const struct dl_phdr_info *module);

/* The functions of this name in the modules loaded after a position, whatever their scope. */
struct definitions modules_define(const char *name, unsigned after_position);

/* Changes whenever a module is unloaded. */
uint64_t modules_unloaded(void);

#endif
