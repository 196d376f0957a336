#include "analysis/query/percentile.h"

enum {
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS,
};

/* By one digit after the other, from the lowest. */
void values_sort(int64_t *values, size_t count)
{
    int64_t *const spare = memory_resize(NULL, count + 1, sizeof *spare), *from = values, *to = spare,
                   all_bits = 0;
    for (size_t i = 0; i < count; i++)
        all_bits |= values[i];
    for (int shift = 0; shift < 64 && all_bits >> shift; shift += DIGIT_BITS) {
        size_t starts[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(from[i] >> shift & (DIGITS - 1)) + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[from[i] >> shift & (DIGITS - 1)]++] = from[i];
        array_swap(&from, &to);
    }
    if (from != values)
        memcpy(values, from, count * sizeof *values);
    free(spare);
}

/* Hoare's selection. */
int64_t percentile_by_selection(int64_t *values, size_t count, unsigned percent)
{
    ptrdiff_t rank = (ptrdiff_t)MAX((count * percent + 99) / 100, 1) - 1;
    for (ptrdiff_t first = 0, last = (ptrdiff_t)count - 1; first < last;) {
        int64_t pivot = values[rank];
        ptrdiff_t low = first, high = last;
        while (low <= high) {
            while (values[low] < pivot)
                low++;
            while (values[high] > pivot)
                high--;
            if (low <= high) {
                array_swap(&values[low], &values[high]);
                low++;
                high--;
            }
        }
        first = high < rank ? low : first;
        last = rank < low ? high : last;
    }
    return values[rank];
}
