/* Tharsis.prof: a raw file of events for each thread, or Despiker's stream, which has them in chunks. */
#include "import/core/importers.h"

#include <endian.h>

enum {
    TICK_NS = 100,
    THREAD_LIMIT = 1024, /* Despiker ignores the chunks of others */
    CHUNK_HEADER_BYTES = 8,
    CHECKPOINT_BYTES = 8,
    VALUE_BYTES = 5,
};

enum kind {
    CHECKPOINT,
    ZONE_START,
    ZONE_STOP,
    INFO,
    VARIABLE
};

enum variable_type {
    INT32 = 1,
    UINT32,
    FLOAT32
};

struct thread {
    uint32_t track;
    int64_t last_ns;
    uint64_t open_zones;
    enum kind unnamed; /* the start or variable that waits for its info, else CHECKPOINT */
    struct event variable;
};

struct reader {
    struct input *input;
    struct builder *builder;
    uint64_t event_offset, end_offset; /* the latter of the chunk */
    uint64_t ticks;
};

static const uint8_t *take(struct reader *reader, size_t length)
{
    const uint8_t *bytes = NULL;
    if (length <= reader->end_offset - input_offset(reader->input))
        bytes = input_take(reader->input, length);
    else
        input_fail(reader->input, "an event reaches past the end of its chunk");
    reader->input->place = reader->event_offset;
    return bytes;
}

static bool take_number(struct reader *reader, size_t length, uint64_t *out)
{
    const uint8_t *bytes = take(reader, length);
    for (*out = 0; bytes && length--; *out = *out << 7 | (bytes[length] & 0x7f))
        if (bytes[length] < 0x80)
            return !input_fail(reader->input, "a byte of a time or value lacks its high bit");
    return bytes;
}

static bool take_variable(struct reader *reader, struct event *variable)
{
    const uint8_t *type_byte = take(reader, 1);
    enum variable_type type = type_byte ? *type_byte : 0;
    uint64_t reversed;
    if (type_byte && (type < INT32 || type > FLOAT32))
        input_fail(reader->input, "a variable has the unknown type %u", type);
    if (!type || !take_number(reader, VALUE_BYTES, &reversed))
        return false;
    uint32_t bits = __builtin_bswap32((uint32_t)reversed);
    float single;
    memcpy(&single, &bits, sizeof single);
    variable->kind = type == FLOAT32 ? EVENT_REAL : EVENT_INTEGER;
    variable->value = type == FLOAT32 ? bits_of_real(single) : type == INT32 ? (uint64_t)(int32_t)bits : bits;
    return true;
}

static void give_name(struct builder *builder, struct thread *thread, struct chars name)
{
    if (thread->unnamed == ZONE_START) {
        builder_begin(builder, thread->track,
                      builder_site(builder, (struct site){.name = builder_string(builder, name)}),
                      thread->last_ns);
        thread->open_zones++;
    } else if (thread->unnamed == VARIABLE) {
        thread->variable.subject = builder_string(builder, name);
        builder_event(builder, &thread->variable);
    } else if (name.length) {
        builder_event(builder, &(struct event){EVENT_MESSAGE, thread->track, thread->last_ns,
                                               .text_bytes = (uint32_t)name.length, .text = name.at});
    }
    thread->unnamed = CHECKPOINT;
}

static bool take_info(struct reader *reader, struct thread *thread)
{
    const uint8_t *length_byte = take(reader, 1);
    size_t length = length_byte ? *length_byte : 0;
    const uint8_t *text = length_byte ? take(reader, length) : NULL;
    if (text)
        give_name(reader->builder, thread, (struct chars){(const char *)text, length});
    return text;
}

static bool take_event(struct reader *reader, struct thread *thread)
{
    reader->event_offset = input_offset(reader->input);
    const uint8_t *tag = take(reader, 1);
    enum kind kind = tag ? *tag & 0x1f : CHECKPOINT;
    if (kind > VARIABLE)
        return !input_fail(reader->input, "Tharsis has no event of kind %u", kind);
    uint64_t gap;
    struct event variable = {.track = thread->track};
    if (!tag || !take_number(reader, *tag >> 5, &gap))
        return false;
    reader->ticks += gap;
    if ((kind == CHECKPOINT && !take_number(reader, CHECKPOINT_BYTES, &reader->ticks)) ||
        (kind == VARIABLE && !take_variable(reader, &variable)))
        return false;
    if (reader->ticks >= TIME_LIMIT_NS / TICK_NS)
        return !input_fail(reader->input, "a time is past the limit of 73 years");
    int64_t time_ns = variable.time_ns = (int64_t)reader->ticks * TICK_NS;
    if (time_ns < thread->last_ns)
        return !input_fail(reader->input, "the thread's time goes back by %s",
                           spell_duration(thread->last_ns - time_ns).text);
    if (kind == CHECKPOINT || kind == INFO)
        return kind == CHECKPOINT || take_info(reader, thread);

    give_name(reader->builder, thread, (struct chars){0});
    thread->last_ns = time_ns;
    thread->variable = variable;
    if (kind != ZONE_STOP) {
        thread->unnamed = kind;
    } else {
        builder_end(reader->builder, thread->track, time_ns, true);
        thread->open_zones -= thread->open_zones > 0;
    }
    return true;
}

/* The library's own reader also ends open zones at their thread's last event. */
static void end_thread(struct reader *reader, struct thread *thread)
{
    if (thread->unnamed != CHECKPOINT)
        input_cut_short(reader->input);
    for (; thread->open_zones; thread->open_zones--)
        builder_end(reader->builder, thread->track, thread->last_ns, false);
}

static void read_raw(struct reader *reader)
{
    struct thread thread = {.track =
                                builder_thread(reader->builder, NO_NUMBER, (int64_t)reader->input->number)};
    reader->end_offset = UINT64_MAX;
    while (!input_is_at_end(reader->input) && take_event(reader, &thread))
        continue;
    end_thread(reader, &thread);
}

static bool skip_chunk(struct input *input, size_t length)
{
    for (size_t step; length; length -= step)
        if (!input_take(input, step = MIN(length, HEAD_BYTES)))
            return false;
    return true;
}

static void read_stream(struct reader *reader)
{
    struct input *input = reader->input;
    ARRAY(struct thread) threads = {0};
    uint64_t ignored = 0;
    bool is_whole = true;
    for (const uint8_t *bytes;
         is_whole && !input_is_at_end(input) && (bytes = input_take(input, CHUNK_HEADER_BYTES));) {
        uint32_t header[2];
        memcpy(header, bytes, sizeof header);
        uint32_t index = le32toh(header[0]), length = le32toh(header[1]);
        if (!length || index >= THREAD_LIMIT) {
            ignored += length > 0;
            is_whole = skip_chunk(input, length);
            continue;
        }
        for (size_t next = threads.count; next <= index; next++)
            array_push(&threads,
                       (struct thread){.track = builder_thread(reader->builder, NO_NUMBER, (int64_t)next)});
        reader->end_offset = input_offset(input) + length;
        reader->ticks = 0;
        while (is_whole && input_offset(input) < reader->end_offset)
            is_whole = take_event(reader, &threads.items[index]);
    }
    array_each (thread, &threads)
        end_thread(reader, thread);
    array_free(&threads);
    if (ignored)
        builder_warn(reader->builder, "left out %s chunk%s with a thread index of %d or more",
                     spell_count(ignored).text, plural(ignored), THREAD_LIMIT);
}

static int read_tharsis(struct input *input, struct builder *builder)
{
    struct reader reader = {.input = input, .builder = builder};
    struct chars head = input_peek(input, CHUNK_HEADER_BYTES);
    /* Among events, the only zero is a checkpoint's tag. A chunk's header has several in a row. */
    bool is_stream = memmem(head.at, MIN(head.length, CHUNK_HEADER_BYTES), "\0\0", 2);
    if (is_stream && input->has_siblings)
        return input_fail(input, "this is Despiker's stream, which holds all threads; give it alone");
    builder_property(builder, PROPERTY_LOCKSTEP, chars_of("yes"));
    (is_stream ? read_stream : read_raw)(&reader);
    return 0;
}

const struct importer tharsis_importer = {"tharsis", NULL, read_tharsis, .joins_files = true,
                                          .is_live = true};
