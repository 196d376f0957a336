/* What the user asked of a capture, and the one table of options that sets it from text. */
#ifndef JUDDER_ANALYSIS_QUERY_QUERY_H
#define JUDDER_ANALYSIS_QUERY_QUERY_H

#include "base/options.h"

enum output_format {
    FORMAT_TEXT,
    FORMAT_CSV,
    FORMAT_JSON,
};

enum stats_view {
    VIEW_FLAT,
    VIEW_TREE,
    VIEW_BOTTOM_UP,
    VIEW_CALLERS,
    VIEW_LINES,
    VIEW_STACKS,
    VIEW_OBJECTS,
};

enum stats_grouping {
    BY_NOTHING,
    BY_THREAD,
    BY_ZONE,
    BY_CATEGORY,
    BY_FRAME,
    BY_TYPE,
    BY_LOCK,
    BY_HOLDER,
    BY_OBJECT,
    GROUPINGS
};

enum value_unit {
    UNIT_AUTO,
    UNIT_PERCENT,
    UNIT_NS,
    UNIT_US,
    UNIT_MS,
    UNIT_S,
};

enum log_kind {
    LOG_ZONE,
    LOG_VALUE,
    LOG_MESSAGE,
    LOG_ANNOTATION,
};

struct frame_choice {
    bool is_given;
    uint64_t first, last;
};

/* Zeroed, it holds the defaults. */
struct query {
    char *from; /* these two are for opening files */
    bool shows_hidden;

    char *frame_zone, *frame_name, *frame_thread;
    uint64_t frame_depth;
    bool lockstep, no_lockstep; /* with neither, the capture decides */
    bool frames_any_zone;       /* unless `frame_zone` is set */
    bool has_frame_source;
    int frame_source;
    const struct frames *known_frames; /* borrowed: what those options give for the capture that it names */

    bool has_frame_range;
    uint64_t first_frame, last_frame;
    int64_t skip_ns;
    int64_t start_ns, end_ns; /* an end of 0: none */
    bool only_spikes;
    int64_t slower_than_ns;
    string_array threads, categories;
    char *path;

    char *series;
    char *label; /* of a block's type, or a lock */
    bool label_is_lock;
    enum stats_view view;
    enum stats_grouping by;
    uint64_t depth;
    string_array hidden;
    bool folds_system;

    string_array names, columns;
    bool keeps_default_columns;
    char *sort;
    bool is_reversed;
    enum value_unit unit;

    char *compare;
    struct frame_choice side_frames[2]; /* of a diff's old and new side */

    unsigned log_kinds; /* a bit for each; 0: all */
    bool follows;

    bool has_frame;
    uint64_t frame;
    int64_t budget_ns;
    struct check *check; /* borrowed; it has options of its own */

    enum output_format format;
    uint64_t limit;
};

enum option_group {
    OPTIONS_SHARED = 1 << 0,
    OPTIONS_STATS = 1 << 1,
    OPTIONS_WHY = 1 << 2,
    OPTIONS_LIMIT = 1 << 3,
    OPTIONS_HEAP = 1 << 4,
    OPTIONS_FILTER = 1 << 5, /* by category and path, which each command applies by itself */
    OPTIONS_DIFF = 1 << 6,
    OPTIONS_LOG = 1 << 7,

    /* These say more about an option of the groups above. */
    OPTIONS_INPUT = 1 << 8,   /* it is for opening files */
    OPTIONS_SETTING = 1 << 9, /* it says what a frame or a spike is, for all of the viewer's requests */
    OPTIONS_LAYOUT = 1 << 10, /* it lays out a report, so an export has no use for it */
    OPTIONS_FORMAT = 1 << 11, /* commands that read no capture take it too */
};

extern const struct option_spec query_options[];

extern const char *const log_kind_names[],
    *const mark_source_names[], *const view_names[], *const grouping_names[], *const unit_names[];

static inline bool query_picks_frames(const struct query *query)
{
    return query->has_frame_range || query->only_spikes || query->slower_than_ns;
}

int query_set(struct query *query, const char *name, const char *value);

/* The options that decide what the frames are, each after a space, as a shell takes them. The caller frees
 * it. */
char *query_spell_frame_options(const struct query *query);
void query_free(struct query *query);

#endif
