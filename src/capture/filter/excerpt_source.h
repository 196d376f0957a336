/* What the files behind excerpt.h share. */
#ifndef JUDDER_CAPTURE_FILTER_EXCERPT_SOURCE_H
#define JUDDER_CAPTURE_FILTER_EXCERPT_SOURCE_H

#include "capture/codec/zone_decoder.h"
#include "capture/filter/copier.h"
#include "capture/filter/excerpt.h"

struct excerpt_track {
    bool is_name_weak;   /* only sources that yield names have named it */
    uint32_t last_taker; /* the latest source to take it */
    int64_t end_ns;
};

struct excerpt {
    struct writer *writer;
    struct series_writer series_writer;
    int64_t step_ns;
    bool is_one_process;
    ARRAY(struct excerpt_track) tracks; /* by id */
    struct intern identities;
    u32_array track_of_identity;
    struct map series;
    uint32_t source_count, location_count;
    uint64_t span_count;
};

struct source_track {
    bool is_entered;
    byte_array kept; /* once entered: whether each open zone has passed, outermost first */
    int64_t unsampled_ns;
};

struct stretch {
    int64_t start_ns, end_ns;
};

struct open_span {
    size_t position; /* in the capture's `open_spans` */
    uint64_t key;
    struct event copy;
};

struct excerpt_source {
    struct excerpt *excerpt;
    struct capture *capture;
    const struct excerpt_filter *filter; /* during a copy */
    int64_t shift_ns;
    int64_t copied_until_ns;        /* the capture's watermark at the copy before */
    struct stretch earlier_stretch; /* and that copy's own */
    uint32_t serial;
    bool yields_names;
    ARRAY(struct source_track) tracks;
    struct copier copier;

    u32_array operations; /* by site: 0 until this copy has met it, then its id or ZONE_CUT to leave it out */
    open_zone_array open;

    ARRAY(struct open_span) open_spans; /* those that have passed */
    size_t seen_open_spans;
    struct map refused_spans;

    ARRAY(size_t) named_until; /* by location: where its copied name ends in `located_functions` */
    size_t seen_functions, awaited_locations;
    ARRAY(struct stretch) heap_times; /* in which allocations have passed */
    bool was_heap_wanted;             /* in the copy before */
};

bool excerpt_wants_series(const struct excerpt_source *source, const char *name);
bool excerpt_wants_category(const struct excerpt_source *source, uint32_t site);
bool excerpt_wants_track(const struct excerpt_source *source, uint32_t track);

static inline bool excerpt_wants_time(const struct excerpt_source *source, int64_t first_ns, int64_t last_ns)
{
    const struct excerpt_filter *filter = source->filter;
    return last_ns >= filter->start_ns + (filter->is_half_open && first_ns < filter->start_ns) &&
           first_ns <= filter->end_ns - filter->is_half_open;
}

/* Moves a time into the filter's stretch, and onto the excerpt's clock. */
static inline int64_t excerpt_time(const struct excerpt_source *source, int64_t time_ns)
{
    return MAX(MIN(time_ns, source->filter->end_ns), source->filter->start_ns) + source->shift_ns;
}

/* Gives the source's copier its way of defining things. */
void excerpt_start_copier(struct excerpt_source *source);

/* Passes on the names and ends that tracks and locations in use have got since the copy before. */
void excerpt_update_definitions(struct excerpt_source *source);

/* The excerpt's id for it. Equal series of several sources are one. */
uint32_t excerpt_series(struct excerpt_source *source, struct series series);

void excerpt_copy_zones(struct excerpt_source *source);
void excerpt_copy_events(struct excerpt_source *source);
void excerpt_copy_series(struct excerpt_source *source);
void excerpt_cut_spans(struct excerpt_source *source, int64_t time_ns);

#endif
