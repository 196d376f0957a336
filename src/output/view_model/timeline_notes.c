/* The program's values and messages. */
#include "capture/event_order.h"
#include "navigator/frame_view.h"
#include "picture/scene_parts.h"

#include <inttypes.h>
#include <unistr.h>

enum {
    MESSAGE_COLUMNS = 4,
    MOST_MESSAGES = 2048,
    MOST_TEXT_BYTES = 240,
    HIGHEST_LEVEL = 2,
};

static char *text_of(const struct event *note)
{
    if (note->kind == EVENT_ZONE_INTEGER)
        return string_format("%" PRId64, (int64_t)note->value);
    if (note->kind == EVENT_ZONE_REAL)
        return string_format("%g", note_number(note));
    const char *text = note->text ? note->text : "";
    size_t length = strnlen(text, MOST_TEXT_BYTES);
    const uint8_t *broken = u8_check((const uint8_t *)text, length);
    length = broken ? (size_t)((const char *)broken - text) : length;
    return string_format("%.*s%s", (int)length, text, text[length] ? "…" : "");
}

/* Of those that share a place, the gravest is shown. */
static void add_message(struct scene *scene, const struct event *note)
{
    unsigned level = note->kind == EVENT_MESSAGE ? 1 + (unsigned)MIN(note->value, HIGHEST_LEVEL) : 0;
    uint64_t place = map_key(
        note->track, (uint32_t)column_at(scene->is.window, scene->is.width, note->time_ns) / MESSAGE_COLUMNS);
    if (!map_get(&scene->message_numbers, place)) {
        scene->is_omitted[OMITTED_NOTES] |= scene->messages.count == MOST_MESSAGES;
        if (scene->messages.count == MOST_MESSAGES)
            return;
        array_push(&scene->messages, (struct message){0});
        map_put(&scene->message_numbers, place, (uint32_t)scene->messages.count);
    }
    struct message *message = &scene->messages.items[map_get(&scene->message_numbers, place) - 1];
    if (!message->count++ || level > message->level) {
        free(message->text);
        *message = (struct message){note->time_ns, note->track, message->count, level, text_of(note)};
    }
}

static void take_note(void *context, const struct event *note)
{
    struct scene *scene = context;
    if (!scene_shows(scene, note->time_ns, note->time_ns) ||
        (scene->is.chosen && !scene->is.chosen[note->track]))
        return;
    lines_add_value(&scene->values, scene->is.capture, note);
    if (note->kind >= EVENT_MESSAGE && note->kind <= EVENT_ZONE_TEXT && scene_lane(scene, note->track))
        add_message(scene, note);
}

void scene_add_notes(struct scene *scene)
{
    scene->is_omitted[OMITTED_NOTES] = scene_cost(scene, &scene->is.capture->note_blocks) > EVENT_BUDGET;
    if (!scene->is_omitted[OMITTED_NOTES])
        capture_visit_notes(scene->is.capture, scene->is.window.start_ns, scene->is.window.end_ns, take_note,
                            scene);
}
