/* Reads a running Go program. Nothing is stopped for it, so what is read may be in the middle of a change. */
#ifndef JUDDER_RECORD_RUNTIMES_GO_PEEK_H
#define JUDDER_RECORD_RUNTIMES_GO_PEEK_H

#include "record/runtimes/go/program.h"

enum {
    MAX_PEEKS = 128 /* at once */
};

struct m_state {
    uint64_t tid, g;
    uint64_t clock_sp, clock_pc; /* where its goroutine called the vDSO, or 0 */
};

/* Gives 0 where it cannot read. */
uint64_t peek_word(const struct go_program *program, uint64_t address);

/* These return how many they could read, from the first on. */
size_t peek_gs(const struct go_program *program, const uint64_t *addresses, size_t count,
               struct g_state *out);
size_t peek_ms(const struct go_program *program, const uint64_t *addresses, size_t count,
               struct m_state *out);

/* Copies a goroutine's stack from `sp` up into the room of the table's observations. Returns how much. */
size_t peek_stack(struct go_program *program, const struct g_state *state, uint64_t sp,
                  const uint8_t **bytes);

/* Makes that copy a stack of the observations, and returns its number. */
uint32_t peek_keep_stack(struct go_program *program, uint64_t sp, uint64_t pc, size_t byte_count);

#endif
