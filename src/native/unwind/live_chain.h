/* Picks the live calls out of a stack without any register, from the outermost frame inwards. */
#ifndef JUDDER_SYMBOLS_LIVE_CHAIN_H
#define JUDDER_SYMBOLS_LIVE_CHAIN_H

#include "symbols/call_graph.h"
#include "symbols/unwinder.h"

struct unwind_result live_chain_find(struct call_graph *graph, const struct address_space *space,
                                     uint64_t address, struct stack_copy copy,
                                     struct module_location *locations, size_t capacity);

#endif
