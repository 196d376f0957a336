#include "record/runtimes/go/peek.h"

#include "os/remote_memory.h"

enum {
    STATUS_BEING_SCANNED = 0x1000
};

uint64_t peek_word(const struct go_program *program, uint64_t address)
{
    uint64_t word;
    return remote_memory_read(program->live_tid, address, &word, sizeof word) == sizeof word ? word : 0;
}

static uint64_t word_in(const uint8_t *bytes, uint32_t offset)
{
    uint64_t word;
    memcpy(&word, bytes + offset, sizeof word);
    return word;
}

static const uint8_t *read_structs(const struct go_program *program, const uint64_t *addresses, size_t *count,
                                   size_t bytes)
{
    uint8_t *room = observations_room(&program->table->observed, *count * bytes);
    *count = remote_memory_read_each(program->live_tid, addresses, *count, room, bytes);
    return room;
}

size_t peek_gs(const struct go_program *program, const uint64_t *addresses, size_t count, struct g_state *out)
{
    const struct go_layout *layout = program->layout;
    uint8_t alone[MAX_GO_STRUCT_BYTES];
    const uint8_t *g = alone;
    /* A single look may come between the copying of a stack and its keeping. */
    if (count == 1)
        count = remote_memory_read_each(program->live_tid, addresses, 1, alone, layout->g.bytes);
    else
        g = read_structs(program, addresses, &count, layout->g.bytes);
    for (size_t i = 0; i < count; i++, g += layout->g.bytes) {
        uint32_t status = (uint32_t)word_in(g, layout->g.atomicstatus) & ~(uint32_t)STATUS_BEING_SCANNED;
        bool is_in_call = status == GO_SYSCALL;
        out[i] = (struct g_state){
            word_in(g, layout->g.goid),
            word_in(g, layout->g.m),
            word_in(g, layout->g.startpc),
            word_in(g, layout->g.waiting),
            word_in(g, layout->g.stack),
            word_in(g, layout->g.stack + sizeof(uint64_t)),
            word_in(g, is_in_call ? layout->g.syscallsp : layout->g.sched + layout->gobuf.sp),
            word_in(g, is_in_call ? layout->g.syscallpc : layout->g.sched + layout->gobuf.pc),
            status == GO_DEAD_EXTRA ? GO_DEAD
            : status == GO_LEAKED   ? GO_WAITING
                                    : (enum go_status)status,
            g[layout->g.trackingSeq]};
    }
    return count;
}

size_t peek_ms(const struct go_program *program, const uint64_t *addresses, size_t count, struct m_state *out)
{
    const struct go_layout *layout = program->layout;
    const uint8_t *m = read_structs(program, addresses, &count, layout->m.bytes);
    for (size_t i = 0; i < count; i++, m += layout->m.bytes)
        out[i] = (struct m_state){word_in(m, layout->m.procid), word_in(m, layout->m.curg),
                                  word_in(m, layout->m.vdsoSP), word_in(m, layout->m.vdsoPC)};
    return count;
}

size_t peek_stack(struct go_program *program, const struct g_state *state, uint64_t sp, const uint8_t **bytes)
{
    if (sp < state->stack_low || sp >= state->stack_high || program->table->is_behind ||
        program->stacks_left-- <= 0)
        return 0;
    size_t length = MIN(state->stack_high - sp, STACK_COPY_BYTES);
    uint8_t *room = observations_room(&program->table->observed, length);
    *bytes = room;
    return remote_memory_read(program->live_tid, sp, room, length);
}

uint32_t peek_keep_stack(struct go_program *program, uint64_t sp, uint64_t pc, size_t byte_count)
{
    /* That is a return address, which may belong to the next line. */
    struct go_function function;
    bool is_at_start = go_function_at(program->module, pc - program->bias, &function) &&
                       function.start == pc - program->bias;
    return observations_add_stack(&program->table->observed, process_of(program)->space,
                                  (struct copied_stack){STACK_BLOCKED, program->live_tid, program->polled_ns,
                                                        .registers = {.sp = sp, .ip = pc - !is_at_start},
                                                        .byte_count = byte_count});
}
