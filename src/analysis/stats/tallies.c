#include "analysis/stats/tallies.h"

enum change {
    NEVER_CHANGED,
    CHANGED_EARLIER,
    CHANGED
};

void tallies_note_change(struct tallies *tallies, uint32_t row)
{
    array_extend(&tallies->changes, row + 1);
    if (tallies->changes.items[row] != CHANGED)
        array_push(&tallies->changed, row);
    tallies->changes.items[row] = CHANGED;
}

void tallies_forget_changes(struct tallies *tallies)
{
    array_each (row, &tallies->changed)
        tallies->changes.items[*row] = CHANGED_EARLIER;
    array_free(&tallies->changed);
}

void tallies_add(struct tallies *tallies, uint32_t row, enum column_id column, int64_t more)
{
    tallies_note_change(tallies, row);
    if (more)
        narrow_array_set(&tallies->sums[column], row, fold_sign(tallies_sum(tallies, row, column) + more));
}

void tallies_add_calls(struct tallies *tallies, uint32_t row, struct call_sums more)
{
    tallies_note_change(tallies, row);
    array_extend(&tallies->calls, row + 1);
    call_sums_add(&tallies->calls.items[row], more);
}

struct distribution *tallies_change_distribution(struct tallies *tallies, uint32_t row,
                                                 enum population population)
{
    tallies_note_change(tallies, row);
    array_extend(&tallies->distributions[population], row + 1);
    return &tallies->distributions[population].items[row];
}

struct call_sums tallies_calls(const struct tallies *tallies, uint32_t row)
{
    return row < tallies->calls.count ? tallies->calls.items[row] : (struct call_sums){0};
}

const struct distribution *tallies_distribution(const struct tallies *tallies, uint32_t row,
                                                enum population population)
{
    static const struct distribution empty;
    return row < tallies->distributions[population].count ? &tallies->distributions[population].items[row]
                                                          : &empty;
}

static void free_contents(struct tallies *tallies)
{
    for (enum column_id column = 0; column < COLUMN_DISTRIBUTIONS; column++)
        narrow_array_free(&tallies->sums[column]);
    array_free(&tallies->calls);
    for (enum population population = 0; population < POPULATIONS; population++)
        distributions_free(&tallies->distributions[population]);
}

void tallies_clear(struct tallies *tallies)
{
    for (uint32_t row = 0; row < tallies->changes.count; row++)
        if (tallies->changes.items[row] == CHANGED_EARLIER)
            tallies_note_change(tallies, row);
    free_contents(tallies);
}

void tallies_free(struct tallies *tallies)
{
    free_contents(tallies);
    array_free(&tallies->changes);
    array_free(&tallies->changed);
}
