/* Puts the Python frames that were read into the native stack that was copied a moment before. */
#ifndef JUDDER_RECORD_RUNTIMES_PYTHON_WEAVE_H
#define JUDDER_RECORD_RUNTIMES_PYTHON_WEAVE_H

#include "base/map.h"
#include "record/runtimes/python/objects.h"
#include "record/scripts/script_runtime.h"

struct read_frame {
    uint32_t place, code; /* the latter is a serial */
    bool is_entry, is_hidden;
    bool is_mentioned; /* in its caller's source */
    struct remote_extent bytecode;
    uint64_t instruction;
    struct remote_extent object; /* of the frame; empty from 3.11 on */
};

/* Whether a word of that native stack points at the frame's instruction. */
bool frame_is_saved_in(const struct read_frame *frame, struct stack_copy stack);

/* From the root on. */
struct read_stack {
    const struct read_frame *frames;
    size_t count;
    size_t near_count;      /* of the frames that were seen near enough to the sample to be its callers */
    size_t unchanged_bytes; /* at the outer end of the native stack, from the sample until these were seen */
};

struct python_reading {
    bool is_exact; /* the thread has not moved since the native stack was copied */
    bool may_move; /* `after` may stand in for the sample */
    bool waits_for_gil;
    struct read_stack after, before;
    struct read_frame frames[]; /* of both */
};

/* Zeroed but for the first three fields, it is ready. */
struct python_weaver {
    const struct script_host *host;
    uint32_t collector_place, gil_place;
    struct map routes; /* by place: what has been seen between it and the next evaluator */
    u32_array evaluators;
};

enum weave_result python_weave(struct python_weaver *weaver, const struct python_reading *reading,
                               struct weaving *weaving);
void python_weaver_free(struct python_weaver *weaver);

#endif
