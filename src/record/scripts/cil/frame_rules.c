#include "record/scripts/cil/frame_rules.h"

#include "native/x86/x86_decode.h"
#include "os/remote_memory.h"
#include "record/scripts/memory_blocks.h"

enum {
    WORD = sizeof(uint64_t),
    MAX_FRAME_BYTES = 1 << 28,
    STUB_BYTES = 128,
    PUSH_RBP = 0x55,
    POP_RBP = 0x5d,
    LEAVE = 0xc9,
};

#define POP_R11 "\x41\x5b"

struct sweep {
    struct frame_rule rule;
    uint32_t r11; /* a large frame is probed down to there, before rsp follows */
};

static uint32_t lowered(uint32_t depth, int64_t bytes)
{
    int64_t sum = depth + bytes;
    return depth && sum > 0 && sum < MAX_FRAME_BYTES ? (uint32_t)sum : 0;
}

static uint32_t *depth_of(struct sweep *sweep, enum x86_stack_register name)
{
    return name == X86_RSP ? &sweep->rule.rsp : name == X86_RBP ? &sweep->rule.rbp : &sweep->r11;
}

/* Mono saves registers with `mov %rbp, offset(%rsp)`. */
static bool stores_rbp(const uint8_t *code, size_t length)
{
    return length >= 4 && code[0] == 0x48 && code[1] == 0x89 && (code[2] & 0x3f) == 0x2c && code[3] == 0x24;
}

static void apply(struct sweep *sweep, const uint8_t *code, size_t length)
{
    struct frame_rule *rule = &sweep->rule;
    if (*code == LEAVE || *code == POP_RBP) {
        rule->rsp = lowered(*code == LEAVE ? rule->rbp : rule->rsp, -WORD);
        rule->rbp = 0;
        return;
    }
    if (!rule->saved_rbp && *code == PUSH_RBP)
        rule->saved_rbp = lowered(rule->rsp, WORD);
    if (!rule->saved_rbp && stores_rbp(code, length))
        rule->saved_rbp = lowered(rule->rsp, -x86_decode_reference(code, length).displacement);
    /* A trampoline of Mono's starts by popping the address of the stub that called it. */
    if (rule->rsp == WORD && length == 2 && !memcmp(code, POP_R11, 2))
        return;
    struct x86_stack_effect effect = x86_decode_stack_effect(code, length);
    if (effect.action == X86_STACK_ASSIGN && effect.source != X86_OTHER_REGISTER)
        *depth_of(sweep, effect.target) = lowered(*depth_of(sweep, effect.source), -effect.amount);
    else if (effect.action == X86_STACK_ASSIGN || effect.action == X86_STACK_LOWER)
        *depth_of(sweep, effect.target) = 0;
}

/* Both compilers set the whole frame up before the first branch. So code that follows a return or a jump has
 * the frame of the branch before, and one pass from start to end suffices. */
struct frame_rules frame_rules_read(const uint8_t *code, size_t length, struct frame_rule at_entry)
{
    struct frame_rules rules = {0};
    struct sweep sweep = {.rule = at_entry};
    struct frame_rule body = at_entry;
    bool has_body = false;
    for (size_t at = 0; at < length;) {
        if (!at || memcmp(&array_last(&rules.changes)->rule, &sweep.rule, sizeof sweep.rule) != 0)
            array_push(&rules.changes, (struct frame_change){(uint32_t)at, sweep.rule});
        struct x86_instruction next = x86_decode(code + at, length - at, at);
        bool ends_path = next.action == X86_RETURN || (next.action == X86_JUMP && !next.is_conditional);
        if (ends_path && sweep.rule.rsp == WORD) {
            sweep.rule = body;
        } else if (next.action == X86_JUMP || next.action == X86_CALL) {
            rules.has_varying_size |= has_body && body.rsp != sweep.rule.rsp;
            body = sweep.rule;
            has_body = true;
        } else if (next.length && next.action != X86_RETURN) {
            apply(&sweep, code + at, next.length);
        }
        at += MAX(next.length, 1);
        if (next.action == X86_CALL)
            array_push(&rules.call_ends, (uint32_t)at);
    }
    return rules;
}

void frame_rules_free(struct frame_rules *rules)
{
    array_free(&rules->changes);
    array_free(&rules->call_ends);
}

static int compare_offsets(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

bool frame_rules_fit(const struct frame_rules *rules, uint64_t start, const struct unwind_state *state)
{
    uint32_t offset = (uint32_t)(state->registers[DWARF_RIP] - start);
    return !state->after_call ||
           (rules->call_ends.count &&
            bsearch(&offset, rules->call_ends.items, rules->call_ends.count, sizeof offset, compare_offsets));
}

static struct frame_rule rule_at(const struct frame_rules *rules, uint64_t offset)
{
    size_t low = 0, high = rules->changes.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(rules->changes.items[middle].offset <= offset ? &low : &high) = middle;
    }
    return rules->changes.items[low].rule;
}

static enum step_result leave_frame(struct unwind_state *state, uint64_t caller_rsp, uint32_t saved_rbp)
{
    uint64_t rsp = state->registers[DWARF_RSP], return_address, rbp;
    enum step_result result =
        caller_rsp > rsp ? state_read_stack(state, caller_rsp - WORD, &return_address) : STEP_FAILED;
    if (result != STEP_OK)
        return result;
    state->known &= REGISTER_BIT(DWARF_RBP);
    /* An epilogue has restored what lies below rsp. */
    if (saved_rbp && caller_rsp - rsp >= saved_rbp &&
        state_read_stack(state, caller_rsp - saved_rbp, &rbp) == STEP_OK)
        state_set(state, DWARF_RBP, rbp);
    state_set(state, DWARF_RSP, caller_rsp);
    state_set(state, DWARF_RIP, return_address);
    state->after_call = true;
    return STEP_OK;
}

enum step_result frame_rules_step(const struct frame_rules *rules, uint64_t start, struct unwind_state *state)
{
    struct frame_rule rule = rule_at(rules, state_code_address(state) - start);
    if (rule.rsp && !(rule.rbp && rules->has_varying_size))
        return leave_frame(state, state->registers[DWARF_RSP] + rule.rsp, rule.saved_rbp);
    return rule.rbp && state_knows(state, DWARF_RBP)
               ? leave_frame(state, state->registers[DWARF_RBP] + rule.rbp, rule.saved_rbp)
               : STEP_FAILED;
}

bool frame_step_from_stub(pid_t tid, struct unwind_state *state)
{
    uint8_t code[STUB_BYTES];
    size_t length =
        state->after_call ? 0 : remote_memory_read(tid, state->registers[DWARF_RIP], code, sizeof code);
    int64_t popped = 0;
    for (size_t at = 0; at < length;) {
        struct x86_instruction next = x86_decode(code + at, length - at, 0);
        if (next.action == X86_RETURN || (next.action == X86_JUMP && !next.is_conditional))
            return leave_frame(state, state->registers[DWARF_RSP] + (uint64_t)popped + WORD, 0) == STEP_OK;
        struct x86_stack_effect effect = x86_decode_stack_effect(code + at, length - at);
        bool moves_rsp =
            effect.action == X86_STACK_ASSIGN && effect.target == X86_RSP && effect.source == X86_RSP;
        if (!next.length || next.action == X86_CALL ||
            (effect.action && effect.target != X86_R11 && !moves_rsp))
            return false;
        popped += moves_rsp ? effect.amount : 0;
        at += next.length;
    }
    return false;
}
