/* Picks the live calls out of a stack without any register, from the outermost frame inwards. */
#ifndef JUDDER_NATIVE_UNWIND_LIVE_CHAIN_H
#define JUDDER_NATIVE_UNWIND_LIVE_CHAIN_H

#include "native/unwind/call_graph.h"
#include "native/unwind/unwinder.h"

struct unwind_result live_chain_find(struct call_graph *graph, const struct address_space *space,
                                     uint64_t address, struct stack_copy copy,
                                     struct module_location *locations, size_t capacity);

#endif
