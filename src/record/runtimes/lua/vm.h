/* What LuaJIT and PUC Lua, the reference implementation, have in common, and what each must do itself. */
#ifndef JUDDER_RECORD_RUNTIMES_LUA_VM_H
#define JUDDER_RECORD_RUNTIMES_LUA_VM_H

#include "record/runtimes/lua/functions.h"
#include "record/runtimes/lua/layout.h"
#include "record/runtimes/lua/reading.h"
#include "record/scripts/memory_blocks.h"

enum {
    LUA_MAX_FIELDS = 4096, /* that are read of one table */
    LUA_MAX_BASES = 32,
    LUA_MAX_INLINED = 32,
};

enum lua_type {
    LUA_UNKNOWN,
    LUA_STRING,
    LUA_TABLE,
    LUA_USERDATA,
    LUA_CLOSURE,
    LUA_C_POINTER,
};

struct lua_value {
    enum lua_type type;
    uint64_t address;
};

struct lua_field {
    uint64_t key; /* a string */
    struct lua_value value;
};

typedef ARRAY(struct lua_field) lua_fields;

enum lua_op_kind {
    OP_OTHER,
    OP_MOVE,          /* a = slot b */
    OP_UPVALUE,       /* a = upvalue b */
    OP_GLOBAL,        /* a = the global `key` */
    OP_UPVALUE_FIELD, /* a = upvalue b, indexed by `key` */
    OP_FIELD,         /* a = slot b, indexed by `key` */
    OP_CALL,
    OP_TAIL_CALL,
    OP_JUMP,
    OP_CLOSURE,
};

/* An instruction, as far as it tells which function is called. */
struct lua_op {
    enum lua_op_kind kind;
    uint32_t a, b;
    uint32_t key; /* the number of a constant */
    int32_t jump; /* from the next instruction */
};

/* What a native frame of the interpreter or of a trace tells. Unlike the reading, it is exact. */
struct lua_anchor {
    size_t frame;
    struct lua_state *state; /* NULL if unknown */
    struct lua_step at;      /* its function too */
    uint64_t bases[LUA_MAX_BASES];
    size_t base_count;
    bool has_base;         /* the function's base is among those */
    bool may_be_left_over; /* from an earlier entry, if the function is one that native code calls */
    bool is_foreign;       /* the function is one that the FFI calls */
    struct lua_step inlined[LUA_MAX_INLINED];
    size_t inlined_count;

    /* How often native code has entered its state, up to here, and whether its functions must show as many.
     */
    size_t entry_count;
    bool has_all_entries;
};

/* One copy of Lua in a process. */
struct lua_program {
    struct script_host host;
    const struct lua_layout *layout;
    const struct lua_vm *vm;
    struct lua_reader reader;

    /* The rest belongs to the unwinders. */
    pid_t tid;
    int64_t time_ns; /* of the stack that is being woven */
    const struct lua_reading *reading;
    struct lua_functions functions;
    struct lua_names *names;
    struct call_tree *calls;
    struct luajit_traces *traces;
    struct map resumers; /* from a place in LuaJIT's code that resumes a coroutine to its function's serial */
    size_t closure_word; /* where PUC Lua's interpreter last had its closure */
};

struct lua_vm {
    size_t slot_bytes;
    uint32_t first_argument;  /* in slots above the function */
    bool anchors_c_functions; /* else an anchor is the Lua function that called one */

    /* On the reader's thread. Adds the states that the thread's native stack refers to. */
    void (*read_states)(struct lua_program *program, const struct script_moment *moment);

    /* Likewise. Adds the state at that address, or returns false if there is none. */
    bool (*read_state)(struct lua_program *program, const struct script_moment *moment, uint64_t address);

    /* Gives the levels of a state their functions and callers, and finds its top. */
    void (*link_levels)(struct lua_program *program, struct lua_state *state);

    /* False if the frame runs no function. `reading` may have no states. */
    bool (*find_anchor)(struct lua_program *program, struct lua_reading *reading,
                        const struct weaving *weaving, struct lua_anchor *anchor);

    /* On either thread. A hash of what never changes in a prototype, or 0 if there is none to read. */
    uint64_t (*identify)(const struct lua_program *program, pid_t tid, uint64_t prototype);
    bool (*load)(const struct lua_program *program, struct lua_function *function);
    struct lua_op (*decode)(const struct lua_program *program, uint32_t instruction);

    struct lua_value (*value_in)(const struct lua_program *program, const uint8_t *slot);
    struct lua_callee (*callee_in)(const struct lua_program *program, pid_t tid, const uint8_t *closure);
    uint64_t (*text_of)(const struct lua_program *program, pid_t tid, uint64_t string);
    uint64_t (*constant_string)(const struct lua_program *program, const struct lua_function *function,
                                uint32_t number);
    struct lua_value (*upvalue)(const struct lua_program *program, uint64_t closure, uint32_t number);
    struct lua_value (*globals)(const struct lua_program *program, const struct lua_function *function,
                                uint64_t closure);
    struct lua_value (*metatable)(const struct lua_program *program, struct lua_value object);

    /* Adds the fields whose keys are strings. */
    void (*read_fields)(const struct lua_program *program, uint64_t table, lua_fields *fields);
};

extern const struct lua_vm luajit_vm, puc_vm;

static inline bool lua_code_holds(const struct lua_program *program, const span_array *spans,
                                  struct module_location place)
{
    return place.module == program->host.module->id && spans_find(spans, place.address);
}

#endif
