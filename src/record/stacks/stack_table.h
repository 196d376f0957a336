/* Gives each location and each stack of locations one number. */
#ifndef JUDDER_RECORD_STACKS_STACK_TABLE_H
#define JUDDER_RECORD_STACKS_STACK_TABLE_H

#include "base/trie.h"
#include "native/unwind/unwinder.h"
#include "record/stacks/namer.h"

enum {
    STACK_COPY_BYTES = 32768,
    MAX_STACK_DEPTH = STACK_COPY_BYTES / 16,
};

/* Zeroed but for `namer`, it is ready. */
struct stack_table {
    struct namer *namer;
    TRIE(struct stack) stacks;
    size_t handed_over;
    struct map label_numbers;
    ARRAY(struct map) location_numbers; /* by module */
    u32_array location_modules;         /* by location; it ends with the last that has one */
    uint32_t location_count;
    ARRAY(char *) copied_labels;
    struct map stacks_by_hash;
};

/* What an unwinder gave, leaf first. */
struct unwound_stack {
    const struct module_location *locations;
    struct unwind_result result;
    uint64_t callers_hash;
};

/* Any thread may work this out, which spares the table's thread a search for each caller. */
uint64_t stack_hash_callers(const struct module_location *locations, struct unwind_result result);

/* A stack that stops short of its thread's start gets LABEL_CUT as its root. */
uint32_t stack_of_unwound(struct stack_table *table, struct unwound_stack unwound);

uint32_t stack_with_place(struct stack_table *table, uint32_t parent, struct module_location place);

/* Adds a leaf that stands for no function. `label` lasts for good, and is known by its address. */
uint32_t stack_with_label(struct stack_table *table, uint32_t parent, const char *label);

uint32_t stack_with_location(struct stack_table *table, uint32_t parent, uint32_t location);

/* Adds what the innermost generated code of `other` has called, if it has any. */
uint32_t stack_with_native_calls(struct stack_table *table, struct module_set *modules, uint32_t parent,
                                 uint32_t other);

/* A new location that the caller names, or 0 if there are too many. */
uint32_t stack_table_add_location(struct stack_table *table);

/* A new location outside any stack. It is named after the variable at `place`, or else `label`, which is
 * copied. */
uint32_t stack_table_add_label(struct stack_table *table, struct module_location place, const char *label);

/* The stack of the deepest function that both are in. */
uint32_t stack_shared(const struct stack_table *table, uint32_t a, uint32_t b);

void stack_table_hand_over(struct stack_table *table, struct sample_batch *batch);
void stack_table_free(struct stack_table *table);

#endif
