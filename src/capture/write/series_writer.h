/* Adds series of weighted stacks to a capture that is being written. */
#ifndef JUDDER_CAPTURE_WRITE_SERIES_WRITER_H
#define JUDDER_CAPTURE_WRITE_SERIES_WRITER_H

#include "base/bytes.h"
#include "capture/model/series_model.h"
#include "capture/write/writer.h"

/* Zeroed but for `writer`, it is ready. */
struct series_writer {
    struct writer *writer;
    ARRAY(struct series_state) series;
    uint32_t stack_count, last_scattered_stack;
    byte_array definitions, locations, stacks, scattered_stacks, scratch;
    byte_array offsets; /* one for each of `locations` */
};

uint32_t series_writer_add_series(struct series_writer *writer, struct series series);
uint32_t series_writer_add_stack(struct series_writer *writer, struct stack stack);

/* In place of that, for a caller that has its own ids. */
void series_writer_define_stack(struct series_writer *writer, uint32_t id, struct stack stack);

/* A location may be named after it was used, and more than once: the last naming holds. */
void series_writer_name_location(struct series_writer *writer, uint32_t location,
                                 const struct located_function *functions, size_t count);

/* Entries may come in any order. Times and weights are not negative. */
void series_writer_add_entry(struct series_writer *writer, uint32_t series, const struct entry *entry);

/* A heap takes its entries through these two, in the order in which they happened, and its times are rounded
 * down to HEAP_STEP_NS. The serial that an allocation returns lets its free or leak refer back to it. */
uint64_t series_writer_allocate(struct series_writer *writer, uint32_t series, const struct entry *entry);
void series_writer_free_block(struct series_writer *writer, uint32_t series, const struct entry *entry,
                              uint64_t serial);

/* Takes an entry of any series, heap or not, as a reader gave it. */
void series_writer_copy_entry(struct series_writer *writer, uint32_t series, const struct entry *entry);

bool series_writer_weights_last(const struct series_writer *writer, uint32_t series);

/* The sum of the counts so far. Series 0 has none. */
uint64_t series_writer_count(const struct series_writer *writer, uint32_t series);

/* Call it before the writer is flushed or finished. */
void series_writer_flush(struct series_writer *writer);
void series_writer_free(struct series_writer *writer);

#endif
