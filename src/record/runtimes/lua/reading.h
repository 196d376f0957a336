/* Copies a thread's Lua stacks on the reader's thread, a moment after its native stack was taken. */
#ifndef JUDDER_RECORD_RUNTIMES_LUA_READING_H
#define JUDDER_RECORD_RUNTIMES_LUA_READING_H

#include "record/runtimes/lua/functions.h"
#include "record/scripts/script_runtime.h"

enum {
    LUA_MAX_STATES = 16,
    LUA_MAX_LEVELS = 1024, /* in one state */
    LUA_MAX_STACK_BYTES = 256 << 10,
    LUA_KEPT_ADDRESSES = 256,
};

#define LUA_ADDRESS_BITS ((UINT64_C(1) << 47) - 1)

/* A call that the stack held, or seemed to: a running thread changes it, and ended calls linger there. */
struct lua_level {
    uint64_t base;
    uint64_t slot;    /* of its function, in PUC Lua */
    uint64_t closure; /* 0 for a plain C function */
    struct lua_callee callee;
    uint64_t identity; /* of its prototype, which may be replaced before the stack is woven */
    uint64_t link;     /* LuaJIT: the word below the base. PUC Lua: the saved pc. */

    /* These are set when the stack is woven. */
    struct lua_function *function; /* NULL: it is no call */
    struct lua_level *caller;      /* NULL for a state's first */
    uint64_t site;                 /* the caller's pc, or 0 */
    struct lua_step tail_caller;   /* what the caller had called, if that has left by a tail call */
    bool is_entry;                 /* native code called it */
    bool is_protected;             /* pcall has called it */
    bool is_doubtful;              /* it may be only an argument, beside the link of an ended call */
    bool is_live;                  /* it leads to the top */
    uint32_t node;                 /* in the call tree */
};

/* A coroutine, or a main thread. */
struct lua_state {
    uint64_t address, global;
    bool is_main;
    uint64_t stack;
    size_t stack_bytes, level_count;
    uint8_t *copy;
    struct lua_level *levels;   /* callers come first */
    uint64_t top_base;          /* LuaJIT's interpreter does not keep it up to date */
    bool has_old_top, collects; /* these two are known only of LuaJIT, and for STACK_NONE */
    bool is_active;             /* it runs, or has resumed another */

    /* These are set when the stack is woven. */
    struct lua_level *top;
    uint32_t root; /* in the call tree */
};

struct lua_reading {
    bool is_still;     /* the thread has not moved since its native stack was taken */
    bool is_late;      /* it may have moved far */
    bool may_stand_in; /* it has not, and still runs */
    int64_t time_ns;
    bool is_alone; /* there is no native stack */
    pid_t tid;
    size_t state_count;
    struct lua_state states[]; /* inner ones come first, but last if it is alone */
};

/* What has lately been found at an address. */
struct kept_address {
    uint64_t address, identity;
    int64_t until_ns;
};

/* The outermost state that a thread has been seen to run. */
struct thread_state {
    uint32_t thread;
    uint64_t address, sp;
};

/* Zeroed, it is ready. */
struct lua_reader {
    ARRAY(struct lua_state) states;
    ARRAY(struct lua_level) levels;
    byte_array copies;
    ARRAY(uint64_t) closures;
    byte_array closure_bytes;
    struct thread_state threads[LUA_KEPT_ADDRESSES];
    struct kept_address rejected[LUA_KEPT_ADDRESSES], prototypes[LUA_KEPT_ADDRESSES];
};

/* As script_runtime.read. */
struct lua_reading *lua_read(struct lua_program *program, const struct script_moment *moment);
void lua_reader_free(struct lua_reader *reader);

struct lua_state *lua_reading_state(const struct lua_reading *reading, uint64_t address);

/* NULL if it cannot be read, or is no longer what the reader saw. */
struct lua_function *lua_level_function(struct lua_program *program, const struct lua_level *level);

/* The copy of a slot, or NULL. */
const uint8_t *lua_state_slot(const struct lua_program *program, const struct lua_state *state,
                              uint64_t address);

/* The rest is for lua_vm.read_states. */
static inline bool lua_may_be_object(uint64_t word)
{
    return word % sizeof word == 0 && word >= 1 << 16 && word <= LUA_ADDRESS_BITS;
}

/* Whether a word of the native stack could be a state that has been neither added nor rejected lately. */
bool lua_reader_wants(const struct lua_reader *reader, const struct script_moment *moment, uint64_t word);
void lua_reader_reject(struct lua_reader *reader, const struct script_moment *moment, uint64_t word);

/* Adds a state and copies its stack. Returns the copy, which lasts until the next call, or NULL. */
const uint8_t *lua_reader_add_state(struct lua_reader *reader, pid_t tid, struct lua_state state);

/* To the last state. Its closure, if any, gives it its callee later. */
void lua_reader_add_level(struct lua_reader *reader, struct lua_level level);

#endif
