/* Follows variables and fields in the program's memory, as the code before a call does. */
#ifndef JUDDER_RECORD_RUNTIMES_LUA_VALUES_H
#define JUDDER_RECORD_RUNTIMES_LUA_VALUES_H

#include "record/runtimes/lua/names.h"

/* Where a call's code gets its function. */
struct lua_source {
    uint64_t name;                    /* the address of its text, or 0 */
    const struct lua_variable *local; /* if it is one */
    struct lua_callee callee;         /* that is there now, if that can be told */
    uint64_t closure;
    bool is_object; /* it is no function */
    bool is_guess;  /* so another callee proves nothing */
};

struct lua_source lua_source_of(const struct lua_program *program, const struct lua_call *call);

struct lua_callee lua_value_callee(const struct lua_program *program, struct lua_value value);
struct lua_value lua_slot_value(const struct lua_program *program, const struct lua_state *state,
                                uint64_t base, uint32_t slot);

/* Without metatables. */
struct lua_value lua_field_of(const struct lua_program *program, struct lua_value table, uint64_t key);

/* The field with that name, if it is a table. */
struct lua_value lua_table_named(const struct lua_program *program, struct lua_value table, const char *name);

/* The closure if it is the function's, else that function's last if it still is, or 0. */
uint64_t lua_closure_of(const struct lua_program *program, const struct lua_function *function,
                        uint64_t closure);

/* The local variable in that slot at that instruction, or NULL. */
const struct lua_variable *lua_local_at(const struct lua_function *function, uint32_t instruction,
                                        uint32_t slot);

/* The address of its name's text, or 0. */
uint64_t lua_variable_text(const struct lua_program *program, const struct lua_function *function,
                           const struct lua_variable *variable);

#endif
