/* Tells which row of which assembly's metadata a MethodDesc stands for. */
#ifndef JUDDER_RECORD_RUNTIMES_DOTNET_CLR_METHOD_H
#define JUDDER_RECORD_RUNTIMES_DOTNET_CLR_METHOD_H

#include "record/runtimes/dotnet/clr_layout.h"
#include "record/scripts/cil/managed_code.h"

bool clr_method_read(const struct clr_version *version, struct image *memory, uint64_t method,
                     struct code_piece *piece);

#endif
