#include "import/mono/mlpd_events.h"

/* Fields: u unsigned, b byte, t text, p pointer, o object, m method, B backtrace, and a count of items with
 * the fields in parentheses. What a capital letter stands for depends on the fields before it. */
static const char *const layouts[256] = {
    [0x00] = "pou",  [0x10] = "pouB",  [0x11] = "bb",  [0x21] = "u",        [0x31] = "(o)",  [0x41] = "uuo",
    [0x61] = "uuoB", [0x51] = "uu",    [0x71] = "uuB", [0x81] = "",         [0x91] = "",     [0xa1] = "o",
    [0xb1] = "o",    [0x02] = "bpM",   [0x22] = "bpM", [0x42] = "bpM",      [0x13] = "m",    [0x23] = "m",
    [0x33] = "m",    [0x43] = "mput",  [0x04] = "o",   [0x84] = "oB",       [0x14] = "bumo", [0x05] = "bo",
    [0x85] = "boB",  [0x06] = "",      [0x16] = "",    [0x26] = "opub(uo)", [0x36] = "(po)", [0x46] = "pubpt",
    [0x56] = "p",    [0x07] = "p(p)B", [0x17] = "put", [0x37] = "(D)",      [0x47] = "V",    [0x18] = "bpuS",
    [0x0a] = "b",    [0x1a] = "t",
};

enum {
    NAMED_SECTION = 0x8000,
    NAMED_STUB = 5,
    DOUBLE_COUNTER = 5,
    TEXT_COUNTER = 6,
};

static uint64_t get_unsigned(struct cursor *from)
{
    from->broken |= !from->left;
    return cursor_get(from);
}

static uint64_t get_signed(struct cursor *from)
{
    size_t left = from->left;
    uint64_t value = get_unsigned(from);
    size_t bits = 7 * (left - from->left);
    return !from->broken && bits < 64 && value >> (bits - 1) ? value | UINT64_MAX << bits : value;
}

static void skip_counter_definition(struct cursor *from)
{
    if (get_unsigned(from) == NAMED_SECTION)
        mono_get_text(from);
    mono_get_text(from);
    for (int field = 0; field < 4; field++)
        get_unsigned(from);
}

static void skip_counter_values(struct cursor *from)
{
    while (get_unsigned(from)) {
        uint64_t type = get_unsigned(from);
        if (type == DOUBLE_COUNTER)
            for (size_t byte = 0; byte < sizeof(double); byte++)
                mono_get_byte(from);
        else if (type != TEXT_COUNTER)
            get_unsigned(from);
        else if (mono_get_byte(from))
            mono_get_text(from);
    }
}

static uint64_t get_number(struct mlpd_buffer *buffer, char field)
{
    switch (field) {
    case 'b':
        return mono_get_byte(&buffer->events);
    case 'p':
        return buffer->pointer_base + get_signed(&buffer->events);
    case 'o':
        return (buffer->object_base + get_signed(&buffer->events)) << 3;
    case 'm':
        return buffer->method += get_signed(&buffer->events);
    default:
        return get_unsigned(&buffer->events);
    }
}

/* Returns the closing parenthesis. */
static const char *get_list(struct mlpd_buffer *buffer, const char *fields, struct mlpd_event *event)
{
    for (uint64_t left = get_unsigned(&buffer->events); left && !buffer->events.broken; left--) {
        for (const char *field = fields; *field != ')'; field++) {
            uint64_t number =
                *field == 'D' ? (skip_counter_definition(&buffer->events), 0) : get_number(buffer, *field);
            event->first_listed = event->first_listed ? event->first_listed : number;
        }
    }
    return strchr(fields, ')');
}

static const char *metadata_fields(const struct mlpd_event *event)
{
    static const char *const fields[] = {[MLPD_CLASS] = "pt",
                                         [MLPD_IMAGE] = "tt",
                                         [MLPD_ASSEMBLY] = "pt",
                                         [MLPD_CONTEXT] = "p",
                                         [MLPD_VTABLE] = "pp"};
    uint64_t kind = event->numbers[0];
    if (kind == MLPD_DOMAIN || kind == MLPD_THREAD)
        return event->tag == MLPD_NAMED ? "t" : "";
    return kind < COUNT_OF(fields) ? fields[kind] : NULL;
}

/* Takes the first field, and returns the layout of the rest. */
static const char *get_field(struct mlpd_buffer *buffer, const char *layout, struct mlpd_event *event)
{
    struct cursor *from = &buffer->events;
    if (*layout == 'M')
        return metadata_fields(event);
    if (*layout == 'S')
        return event->numbers[0] == NAMED_STUB ? "t" : "";
    if (*layout == '(')
        return get_list(buffer, layout + 1, event) + 1;
    if (*layout == 'V') {
        skip_counter_values(from);
    } else if (*layout == 'B') {
        for (uint64_t left = get_unsigned(from); left && !from->broken; left--)
            array_push(&event->methods, get_number(buffer, 'm'));
    } else if (*layout == 't') {
        struct chars text = mono_get_text(from);
        event->text = event->text.at ? event->text : text;
    } else {
        event->numbers[event->number_count++] = get_number(buffer, *layout);
    }
    return layout + 1;
}

bool mlpd_next_event(struct mlpd_buffer *buffer, struct mlpd_event *event)
{
    *event = (struct mlpd_event){mono_get_byte(&buffer->events), .methods = event->methods};
    event->methods.count = 0;
    buffer->time_ns += get_unsigned(&buffer->events);
    const char *layout = layouts[event->tag];
    while (layout && *layout)
        layout = get_field(buffer, layout, event);
    return layout;
}
