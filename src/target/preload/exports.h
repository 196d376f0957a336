/* Reads the dynamic symbols of loaded modules without the loader's help, and so without touching dlerror().
 *
 * Nothing here calls libc: sanitizers use dlsym() to set up their string functions, which until then crash.
 */
#ifndef JUDDER_TARGET_PRELOAD_EXPORTS_H
#define JUDDER_TARGET_PRELOAD_EXPORTS_H

#include <link.h>
#include <stdbool.h>

enum {
    NOT_DEFAULT_VERSION = 0x8000
};

struct symbol_range {
    uint32_t first, end;
};

struct dynamic_section {
    uintptr_t load_bias;
    const ElfW(Dyn) * entries;
};

bool is_same_name(const char *first, const char *second);

/* Both return zero when the section lacks the tag. */
uintptr_t dynamic_value(struct dynamic_section section, long tag);
const void *dynamic_table(struct dynamic_section section, long tag);

/* The symbols among which any of this name must be. */
struct symbol_range symbol_candidates(struct dynamic_section section, const char *name);

/* The function that a module exports under this name, in its default version if it has one, or NULL. */
void *exported_function(struct dynamic_section section, const char *name);

/* Searches the first module after this library that exports `landmark`. Takes no lock, so libc must export
 * that: it ends the search before it reaches modules that can be unloaded. */
void *next_function_beside(const char *landmark, const char *name);

#endif
