/* Decodes copies of the tables that lead from a place in code back to the source. Any bytes are safe. */
#ifndef JUDDER_RECORD_RUNTIMES_V8_TABLES_H
#define JUDDER_RECORD_RUNTIMES_V8_TABLES_H

#include "record/runtimes/v8/layout.h"

enum {
    V8_MAX_INLINED_DEPTH = 64,
    V8_SAFEPOINTS_HEADER_BYTES = 16,
};

/* Either is -1 for none. */
struct v8_position {
    int32_t in_source;
    int32_t inlining;
};

struct v8_position v8_unpack_position(uint64_t packed);

/* For an offset in bytecode or in optimized code. */
struct v8_position v8_position_at(const struct v8_layout *layout, const byte_array *table, int64_t offset);

/* The offset of the bytecode from which Sparkplug made the code at an offset. It is -1 in the prologue, and
 * below that if unknown. */
int64_t v8_baseline_origin(const struct v8_layout *layout, const byte_array *table,
                           const byte_array *bytecode, uint64_t offset);

/* The size of Maglev's table of calls, from its header. */
size_t v8_safepoints_bytes(const struct v8_layout *layout, const uint8_t *header);

/* The number of the deoptimization that belongs to the call with that return offset, or -1. */
int64_t v8_safepoint_deoptimization(const struct v8_layout *layout, const byte_array *table, uint64_t offset);

struct v8_unoptimized_frame {
    int64_t bytecode_offset, literal;
};

/* The frames that a deoptimization would make, outermost first. Returns their count, or 0. */
size_t v8_translation_frames(const struct v8_layout *layout, const byte_array *table, int64_t start,
                             struct v8_unoptimized_frame frames[V8_MAX_INLINED_DEPTH]);

#endif
