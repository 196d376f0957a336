#include "analysis/loops/thread_history.h"

size_t history_first_wait(const struct thread_history *history, int64_t time_ns)
{
    size_t low = 0, high = history->waits.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (history->waits.items[middle].end_ns > time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

size_t history_first_sample(const struct thread_history *history, int64_t time_ns)
{
    size_t low = 0, high = history->samples.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (history->samples.items[middle].time_ns >= time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Waits and samples both begin with their time. */
static int by_time(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* They mostly come in order. */
static void sort_from(char *items, size_t first, size_t count, size_t item_bytes)
{
    size_t at = first + 1;
    while (at < count && by_time(items + (at - 1) * item_bytes, items + at * item_bytes) <= 0)
        at++;
    if (at < count)
        qsort(items + first * item_bytes, count - first, item_bytes, by_time);
}

void history_sort(struct thread_history *history, size_t first_wait, size_t first_sample)
{
    sort_from((char *)history->waits.items, first_wait, history->waits.count, sizeof *history->waits.items);
    sort_from((char *)history->samples.items, first_sample, history->samples.count,
              sizeof *history->samples.items);
}

void history_forget(struct thread_history *history, size_t waits, size_t samples)
{
    if (waits)
        memmove(history->waits.items, history->waits.items + waits,
                (history->waits.count -= waits) * sizeof *history->waits.items);
    if (samples)
        memmove(history->samples.items, history->samples.items + samples,
                (history->samples.count -= samples) * sizeof *history->samples.items);
}

void history_free(struct thread_history *history)
{
    array_free(&history->waits);
    array_free(&history->samples);
}
