/* Functions, inlining and lines from DWARF. Each unit is indexed when an address in it is first asked for. */
#ifndef JUDDER_NATIVE_NAMES_DEBUG_INFO_H
#define JUDDER_NATIVE_NAMES_DEBUG_INFO_H

#include "base/intern.h"

#include <elfutils/libdw.h>

/* Strings are empty when unknown. */
struct debug_scope {
    const char *function;
    const char *file; /* of the address, or of the call that was inlined there */
    uint32_t line;
    bool is_system;
};

typedef ARRAY(struct debug_scope) debug_scopes;

struct debug_info;

/* Both arguments must outlive it. The strings that it gives out are kept in `strings`. */
struct debug_info *debug_info_new(Dwarf *dwarf, struct intern *strings);
void debug_info_free(struct debug_info *info);

/* Appends the functions at an address, outermost first: none if no unit covers it. */
void debug_info_scopes_at(struct debug_info *info, uint64_t address, debug_scopes *scopes);

/* Steps through the compilation units, giving the split one for a skeleton. Start with `*cursor` NULL. */
bool debug_info_next_unit(Dwarf *dwarf, Dwarf_CU **cursor, Dwarf_Die *skeleton, Dwarf_Die *unit);

#endif
