#include "import/chrome/chrome_event.h"

#include "import/core/numbers.h"

#include <endian.h>

enum {
    KEPT_BYTES = 16 << 20,
    KEPT_ARGUMENTS = 1 << 20,
    KEPT_DEPTH = 8,
};

enum {
    KEY_ARGUMENTS = CHROME_FIELDS,
    KEY_SECOND_ID,
    KEY_STACK,
    KEYS
};

static const char keys[KEYS][sizeof(uint64_t) + 1] = {"name",     "cat",  "ph",    "ts",   "dur",    "pid",
                                                      "tid",      "id",   "scope", "sf",   "weight", "parent",
                                                      "category", "unit", "count", "args", "id2",    "stack"};

/* Returns KEYS for any other. Each fits in a word, so that they compare at once. */
static unsigned find_key(struct chars key)
{
    uint64_t word = 0;
    for (size_t i = key.length <= sizeof word ? key.length : 0; i--;)
        word = word << 8 | (uint8_t)key.at[i];
    word = htole64(word);
    unsigned number = 0;
    while (number < KEYS && memcmp(&word, keys[number], sizeof word) != 0)
        number++;
    return number;
}

static inline struct text_range keep(byte_array *texts, struct chars text)
{
    array_reserve(texts, texts->count + text.length);
    struct text_range range = {(uint32_t)texts->count, (uint32_t)text.length};
    memcpy(texts->items + texts->count, text.length ? text.at : "", text.length);
    texts->count += text.length;
    return range;
}

static inline struct text_range keep_field(struct chrome_event *event, struct json_input *json,
                                           struct chars text)
{
    if (event->texts.count + text.length <= KEPT_BYTES)
        return keep(&event->texts, text);
    input_fail(json->input, "an event's names are longer than the limit of 16 MiB");
    return (struct text_range){0};
}

static inline void read_field(struct chrome_event *event, struct json_input *json, enum chrome_field field)
{
    struct chars text = json_text(json, keys[field]);
    event->fields[field] = keep_field(event, json, text);
    event->given |= (uint32_t)(text.at != NULL) << field;
}

static void add_argument(struct chrome_event *event, struct chars value, uint32_t item)
{
    struct chars path = text_in(&event->path, (struct text_range){0, (uint32_t)event->path.count});
    event->lacks_arguments |= event->note.count + path.length + value.length > KEPT_BYTES ||
                              event->arguments.count == KEPT_ARGUMENTS;
    if (event->lacks_arguments)
        return;
    struct chrome_argument argument = {.item = item};
    if (event->arguments.count) {
        argument.path = array_last(&event->arguments)->path;
        keep(&event->note, chars_of(", "));
    }
    if (!chars_equal(text_in(&event->note, argument.path), path)) {
        argument.path = keep(&event->note, path);
        array_push(&event->note, '=');
    }
    argument.value = keep(&event->note, value);
    array_push(&event->arguments, argument);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most KEPT_DEPTH deep */
static void read_arguments(struct chrome_event *event, struct json_input *json, int depth, uint32_t item)
{
    enum json_type type = json_peek(json)->type;
    size_t path_length = event->path.count;
    struct chars key;
    if (type == JSON_OBJECT && depth < KEPT_DEPTH) {
        for (json_enter(json, type, "args"); json_member(json, &key); event->path.count = path_length) {
            keep(&event->path, (struct chars){".", path_length > 0});
            keep(&event->path, (struct chars){key.at, MIN(key.length, 1024)});
            read_arguments(event, json, depth + 1, item);
        }
    } else if (type == JSON_ARRAY && depth < KEPT_DEPTH) {
        for (json_enter(json, type, "args"); json_item(json);)
            read_arguments(event, json, depth + 1, ++event->items);
    } else if (type > JSON_NULL && type <= JSON_STRING && depth) {
        add_argument(event, json_text(json, "args"), item);
    } else {
        json_skip(json);
    }
}

static void read_second_id(struct chrome_event *event, struct json_input *json)
{
    struct chars key;
    for (json_enter(json, JSON_OBJECT, "id2"); json_member(json, &key);) {
        event->has_local_id = chars_are(key, "local");
        read_field(event, json, FIELD_ID);
    }
}

static void read_stack(struct chrome_event *event, struct json_input *json)
{
    for (json_enter(json, JSON_ARRAY, "stack"); json_item(json);) {
        struct text_range name = keep_field(event, json, json_text(json, "an entry of a stack"));
        if (name.length)
            array_push(&event->stack, name);
    }
}

bool chrome_event_read(struct chrome_event *event, struct json_input *json)
{
    event->stack.count = event->texts.count = event->arguments.count = event->note.count = 0;
    event->given = event->items = 0;
    event->has_local_id = event->lacks_arguments = false;
    event->is_empty = true;
    json_enter(json, JSON_OBJECT, "an event");
    event->offset = json->input->place;
    for (struct chars key; json_member(json, &key); event->is_empty = false) {
        unsigned field = find_key(key);
        enum json_type type = json_peek(json)->type;
        /* Producers put what they like under the rarer keys. */
        if (field <= FIELD_TID || (field < CHROME_FIELDS && type <= JSON_STRING))
            read_field(event, json, field);
        else if (field == KEY_ARGUMENTS)
            read_arguments(event, json, 0, 0);
        else if (field == KEY_SECOND_ID && type == JSON_OBJECT)
            read_second_id(event, json);
        else if (field == KEY_STACK && type == JSON_ARRAY)
            read_stack(event, json);
        else
            json_skip(json);
    }
    json->input->place = event->offset;
    return !json_is_broken(json);
}

void chrome_event_free(struct chrome_event *event)
{
    array_free(&event->stack);
    array_free(&event->texts);
    array_free(&event->arguments);
    array_free(&event->note);
    array_free(&event->path);
}

struct chars chrome_argument(const struct chrome_event *event, const char *path)
{
    array_each (argument, &event->arguments)
        if (chars_are(text_in(&event->note, argument->path), path))
            return text_in(&event->note, argument->value);
    return (struct chars){0};
}

static bool take_microseconds(const struct chrome_event *event, struct input *input, enum chrome_field field,
                              __int128 *sum, int64_t *sum_ns)
{
    enum {
        DECIMALS = 3 + 6,
        STEPS_IN_NS = 1000000,
    };
    __int128 steps = 0;
    bool is_number = number_scaled_wide(chrome_field(event, field), DECIMALS, &steps);
    __int128 halfway = (*sum += steps) + STEPS_IN_NS / 2;
    __int128 ns = (halfway - (halfway < 0 ? STEPS_IN_NS - 1 : 0)) / STEPS_IN_NS;
    *sum_ns = (int64_t)ns;
    if (is_number && ns == *sum_ns)
        return true;
    if (!chrome_has(event, field))
        return !input_fail(input, "the event has no %s", keys[field]);
    return !input_fail(input, "%s must be a number of microseconds within range, not '%.*s'", keys[field],
                       QUOTED(chrome_field(event, field)));
}

/* The end is rounded only once, so that zones which touch in the file still touch. */
bool chrome_times(const struct chrome_event *event, struct input *input, int64_t *start_ns, int64_t *end_ns)
{
    __int128 sum = 0;
    return take_microseconds(event, input, FIELD_TIME, &sum, start_ns) &&
           (!end_ns || take_microseconds(event, input, FIELD_DURATION, &sum, end_ns));
}
