#include "capture/write/series_writer.h"

#include "capture/codec/entry_coding.h"
#include "capture/codec/heap_coding.h"

enum {
    BLOCK_ENTRY_COUNT = 16384,
    DEFINITION_BLOCK_BYTES = 128 * 1024,
};

struct series_state {
    bool weights_last, is_heap;
    entry_array pending;
    struct heap_encoder heap;
    uint64_t count;
};

static void emit(struct series_writer *writer, struct block block, byte_array *bytes)
{
    if (bytes->count)
        writer_block(writer->writer, block, bytes, 1);
}

static void emit_locations(struct series_writer *writer)
{
    byte_array columns[] = {writer->locations, writer->offsets};
    while (columns[1].count && !*array_last(&columns[1])) /* missing ones read as 0 */
        columns[1].count--;
    if (columns[0].count)
        writer_block(writer->writer, (struct block){.type = BLOCK_LOCATIONS}, columns,
                     columns[1].count ? 2 : 1);
    writer->locations.count = writer->offsets.count = 0;
}

static void emit_definitions(struct series_writer *writer)
{
    emit(writer, (struct block){.type = BLOCK_SERIES}, &writer->definitions);
    emit_locations(writer);
    emit(writer, (struct block){.type = BLOCK_STACKS}, &writer->stacks);
    emit(writer, (struct block){.type = BLOCK_SCATTERED_STACKS}, &writer->scattered_stacks);
}

static void emit_entries(struct series_writer *writer, uint32_t series)
{
    struct series_state *state = &writer->series.items[series - 1];
    if (state->heap.columns[0].count) {
        struct block block = heap_encoder_finish(&state->heap);
        block.series = (uint16_t)series;
        writer_block(writer->writer, block, state->heap.columns, HEAP_COLUMNS);
    }
    if (!state->pending.count)
        return;
    struct block block = entries_encode(&writer->scratch, &state->pending, state->weights_last);
    block.series = (uint16_t)series;
    state->pending.count = 0;
    emit(writer, block, &writer->scratch);
}

uint32_t series_writer_add_series(struct series_writer *writer, struct series series)
{
    array_push(&writer->series,
               (struct series_state){.weights_last = series.weights_last, .is_heap = series.is_heap});
    const uint64_t fields[] = {writer->series.count, series.name, series.unit,
                               series.weights_last | series.is_heap << 1 | series.is_timeless << 2,
                               series.decimals};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        bytes_put(&writer->scratch, fields[i]);
    bytes_put_run(&writer->definitions, writer->scratch.items, writer->scratch.count);
    writer->scratch.count = 0;
    return (uint32_t)writer->series.count;
}

uint32_t series_writer_add_stack(struct series_writer *writer, struct stack stack)
{
    uint32_t id = ++writer->stack_count;
    if (!writer->stacks.count)
        bytes_put(&writer->stacks, id);
    bytes_put(&writer->stacks, stack.parent ? id - stack.parent : 0);
    bytes_put(&writer->stacks, stack.location);
    if (writer->stacks.count >= DEFINITION_BLOCK_BYTES)
        emit_definitions(writer);
    return id;
}

void series_writer_define_stack(struct series_writer *writer, uint32_t id, struct stack stack)
{
    byte_array *bytes = &writer->scattered_stacks;
    bytes_put(bytes, fold_sign((int64_t)id - (bytes->count ? writer->last_scattered_stack : 0)));
    bytes_put(bytes, stack.parent ? id - stack.parent : 0);
    bytes_put(bytes, stack.location);
    writer->last_scattered_stack = id;
    if (bytes->count >= DEFINITION_BLOCK_BYTES)
        emit_definitions(writer);
}

void series_writer_name_location(struct series_writer *writer, uint32_t location,
                                 const struct located_function *functions, size_t count)
{
    bytes_put(&writer->locations, location);
    bytes_put(&writer->locations, count);
    bytes_put(&writer->offsets, count ? functions->offset : 0);
    for (size_t i = 0; i < count; i++)
        bytes_put(&writer->locations, (uint64_t)functions[i].site << 2 |
                                          (uint64_t)functions[i].always_calls << 1 | functions[i].is_system);
    if (writer->locations.count >= DEFINITION_BLOCK_BYTES)
        emit_definitions(writer);
}

void series_writer_add_entry(struct series_writer *writer, uint32_t series, const struct entry *entry)
{
    entry_array *pending = &writer->series.items[series - 1].pending;
    array_push(pending, *entry);
    writer->series.items[series - 1].count += entry->count;
    if (pending->count < BLOCK_ENTRY_COUNT)
        return;
    emit_definitions(writer);
    emit_entries(writer, series);
}

static struct heap_encoder *heap_with_room(struct series_writer *writer, uint32_t series,
                                           const struct entry *entry)
{
    struct heap_encoder *heap = &writer->series.items[series - 1].heap;
    if (!heap_encoder_has_room(heap, entry)) {
        emit_definitions(writer);
        emit_entries(writer, series);
    }
    return heap;
}

uint64_t series_writer_allocate(struct series_writer *writer, uint32_t series, const struct entry *entry)
{
    writer->series.items[series - 1].count += entry->count;
    return heap_encode_allocation(heap_with_room(writer, series, entry), entry);
}

void series_writer_free_block(struct series_writer *writer, uint32_t series, const struct entry *entry,
                              uint64_t serial)
{
    heap_encode_end(heap_with_room(writer, series, entry), entry, serial);
}

void series_writer_copy_entry(struct series_writer *writer, uint32_t series, const struct entry *entry)
{
    if (!writer->series.items[series - 1].is_heap)
        series_writer_add_entry(writer, series, entry);
    else if (entry_ends_block(entry))
        series_writer_free_block(writer, series, entry, HEAP_NO_SERIAL);
    else
        series_writer_allocate(writer, series, entry);
}

bool series_writer_weights_last(const struct series_writer *writer, uint32_t series)
{
    return writer->series.items[series - 1].weights_last;
}

uint64_t series_writer_count(const struct series_writer *writer, uint32_t series)
{
    return series ? writer->series.items[series - 1].count : 0;
}

void series_writer_flush(struct series_writer *writer)
{
    emit_definitions(writer);
    for (uint32_t series = 1; series <= writer->series.count; series++)
        emit_entries(writer, series);
}

void series_writer_free(struct series_writer *writer)
{
    array_each (state, &writer->series) {
        array_free(&state->pending);
        heap_encoder_free(&state->heap);
    }
    array_free(&writer->series);
    array_free(&writer->definitions);
    array_free(&writer->locations);
    array_free(&writer->offsets);
    array_free(&writer->stacks);
    array_free(&writer->scattered_stacks);
    array_free(&writer->scratch);
}
