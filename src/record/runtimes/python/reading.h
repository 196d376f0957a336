/* What the reader found of a thread's Python frames, for the unwinder to weave into a native stack. */
#ifndef JUDDER_RECORD_RUNTIMES_PYTHON_READING_H
#define JUDDER_RECORD_RUNTIMES_PYTHON_READING_H

#include "record/runtimes/python/objects.h"
#include "record/scripts/script_runtime.h"

struct read_frame {
    uint32_t place, code; /* the latter is a serial */
    bool is_entry, is_hidden;
    bool is_mentioned; /* in its caller's source */
    struct remote_extent bytecode;
    struct remote_extent object; /* of the frame; empty from 3.11 on */
};

/* From the root on. */
struct read_stack {
    const struct read_frame *frames;
    size_t count;
    size_t near_count; /* of the frames that were seen near enough to the sample to be its callers */
};

struct python_reading {
    bool is_exact; /* the thread has not moved since the native stack was copied */
    bool may_move; /* `after` may stand in for the sample */
    bool waits_for_gil;
    struct read_stack after, before;
    struct read_frame frames[]; /* of both */
};

#endif
