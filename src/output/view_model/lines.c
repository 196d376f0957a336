#include "output/view_model/lines.h"

#include "analysis/navigator/frame_view.h"

#include <math.h>

enum {
    MAX_LINES = 32
};

static struct line *line_named(struct lines *lines, const char *name)
{
    array_each (line, &lines->all)
        if (line->name == name)
            return line;
    if (lines->all.count == MAX_LINES)
        return NULL;
    array_push(&lines->all, (struct line){name, memory_zeroed(lines->width, sizeof(struct line_column))});
    return array_last(&lines->all);
}

void lines_add(struct lines *lines, const char *name, int64_t x, double y)
{
    struct line *line =
        x >= lines->range.start_ns && x < lines->range.end_ns && isfinite(y) ? line_named(lines, name) : NULL;
    if (!line)
        return;
    struct line_column *column = &line->columns[column_at(lines->range, lines->width, x)];
    if (!column->is_used || y < column->least.y)
        column->least = (struct point){x, y};
    if (!column->is_used || y > column->greatest.y)
        column->greatest = (struct point){x, y};
    column->is_used = true;
}

void lines_add_value(struct lines *lines, const struct capture *capture, const struct event *note)
{
    if (note->kind == EVENT_INTEGER || note->kind == EVENT_REAL)
        lines_add(lines, capture_text(capture, capture_text_of_string(capture, note->subject)), note->time_ns,
                  note_number(note));
}

static void write_point(struct json *json, struct point point, const double *greatest)
{
    json_open_array(json, NULL);
    json_integer(json, NULL, point.x);
    json_real(json, NULL, point.y);
    if (greatest)
        json_real(json, NULL, *greatest);
    json_close_array(json);
}

static void write_column(struct json *json, const struct line_column *column, bool are_apart)
{
    bool rises = column->least.x <= column->greatest.x;
    struct point first = rises ? column->least : column->greatest;
    if (are_apart)
        write_point(json, first, NULL);
    else
        write_point(json, (struct point){first.x, column->least.y}, &column->greatest.y);
    if (are_apart && column->least.y != column->greatest.y)
        write_point(json, rises ? column->greatest : column->least, NULL);
}

void lines_write(const struct lines *lines, struct json *json, const char *key, bool are_apart)
{
    json_open_array(json, key);
    array_each (line, &lines->all) {
        json_open_object(json, NULL);
        json_string(json, "name", line->name);
        json_open_array(json, "points");
        for (size_t at = 0; at < lines->width; at++)
            if (line->columns[at].is_used)
                write_column(json, &line->columns[at], are_apart);
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
}

void lines_free(struct lines *lines)
{
    array_each (line, &lines->all)
        free(line->columns);
    array_free(&lines->all);
}
