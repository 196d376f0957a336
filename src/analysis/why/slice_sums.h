/* What the samples and waits of one cause have in common. */
#ifndef JUDDER_ANALYSIS_WHY_SLICE_SUMS_H
#define JUDDER_ANALYSIS_WHY_SLICE_SUMS_H

#include "analysis/why/frame_profile.h"

struct share_of {
    uint32_t key;
    double ns;
    uint32_t example; /* the first that came with that key */
};
typedef ARRAY(struct share_of) share_array;

/* Zeroed, it is empty. */
struct slice_sums {
    size_t count;
    double ns, waits;
    bool is_count_estimated;
    int64_t start_ns, end_ns;
    const struct slice *longest;
    share_array paths, zones, objects, activities, activity_places;
};

/* `ns` is how much of the slice counts. */
void slice_sums_add(struct slice_sums *sums, const struct profile_paths *paths, const struct slice *slice,
                    double ns);

/* Whether two slices under one function make one cause: they are of one kind, and waits are in one call. */
uint64_t slice_part(const struct profile_paths *paths, uint32_t path, enum time_state state,
                    enum cause_kind kind);

/* The zone that zones alone would name, if most of the time lies in it, and else the main one. `by_zone` may
 * be NULL. */
struct finding slice_sums_zone(const struct slice_sums *sums, const struct paths *zones,
                               const cause_array *by_zone);

/* Fills in what the slices tell of a culprit. They are all of one part. */
void slice_sums_describe(const struct slice_sums *sums, const struct profile_paths *paths,
                         struct culprit *culprit);
void slice_sums_free(struct slice_sums *sums);

#endif
