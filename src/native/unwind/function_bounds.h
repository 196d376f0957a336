/* Where functions start and end according to their FDEs, which stripping keeps and libdw does not expose,
 * or to the table of a PE file. */
#ifndef JUDDER_NATIVE_UNWIND_FUNCTION_BOUNDS_H
#define JUDDER_NATIVE_UNWIND_FUNCTION_BOUNDS_H

#include "native/modules/module.h"
#include "native/modules/spans.h"

/* Fills and sorts `bounds` from .eh_frame in `elf` and .debug_frame in `debug_elf`, which may be NULL. */
void function_bounds_read(const struct module *module, Elf *elf, Elf *debug_elf, span_array *bounds);

/* Looks one function up in .eh_frame_hdr, without reading the rest. False also for unusual encodings. */
bool function_bounds_search(const struct module *module, Elf *elf, uint64_t address, uint64_t *start,
                            uint64_t *end);

#endif
