/* What the user asked of a capture, and the one table of options that sets it from text. */
#ifndef JUDDER_ANALYSIS_QUERY_H
#define JUDDER_ANALYSIS_QUERY_H

#include "base/memory.h"

enum output_format {
    FORMAT_TEXT,
    FORMAT_CSV,
    FORMAT_JSON,
};

enum stats_view {
    VIEW_FLAT,
    VIEW_TREE,
};

enum stats_grouping {
    BY_NOTHING,
    BY_THREAD,
    BY_ZONE,
};

typedef ARRAY(char *) string_array;

/* Zeroed, it holds the defaults. */
struct query {
    char *frame_zone, *frame_name, *frame_thread;
    uint64_t frame_depth;
    bool lockstep;
    bool has_frame_source;
    int frame_source;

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
    enum stats_view view;
    enum stats_grouping by;

    bool has_frame;
    uint64_t frame;
    int64_t budget_ns;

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
};

struct option_help {
    const char *name;
    const char *value; /* its placeholder, or NULL for a plain flag */
    const char *meaning;
};

struct query_option {
    struct option_help help;
    enum option_group group;
    int (*set)(struct query *query, const char *value);
};

extern const struct query_option query_options[];
extern const size_t query_option_count;

extern const char *const mark_source_names[];

int query_set(struct query *query, const char *option, const char *value);

/* The options that decide what the frames are, each after a space, as a shell takes them. The caller frees
 * it. */
char *query_spell_frame_options(const struct query *query);
void query_free(struct query *query);

#endif
