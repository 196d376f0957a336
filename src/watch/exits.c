#include "watch/exits.h"

#include "symbols/symbol_name.h"
#include "watch/x86_decode.h"

enum {
    TABLE_JUMP_REACH = 8 /* instructions between loading an offset from a switch's table and jumping by it */
};

struct sweep {
    struct module_reader *reader;
    uint64_t entry;
    ARRAY(const struct symbol *) pieces; /* the function, then its .cold and .part pieces */
};

static bool holds(const struct symbol *symbol, uint64_t address)
{
    return symbol->is_function && !symbol->size_is_guessed && address - symbol->address < symbol->size;
}

static const struct symbol *function_at(const struct module_reader *reader, uint64_t address)
{
    array_each (symbol, &reader->symbols.symbols)
        if (holds(symbol, address))
            return symbol;
    return NULL;
}

/* Whether a jump stays within this call. One to the entry does, but would look like a new call. */
static bool follow_jump(struct sweep *sweep, uint64_t target)
{
    array_each (piece, &sweep->pieces)
        if (holds(*piece, target))
            return target != sweep->entry;
    const struct symbol *piece = function_at(sweep->reader, target);
    if (!piece || !symbol_is_fragment(piece->name))
        return false;
    array_push(&sweep->pieces, piece);
    return true;
}

static bool is_plain(const struct instruction *instruction, uint8_t opcode)
{
    return !instruction->map && instruction->opcode == opcode;
}

static bool is_indirect_jump(const struct instruction *instruction)
{
    return is_plain(instruction, 0xff) && (instruction->modrm & 0x30) == 0x20;
}

/* movslq (%base,%index,4), %register */
static bool loads_table_offset(const struct instruction *instruction)
{
    return is_plain(instruction, 0x63) && instruction->sib >> 6 == 2;
}

static bool sweep_piece(struct sweep *sweep, const struct symbol *piece, address_array *exits)
{
    size_t available = 0;
    const uint8_t *code = module_bytes_at(sweep->reader->module, piece->address, &available);
    if (!code || available < piece->size)
        return false;
    struct instruction instruction;
    size_t since_table = TABLE_JUMP_REACH;
    bool has_added_offset = false;
    for (size_t at = 0; at < piece->size; at += instruction.length, since_table++) {
        uint64_t address = piece->address + at;
        if (!x86_decode(code + at, piece->size - at, &instruction))
            return false;
        if (loads_table_offset(&instruction)) {
            since_table = 0;
            has_added_offset = false;
        } else if (is_plain(&instruction, 0x01) && instruction.modrm >= 0xc0) {
            has_added_offset = true;
        } else if (is_plain(&instruction, 0xc3) || is_plain(&instruction, 0xc2)) {
            /* Two breakpoints on one instruction would fire in no certain order. */
            if (address == sweep->entry)
                return false;
            array_push(exits, address);
        } else if (is_indirect_jump(&instruction)) {
            if (since_table >= TABLE_JUMP_REACH || !has_added_offset || instruction.modrm < 0xc0)
                return false;
        } else if (instruction.is_relative && !is_plain(&instruction, 0xe8)) {
            if (!follow_jump(sweep, address + instruction.length + (uint64_t)instruction.distance))
                return false;
        }
    }
    return true;
}

bool exits_find(struct module_reader *reader, uint64_t entry, address_array *exits)
{
    struct sweep sweep = {.reader = reader, .entry = entry};
    const struct symbol *function = reader ? function_at(reader, entry) : NULL;
    if (!function)
        return false;
    array_push(&sweep.pieces, function);
    bool is_complete = true;
    for (size_t i = 0; is_complete && i < sweep.pieces.count; i++)
        is_complete = sweep_piece(&sweep, sweep.pieces.items[i], exits);
    array_free(&sweep.pieces);
    return is_complete;
}
