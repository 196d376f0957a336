/* A Lua function has no name of its own, so it gets that of a variable that holds it. */
#ifndef JUDDER_RECORD_RUNTIMES_LUA_NAMES_H
#define JUDDER_RECORD_RUNTIMES_LUA_NAMES_H

#include "record/runtimes/lua/vm.h"

struct lua_call {
    const struct lua_state *state;
    struct lua_step caller;               /* may have no function */
    uint64_t caller_base, caller_closure; /* 0 if unknown */
    struct lua_function *callee;
    uint64_t callee_base, callee_closure;
    bool is_sure;           /* it was not read from a stack that was changing */
    bool is_doubtful;       /* as a level is; the check clears it if it proves the call */
    uint32_t argument_slot; /* how far above pcall the callee lies, if the caller has called that; else 0 */

    struct lua_step tail_caller; /* is set by the check */
};

struct lua_names *lua_names_new(void);
void lua_names_free(struct lua_names *names);
size_t lua_names_count(const struct lua_names *names);

/* False if the caller's code calls another function there. Otherwise it tries to name the callee. */
bool lua_names_check_call(struct lua_program *program, struct lua_call *call);

/* Tries to name a function whose call is not known. `state` may be NULL. */
void lua_names_seek(struct lua_program *program, const struct lua_state *state,
                    struct lua_function *function);

/* 0 for a C function without a name. */
uint32_t lua_place(const struct lua_program *program, struct lua_step step);

#endif
