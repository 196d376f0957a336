/* The size of the heap over time, and who holds it when it is largest. */
#ifndef JUDDER_ANALYSIS_HEAP_PEAK_H
#define JUDDER_ANALYSIS_HEAP_PEAK_H

#include "analysis/intervals.h"
#include "capture/series_reader.h"

/* Gives every entry of the heap that has the label (NULL: any) and lies before `end_ns`, from the start of
 * the capture and in order, with the heap's size after it. */
void heap_replay(struct capture *capture, int64_t end_ns, const char *label,
                 void (*on_change)(void *context, const struct entry *entry, int64_t size), void *context);

/* Adds an allocation for each thread, stack and label that holds blocks at the first moment at which the heap
 * is largest within the windows. All have that moment as their time. */
void heap_find_peak(struct capture *capture, const interval_array *windows, const char *label,
                    entry_array *holders);

#endif
