/* Shares out zones, or the entries of a series, among frames. */
#ifndef JUDDER_ANALYSIS_CHECK_FRAME_WALK_H
#define JUDDER_ANALYSIS_CHECK_FRAME_WALK_H

#include "analysis/query/paths.h"
#include "analysis/query/selection.h"

struct share {
    size_t frame; /* its position in the walk's frames */
    uint32_t path;
    int64_t weight;
    uint32_t count;
    bool is_on_frame_thread;
    enum entry_state state; /* these two are for entries */
    uint32_t zone;
};

struct frame_walk {
    const struct selection *selection;
    const struct frame *frames;
    size_t frame_count;
    struct paths *zones;     /* optional for entries */
    struct paths *functions; /* optional */
    void (*on_share)(void *context, const struct share *share);
    void *context;
};

/* A frame gets what all chosen threads did in its time. Where frames overlap, it gets only its own thread's.
 */
void frame_walk_zones(const struct frame_walk *walk);
void frame_walk_series(const struct frame_walk *walk, const char *series);

/* The selected frames, for the caller to free. */
struct frame *frames_of_selection(const struct selection *selection);

/* For a walk over the chosen threads. The caller frees it. */
uint32_t *roots_of_selection(const struct selection *selection);

#endif
