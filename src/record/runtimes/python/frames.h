/* Reads a thread's frames while it runs. They change every few dozen nanoseconds, so one pass over them may
 * pair a caller with a function that it never calls. Such a pair is taken only on evidence. */
#ifndef JUDDER_RECORD_RUNTIMES_PYTHON_FRAMES_H
#define JUDDER_RECORD_RUNTIMES_PYTHON_FRAMES_H

#include "record/runtimes/python/code.h"

struct python_frame {
    uint64_t address, code_address;
    uint64_t instruction; /* an offset before 3.11, and an address from then on */
    uint32_t code_copy;   /* which copy of the bytecode its thread runs */
    size_t object_bytes;  /* before 3.11 */
    bool is_entry;        /* native code called it, so it has an evaluator of its own on the native stack */
    bool is_evaluated;    /* in 3.11: an evaluator has its stack pointer, so it is in no direct call */

    /* Of those that were checked. */
    struct python_code *code;
    uint64_t bytecode, offset;
    bool is_mentioned; /* in its caller's source */
};

typedef ARRAY(struct python_frame) python_frame_array;

/* Zeroed but for `codes.places`, it is ready. */
struct python_frames {
    struct python_codes codes;
    struct map proven_calls; /* a set */
    python_frame_array frames, again;
    address_array code_addresses;
    ARRAY(struct python_code *) found_codes;
};

/* Fills `all->frames` from the root on, without the innermost ones if those are in doubt. */
void python_frames_read(struct python_frames *all, struct python_memory memory, uint64_t state);
void python_frames_free(struct python_frames *all);

#endif
