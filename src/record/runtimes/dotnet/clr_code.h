/* Finds the method at an address as CoreCLR does, in its heaps of JIT code and in ReadyToRun images. */
#ifndef JUDDER_RECORD_RUNTIMES_DOTNET_CLR_CODE_H
#define JUDDER_RECORD_RUNTIMES_DOTNET_CLR_CODE_H

#include "record/scripts/cil/managed_code.h"

bool clr_code_find(void *self, struct image *memory, const struct code_region *region, uint64_t address,
                   struct code_piece *piece);

#endif
