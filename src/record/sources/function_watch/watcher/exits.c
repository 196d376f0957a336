#include "record/sources/function_watch/watcher/exits.h"

#include "native/names/symbol_name.h"
#include "native/x86/x86_decode.h"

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

static bool sweep_piece(struct sweep *sweep, const struct symbol *piece, address_array *exits)
{
    size_t available = 0;
    const uint8_t *code = module_bytes_at(sweep->reader->module, piece->address, &available);
    if (!code || available < piece->size)
        return false;
    struct x86_instruction previous = {0};
    for (size_t at = 0; at < piece->size; at += previous.length) {
        uint64_t address = piece->address + at;
        struct x86_instruction instruction = x86_decode(code + at, piece->size - at, address);
        bool returns = instruction.action == X86_RETURN;
        /* Two breakpoints on one instruction would fire in no certain order. */
        if (!instruction.length || (returns && address == sweep->entry))
            return false;
        if (returns)
            array_push(exits, address);
        /* A jump through a table of addresses may be a switch or a tail call, but one by an offset is a
         * switch. */
        bool is_switch = instruction.operand != X86_DIRECT && instruction.operand != X86_THROUGH_SLOT &&
                         previous.action == X86_ADD_REGISTERS;
        if (instruction.action == X86_JUMP && !is_switch &&
            (instruction.operand != X86_DIRECT || !follow_jump(sweep, instruction.value)))
            return false;
        previous = instruction;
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
