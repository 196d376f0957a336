/* The methods that Mono has compiled ahead of time, into a library beside their assembly. */
#ifndef JUDDER_RECORD_RUNTIMES_MONO_MONO_AOT_H
#define JUDDER_RECORD_RUNTIMES_MONO_MONO_AOT_H

#include "native/modules/address_space.h"
#include "native/modules/spans.h"
#include "record/scripts/cil/image_cursor.h"

struct aot_library {
    const struct module *module;
    span_array methods; /* as linked, each with its row; rows beyond the assembly's are generic instances */
};

typedef ARRAY(struct aot_library) aot_libraries;

/* By its name, as Mono finds it. */
bool is_aot_library(const struct module *module);

/* NULL if no method is there. A library is read when it is first asked about. */
const struct span *aot_method_at(aot_libraries *libraries, struct image *memory,
                                 const struct code_region *region, uint64_t address);
void aot_libraries_free(aot_libraries *libraries);

#endif
