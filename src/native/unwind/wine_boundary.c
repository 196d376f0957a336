#include "native/unwind/wine_boundary.h"

#include "native/unwind/windows_step.h"

enum {
    MAX_ARGUMENT_BYTES = 256, /* that a dispatcher copies below the frame */
    MAX_LEAD_BYTES = 8,
    PUSH_FLAGS = 0x9c,
};

/* Symbols may be stripped. But each begins with `mov %gs:OFFSET, %rcx; pop 0x70(%rcx)`, which also confirms
 * the frame's layout. */
enum wine_call wine_dispatcher_at(const struct module *module, uint64_t start)
{
    static const uint8_t load[] = {0x65, 0x48, 0x8b, 0x0c, 0x25};
    static const uint8_t pop[] = {0x8f, 0x41, offsetof(struct wine_frame, rip)};
    const size_t pop_at = sizeof load + sizeof(uint32_t), next_at = pop_at + sizeof pop;
    size_t available;
    const uint8_t *code = module_bytes_at(module, start, &available);
    for (size_t at = 0; at <= MAX_LEAD_BYTES && at + next_at < available; at++)
        if (!memcmp(code + at, load, sizeof load) && !memcmp(code + at + pop_at, pop, sizeof pop))
            return code[at + next_at] == PUSH_FLAGS ? WINE_SYSTEM_CALL : WINE_UNIX_CALL;
    return WINE_NO_CALL;
}

/* Only arguments lie between rsp and the frame. */
static bool find_frame(const struct unwind_walk *walk, const struct windows_stack *stack,
                       struct wine_frame *out)
{
    const struct unwind_state *state = &walk->state;
    uint64_t sp = state->registers[DWARF_RSP];
    size_t count = 0;
    for (uint64_t above = -sp % WINE_FRAME_ALIGNMENT; above <= MAX_ARGUMENT_BYTES;
         above += WINE_FRAME_ALIGNMENT) {
        struct wine_frame frame;
        uint64_t offset = sp + above - state->stack_start;
        if (offset > state->stack_bytes || state->stack_bytes - offset < sizeof frame)
            break;
        memcpy(&frame, state->stack + offset, sizeof frame);
        /* Interrupted, a dispatcher may be on the Windows stack, which is full of what looks plausible. */
        if (!wine_frame_is_plausible(walk->space, &frame) ||
            (!state->after_call && !wine_frame_has_segments(&frame)))
            continue;
        *out = frame;
        if (windows_stack_call(stack, &frame))
            return true;
        count++;
    }
    return count == 1;
}

static void enter(struct unwind_walk *walk, const struct wine_frame *frame, enum wine_call dispatched,
                  const struct windows_stack *stack)
{
    struct unwind_state *state = &walk->state;
    *state = (struct unwind_state){.stack_start = frame->rsp, .after_call = dispatched == WINE_UNIX_CALL};
    const uint64_t registers[][2] = {
        {DWARF_RBX, frame->rbx}, {DWARF_RSI, frame->rsi}, {DWARF_RDI, frame->rdi}, {DWARF_RBP, frame->rbp},
        {DWARF_RSP, frame->rsp}, {DWARF_R12, frame->r12}, {DWARF_R13, frame->r13}, {DWARF_R14, frame->r14},
        {DWARF_R15, frame->r15}, {DWARF_RIP, frame->rip}};
    for (size_t i = 0; i < COUNT_OF(registers); i++)
        state_set(state, (unsigned)registers[i][0], registers[i][1]);
    enum wine_call call = windows_stack_call(stack, frame);
    if (!call)
        return;
    state->after_call = call == WINE_UNIX_CALL;
    state->stack = stack->bytes;
    state->stack_start = stack->address;
    state->stack_bytes = stack->length;
    walk->has_late_copy = stack->is_late;
}

enum step_result wine_cross_boundary(struct unwind_walk *walk, enum wine_call dispatched,
                                     const struct windows_stack *stack)
{
    struct wine_frame frame;
    if (find_frame(walk, stack, &frame)) {
        enter(walk, &frame, dispatched, stack);
        return STEP_OK;
    }
    if (walk->state.after_call || dispatched != WINE_SYSTEM_CALL)
        return STEP_BEYOND_COPY;
    /* Saving the registers takes long, and is done on the Windows stack. There the stub has left no frame. */
    walk->state.known &= REGISTER_BIT(DWARF_RSP) | REGISTER_BIT(DWARF_RIP);
    return windows_step_from_leaf(walk);
}
