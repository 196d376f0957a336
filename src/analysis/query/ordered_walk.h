/* Gives the zones, spans and notes of all tracks in the order of their starts, even while the capture grows.
 */
#ifndef JUDDER_ANALYSIS_QUERY_ORDERED_WALK_H
#define JUDDER_ANALYSIS_QUERY_ORDERED_WALK_H

#include "analysis/query/paths.h"
#include "analysis/query/selection.h"
#include "capture/read/event_order.h"

enum moment_kind {
    MOMENT_NOTE,
    MOMENT_ZONE,      /* or span */
    MOMENT_OPEN_ZONE, /* its end has not been written yet */
    MOMENT_END,       /* of such a zone */
};

struct ordered_moment {
    enum moment_kind kind;
    int64_t time_ns, duration_ns;
    uint32_t track;
    uint32_t path; /* of the zone, or of the one that the note was made in */
    bool is_unfinished;
    bool is_filled_in; /* its time had no detail when the walk passed it; never a span or an end */
    const struct event *note;
};

/* Set what stands before `is_stopped`, and zero the rest. The selection may be made anew between calls. */
struct ordered_walk {
    const struct selection *selection;
    struct paths *paths;
    bool wants_zones, wants_notes;
    /* Gets what begins in the windows on chosen tracks. Returns false to stop for good. */
    bool (*on_moment)(void *context, const struct ordered_moment *moment);
    void *context;
    bool is_stopped;

    /* The walk's own. */
    bool is_growing;
    uint64_t known_bytes;
    uint32_t edition;
    int64_t given_ns, resumed_ns; /* the latest horizon, and the one before the latest edition */
    interval_array passed_over;   /* the time before `given_ns` that had no detail then */
    block_array waiting;
    struct event_queue queue;
    ARRAY(struct walked_track) tracks;
};

/* Gives what has not been given of the time before `horizon_ns`. INT64_MAX says that nothing more will come.
 * What reaches the file after its time has been given, as a span does, comes late rather than never. */
void ordered_walk_advance(struct ordered_walk *walk, int64_t horizon_ns);
void ordered_walk_free(struct ordered_walk *walk);

#endif
