/* Gives the zones, spans and notes of all tracks in the order of their starts, even while the capture grows.
 */
#ifndef JUDDER_ANALYSIS_TIMELINE_H
#define JUDDER_ANALYSIS_TIMELINE_H

#include "analysis/paths.h"
#include "analysis/selection.h"
#include "capture/event_order.h"

enum moment_kind {
    MOMENT_NOTE,
    MOMENT_ZONE,      /* or span */
    MOMENT_OPEN_ZONE, /* its end has not been written yet */
    MOMENT_END,       /* of such a zone */
};

struct timeline_moment {
    enum moment_kind kind;
    int64_t time_ns, duration_ns;
    uint32_t track;
    uint32_t path; /* of the zone, or of the one that the note was made in */
    bool is_unfinished;
    const struct event *note;
};

/* Set what stands before `is_stopped`, and zero the rest. The selection may be made anew between calls. */
struct timeline {
    const struct selection *selection;
    struct paths *paths;
    bool wants_zones, wants_notes;
    /* Gets what begins in the windows on chosen tracks. Returns false to stop for good. */
    bool (*on_moment)(void *context, const struct timeline_moment *moment);
    void *context;
    bool is_stopped;

    /* The timeline's own. */
    bool is_growing;
    uint64_t known_bytes;
    uint32_t edition;
    int64_t given_ns, resumed_ns; /* the latest horizon, and the one before the latest edition */
    block_array waiting;
    struct event_queue queue;
    ARRAY(struct timeline_track) tracks;
};

/* Gives what has not been given of the time before `horizon_ns`. INT64_MAX says that nothing more will come.
 * What reaches the file after its time has been given, as a span does, comes late rather than never. */
void timeline_advance(struct timeline *timeline, int64_t horizon_ns);
void timeline_free(struct timeline *timeline);

#endif
