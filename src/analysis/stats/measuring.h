/* What the parts of a measurement share. */
#ifndef JUDDER_ANALYSIS_STATS_MEASURING_H
#define JUDDER_ANALYSIS_STATS_MEASURING_H

#include "analysis/stats/measure.h"
#include "analysis/stats/tallies.h"

#include <pthread.h>

enum {
    ROW_LIMIT = 4 << 20
};

/* The stretch of time that a job sums, and the frames that it describes, by their positions in the selection.
 */
struct job {
    struct interval time;
    size_t first_frame, end_frame;
    size_t first_block; /* of a series, when only late blocks are to be read */
};

/* What the settled tallies rest on. */
struct settled {
    int64_t until_ns, lag_ns;
    uint64_t fingerprint;
    size_t track_count, entry_blocks;
    uint64_t file_bytes;
    byte_array used_sites, used_locations; /* by id */
};

struct measure {
    struct stats stats;
    struct stats *table; /* that has the rows and their texts: `stats`, or a diff's */
    struct capture *capture;
    const struct query *query;
    struct measure_options options;
    bool wants_calls, wants_distributions[POPULATIONS], wants_frame_distributions, wants_frees;
    bool wants_call_sums; /* not of zones whose distribution tells as much */
    struct settled settled;
    struct tallies lasting, provisional;
    u32_array text_in_table; /* by text of the capture */
    u32_array site_of_row;

    /* For one update. */
    const struct selection *selection;
    const struct capture_series *series; /* NULL: zones */
    i64_array earliest_starts; /* by position: of that frame and all later ones. Empty unless by frame. */
    struct tallies *target;
    pthread_mutex_t lock; /* of the table, the tallies and all below */

    bool is_too_large;
    const char *nearest_rest; /* the least of --path that was left to match */
    u32_array other_names;    /* that stood where that, or the name of --view callers, was looked for */
    struct map other_name_set;
};

/* Whether it matters which zone an entry fell in. */
static inline bool measure_needs_zones(const struct measure *measure)
{
    return measure->query->by == BY_ZONE || measure->query->view == VIEW_OBJECTS;
}

/* Tallies the selection within `job->time` into `measure->target`, on all cores. */
void jobs_run(struct measure *measure, struct job whole);

/* The position of the first selected frame that ends after `time_ns`. */
size_t first_frame_ending_after(const struct selection *selection, int64_t time_ns);

/* Brings the lasting tallies up to all that is settled now, from scratch if what they rested on has changed.
 */
void settle(struct measure *measure);

/* Adds the columns; and after each update, works out those of the rows whose tallies changed. */
void publish_columns(struct measure *measure);
void publish_rows(struct measure *measure, bool has_other_frames);

/* These three need the lock. */
uint32_t measure_text(struct measure *measure, uint32_t text); /* the capture's as one of the table */
bool measure_has_room(struct measure *measure);                /* for more rows; if not, the update fails */
void measure_note_other_name(struct measure *measure, uint32_t name);

#endif
