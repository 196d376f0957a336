#include "native/unwind/windows_rules.h"

#include "native/pe/pe_functions.h"
#include "native/x86/x86_decode.h"

enum unwind_code {
    CODE_PUSH,
    CODE_ALLOCATE_LARGE,
    CODE_ALLOCATE_SMALL,
    CODE_SET_FRAME,
    CODE_SAVE,
    CODE_SAVE_FAR,
    CODE_EPILOGUE,
    CODE_SAVE_XMM = 8,
    CODE_SAVE_XMM_FAR,
    CODE_MACHINE_FRAME,
};

enum {
    MAX_FRAME_BYTES = 1 << 30,
    MACHINE_FRAME_RSP_AT = 24,
    MAX_EPILOGUE_BYTES = 48,
    PROBED_FUNCTIONS = 32,
};

#define WINDOWS_CALLEE_SAVED_BITS (CALLEE_SAVED_BITS | REGISTER_BIT(DWARF_RSI) | REGISTER_BIT(DWARF_RDI))

static const uint8_t dwarf_numbers[X86_REGISTERS] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};

/* Undoes a prologue, last step first. Places count from where rsp would be if the body had not moved it. */
struct undoing {
    struct windows_rule rule;
    int64_t place;
    int64_t frame_place, frame_bias; /* of rsp when the frame register was set, and what was added to it */
    uint16_t stored;                 /* the registers that were saved by a move, not pushed */
};

static void note_saved(struct undoing *undoing, unsigned number, int64_t at, bool is_stored)
{
    uint16_t bit = (uint16_t)REGISTER_BIT(dwarf_numbers[number]);
    undoing->rule.saved_at[dwarf_numbers[number]] = (int32_t)MIN(at, MAX_FRAME_BYTES);
    undoing->rule.saved |= bit;
    undoing->stored = is_stored ? undoing->stored | bit : undoing->stored & ~bit;
}

/* 0 for a code that is not known. */
static size_t slots_of(const struct pe_unwind_info *info, unsigned code, unsigned operand)
{
    static const uint8_t counts[16] = {
        [CODE_PUSH] = 1,     [CODE_ALLOCATE_SMALL] = 1, [CODE_SET_FRAME] = 1,    [CODE_SAVE] = 2,
        [CODE_SAVE_FAR] = 3, [CODE_SAVE_XMM] = 2,       [CODE_SAVE_XMM_FAR] = 3, [CODE_MACHINE_FRAME] = 1};
    if (code == CODE_ALLOCATE_LARGE)
        return operand ? 3 : 2;
    return code == CODE_EPILOGUE ? info->version == 2 : counts[code];
}

static bool undo_prologue(struct undoing *undoing, const struct pe_unwind_info *info, uint64_t done_bytes)
{
    for (size_t i = 0, slots; i < info->slot_count; i += slots) {
        const uint8_t *slot = info->slots + 2 * i;
        unsigned code = slot[1] & 15, operand = slot[1] >> 4;
        slots = slots_of(info, code, operand);
        if (!slots || i + slots > info->slot_count)
            return false;
        if (slot[0] > done_bytes || undoing->rule.is_machine_frame)
            continue;
        int64_t bytes =
            slots == 3 ? pe_u32(slot + 2) : 8 * (int64_t)(slots == 2 ? pe_u16(slot + 2) : operand + 1);
        if (code == CODE_PUSH) {
            note_saved(undoing, operand, undoing->place, false);
            undoing->place += 8;
        } else if (code == CODE_ALLOCATE_LARGE || code == CODE_ALLOCATE_SMALL) {
            undoing->place += bytes;
        } else if (code == CODE_SET_FRAME) {
            if (!info->frame_register)
                return false;
            undoing->rule.base = dwarf_numbers[info->frame_register];
            undoing->frame_place = undoing->place;
            undoing->frame_bias = 16 * (int64_t)info->frame_offset;
        } else if (code == CODE_SAVE || code == CODE_SAVE_FAR) {
            note_saved(undoing, operand, bytes, true);
        } else if (code == CODE_MACHINE_FRAME) {
            undoing->place += operand ? 8 : 0; /* an error code */
            undoing->rule.is_machine_frame = true;
        }
    }
    return undoing->place < MAX_FRAME_BYTES;
}

static struct windows_rule finish(const struct undoing *undoing)
{
    struct windows_rule rule = undoing->rule;
    int64_t base_place = undoing->frame_place + undoing->frame_bias;
    rule.return_at = (int32_t)(undoing->place - base_place);
    for (unsigned number = 0; number < DWARF_RIP; number++)
        if (rule.saved & REGISTER_BIT(number))
            rule.saved_at[number] -=
                (int32_t)(undoing->stored & REGISTER_BIT(number) ? undoing->frame_bias : base_place);
    return rule;
}

bool windows_rule_at(const struct pe_file *pe, uint64_t address, struct windows_rule *out)
{
    struct undoing undoing = {.rule.base = DWARF_RSP};
    struct pe_entry entry;
    if (!pe_entry_at(pe, address, &entry))
        return false;
    for (int depth = 0; depth < PE_MAX_CHAIN; depth++) {
        struct pe_unwind_info info;
        if (!pe_read_unwind_info(pe, entry, &info) ||
            !undo_prologue(&undoing, &info, depth ? UINT8_MAX : address - entry.start))
            return false;
        if (!info.is_chained) {
            *out = finish(&undoing);
            return true;
        }
        entry = info.parent;
    }
    return false;
}

/* A jump to a function's cold piece leaves its entry too, but arrives with the frame. A computed jump is
 * marked as a tail call by a REX.W prefix, which tells it from a switch. */
static bool is_tail_call(const struct pe_file *pe, const uint8_t *code, struct x86_instruction jump,
                         bool has_popped)
{
    if (jump.action != X86_JUMP || jump.is_conditional)
        return false;
    if (jump.operand != X86_DIRECT)
        return has_popped || jump.operand == X86_THROUGH_SLOT || (code[0] & 0xf8) == 0x48;
    struct windows_rule there;
    return !windows_rule_at(pe, jump.value, &there) || windows_rule_is_frameless(&there);
}

/* Up to the instruction that frees the frame, the body's rule holds. So only pops are left to look for. */
bool windows_rule_in_epilogue(const struct pe_file *pe, uint64_t address, struct windows_rule *out)
{
    static const uint8_t vzeroupper[] = {0xc5, 0xf8, 0x77};
    struct undoing undoing = {.rule.base = DWARF_RSP};
    size_t available, at = 0;
    const uint8_t *code = pe_bytes_from(pe, address, &available);
    available = MIN(available, MAX_EPILOGUE_BYTES);
    while (at < available) {
        bool has_prefix = (code[at] & 0xf0) == 0x40 && at + 1 < available;
        uint8_t opcode = code[at + has_prefix];
        if ((opcode & 0xf8) == 0x58) {
            note_saved(&undoing, (opcode & 7u) | (has_prefix && code[at] & 1 ? 8 : 0), undoing.place, false);
            undoing.place += 8;
            at += 1u + has_prefix;
        } else if (available - at >= sizeof vzeroupper && !memcmp(code + at, vzeroupper, sizeof vzeroupper)) {
            at += sizeof vzeroupper;
        } else {
            struct x86_instruction last = x86_decode(code + at, available - at, address + at);
            *out = finish(&undoing);
            return last.action == X86_RETURN || is_tail_call(pe, code + at, last, undoing.place);
        }
    }
    return false;
}

enum step_result windows_rule_follow(const struct windows_rule *rule, struct unwind_state *state)
{
    uint64_t base, return_address;
    if (state_get(state, rule->base, &base) != STEP_OK)
        return STEP_FAILED;
    uint64_t slot = base + (uint64_t)(int64_t)rule->return_at, sp = slot + 8;
    enum step_result result = state_read_stack(state, slot, &return_address);
    if (result == STEP_OK && rule->is_machine_frame)
        result = state_read_stack(state, slot + MACHINE_FRAME_RSP_AT, &sp);
    if (result != STEP_OK)
        return result;
    if (sp <= state->registers[DWARF_RSP])
        return STEP_FAILED;

    for (unsigned number = 0; number < DWARF_RIP; number++) {
        uint64_t value;
        if (!(rule->saved & REGISTER_BIT(number)))
            continue;
        if (state_read_stack(state, base + (uint64_t)(int64_t)rule->saved_at[number], &value) == STEP_OK)
            state_set(state, number, value);
        else
            state->known &= ~REGISTER_BIT(number);
    }
    state->known &= WINDOWS_CALLEE_SAVED_BITS;
    state_set(state, DWARF_RSP, sp);
    state_set(state, DWARF_RIP, return_address);
    state->after_call = !rule->is_machine_frame;
    return STEP_OK;
}

static bool has_sound_prologue(const struct pe_file *pe, struct pe_entry entry, size_t prologue_bytes)
{
    const uint8_t *code = pe_bytes(pe, entry.start, prologue_bytes);
    size_t at = 0;
    for (size_t length = 1; code && length && at < prologue_bytes; at += length)
        length = x86_decode(code + at, prologue_bytes - at, 0).length;
    return at == prologue_bytes;
}

/* An instruction ends where a prologue does, while random bytes get there one time in three or so. */
bool windows_code_is_encrypted(const struct pe_file *pe)
{
    size_t count = pe_entry_count(pe), probed = 0, unsound = 0;
    for (size_t number = 0; number < count; number += count / PROBED_FUNCTIONS + 1) {
        struct pe_entry entry = pe_entry_number(pe, number);
        struct pe_unwind_info info;
        if (pe_read_unwind_info(pe, entry, &info) && info.prologue_bytes) {
            probed++;
            unsound += !has_sound_prologue(pe, entry, info.prologue_bytes);
        }
    }
    return 4 * unsound > probed;
}
