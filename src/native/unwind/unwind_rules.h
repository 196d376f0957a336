/* Call-frame rules, compiled into rows on first use and cached by address. */
#ifndef JUDDER_NATIVE_UNWIND_UNWIND_RULES_H
#define JUDDER_NATIVE_UNWIND_UNWIND_RULES_H

#include "base/intern.h"
#include "base/map.h"
#include "native/unwind/frame_tables.h"
#include "native/unwind/unwind_state.h"

enum {
    SAVED_REGISTER_COUNT = 6
};

static const uint8_t saved_registers[SAVED_REGISTER_COUNT] = {DWARF_RBP, DWARF_RBX, DWARF_R12,
                                                              DWARF_R13, DWARF_R14, DWARF_R15};

enum row_kind {
    ROW_NONE,
    ROW_FLAT,    /* the CFA is a register plus an offset, with the return address just below it */
    ROW_GENERAL, /* needs expressions */
    ROW_SIGNAL,  /* the same, and the "caller" is interrupted code */
    ROW_OUTERMOST,
    ROW_INJECTED, /* like ROW_FLAT, but a signal's handler has made it look as if interrupted code had called
                   */
    ROW_SWITCHED, /* its caller is on another stack */
};

struct unwind_row {
    union {
        int32_t cfa_offset;
        uint32_t general_index;
    };
    int16_t saved_at[SAVED_REGISTER_COUNT]; /* from the CFA; 0: unchanged */
    uint16_t cfa_register;
    uint16_t kind;
};

struct expression {
    uint32_t first_op, op_count;
};

struct general_row {
    struct expression cfa, registers[DWARF_REGISTER_COUNT];
};

struct module_rules {
    struct map row_by_address; /* index + 1 */
    struct frame_tables *tables;
};

/* Zeroed, it is empty. */
struct unwind_rules {
    struct debug_options options;
    ARRAY(struct module_rules) modules; /* by id */
    ARRAY(struct unwind_row) rows;
    struct intern distinct_rows; /* a few hundred serve a whole program, so they stay in the CPU's cache */
    ARRAY(struct general_row) general_rows;
    ARRAY(Dwarf_Op) ops;
    size_t address_count;
};

struct unwind_row unwind_rules_compile(struct unwind_rules *rules, const struct module *module,
                                       uint64_t address);

static inline struct unwind_row unwind_rules_at(struct unwind_rules *rules, const struct module *module,
                                                uint64_t address)
{
    uint32_t number = module->id < rules->modules.count
                          ? map_get(&rules->modules.items[module->id].row_by_address, address)
                          : 0;
    return number ? rules->rows.items[number - 1] : unwind_rules_compile(rules, module, address);
}

bool unwind_rules_function_at(struct unwind_rules *rules, const struct module *module, uint64_t address,
                              uint64_t *start, uint64_t *end);

/* Empties the cache if it has grown large. Rows from before the call must not be used after it. */
void unwind_rules_trim(struct unwind_rules *rules);
void unwind_rules_free(struct unwind_rules *rules);

#endif
