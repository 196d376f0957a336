/* Allocations and frees as the columns of a block. docs/internals/format.md describes the bytes. */
#ifndef JUDDER_CAPTURE_CODEC_HEAP_CODING_H
#define JUDDER_CAPTURE_CODEC_HEAP_CODING_H

#include "capture/codec/block.h"
#include "capture/model/series_model.h"

enum heap_column {
    HEAP_OPERATIONS,
    HEAP_ALLOCATION_TIMES,
    HEAP_END_TIMES,
    HEAP_STACKS,
    HEAP_LOW_WEIGHTS,
    HEAP_HIGH_WEIGHTS,
    HEAP_AGES,
    HEAP_RARITIES,
    HEAP_COLUMNS
};

/* A block numbers its stacks as they come, and each mostly has the size that it had before. */
struct heap_stack {
    uint32_t id;
    int64_t weight;
};
typedef ARRAY(struct heap_stack) heap_stack_array;

/* Zeroed, it is ready. */
struct heap_encoder {
    byte_array columns[HEAP_COLUMNS];
    struct block block;
    uint64_t first_serial; /* entries are counted through all blocks */
    heap_stack_array stacks;
    u32_array stack_numbers; /* by id; one is valid if it leads back to that id */
    struct heap_context {
        int64_t steps;
        uint32_t acting_track, label, count;
    } previous;
};

bool heap_encoder_has_room(const struct heap_encoder *encoder, const struct entry *entry);
uint64_t heap_encode_allocation(struct heap_encoder *encoder, const struct entry *entry);
void heap_encode_end(struct heap_encoder *encoder, const struct entry *entry, uint64_t serial);

/* Returns the header. The caller writes the columns and empties them. */
struct block heap_encoder_finish(struct heap_encoder *encoder);
void heap_encoder_free(struct heap_encoder *encoder);

/* Returns false if the columns are malformed or at odds with the header. */
bool heap_decode(const byte_array *columns, const struct block *block, entry_array *entries);

#endif
