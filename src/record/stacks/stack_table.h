/* Gives each location and each stack of locations one number. */
#ifndef JUDDER_SAMPLING_STACK_TABLE_H
#define JUDDER_SAMPLING_STACK_TABLE_H

#include "base/map.h"
#include "sampling/namer.h"
#include "symbols/unwinder.h"

enum {
    STACK_COPY_BYTES = 32768,
    MOST_FRAMES = STACK_COPY_BYTES / 16,
};

/* Zeroed but for `namer`, it is ready. */
struct stack_table {
    struct namer *namer;
    ARRAY(struct stack) stacks; /* stack n is at position n - 1 */
    size_t handed_over;
    struct map stack_numbers, label_numbers;
    ARRAY(struct map) location_numbers; /* by module */
    u32_array location_modules;         /* by location; it ends with the last that has one */
    uint32_t location_count;
    ARRAY(char *) copied_labels;
    struct module_location unwound[MOST_FRAMES]; /* where the unwinder puts its result */
};

/* The stack that is in `unwound`. One that stops short of its thread's start gets LABEL_CUT as its root. */
uint32_t stack_of_unwound(struct stack_table *table, struct unwind_result result);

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

void stack_table_hand_over(struct stack_table *table, struct findings *findings);
void stack_table_free(struct stack_table *table);

#endif
