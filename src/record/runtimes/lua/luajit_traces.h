/* Finds the trace that holds an address of LuaJIT's compiled code, and the functions that run there. */
#ifndef JUDDER_RECORD_RUNTIMES_LUA_LUAJIT_TRACES_H
#define JUDDER_RECORD_RUNTIMES_LUA_LUAJIT_TRACES_H

#include "record/runtimes/lua/vm.h"

/* As LuaJIT has it. */
struct luajit_trace {
    uint64_t next;
    uint8_t marked, type;
    uint16_t snapshot_count;
    uint32_t instruction_count;
    uint64_t unused, gray_list, instructions;
    uint32_t first_constant, entry_count;
    uint64_t snapshots, entries, start_prototype, start_pc;
    uint32_t start_instruction, code_bytes;
    uint64_t code;
    uint32_t loop_offset;
    uint16_t child_count, frame_bytes, number, link, root;
};

/* Valid until the next call, or NULL. `global` is the address of the global state. */
const struct luajit_trace *luajit_trace_at(struct lua_program *program, uint64_t global, uint64_t address);

/* Sets the anchor's function and those that are inlined in it, as far as they are sure. */
void luajit_trace_describe(struct lua_program *program, const struct luajit_trace *trace, uint64_t address,
                           struct lua_anchor *anchor);

/* Takes NULL. */
void luajit_traces_free(struct luajit_traces *traces);

#endif
