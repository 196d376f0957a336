/* The series of an open capture: their definitions, and their entries block by block. */
#ifndef JUDDER_CAPTURE_READ_SERIES_READER_H
#define JUDDER_CAPTURE_READ_SERIES_READER_H

#include "capture/read/reader.h"

/* NULL if the capture has none of that name. */
const struct capture_series *capture_find_series(const struct capture *capture, const char *name);

/* The first series that is a heap, or NULL. */
const struct capture_series *capture_heap(const struct capture *capture);

/* The mean bytes between recorded allocations, or 0 if all were recorded. */
uint64_t capture_alloc_interval(const struct capture *capture);

/* Replaces `entries` with the block's, in the order in which they happened. A block that cannot be loaded is
 * counted as damaged. */
void capture_load_entries(struct capture *capture, const struct block *block, entry_array *entries);

/* The same for a block that the caller has unpacked. One that is malformed gives false, and no entries. */
bool capture_decode_entries(const struct capture *capture, const struct block *block,
                            const struct block_contents *contents, entry_array *entries);

/* A stack that lay in a damaged block is one unnamed location. */
static inline struct stack capture_stack(const struct capture *capture, uint32_t id)
{
    return id < capture->stacks.count ? capture->stacks.items[id] : (struct stack){0};
}

/* Returns how many functions there are, the outermost first: none while the location has no name. */
size_t capture_location(const struct capture *capture, uint32_t id,
                        const struct located_function **functions);

/* The name of an entry's label, as a number in `texts`; 0 for none. */
uint32_t capture_label_text(const struct capture *capture, uint32_t label);

/* For definitions.c: takes a block of any type that belongs to series. */
bool capture_take_series_block(struct capture *capture, const struct block *block, const uint8_t *payload);

#endif
