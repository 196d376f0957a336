/* Reads the machine code of functions from their files. Addresses are those of the module. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_CODE_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_CODE_H

#include "native/names/module_reader.h"
#include "native/unwind/call_graph.h"
#include "native/x86/x86_decode.h"

struct code_span {
    uint64_t start, end; /* both 0 for none */
};

typedef ARRAY(struct code_span) code_spans;

/* One instruction of a span. Start with only `module` and `span` set. */
struct code_walk {
    const struct module *module;
    struct code_span span;
    uint64_t address;
    const uint8_t *bytes;
    struct x86_instruction instruction, previous;
    bool has_failed;
};

bool code_walk_next(struct code_walk *walk);

/* Whether the instruction is a jump through a switch's table of offsets. */
bool code_walk_is_at_switch(const struct code_walk *walk);

/* The function or piece of one that holds an address, by its call-frame entry or else by its symbol. */
struct code_span code_span_at(const struct module_reader *reader, uint64_t address);

/* Adds it unless it is there or empty. */
void code_spans_add(code_spans *spans, struct code_span span);

/* Finds the next call or jump in the module, after `*place`, whose 32-bit offset leads into a span. Start
 * with 0. It looks at every byte, so it may also find data that looks like one. */
bool code_next_far_branch(const struct module *module, struct code_span to, uint64_t *place, bool *is_call);

struct call_graph *code_graph(void);

#endif
