/* Keeps what has been read of a program's functions. */
#ifndef JUDDER_RECORD_RUNTIMES_LUA_FUNCTIONS_H
#define JUDDER_RECORD_RUNTIMES_LUA_FUNCTIONS_H

#include "base/map.h"
#include "base/memory.h"

enum {
    LUA_CLOSURE_BYTES = 48, /* enough to tell its function */
    LUA_TEXT_BYTES = 256,
    LUA_MAX_INSTRUCTIONS = 1 << 20,
    LUA_MAX_VARIABLES = 1 << 15,
};

struct lua_program;

struct lua_callee {
    uint64_t key; /* a prototype, or the entry of a C function; 0: none */
    bool is_c;
};

struct lua_variable {
    uint64_t name; /* a string in PUC Lua, and text in LuaJIT; 0: none */
    uint32_t first_instruction, end_instruction;
};

struct lua_function {
    struct lua_callee callee;
    uint32_t serial;
    uint64_t identity;
    int64_t checked_ns;

    uint64_t code, constants, chunk_name; /* the last is a string */
    uint32_t constant_count;
    u32_array instructions, lines; /* stripped code has no lines */
    uint32_t first_line, last_line;
    ARRAY(struct lua_variable) locals, upvalues;
    bool has_texts; /* as its variables' names */
    char *file;
    bool is_system, is_main, makes_tail_calls;

    uint64_t closure; /* one that was seen, and may be gone */
    char *name;
    bool is_shared; /* one C function stands behind several names, so it gets none */
    uint32_t naming_tries;
    uint32_t last_node; /* in the call tree */
};

/* A function, and the address after the instruction that it is at, or 0. */
struct lua_step {
    struct lua_function *function;
    uint64_t pc;
};

/* Zeroed, it is empty. */
struct lua_functions {
    ARRAY(struct lua_function *) all; /* with those whose memory the program has used again */
    struct map by_key, by_pc;
    size_t bytes;
};

/* NULL if there is no such prototype. A function lasts until lua_functions_free(). */
struct lua_function *lua_function_of(struct lua_program *program, struct lua_callee callee);
struct lua_function *lua_function_if_known(const struct lua_program *program, struct lua_callee callee);
void lua_functions_free(struct lua_functions *functions);

struct lua_callee lua_closure_callee(const struct lua_program *program, uint64_t closure);

/* Whether `pc` follows one of its instructions. */
static inline bool lua_function_holds(const struct lua_function *function, uint64_t pc)
{
    return pc % sizeof(uint32_t) == 0 && pc > function->code &&
           (pc - function->code) / sizeof(uint32_t) <= function->instructions.count;
}

static inline uint32_t lua_instruction_before(const struct lua_function *function, uint64_t pc)
{
    return (uint32_t)((pc - function->code) / sizeof(uint32_t)) - 1;
}

/* 0 if unknown. */
uint32_t lua_line_before(const struct lua_function *function, uint64_t pc);

/* Reads text up to its first control character. False if that leaves none. */
bool lua_read_text(pid_t tid, uint64_t address, char text[LUA_TEXT_BYTES]);

/* A new array, or NULL. */
void *lua_read_array(const struct lua_program *program, uint64_t address, size_t count, size_t item_bytes);

uint64_t lua_hash(uint64_t hash, const void *bytes, size_t length);

#endif
