#include "record/runtimes/v8/exits.h"

#include "record/runtimes/v8/heap.h"

enum {
    ROOT_REGISTER = DWARF_R13,
    EXIT_FRAME_SP = -16,
    MAX_MARKER = 128,
    COMPARED_BYTES = 4096,
};

void v8_exits_learn(struct v8_exits *exits, pid_t tid, const struct unwind_state *state)
{
    if (state_knows(state, ROOT_REGISTER))
        exits->roots[(unsigned)tid % V8_ROOT_SLOTS] = state->registers[ROOT_REGISTER];
}

/* The thread may have gone on since its stack was copied. */
static bool is_unchanged(const struct script_moment *moment, uint64_t address)
{
    uint8_t now[COMPARED_BYTES];
    size_t offset = address - moment->registers.sp, length = MIN(moment->stack.length - offset, sizeof now);
    return remote_bytes(moment->tid, address, now, length) &&
           !memcmp(now, (const uint8_t *)moment->stack.bytes + offset, length);
}

void v8_exits_find(const struct v8_exits *exits, const struct v8_layout *layout, struct script_moment *moment)
{
    uint64_t root = exits->roots[(unsigned)moment->tid % V8_ROOT_SLOTS];
    if (!root || !layout->exit_frame)
        return;
    const struct unwind_state window = {.stack = moment->stack.bytes,
                                        .stack_start = moment->registers.sp,
                                        .stack_bytes = moment->stack.length};
    uint64_t noted_at = root + (uint64_t)layout->exit_frame, fp = remote_word(moment->tid, noted_at);
    uint64_t marker, sp, return_address;
    if (state_read_stack(&window, fp + V8_FRAME_CONTEXT, &marker) != STEP_OK || marker >= MAX_MARKER ||
        state_read_stack(&window, fp + EXIT_FRAME_SP, &sp) != STEP_OK || sp > fp + EXIT_FRAME_SP ||
        state_read_stack(&window, sp - V8_WORD, &return_address) != STEP_OK ||
        !is_unchanged(moment, sp - V8_WORD) || remote_word(moment->tid, noted_at) != fp)
        return;
    moment->live_frame = (struct user_registers){.ip = return_address, .sp = sp, .bp = fp, .r13 = root};
}
