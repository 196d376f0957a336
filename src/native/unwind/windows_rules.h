/* Turns the unwind codes and the epilogues of PE code into rules. Addresses count from the image's base. */
#ifndef JUDDER_NATIVE_UNWIND_WINDOWS_RULES_H
#define JUDDER_NATIVE_UNWIND_WINDOWS_RULES_H

#include "native/pe/pe_file.h"
#include "native/unwind/unwind_state.h"

/* Registers have DWARF's numbers. Rules are compared as bytes, so there is no padding. */
struct windows_rule {
    int32_t return_at, saved_at[DWARF_RIP]; /* from the base register */
    uint16_t saved;                         /* a bit for each register */
    uint8_t base;
    bool is_machine_frame; /* the "caller" is interrupted code, whose rsp is stored too */
};

/* The rule in a prologue or a body. False if no entry covers the address, or that is not understood. */
bool windows_rule_at(const struct pe_file *pe, uint64_t address, struct windows_rule *out);

/* The tables do not describe epilogues, so this reads the code. An instruction must start at the address. */
bool windows_rule_in_epilogue(const struct pe_file *pe, uint64_t address, struct windows_rule *out);

static inline bool windows_rule_is_frameless(const struct windows_rule *rule)
{
    return rule->base == DWARF_RSP && !rule->return_at && !rule->saved && !rule->is_machine_frame;
}

/* Changes the state only on STEP_OK. */
enum step_result windows_rule_follow(const struct windows_rule *rule, struct unwind_state *state);

/* Copy protection leaves the tables as they are, but the file's code is then not the code that runs. */
bool windows_code_is_encrypted(const struct pe_file *pe);

#endif
