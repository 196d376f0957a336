#include "record/sources/sampler/kernel_clues.h"

#include "record/sources/sampler/observations.h"

const struct kernel_clue *kernel_clues_best(const kernel_clues *clues, int64_t due_ns, int64_t until_ns)
{
    const struct kernel_clue *fault = NULL, *look = NULL;
    array_each (clue, clues) {
        if (clue->state == STATE_FAULT &&
            llabs(clue->time_ns - due_ns) < (fault ? llabs(fault->time_ns - due_ns) : FAULT_REACH_NS))
            fault = clue;
        if (clue->state == STATE_KERNEL && clue->time_ns <= until_ns && (!look || clue->time_ns <= due_ns))
            look = clue;
    }
    return fault ? fault : look;
}

void kernel_clues_keep_latest(kernel_clues *clues, enum entry_state state)
{
    size_t kept = 0;
    array_each (clue, clues) {
        if (clue->state == state) {
            clues->items[0] = *clue;
            kept = 1;
        }
    }
    clues->count = kept;
}

void kernel_clues_forget_after(kernel_clues *clues, int64_t time_ns)
{
    while (clues->count && array_last(clues)->time_ns > time_ns)
        clues->count--;
}
