/* Finds the method at an address in the JIT's tables of Mono's domains. */
#ifndef JUDDER_RECORD_RUNTIMES_MONO_MONO_CODE_H
#define JUDDER_RECORD_RUNTIMES_MONO_MONO_CODE_H

#include "record/scripts/cil/managed_code.h"
#include "record/scripts/cil/runtime_code.h"

struct mono_layout {
    uint64_t root_domain, domains; /* variables, as linked; the second may be 0 */
    uint64_t class_image;          /* an offset */
    struct runtime_code code;
};

extern const struct code_finder mono_code_finder;

/* Offsets in MonoJitInfo and MonoMethod, which exported functions confirm. */
enum {
    JIT_INFO_CODE = 16,
    JIT_INFO_CODE_BYTES = 28,
    MONO_METHOD_TOKEN = 4,
    MONO_METHOD_CLASS = 8,
    MONO_METHOD_NAME = 24,
};

#endif
