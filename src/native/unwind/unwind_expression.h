/* Evaluates the DWARF expressions of call-frame rules, which libdw decodes but does not run for us. */
#ifndef JUDDER_NATIVE_UNWIND_UNWIND_EXPRESSION_H
#define JUDDER_NATIVE_UNWIND_UNWIND_EXPRESSION_H

#include "native/unwind/unwind_state.h"

#include <elfutils/libdw.h>

struct expression_result {
    uint64_t number;
    bool is_value; /* rather than the address at which the value is stored */
};

enum step_result unwind_expression_run(const Dwarf_Op *ops, size_t count, const struct unwind_state *state,
                                       uint64_t cfa, struct expression_result *out);

#endif
