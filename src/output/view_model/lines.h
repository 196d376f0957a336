/* Named lines, of which only the least and the greatest point of each column are kept. */
#ifndef JUDDER_OUTPUT_VIEW_MODEL_LINES_H
#define JUDDER_OUTPUT_VIEW_MODEL_LINES_H

#include "base/intervals.h"
#include "base/json.h"
#include "capture/read/reader.h"

struct point {
    int64_t x;
    double y;
};

struct line_column {
    struct point least, greatest;
    bool is_used;
};

struct line {
    const char *name;
    struct line_column *columns;
};

struct lines {
    struct interval range; /* of x */
    size_t width;
    ARRAY(struct line) all;
};

/* The column in which an x within the range lies. */
static inline size_t column_at(struct interval range, size_t width, int64_t x)
{
    return MIN(
        (size_t)((double)(x - range.start_ns) * (double)width / (double)(range.end_ns - range.start_ns)),
        width - 1);
}

/* Names are told apart by their addresses. Points outside the range, and lines past the limit, are left out.
 */
void lines_add(struct lines *lines, const char *name, int64_t x, double y);

/* Takes any note, and adds those that are values. */
void lines_add_value(struct lines *lines, const struct capture *capture, const struct event *note);

/* Each column is one point with both of its values, or with `are_apart` up to two points. */
void lines_write(const struct lines *lines, struct json *json, const char *key, bool are_apart);
void lines_free(struct lines *lines);

#endif
