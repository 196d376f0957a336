/* CoreCLR's tables from native offsets to those in a method's IL. */
#ifndef JUDDER_RECORD_RUNTIMES_DOTNET_DEBUG_BOUNDS_H
#define JUDDER_RECORD_RUNTIMES_DOTNET_DEBUG_BOUNDS_H

#include "record/runtimes/dotnet/clr_layout.h"
#include "record/scripts/cil/managed_code.h"

/* These give a piece's `offsets`, or 0. They leave the image unbroken, since lines can be done without. */
uint64_t debug_bounds_of_jit_code(const struct clr_version *version, const struct image *memory,
                                  uint64_t debug_info);
uint64_t debug_bounds_of_precompiled_code(const struct image *memory, uint64_t base, uint64_t header,
                                          uint32_t function);

void debug_bounds_read(void *self, struct image *memory, const struct code_piece *piece, il_offsets *offsets);

#endif
