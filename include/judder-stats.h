/* The part of judder-kit that gives statistics as a table of rows and columns. Include judder-kit.h.
 * docs/reference/statistics.md describes the views, the columns and the options of a query. */
#ifndef JUDDER_STATS_H
#define JUDDER_STATS_H

#include "judder-kit.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Columns */

struct judder_column {
    size_t size;
    const char *name;
    const char *unit; /* "ns", "bytes", "count", "percent" or any other; in the catalog, "series" is the
                         series' own */
    const char *category;
    const char *meaning;
};

/* The catalog of the columns that a query can name. A NULL category stands for all. NULL past the end. */
JUDDER_KIT_API const struct judder_column *judder_column_at(const char *category, size_t position);

/* NULL for an unknown name, with the known ones in judder_last_error(). */
JUDDER_KIT_API const struct judder_column *judder_column_find(const char *name);

/* Statistics. Whatever they hand out lasts as long as they do, unless it says otherwise. */

struct judder_stats;

/* What `judder stats` shows. The query is copied, but the capture must outlive the statistics. */
JUDDER_KIT_API int judder_stats_compute(struct judder_stats **out, struct judder_capture *capture,
                                        const struct judder_query *query);

/* What `judder diff` shows. To compare ranges of one capture, pass it twice and set "old-frames" and
 * "new-frames". */
JUDDER_KIT_API int judder_stats_diff(struct judder_stats **out, struct judder_capture *old_capture,
                                     struct judder_capture *new_capture, const struct judder_query *query);

/* Catches up with judder_capture_update(), in a time that follows the new data. */
JUDDER_KIT_API int judder_stats_update(struct judder_stats *stats);

/* The same rows under the same ids, which need no capture and which no update changes. */
JUDDER_KIT_API struct judder_stats *judder_stats_copy(struct judder_stats *stats);
JUDDER_KIT_API void judder_stats_free(struct judder_stats *stats);

JUDDER_KIT_API const char *judder_stats_title(const struct judder_stats *stats);
JUDDER_KIT_API const char *judder_stats_series(const struct judder_stats *stats);

/* Returns 1 if they cover only the part of their selection of which --keep-slow or --max-size kept the
 * detail. */
JUDDER_KIT_API int judder_stats_is_partial(const struct judder_stats *stats);

/* Returns 1 for a diff, and sets the titles, either of which may be NULL. Else returns 0. */
JUDDER_KIT_API int judder_stats_is_diff(const struct judder_stats *stats, const char **old_title,
                                        const char **new_title);

/* Returns how many frames are covered, and sets the numbers of the first and last, or SIZE_MAX. Either may be
 * NULL. A diff gives those of its new side. */
JUDDER_KIT_API size_t judder_stats_frames(struct judder_stats *stats, size_t *first, size_t *last);

/* The columns that these statistics hold, by position. NULL past the end. */
JUDDER_KIT_API const struct judder_column *judder_stats_column(const struct judder_stats *stats, int column);

/* Returns its position, or fails. In a diff, a name such as "self" stands for "self_delta". */
JUDDER_KIT_API int judder_stats_find_column(const struct judder_stats *stats, const char *name);

/* Rows. An id is never reused, and a row's id is larger than those of its parents. */

enum {
    JUDDER_ROW_ALL = 0 /* holds the sums of the whole selection, and is the parent of the outermost rows */
};

struct judder_row {
    size_t size;
    const char *kind; /* such as "name", "path" or "thread" */
    const char *name;
    const char *key; /* tells it from the other rows of its kind and group; lasts until the next call */
    uint32_t depth;
    uint32_t parent;
    /* Where "by" splits rows: the row of this one's thread or other group, and the row that sums this one
     * over all groups. Otherwise JUDDER_ROW_ALL. */
    uint32_t group, overall;
    int is_active; /* 0 once its thread has finished */
    int is_empty;  /* it holds nothing: it only leads to other rows, or its function was renamed */
};

/* Set `row->size` first. */
JUDDER_KIT_API int judder_stats_row(struct judder_stats *stats, uint32_t id, struct judder_row *row);

/* Sets the id of the row with a name or, in a tree, a path such as "frame/update". */
JUDDER_KIT_API int judder_stats_find_row(const struct judder_stats *stats, const char *path, uint32_t *id);

/* These two give ids that last until the next call of either. */

/* The rows that CSV would hold, in that order. `query` adds options such as "sort", "name", "path" or "limit"
 * to those that the statistics were made with. One that would change the figures is refused. */
JUDDER_KIT_API int judder_stats_rows(struct judder_stats *stats, const struct judder_query *query,
                                     const uint32_t **ids, size_t *count);

/* The rows that appeared or changed since the call that left `*cursor`, parents first. Start it at 0. */
JUDDER_KIT_API size_t judder_stats_changed(struct judder_stats *stats, uint64_t *cursor,
                                           const uint32_t **ids);

/* These give NaN where there is no value, row or column. */
JUDDER_KIT_API double judder_stats_value(const struct judder_stats *stats, uint32_t id, int column);
JUDDER_KIT_API double judder_stats_percent(const struct judder_stats *stats, uint32_t id,
                                           int column); /* of the selection */
JUDDER_KIT_API double judder_stats_maximum(const struct judder_stats *stats, int column); /* over the rows */

/* Exact beyond 53 bits, and 0 where there is no value. */
JUDDER_KIT_API int64_t judder_stats_integer(const struct judder_stats *stats, uint32_t id, int column);

/* Writes text, CSV or JSON. `query` adds any options of `judder stats`. With `ids`, only those rows are
 * written, in that order. Options that need other figures, such as "frames" or a further column, make it read
 * the capture again; with `ids` or without a capture they are refused. The statistics stay as they are. */
JUDDER_KIT_API int judder_stats_write(struct judder_stats *stats, const struct judder_query *query,
                                      const uint32_t *ids, size_t count, FILE *to);

/* The same into a buffer. Like snprintf(), it returns the length of the whole text. */
JUDDER_KIT_API ptrdiff_t judder_stats_print(struct judder_stats *stats, const struct judder_query *query,
                                            const uint32_t *ids, size_t count, char *buffer, size_t size);

/* Writes a tree, which may be a diff, as "pprof", "folded", "speedscope" or "svg". It needs the column
 * "self". `warnings` may be NULL. */
JUDDER_KIT_API int judder_stats_export(const struct judder_stats *stats, const char *format, FILE *to,
                                       FILE *warnings);

/* A program's own numbers, as a tree. Statistics of a capture refuse these changes. */

JUDDER_KIT_API struct judder_stats *judder_stats_new(const char *title);

/* Copies the definition, of which only the name is required. Returns the column's position. */
JUDDER_KIT_API int judder_stats_add_column(struct judder_stats *stats, const struct judder_column *column);

/* Sets the id of the row at this path, which runs from the root, and adds the row if it is new. */
JUDDER_KIT_API int judder_stats_add_row(struct judder_stats *stats, const char *const *path, size_t depth,
                                        uint32_t *id);

/* A percent is of the value that JUDDER_ROW_ALL was given, or else of the sum of the outermost values. */
JUDDER_KIT_API int judder_stats_set(struct judder_stats *stats, uint32_t id, int column, double value);
JUDDER_KIT_API int judder_stats_set_frames(struct judder_stats *stats, size_t first, size_t last);

#ifdef __cplusplus
}
#endif

#endif
