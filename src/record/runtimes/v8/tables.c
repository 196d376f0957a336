#include "record/runtimes/v8/tables.h"

#include "record/scripts/memory_blocks.h"

enum {
    SCALES = 3,            /* of a bytecode's operands */
    PREFIX_BYTECODES = 4,  /* wide and extra wide, and the same at a breakpoint */
    INTERPRETED_KINDS = 2, /* a translation's first opcodes */
    FUNCTION_FRAME_KINDS = 4,
    KEPT_OPERANDS = 3,
};

struct v8_position v8_unpack_position(uint64_t packed)
{
    bool is_external = packed & 1;
    return (struct v8_position){is_external ? -1 : (int32_t)(packed >> 1 & 0x3fffffff) - 1,
                                (int32_t)(packed >> 31 & 0xffff) - 1};
}

/* Each entry holds its differences to the one before. That of the offset also carries flags. */
struct v8_position v8_position_at(const struct v8_layout *layout, const byte_array *table, int64_t offset)
{
    uint64_t packed = 0;
    int64_t at = -1;
    for (struct cursor from = cursor_over(table); from.left;) {
        at += (uint32_t)cursor_get(&from) >> (layout->version < V8_VERSION(14, 1) ? 1 : 2);
        if (at > offset)
            break;
        packed += (uint64_t)unfold_sign(cursor_get(&from));
    }
    return v8_unpack_position(packed);
}

/* 0 if unknown. */
static size_t bytecode_bytes(const struct v8_layout *layout, const byte_array *bytecode, size_t at)
{
    size_t kinds = layout->bytecode_sizes.count / SCALES;
    bool has_prefix = at < bytecode->count && bytecode->items[at] < PREFIX_BYTECODES;
    if (at + has_prefix >= bytecode->count || bytecode->items[at + has_prefix] >= kinds)
        return 0;
    size_t scale = has_prefix ? 1 + bytecode->items[at] % 2 : 0;
    return has_prefix +
           (size_t)layout->bytecode_sizes.items[scale * kinds + bytecode->items[at + has_prefix]];
}

/* The table holds the length of the prologue, and then that of each bytecode's code. */
int64_t v8_baseline_origin(const struct v8_layout *layout, const byte_array *table,
                           const byte_array *bytecode, uint64_t offset)
{
    struct cursor from = cursor_over(table);
    uint64_t end = cursor_get(&from);
    if (offset < end)
        return -1;
    for (size_t at = 0, bytes; from.left && (bytes = bytecode_bytes(layout, bytecode, at)); at += bytes) {
        end += cursor_get(&from);
        if (offset < end)
            return (int64_t)at;
    }
    return INT64_MIN;
}

struct safepoint_format {
    size_t count, offset_bytes, number_bytes, entry_bytes;
    bool has_deoptimizations;
};

static struct safepoint_format read_format(const struct v8_layout *layout, const uint8_t *header)
{
    uint32_t bits = (uint32_t)int_at(header, (size_t)layout->safepoint_count + sizeof(int32_t));
    struct safepoint_format format = {(uint32_t)int_at(header, (size_t)layout->safepoint_count),
                                      bits >> 4 & 7, bits >> 7 & 7, .has_deoptimizations = bits & 1};
    format.entry_bytes = format.offset_bytes + 1 + (bits >> 1 & 7);
    if (format.has_deoptimizations)
        format.entry_bytes += format.number_bytes + format.offset_bytes;
    return format;
}

size_t v8_safepoints_bytes(const struct v8_layout *layout, const uint8_t *header)
{
    struct safepoint_format format = read_format(layout, header);
    return V8_SAFEPOINTS_HEADER_BYTES + format.count * format.entry_bytes;
}

static uint64_t take_number(const uint8_t **from, size_t bytes)
{
    uint64_t number = 0;
    memcpy(&number, *from, bytes);
    *from += bytes;
    return number;
}

int64_t v8_safepoint_deoptimization(const struct v8_layout *layout, const byte_array *table, uint64_t offset)
{
    if (table->count < V8_SAFEPOINTS_HEADER_BYTES || table->count < v8_safepoints_bytes(layout, table->items))
        return -1;
    struct safepoint_format format = read_format(layout, table->items);
    for (size_t i = 0; format.has_deoptimizations && i < format.count; i++) {
        const uint8_t *from = table->items + V8_SAFEPOINTS_HEADER_BYTES + i * format.entry_bytes;
        uint64_t return_offset = take_number(&from, format.offset_bytes);
        int64_t number = (int64_t)take_number(&from, format.number_bytes) - 1;
        uint64_t exit_offset = take_number(&from, format.offset_bytes) - 1;
        if (offset == return_offset || offset == exit_offset)
            return number;
    }
    return -1;
}

struct operation {
    size_t opcode, repeats;
    uint64_t operands[KEPT_OPERANDS];
};

/* The last opcode repeats operations of an earlier translation, and so do the bytes beyond it. */
static struct operation take_operation(const byte_array *operand_counts, struct cursor *from)
{
    struct operation operation = {.opcode = SIZE_MAX};
    if (!from->left)
        return operation;
    from->left--;
    operation.opcode = *from->at++;
    if (operation.opcode >= operand_counts->count) {
        operation.repeats = operation.opcode - operand_counts->count;
        return operation;
    }
    for (size_t i = 0; i < operand_counts->items[operation.opcode]; i++) {
        uint64_t operand = cursor_get(from);
        if (i < KEPT_OPERANDS)
            operation.operands[i] = operand;
    }
    if (operation.opcode == operand_counts->count - 1)
        operation.repeats = operation.operands[0];
    return operation;
}

static int64_t signed_operand(uint64_t operand)
{
    return operand & 1 ? -(int64_t)(operand >> 1) : (int64_t)(operand >> 1);
}

size_t v8_translation_frames(const struct v8_layout *layout, const byte_array *table, int64_t start,
                             struct v8_unoptimized_frame frames[V8_MAX_INLINED_DEPTH])
{
    const byte_array *operand_counts = &layout->operand_counts;
    if (!operand_counts->count || (uint64_t)start >= table->count)
        return 0;
    struct cursor from = {table->items + start, .left = table->count - (size_t)start};
    struct operation begin = take_operation(operand_counts, &from);
    uint64_t distance = begin.operands[0];
    int64_t wanted = signed_operand(begin.operands[2]);
    if (distance > (uint64_t)start || wanted > V8_MAX_INLINED_DEPTH)
        return 0;

    /* An operation repeats the one with the same number in the earlier translation. */
    struct cursor earlier = {table->items + start - distance, .left = distance};
    take_operation(operand_counts, &earlier);
    size_t count = 0;
    for (size_t repeats = 0; wanted > 0;) {
        struct operation operation = take_operation(operand_counts, &earlier);
        struct operation own = repeats ? operation : take_operation(operand_counts, &from);
        repeats = repeats ?: own.repeats;
        if (repeats)
            repeats--;
        else
            operation = own;
        if (operation.opcode == SIZE_MAX)
            return 0;
        if (operation.opcode < INTERPRETED_KINDS)
            frames[count++] = (struct v8_unoptimized_frame){signed_operand(operation.operands[0]),
                                                            signed_operand(operation.operands[1])};
        wanted -= operation.opcode < FUNCTION_FRAME_KINDS;
    }
    return count;
}
