#include "capture/codec/heap_coding.h"

#include "capture/model/model.h"

enum {
    BLOCK_OPERATIONS = 32768,
    /* An operation is a state, less STATE_ALLOCATED, and these flags. */
    STATE_MASK = 3,
    IS_RESTATED = 4,
    HAS_TRACK = 8,
    HAS_LABEL = 16,
    HAS_COUNT = 32,
    HAS_WEIGHT = 64,
};

/* No address space holds more, and a heap of such blocks cannot overflow a sum. */
#define LARGEST_WEIGHT (INT64_C(1) << 48)

/* These two run several times for every allocation, so they are inlined for short numbers. */
static inline void put(byte_array *column, uint64_t value)
{
    if (value >= 0x4000 || column->count + 2 > column->capacity) {
        bytes_put(column, value);
        return;
    }
    bool is_long = value >= 0x80;
    column->items[column->count] = (uint8_t)(value | (unsigned)is_long << 7);
    column->items[column->count + 1] = (uint8_t)(value >> 7);
    column->count += 1 + (size_t)is_long;
}

static inline uint64_t get_below(struct cursor *from, uint64_t limit)
{
    if (from->left < 2 || from->at[0] & from->at[1] & 0x80)
        return from->left ? cursor_get_below(from, limit) : (from->broken = true, 0);
    size_t is_long = from->at[0] >> 7;
    uint64_t value = (from->at[0] & 0x7fu) | (((uint64_t)from->at[1] << 7) & -is_long);
    from->at += 1 + is_long;
    from->left -= 1 + is_long;
    return value < limit ? value : (from->broken = true, 0);
}

bool heap_encoder_has_room(const struct heap_encoder *encoder, const struct entry *entry)
{
    return encoder->columns[HEAP_OPERATIONS].count < BLOCK_OPERATIONS &&
           entry->count <= UINT32_MAX - encoder->block.count && encoder->block.total < LARGEST_WEIGHT;
}

static unsigned put_if_changed(struct heap_encoder *encoder, uint32_t *previous, uint32_t value,
                               unsigned flag)
{
    if (*previous == value)
        return 0;
    put(&encoder->columns[HEAP_RARITIES], *previous = value);
    return flag;
}

/* These two return flags. */
static inline unsigned put_moment(struct heap_encoder *encoder, enum heap_column column, int64_t time_ns,
                                  uint32_t acting_track)
{
    struct block *block = &encoder->block;
    int64_t steps = time_ns / HEAP_STEP_NS;
    put(&encoder->columns[column], fold_sign(steps - encoder->previous.steps));
    encoder->previous.steps = steps;
    block->first_ns = encoder->columns[HEAP_OPERATIONS].count ? MIN(block->first_ns, steps * HEAP_STEP_NS)
                                                              : steps * HEAP_STEP_NS;
    block->last_ns = MAX(block->last_ns, steps * HEAP_STEP_NS);
    block->track = MAX(block->track, acting_track);
    return put_if_changed(encoder, &encoder->previous.acting_track, acting_track, HAS_TRACK);
}

static struct heap_stack *put_stack(struct heap_encoder *encoder, uint32_t id)
{
    array_extend(&encoder->stack_numbers, (size_t)id + 1);
    uint32_t *number = &encoder->stack_numbers.items[id];
    if (*number >= encoder->stacks.count || encoder->stacks.items[*number].id != id) {
        *number = (uint32_t)encoder->stacks.count;
        array_push(&encoder->stacks, (struct heap_stack){.id = id});
        put(&encoder->columns[HEAP_RARITIES], id);
    }
    put(&encoder->columns[HEAP_STACKS], *number);
    return &encoder->stacks.items[*number];
}

static unsigned put_block(struct heap_encoder *encoder, const struct entry *entry)
{
    struct heap_stack *stack = put_stack(encoder, entry->stack);
    unsigned flags = stack->weight != entry->weight ? HAS_WEIGHT : 0;
    if (flags) {
        stack->weight = MIN(entry->weight, LARGEST_WEIGHT);
        array_push(&encoder->columns[HEAP_LOW_WEIGHTS], (uint8_t)stack->weight);
        put(&encoder->columns[HEAP_HIGH_WEIGHTS], (uint64_t)stack->weight >> 8);
    }
    flags |= put_if_changed(encoder, &encoder->previous.label, entry->label, HAS_LABEL);
    return flags | put_if_changed(encoder, &encoder->previous.count, (uint32_t)entry->count, HAS_COUNT);
}

static uint64_t next_serial(const struct heap_encoder *encoder)
{
    return encoder->first_serial + encoder->columns[HEAP_OPERATIONS].count;
}

uint64_t heap_encode_allocation(struct heap_encoder *encoder, const struct entry *entry)
{
    uint64_t serial = next_serial(encoder);
    unsigned flags = put_moment(encoder, HEAP_ALLOCATION_TIMES, entry->time_ns, entry->track);
    put(&encoder->columns[HEAP_OPERATIONS], flags | put_block(encoder, entry));
    encoder->block.count += entry->count;
    encoder->block.total += MIN(entry->weight, LARGEST_WEIGHT);
    return serial;
}

void heap_encode_end(struct heap_encoder *encoder, const struct entry *entry, uint64_t serial)
{
    unsigned flags =
        put_moment(encoder, HEAP_END_TIMES, MAX(entry->time_ns, entry->born_ns), entry->other_track);
    if (serial >= encoder->first_serial && serial != HEAP_NO_SERIAL) {
        put(&encoder->columns[HEAP_AGES], next_serial(encoder) - serial);
    } else {
        flags |= IS_RESTATED | put_block(encoder, entry);
        put(&encoder->columns[HEAP_AGES],
            (uint64_t)(encoder->previous.steps - entry->born_ns / HEAP_STEP_NS));
        put(&encoder->columns[HEAP_RARITIES], entry->track);
        encoder->block.track = MAX(encoder->block.track, entry->track);
    }
    encoder->block.leaks += entry->state == STATE_LEAKED;
    put(&encoder->columns[HEAP_OPERATIONS], flags | (entry->state - STATE_ALLOCATED));
}

struct block heap_encoder_finish(struct heap_encoder *encoder)
{
    struct block block = encoder->block;
    block.type = BLOCK_HEAP;
    encoder->first_serial = next_serial(encoder);
    encoder->block = (struct block){0};
    encoder->stacks.count = 0;
    encoder->previous = (struct heap_context){0};
    return block;
}

void heap_encoder_free(struct heap_encoder *encoder)
{
    for (int column = 0; column < HEAP_COLUMNS; column++)
        array_free(&encoder->columns[column]);
    array_free(&encoder->stacks);
    array_free(&encoder->stack_numbers);
}

struct heap_decoder {
    struct cursor from[HEAP_COLUMNS];
    const struct block *block;
    struct heap_context previous;
    heap_stack_array stacks;
};

static inline uint32_t get_if(struct heap_decoder *decoder, bool has_changed, uint32_t *previous,
                              uint64_t limit)
{
    if (has_changed)
        *previous = (uint32_t)get_below(&decoder->from[HEAP_RARITIES], limit);
    return *previous;
}

__attribute__((always_inline)) static inline void get_block(struct heap_decoder *decoder, unsigned operation,
                                                            struct entry *entry)
{
    size_t number = get_below(&decoder->from[HEAP_STACKS], decoder->stacks.count + 1);
    if (number == decoder->stacks.count)
        array_push(&decoder->stacks, (struct heap_stack){.id = (uint32_t)get_below(
                                                             &decoder->from[HEAP_RARITIES], STACK_LIMIT)});
    struct heap_stack *stack = &decoder->stacks.items[number];
    struct cursor *low = &decoder->from[HEAP_LOW_WEIGHTS];
    if (operation & HAS_WEIGHT && !(low->broken |= !low->left)) {
        stack->weight = (int64_t)get_below(&decoder->from[HEAP_HIGH_WEIGHTS], (LARGEST_WEIGHT >> 8) + 1)
                            << 8 |
                        *low->at++;
        low->left--;
    }
    entry->stack = stack->id;
    entry->weight = stack->weight;
    entry->label = get_if(decoder, operation & HAS_LABEL, &decoder->previous.label, ID_LIMIT);
    entry->count = get_if(decoder, operation & HAS_COUNT, &decoder->previous.count, UINT64_C(1) << 32);
    entry->other_stack = 0;
}

/* Fills in `entries[at]`, and returns whether it is sound. */
static inline bool get_entry(struct heap_decoder *decoder, unsigned operation, struct entry *entries,
                             size_t at)
{
    const struct block *block = decoder->block;
    struct entry *entry = &entries[at];
    int64_t steps = decoder->previous.steps +=
        unfold_sign(get_below(&decoder->from[operation & STATE_MASK ? HEAP_END_TIMES : HEAP_ALLOCATION_TIMES],
                              2 * TIME_LIMIT_NS / HEAP_STEP_NS)); /* the sign takes a bit */
    int64_t time_ns = steps * HEAP_STEP_NS;
    uint32_t track =
        get_if(decoder, operation & HAS_TRACK, &decoder->previous.acting_track, block->track + 1);
    if (time_ns < block->first_ns || time_ns > block->last_ns || !track)
        return false;
    if (!(operation & STATE_MASK)) {
        get_block(decoder, operation, entry);
        entry->born_ns = time_ns;
        entry->track = track;
    } else if (operation & IS_RESTATED) {
        get_block(decoder, operation, entry);
        entry->born_ns =
            time_ns - (int64_t)get_below(&decoder->from[HEAP_AGES], (uint64_t)steps + 1) * HEAP_STEP_NS;
        entry->track = (uint32_t)get_below(&decoder->from[HEAP_RARITIES], block->track + 1);
    } else {
        size_t distance = get_below(&decoder->from[HEAP_AGES], at + 1);
        if (!distance)
            return false;
        /* Copying the whole would stall on the narrower stores that have just filled it. */
        const volatile struct entry *born = entry - distance;
        *entry = (struct entry){0,
                                born->weight,
                                born->track,
                                born->stack,
                                born->count,
                                .label = born->label,
                                .born_ns = born->born_ns};
    }
    entry->time_ns = time_ns;
    entry->other_track = operation & STATE_MASK ? track : 0;
    entry->state = STATE_ALLOCATED + (operation & STATE_MASK);
    return entry->track;
}

bool heap_decode(const byte_array *columns, const struct block *block, entry_array *entries)
{
    struct heap_decoder decoder = {.block = block};
    const byte_array *operations = &columns[HEAP_OPERATIONS];
    if (operations->count > BLOCK_OPERATIONS)
        return false;
    for (int column = 0; column < HEAP_COLUMNS; column++)
        decoder.from[column] = cursor_over(&columns[column]);
    array_reserve(entries, operations->count);
    int64_t weight_left = block->total;
    size_t at = 0;
    for (; at < operations->count && weight_left >= 0 &&
           get_entry(&decoder, operations->items[at], entries->items, at);
         at++)
        weight_left -= operations->items[at] & STATE_MASK ? 0 : entries->items[at].weight;
    entries->count = at;
    array_free(&decoder.stacks);
    for (int column = 0; column < HEAP_COLUMNS; column++)
        if (decoder.from[column].broken)
            return false;
    return at == operations->count && !weight_left;
}
