/* The reference implementation of Lua, from PUC-Rio, with the default types of numbers. */
#ifndef JUDDER_RECORD_RUNTIMES_LUA_PUC_H
#define JUDDER_RECORD_RUNTIMES_LUA_PUC_H

#include "record/runtimes/lua/vm.h"

enum {
    PUC_SLOT_BYTES = 16,
    PUC_TYPE_OFFSET = 8, /* in every object, and in a slot */
    PUC_ABSENT = 255,    /* an opcode that a version lacks */
};

/* Offsets in its structures, under Lua's own names. */
struct puc_version {
    int number; /* 501 for 5.1 */
    struct {
        uint8_t status, l_G, ci;
    } state;
    struct {
        uint8_t func, top, base, savedpc; /* from 5.4 on, the base follows the function */
    } call;
    struct {
        uint8_t type, k, code, lineinfo, locvars, upvalues, source;
        uint8_t sizek, sizecode, sizelineinfo, sizelocvars, sizeupvalues, linedefined;
        uint8_t abslineinfo, sizeabslineinfo;
    } prototype;
    struct {
        uint8_t function, upvalues;
    } closure;
    struct {
        uint8_t metatable, node, node_bytes, key_type;
    } table;
    uint8_t upvalue_pointer, userdata_metatable;
    struct {
        uint8_t getupval, getglobal, gettabup, getfield, self, jmp, call, closure;
    } op;
};

/* puc_versions.c: NULL if it is not known. */
const struct puc_version *puc_version_of(int number);

/* puc_stack.c */
void puc_read_states(struct lua_program *program, const struct script_moment *moment);
bool puc_read_state(struct lua_program *program, const struct script_moment *moment, uint64_t address);
void puc_link_levels(struct lua_program *program, struct lua_state *state);
bool puc_find_anchor(struct lua_program *program, struct lua_reading *reading, const struct weaving *weaving,
                     struct lua_anchor *anchor);

#endif
