/* LuaJIT 2.1 with 64-bit references, which it calls GC64. */
#ifndef JUDDER_RECORD_RUNTIMES_LUA_LUAJIT_H
#define JUDDER_RECORD_RUNTIMES_LUA_LUAJIT_H

#include "record/runtimes/lua/vm.h"

/* push rbp; push rbx; push r15; push r14; sub rsp, 40 */
#define LUAJIT_PROLOGUE "\x55\x53\x41\x57\x41\x56\x48\x83\xec\x28"

enum {
    LUAJIT_SLOT_BYTES = 8,
    LUAJIT_TYPE_OFFSET = 9, /* in every object */
    LUAJIT_STATE_BYTES = 96,
    LUAJIT_C_UPVALUES = 48,
};

enum luajit_type {
    LUAJIT_STRING = 4,
    LUAJIT_THREAD = 6,
    LUAJIT_PROTOTYPE,
    LUAJIT_FUNCTION,
    LUAJIT_TRACE,
    LUAJIT_CDATA,
    LUAJIT_TABLE,
    LUAJIT_USERDATA,
};

/* Its global state holds the complement of one of these, or the number of the trace that runs. */
enum luajit_activity {
    LUAJIT_INTERPRETS,
    LUAJIT_CALLS_C,
    LUAJIT_COLLECTS,
    LUAJIT_LEAVES_TRACE,
    LUAJIT_RECORDS,
};

/* The word below a base holds the caller's pc, or the distance to its base with one of these. */
enum luajit_link {
    LINK_LUA,
    LINK_C,
    LINK_CONTINUATION, /* of a metamethod; the caller's pc lies two slots lower */
    LINK_VARARG,
    LINK_PCALL = 6,
};

static inline enum luajit_link luajit_link_kind(uint64_t link)
{
    return (link & 6) == LINK_PCALL ? LINK_PCALL : link & 3;
}

static inline uint64_t luajit_link_bytes(uint64_t link)
{
    return link & ~UINT64_C(7);
}

/* The object in a slot if it has that type, or 0. */
static inline uint64_t luajit_object(uint64_t slot, enum luajit_type type)
{
    return ~slot >> 47 == type ? slot & LUA_ADDRESS_BITS : 0;
}

/* luajit_objects.c: the function whose instruction comes before `pc`, or NULL. */
struct lua_function *luajit_function_at(struct lua_program *program, uint64_t pc);

/* How far above its caller's base the call before `pc` puts its callee's. */
uint64_t luajit_call_bytes(const struct lua_function *caller, uint64_t pc);

/* luajit_stack.c */
void luajit_read_states(struct lua_program *program, const struct script_moment *moment);
bool luajit_read_state(struct lua_program *program, const struct script_moment *moment, uint64_t address);
void luajit_link_levels(struct lua_program *program, struct lua_state *state);
bool luajit_find_anchor(struct lua_program *program, struct lua_reading *reading,
                        const struct weaving *weaving, struct lua_anchor *anchor);
bool luajit_step(struct lua_program *program, const struct lua_reading *reading,
                 const struct code_region *region, struct unwind_state *state);

#endif
