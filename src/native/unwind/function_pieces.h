/* What only symbols tell about a jump between functions: whether it joins pieces of one, or leaves a thunk.
 */
#ifndef JUDDER_NATIVE_UNWIND_FUNCTION_PIECES_H
#define JUDDER_NATIVE_UNWIND_FUNCTION_PIECES_H

#include "base/map.h"
#include "native/modules/debug_options.h"
#include "native/modules/module.h"
#include "native/modules/spans.h"

struct function_pieces {
    span_array fragments; /* each with the hash of its stem */
    struct map owners;    /* a set, of a function's address plus the hash of its stem */
    struct map thunks;    /* a set of addresses */
};

/* Uses the unwinder's handle. */
struct function_pieces function_pieces_read(const struct module *module, const struct debug_options *options);
void function_pieces_free(struct function_pieces *pieces);

/* Whether an address is in a .cold or .part piece of the function that starts at `function`. */
bool function_pieces_join(const struct function_pieces *pieces, uint64_t function, uint64_t address);

#endif
