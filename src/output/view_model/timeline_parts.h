/* A timeline while its parts are gathered. */
#ifndef JUDDER_OUTPUT_VIEW_MODEL_TIMELINE_PARTS_H
#define JUDDER_OUTPUT_VIEW_MODEL_TIMELINE_PARTS_H

#include "base/bytes.h"
#include "output/view_model/timeline.h"

enum {
    MAX_LANES = 64,
    EVENT_BUDGET = 100000,  /* of each kind but zones; each takes about 10 ms */
    SYSTEM_SITE = ID_LIMIT, /* added to the label of a function of the system's */
};

/* The boxes of zones and stacks are labelled with sites, and the others with numbers in `band_labels`. */
enum layer {
    LAYER_ZONES,
    LAYER_STACKS,
    LAYER_STATES,
    LAYER_LOCKS,
    LAYERS
};

enum omission {
    OMITTED_SAMPLES,
    OMITTED_SPANS,
    OMITTED_NOTES,
    OMITTED_FIND,
    OMISSIONS
};

struct lane {
    uint32_t track;
    box_rows layers[LAYERS];
};

struct band_label {
    const char *name, *category;
};

struct message {
    int64_t time_ns;
    uint32_t track, count;
    unsigned level; /* 0 for what was attached to a zone, else the message's plus 1 */
    char *text;
};

struct timeline {
    struct timeline_request is;
    int64_t grain_ns;
    struct lane lanes[MAX_LANES];
    size_t lane_count, more_tracks;
    u32_array lane_of_track; /* its position plus 1 */
    struct intern band_labels;
    bool has_first_lane, is_pending, is_omitted[OMISSIONS];

    struct lines values;
    ARRAY(struct message) messages;
    struct map message_numbers;

    byte_array is_sought; /* by site: 0 while unknown, else the answer plus 1 */
    struct {
        uint64_t count;
        int64_t total_ns;
        uint32_t track;
        struct box longest;
    } found;
};

static inline bool timeline_shows(const struct timeline *timeline, int64_t start_ns, int64_t end_ns)
{
    return start_ns < timeline->is.window.end_ns &&
           (end_ns > timeline->is.window.start_ns || start_ns == timeline->is.window.start_ns);
}

/* NULL for a track that was not chosen, or for which there is no room. */
struct lane *timeline_lane(struct timeline *timeline, uint32_t track);

/* Adds a zone or a function, and notes it if it is sought. */
void timeline_add_site(struct timeline *timeline, struct lane *lane, enum layer layer, size_t level,
                       struct box box);

/* Roughly how many events the blocks hold that touch the window. */
uint64_t timeline_cost(const struct timeline *timeline, const block_array *blocks);

void timeline_add_zones(struct timeline *timeline);
void timeline_add_samples(struct timeline *timeline);
void timeline_add_notes(struct timeline *timeline);
void timeline_write_json(struct timeline *timeline, struct json *json);

#endif
