/* Finds Lua in a module, with or without symbols. Addresses are as linked. */
#ifndef JUDDER_RECORD_RUNTIMES_LUA_LAYOUT_H
#define JUDDER_RECORD_RUNTIMES_LUA_LAYOUT_H

#include "record/scripts/module_contents.h"

struct lua_layout {
    const struct lua_vm *vm;
    span_array interpreter; /* the code that runs bytecode */
    span_array collector, compiler;
    span_array runtime; /* all of Lua's own code */

    uint32_t c_upvalue_offset;         /* of the first in a C closure */
    bool lists_upvalues;               /* as instructions after the one that makes a closure */
    const struct puc_version *version; /* NULL for LuaJIT */

    /* LuaJIT. Offsets count from its dispatch table, and the last two are 0 without a compiler. */
    struct span foreign_call, trace_exit;
    int32_t global_offset, activity_offset, traces_offset, trace_base_offset;
};

/* As script_runtime.detect. */
struct lua_layout *lua_layout_find(const struct module_contents *contents, char **problem);
void lua_layout_free(struct lua_layout *layout);

#endif
