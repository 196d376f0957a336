/* What the parts of a measurement share. */
#ifndef JUDDER_STATS_MEASURING_H
#define JUDDER_STATS_MEASURING_H

#include "stats/measure.h"

#include <pthread.h>

enum {
    ROW_LIMIT = 4 << 20
};

/* What a node holds. */
struct sums {
    int64_t amount, count, unfinished, live, live_count, net;
};

/* What a row holds, by enum column_id. */
struct row_sums {
    int64_t of[COLUMN_DISTRIBUTIONS];
};

struct call_sums {
    int64_t count, amount, max;
    uint64_t inverted_min; /* so that zeroed sums are empty */
};

struct distributions {
    struct call_sums calls;
    struct bag *bags; /* NULL, or one for each population */
};

struct tally {
    struct row_sums sums;
    struct distributions *distributions;
    bool is_changed;
};

struct tallies {
    ARRAY(struct tally) of_row;
    u32_array changed; /* rows */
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
    struct capture *capture;
    const struct query *query;
    struct measure_options options;
    bool wants_calls, wants_bags[POPULATIONS], wants_frame_bags, wants_frees;
    struct settled settled;
    struct tallies lasting, provisional;
    u32_array text_in_table; /* by text of the capture */
    u32_array site_of_row;
    uint64_t work;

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

static inline struct call_sums calls_of(int64_t count, int64_t amount, int64_t each)
{
    return (struct call_sums){count, amount, each, ~(uint64_t)each};
}

static inline void call_sums_add(struct call_sums *to, struct call_sums more)
{
    to->inverted_min = MAX(to->inverted_min, more.inverted_min);
    to->max = MAX(to->max, more.max);
    to->count += more.count;
    to->amount += more.amount;
}

/* The row's place in the tallies, which is noted as changed. */
struct tally *tallies_change(struct tallies *tallies, uint32_t row);
void tallies_clear(struct tallies *tallies); /* empties those that are noted, which stay so */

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

/* These two need the lock. The first gives the capture's text as one of the table. */
uint32_t measure_text(struct measure *measure, uint32_t text);
void measure_note_other_name(struct measure *measure, uint32_t name);

#endif
