/* Call-frame rules, compiled into rows on first use and cached by address. */
#ifndef JUDDER_NATIVE_UNWIND_UNWIND_RULES_H
#define JUDDER_NATIVE_UNWIND_UNWIND_RULES_H

#include "base/intern.h"
#include "base/map.h"
#include "native/unwind/frame_tables.h"
#include "native/unwind/windows_rules.h"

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
    ROW_WINDOWS,  /* follows a windows_rule */
    ROW_WINE_DISPATCHER, /* `general_index` is an enum wine_call */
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

#define FRAMELESS_ROW ((struct unwind_row){.kind = ROW_FLAT, .cfa_register = DWARF_RSP, .cfa_offset = 8})

struct expression {
    uint32_t first_op, op_count;
};

struct general_row {
    struct expression cfa, registers[DWARF_REGISTER_COUNT];
};

struct module_rules {
    struct map row_by_address; /* index + 1 */
    struct frame_tables *tables;
    bool is_examined, is_encrypted; /* for a PE file */
};

/* Zeroed, it is empty. */
struct unwind_rules {
    struct debug_options options;
    ARRAY(struct module_rules) modules; /* by id */
    ARRAY(struct unwind_row) rows;
    struct intern distinct_rows; /* a few hundred serve a whole program, so they stay in the CPU's cache */
    ARRAY(struct general_row) general_rows;
    ARRAY(Dwarf_Op) ops;
    struct intern windows_rules; /* by `general_index` */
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

/* The same where an instruction is known to start, which it takes to recognise an epilogue in PE code. */
struct unwind_row unwind_rules_at_instruction(struct unwind_rules *rules, const struct module *module,
                                              uint64_t address);

/* For a PE file. See windows_code_is_encrypted(). */
bool unwind_rules_is_encrypted(struct unwind_rules *rules, const struct module *module);

bool unwind_rules_function_at(struct unwind_rules *rules, const struct module *module, uint64_t address,
                              uint64_t *start, uint64_t *end);

/* Empties the cache if it has grown large. Rows from before the call must not be used after it. */
void unwind_rules_trim(struct unwind_rules *rules);
void unwind_rules_free(struct unwind_rules *rules);

#endif
