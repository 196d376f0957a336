/* Where one build of CPython keeps what. Offsets are in bytes, and 0 where a version lacks the field. */
#ifndef JUDDER_RECORD_RUNTIMES_PYTHON_LAYOUT_H
#define JUDDER_RECORD_RUNTIMES_PYTHON_LAYOUT_H

#include "record/scripts/module_contents.h"

/* Every field of a thread's state, a frame or a code object that is read ends within this. */
enum {
    PYTHON_STRUCT_BYTES = 256
};

struct python_offsets {
    uint32_t first_interpreter,
        gil; /* in the runtime; from 3.12 on, `gil` points to it from an interpreter */
    uint32_t next_interpreter, first_thread;
    struct {
        uint32_t frame; /* in 3.11 and 3.12, a record on the native stack that points to it */
        uint32_t pthread, tid;
    } thread;
    struct {
        uint32_t caller, code, instruction, owner, locals, code_copy;
    } frame;
    struct {
        uint32_t flags, constants, names, local_names, first_line, file, name, full_name, lines, bytecode,
            copies;
    } code;
};

struct python_layout {
    unsigned minor;
    bool is_free_threaded;
    uint32_t header_bytes; /* of every object */
    struct python_offsets offsets;

    /* Addresses as linked. */
    uint64_t runtime;
    span_array evaluator, collector;
    span_array own_code; /* empty if no symbol tells it from its host's */
};

void *python_layout_read(struct module_contents *contents, char **problem);
void python_layout_free(void *self);

#endif
