/* Where one build of V8 keeps things. Addresses are as linked, and offsets count from an object's start. */
#ifndef JUDDER_RECORD_RUNTIMES_V8_LAYOUT_H
#define JUDDER_RECORD_RUNTIMES_V8_LAYOUT_H

#include "base/bytes.h"
#include "record/scripts/module_contents.h"

#define V8_VERSION(major, minor) ((major)*100 + (minor))

/* The same in every version that is known. */
enum {
    V8_WORD = 8,
    V8_MAP_TYPE = 12,
    V8_ARRAY_LENGTH = 8,
    V8_ARRAY_ITEMS = 16,
    V8_SHARED_DATA = 8,
    V8_SCRIPT_SOURCE = 8,
    V8_SCRIPT_NAME = 16,
    V8_SCRIPT_FIRST_LINE = 24,
    V8_SCRIPT_ID = 64,

    /* From the frame pointer. A frame that is not a function's has a marker in place of the context. */
    V8_FRAME_CONTEXT = -8,
    V8_FRAME_FUNCTION = -16,
    V8_FRAME_BYTECODE = -32,
    V8_FRAME_OFFSET = -40,
};

/* What a native function in V8's module is. */
enum v8_native {
    V8_UNNAMED,
    V8_FOREIGN, /* the embedder's, or a library's */
    V8_INTERNAL,
    V8_LANDMARK, /* it tells what V8 does for a script, as JSON.parse or compiling */
    V8_COLLECTOR,
    V8_BUILTIN, /* machine code that V8 generated when it was built */
};

/* The instance types of V8's classes, in groups where versions differ. One that a version lacks is 0. */
struct v8_types {
    int shared, shared_wrapper, scope, script, debug_info;
    int bytecode, interpreter_data, code, instruction_stream;
    int byte_arrays[2], arrays[5];
};

struct v8_layout {
    int version;
    struct v8_types types;
    int function_shared, shared_builtin, shared_name, shared_script, scope_locals;
    int bytecode_positions, bytecode_start;
    int code_data, code_positions, code_start, code_flags, code_size;
    int deopt_literals, deopt_inlining; /* indexes */
    int baseline_kind, regexp_kind, wasm_frame;
    int safepoint_count;
    int exit_frame; /* from an isolate's root, or 0 */
    byte_array bytecode_sizes, operand_counts;

    uint64_t builtins_start, builtins_end;
    span_array functions; /* each value is an enum v8_native */
};

void *v8_layout_detect(struct module_contents *contents, char **problem);
void v8_layout_free(void *self);

enum v8_native v8_native_at(const struct v8_layout *layout, uint64_t address);

#endif
