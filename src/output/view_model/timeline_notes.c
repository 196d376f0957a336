/* The program's values and messages. */
#include "analysis/navigator/frame_view.h"
#include "capture/read/event_order.h"
#include "output/view_model/timeline_parts.h"

#include <inttypes.h>
#include <unistr.h>

enum {
    MESSAGE_COLUMNS = 4,
    MAX_MESSAGES = 2048,
    MAX_TEXT_BYTES = 240,
    HIGHEST_LEVEL = 2,
};

static char *text_of(const struct event *note)
{
    if (note->kind == EVENT_ZONE_INTEGER)
        return string_format("%" PRId64, (int64_t)note->value);
    if (note->kind == EVENT_ZONE_REAL)
        return string_format("%g", note_number(note));
    const char *text = note->text ? note->text : "";
    size_t length = strnlen(text, MAX_TEXT_BYTES);
    const uint8_t *broken = u8_check((const uint8_t *)text, length);
    length = broken ? (size_t)((const char *)broken - text) : length;
    return string_format("%.*s%s", (int)length, text, text[length] ? "…" : "");
}

/* Of those that share a place, the gravest is shown. */
static void add_message(struct timeline *timeline, const struct event *note)
{
    unsigned level = note->kind == EVENT_MESSAGE ? 1 + (unsigned)MIN(note->value, HIGHEST_LEVEL) : 0;
    uint64_t place =
        map_key(note->track, (uint32_t)column_at(timeline->is.window, timeline->is.width, note->time_ns) /
                                 MESSAGE_COLUMNS);
    if (!map_get(&timeline->message_numbers, place)) {
        timeline->is_omitted[OMITTED_NOTES] |= timeline->messages.count == MAX_MESSAGES;
        if (timeline->messages.count == MAX_MESSAGES)
            return;
        array_push(&timeline->messages, (struct message){0});
        map_put(&timeline->message_numbers, place, (uint32_t)timeline->messages.count);
    }
    struct message *message = &timeline->messages.items[map_get(&timeline->message_numbers, place) - 1];
    if (!message->count++ || level > message->level) {
        free(message->text);
        *message = (struct message){note->time_ns, note->track, message->count, level, text_of(note)};
    }
}

static void take_note(void *context, const struct event *note)
{
    struct timeline *timeline = context;
    if (!timeline_shows(timeline, note->time_ns, note->time_ns) ||
        (timeline->is.chosen && !timeline->is.chosen[note->track]))
        return;
    lines_add_value(&timeline->values, timeline->is.capture, note);
    if (note->kind >= EVENT_MESSAGE && note->kind <= EVENT_ZONE_TEXT && timeline_lane(timeline, note->track))
        add_message(timeline, note);
}

void timeline_add_notes(struct timeline *timeline)
{
    timeline->is_omitted[OMITTED_NOTES] =
        timeline_cost(timeline, &timeline->is.capture->note_blocks) > EVENT_BUDGET;
    if (!timeline->is_omitted[OMITTED_NOTES])
        capture_visit_notes(timeline->is.capture, timeline->is.window.start_ns, timeline->is.window.end_ns,
                            take_note, timeline);
}
