/* Walks the zones and spans of a capture as paths, one block in memory at a time. */
#ifndef JUDDER_ANALYSIS_QUERY_WALK_H
#define JUDDER_ANALYSIS_QUERY_WALK_H

#include "analysis/query/paths.h"
#include "base/intervals.h"

enum slice_flag {
    SLICE_BEGINS = 1, /* its zone began at its start */
    SLICE_IS_CUT = 2, /* its zone ends, unfinished, at its end */
};

/* Consecutive stretches of one track, during each of which one path was innermost.
 * Slice i lasts from times[i] to times[i + 1], and has a root as its path where no zone was open. */
struct slices {
    uint32_t track;
    size_t count;
    const int64_t *times;
    const uint32_t *paths;
    const uint8_t *flags;
};

struct whole_zone {
    uint32_t track, site, depth;
    int64_t start_ns, end_ns;
    bool is_finished;
    uint32_t path; /* only of a span, in a walk that also has on_slices */
};

#define SKIPPED_TRACK UINT32_MAX

/* Set one of the two callbacks, or for spans both. They get all that touches the windows, and may get more.
 */
struct walk {
    struct capture *capture;
    struct paths *paths;
    const uint32_t *roots; /* by track: its root path or SKIPPED_TRACK. NULL: ROOT_PATH for all. */
    const interval_array *windows;
    void (*on_slices)(void *context, const struct slices *slices);
    void (*on_zone)(void *context,
                    const struct whole_zone *zone); /* a thread's come in the order of their ends */
    void *context;
};

static inline uint32_t walk_root(const struct walk *walk, uint32_t track)
{
    return walk->roots ? walk->roots[track] : ROOT_PATH;
}

void walk_zones(const struct walk *walk);
void walk_spans(const struct walk *walk);

/* Sums up the whole capture's zones and spans, without decoding any block of zones. */
void walk_summarize_zones(struct capture *capture, uint64_t *count, int64_t *total_ns);

/* The position of the first slice that ends at or after `time_ns`. */
size_t slices_first_reaching(const struct slices *slices, int64_t time_ns);

#endif
