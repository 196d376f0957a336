/* The size of the heap over time, and who holds it when it is largest. */
#ifndef JUDDER_ANALYSIS_HEAP_HEAP_PEAK_H
#define JUDDER_ANALYSIS_HEAP_HEAP_PEAK_H

#include "base/intervals.h"
#include "capture/read/series_reader.h"

/* Gives every entry of the heap that has the label (NULL: any) and lies before `end_ns`, from the start of
 * the capture and in order, with the heap's size after it. */
void heap_replay(struct capture *capture, int64_t end_ns, const char *label,
                 void (*on_change)(void *context, const struct entry *entry, int64_t size), void *context);

/* Finds the first moment at which the heap is largest within the windows. Zeroed but for those, it is ready.
 */
struct peak_search {
    const interval_array *windows;
    size_t windows_begun;
    ARRAY(struct holder) holders;
    struct intern numbers;
    u32_array latest_holders; /* by stack */
    uint64_t peaks;
    int64_t size, peak_size, peak_ns;
};

/* It fits heap_replay(). */
void peak_search_take(void *context, const struct entry *entry, int64_t size);

/* Adds an allocation at that moment for each thread, stack and label that holds blocks then. Frees the rest.
 */
void peak_search_finish(struct peak_search *search, entry_array *holders);

#endif
