/* One event of a Chrome trace. Its keys come in any order, so it is copied whole before it is understood. */
#ifndef JUDDER_IMPORT_CHROME_CHROME_EVENT_H
#define JUDDER_IMPORT_CHROME_CHROME_EVENT_H

#include "import/core/json_input.h"

enum chrome_field {
    FIELD_NAME,
    FIELD_CATEGORY,
    FIELD_PHASE,
    FIELD_TIME,
    FIELD_DURATION,
    FIELD_PID,
    FIELD_TID,
    FIELD_ID,
    FIELD_SCOPE,
    FIELD_FRAME,
    FIELD_WEIGHT,
    FIELD_PARENT,
    FIELD_MODULE,
    FIELD_UNIT, /* these two are judder's own */
    FIELD_COUNT,
    CHROME_FIELDS
};

struct text_range {
    uint32_t at, length;
};

/* A value at any depth in "args". */
struct chrome_argument {
    struct text_range path, value; /* the path is like "data.url" */
    uint32_t item;                 /* tells apart the items of the array around it */
};

/* Zeroed, it is ready, and it can be read into again and again. */
struct chrome_event {
    uint64_t offset;
    uint32_t given; /* a bit for each field */
    bool is_empty, has_local_id;
    struct text_range fields[CHROME_FIELDS];
    ARRAY(struct text_range) stack;
    byte_array texts; /* of those two */
    ARRAY(struct chrome_argument) arguments;
    byte_array note;      /* the arguments, as in "a=1, data.url=x" */
    bool lacks_arguments; /* there were too many to keep */
    byte_array path;
    uint32_t items;
};

/* Returns false if it is not whole. Entries of "samples" and "stackFrames" are read the same way. */
bool chrome_event_read(struct chrome_event *event, struct json_input *json);
void chrome_event_free(struct chrome_event *event);

static inline struct chars text_in(const byte_array *texts, struct text_range range)
{
    return (struct chars){range.length ? (const char *)texts->items + range.at : "", range.length};
}

static inline bool chrome_has(const struct chrome_event *event, enum chrome_field field)
{
    return event->given >> field & 1;
}

/* Empty if it was not given. */
static inline struct chars chrome_field(const struct chrome_event *event, enum chrome_field field)
{
    return text_in(&event->texts, chrome_has(event, field) ? event->fields[field] : (struct text_range){0});
}

struct chars chrome_argument(const struct chrome_event *event, const char *path);

/* Gives "ts", and "ts" plus "dur" if `end_ns` is set, or fails the input. */
bool chrome_times(const struct chrome_event *event, struct input *input, int64_t *start_ns, int64_t *end_ns);

#endif
