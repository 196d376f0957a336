#include "capture/codec/records.h"

static size_t varint_bytes(uint64_t value)
{
    size_t bytes = 1;
    while (value >>= 7)
        bytes++;
    return bytes;
}

/* A text is one more field: its length, then its bytes. */
static void put_record(byte_array *to, const uint64_t *fields, size_t count, const void *text,
                       size_t text_bytes)
{
    text_bytes = MIN(text_bytes, TEXT_LIMIT);
    while (!text_bytes && count && !fields[count - 1])
        count--;
    size_t length = text_bytes ? varint_bytes(text_bytes) + text_bytes : 0;
    for (size_t i = 0; i < count; i++)
        length += varint_bytes(fields[i]);
    bytes_put(to, length);
    for (size_t i = 0; i < count; i++)
        bytes_put(to, fields[i]);
    if (text_bytes)
        bytes_put_run(to, text, text_bytes);
}

static uint32_t get_id(struct cursor *record)
{
    return (uint32_t)cursor_get_below(record, ID_LIMIT);
}

static int64_t get_time(struct cursor *record)
{
    return (int64_t)cursor_get_below(record, TIME_LIMIT_NS);
}

void record_put_string(byte_array *to, uint32_t id, const void *bytes, size_t length)
{
    put_record(to, &(uint64_t){id}, 1, bytes, length);
}

struct cursor record_get_string(struct cursor *from, uint32_t *id)
{
    struct cursor record = cursor_get_run(from);
    *id = get_id(&record);
    struct cursor text = cursor_get_run(&record);
    from->broken |= record.broken;
    return text;
}

void record_put_site(byte_array *to, uint32_t id, const struct site *site, const struct code_facts *facts)
{
    enum {
        FIRST_FACT = 5
    };
    uint64_t fields[FIRST_FACT + FACTS] = {id, site->name, site->file, site->line, site->category};
    for (size_t i = 0; facts && i < FACTS; i++)
        fields[FIRST_FACT + i] = facts->strings[i];
    put_record(to, fields, COUNT_OF(fields), NULL, 0);
}

uint32_t record_get_site(struct cursor *from, struct site *site, struct code_facts *facts)
{
    struct cursor record = cursor_get_run(from);
    uint32_t id = get_id(&record);
    site->name = get_id(&record);
    site->file = get_id(&record);
    site->line = (uint32_t)cursor_get(&record);
    site->category = get_id(&record);
    *facts = (struct code_facts){0};
    for (size_t i = 0; record.left && i < FACTS; i++)
        facts->strings[i] = get_id(&record);
    from->broken |= record.broken;
    return id;
}

void record_put_track(byte_array *to, uint32_t id, const struct track *track)
{
    uint64_t fields[] = {id,
                         track->kind,
                         track->process,
                         (uint64_t)track->pid + 1,
                         (uint64_t)track->tid + 1,
                         track->name,
                         track->process_name,
                         (uint64_t)track->start_ns,
                         track->has_ended,
                         (uint64_t)track->end_ns};
    put_record(to, fields, COUNT_OF(fields), NULL, 0);
}

uint32_t record_get_track(struct cursor *from, struct track *track)
{
    struct cursor record = cursor_get_run(from);
    uint32_t id = get_id(&record);
    uint64_t kind = cursor_get(&record);
    track->kind = kind < TRACK_KINDS ? (enum track_kind)kind : TRACK_THREAD;
    track->process = (uint32_t)cursor_get(&record);
    track->pid = (int64_t)(cursor_get(&record) - 1);
    track->tid = (int64_t)(cursor_get(&record) - 1);
    track->name = get_id(&record);
    track->process_name = get_id(&record);
    track->start_ns = get_time(&record);
    track->has_ended = cursor_get(&record);
    track->end_ns = get_time(&record);
    from->broken |= record.broken;
    return id;
}

void record_put_event(byte_array *to, const struct event *event, int64_t *previous_ns)
{
    uint64_t fields[] = {event->kind,    event->track, fold_sign(event->time_ns - *previous_ns),
                         event->subject, event->value, (uint64_t)event->duration_ns};
    put_record(to, fields, COUNT_OF(fields), event->text, event->text_bytes);
    *previous_ns = event->time_ns;
}

void record_get_event(struct cursor *from, struct event *event, int64_t *previous_ns)
{
    struct cursor record = cursor_get_run(from);
    uint64_t kind = cursor_get(&record);
    event->kind = kind < EVENT_KINDS ? (enum event_kind)kind : EVENT_KINDS;
    event->track = get_id(&record);
    uint64_t time_ns = (uint64_t)*previous_ns + (uint64_t)unfold_sign(cursor_get(&record));
    event->time_ns = *previous_ns = (int64_t)(time_ns % TIME_LIMIT_NS);
    event->subject = get_id(&record);
    event->value = cursor_get(&record);
    event->duration_ns = get_time(&record);
    struct cursor text = cursor_get_run(&record);
    event->text = (const char *)text.at;
    event->text_bytes = (uint32_t)text.left;
    from->broken |= record.broken || time_ns >= TIME_LIMIT_NS;
}

void records_get_events(const struct block_contents *contents, event_array *events)
{
    struct cursor records = cursor_over(&contents->columns[0]);
    events->count = 0;
    for (int64_t previous_ns = 0; records.left && !records.broken;) {
        struct event event;
        record_get_event(&records, &event, &previous_ns);
        array_push(events, event);
    }
}

enum block_type block_type_of_event(enum event_kind kind)
{
    if (kind >= EVENT_SPAN)
        return BLOCK_SPANS;
    if (kind >= EVENT_INTEGER)
        return BLOCK_NOTES;
    return kind >= EVENT_PAUSE ? BLOCK_GAPS : BLOCK_MARKS;
}
