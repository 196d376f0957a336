/* Finds stacks for the samples that did not come because their thread was in the kernel. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_KERNEL_CLUES_H
#define JUDDER_RECORD_SOURCES_SAMPLER_KERNEL_CLUES_H

#include "capture/model/series_model.h"

/* A sign of what a thread was doing: a sampled fault, or a look at its stack. */
struct kernel_clue {
    int64_t time_ns;
    uint32_t stack;
    enum entry_state state;
};

typedef ARRAY(struct kernel_clue) kernel_clues;

/* A fault nearby, else the latest look before, else the first one after, up to `until_ns`. May be NULL. */
const struct kernel_clue *kernel_clues_best(const kernel_clues *clues, int64_t due_ns, int64_t until_ns);

/* Keeps the latest clue of a kind, and forgets the rest. */
void kernel_clues_keep_latest(kernel_clues *clues, enum entry_state state);
void kernel_clues_forget_after(kernel_clues *clues, int64_t time_ns);

#endif
