#include "capture/read/definitions.h"

#include "base/text.h"
#include "capture/codec/records.h"
#include "capture/read/code_facts.h"
#include "capture/read/series_reader.h"

/* A few bytes stand for many such frames, so a small file could fill the memory. */
enum {
    MAX_AVERAGED_FRAMES = 1 << 26
};

static uint32_t keep_text(struct capture *capture, struct cursor bytes)
{
    char *text = text_from_bytes(bytes.at, bytes.left);
    uint32_t number = intern_string(&capture->texts, text);
    free(text);
    return number;
}

uint32_t capture_text_of_string(const struct capture *capture, uint32_t string_id)
{
    if (!string_id)
        return 0;
    uint32_t text = string_id < capture->text_of_string.count ? capture->text_of_string.items[string_id] : 0;
    return text ? text : capture->unknown_text;
}

struct site capture_site(const struct capture *capture, uint32_t id)
{
    bool is_known = id < capture->sites.count && capture->sites.items[id].name;
    return is_known ? capture->sites.items[id] : (struct site){.name = capture->unknown_text};
}

const char *capture_property(const struct capture *capture, const char *key)
{
    uint32_t value = map_get(&capture->properties, intern_find(&capture->texts, key));
    return value ? capture_text(capture, value) : NULL;
}

bool capture_know_track(struct capture *capture, uint32_t id)
{
    if (id > capture->tracks.count + LARGEST_ID_JUMP)
        return false;
    while (capture->tracks.count <= id)
        array_push(&capture->tracks,
                   (struct capture_track){
                       .is = {.pid = NO_NUMBER, .tid = NO_NUMBER, .name = capture->unknown_text}});
    return true;
}

static bool take_property(struct capture *capture, struct cursor *records)
{
    uint32_t key = keep_text(capture, cursor_get_run(records));
    uint32_t value = keep_text(capture, cursor_get_run(records));
    if (key && value)
        map_put(&capture->properties, key, value);
    return true;
}

static bool take_string(struct capture *capture, struct cursor *records)
{
    uint32_t id;
    struct cursor bytes = record_get_string(records, &id);
    if (id > capture->text_of_string.count + LARGEST_ID_JUMP)
        return false;
    array_extend(&capture->text_of_string, id + 1);
    capture->text_of_string.items[id] = keep_text(capture, bytes);
    return true;
}

static bool take_site(struct capture *capture, struct cursor *records)
{
    struct site site;
    struct code_facts facts;
    uint32_t id = record_get_site(records, &site, &facts);
    if (id > capture->sites.count + LARGEST_ID_JUMP)
        return false;
    array_extend(&capture->sites, id + 1);
    site.name =
        site.name ? capture_text_of_string(capture, site.name) : intern_string(&capture->texts, "(unnamed)");
    site.file = capture_text_of_string(capture, site.file);
    site.category = capture_text_of_string(capture, site.category);
    capture->sites.items[id] = site;
    capture_take_code_facts(capture, id, &facts);
    return true;
}

static bool take_track(struct capture *capture, struct cursor *records)
{
    struct track track;
    uint32_t id = record_get_track(records, &track);
    if (!id || !capture_know_track(capture, id))
        return false;
    track.name = capture_text_of_string(capture, track.name);
    track.process_name = capture_text_of_string(capture, track.process_name);
    capture->tracks.items[id].is = track;
    return true;
}

static void take_gap(struct capture *capture, struct event event)
{
    if (event.kind == EVENT_SPAN_OPENED) {
        event.kind = EVENT_UNFINISHED_SPAN;
        array_push(&capture->open_spans, event);
        map_put(&capture->open_span_index, event.value, (uint32_t)capture->open_spans.count);
    } else if (event.kind == EVENT_SPAN_CLOSED) {
        uint32_t number = map_get(&capture->open_span_index, event.value);
        if (number)
            capture->open_spans.items[number - 1].track = 0;
    } else {
        capture->revision += event.kind == EVENT_KEPT && event.time_ns < capture->watermark_ns;
        if (event.kind == EVENT_KEPT)
            capture->kept_until_ns =
                MAX(capture->kept_until_ns, event.value ? INT64_MAX : event.time_ns + event.duration_ns);
        array_push(&capture->gaps, event);
    }
}

static void take_mark(struct capture *capture, struct event event)
{
    if (event.value <= MARK_CALL)
        array_push(&capture->marks,
                   (struct mark){event.time_ns, event.track, capture_text_of_string(capture, event.subject),
                                 (uint32_t)event.value, event.kind == EVENT_MARK_RUN});
    if (event.value == MARK_CALL)
        array_push(&capture->calls, event);
    if (event.value == MARK_ZONE)
        array_push(&capture->frame_zones, event);
    if (event.value == MARK_TURN)
        array_push(&capture->turns, event);
    if (event.value == MARK_REQUEST)
        array_push(&capture->requests, event);
}

static bool take_mark_run(struct capture *capture, const struct event *event)
{
    struct mark_run run = mark_run_unpack(event->value);
    size_t frames =
        capture->marks.count + capture->frame_zones.count + capture->turns.count + capture->requests.count;
    if (frames > MAX_AVERAGED_FRAMES || event->time_ns + event->duration_ns > capture->duration_ns)
        return false;
    for (int64_t step = 1; step <= run.count; step++) {
        int64_t end_ns = event->time_ns + event->duration_ns / run.count * step +
                         event->duration_ns % run.count * step / run.count,
                duration_ns = MIN(run.mean_ns, end_ns);
        take_mark(capture, (struct event){EVENT_MARK_RUN, event->track, end_ns - duration_ns, duration_ns,
                                          event->subject, .value = run.source});
    }
    return true;
}

static bool take_event(struct capture *capture, struct cursor *records, int64_t *previous_ns)
{
    struct event event;
    record_get_event(records, &event, previous_ns);
    if (records->broken || !capture_know_track(capture, event.track))
        return false;
    event.text = NULL; /* it lies in the block, and marks and gaps outlive that */
    event.text_bytes = 0;
    if (event.kind == EVENT_MARK)
        take_mark(capture, event);
    else if (block_type_of_event(event.kind) == BLOCK_GAPS)
        take_gap(capture, event);
    return event.kind != EVENT_MARK_RUN || take_mark_run(capture, &event);
}

static bool take_records(struct capture *capture, const struct block *block, const uint8_t *payload)
{
    static bool (*const take_definition[BLOCK_TYPES])(struct capture *, struct cursor *) = {
        [BLOCK_PROPERTIES] = take_property,
        [BLOCK_STRINGS] = take_string,
        [BLOCK_SITES] = take_site,
        [BLOCK_TRACKS] = take_track,
    };
    if (!block_unpack(&capture->contents, payload, block->payload_bytes))
        return false;
    struct cursor records = cursor_over(&capture->contents.columns[0]);
    int64_t previous_ns = 0;
    bool is_sound = true;
    while (is_sound && records.left && !records.broken)
        is_sound = take_definition[block->type] ? take_definition[block->type](capture, &records)
                                                : take_event(capture, &records, &previous_ns);
    return is_sound && !records.broken;
}

static bool take_zone_header(struct capture *capture, const struct block *block)
{
    if (!block->track || !capture_know_track(capture, block->track) || block->total < 0 ||
        block->total > block->last_ns - block->first_ns)
        return false;
    block_array *blocks = &capture->tracks.items[block->track].zone_blocks;
    /* A thinned capture may gain a stretch before those that it has. */
    size_t at = blocks->count;
    while (at && block->first_ns < blocks->items[at - 1].last_ns)
        if (block->last_ns > blocks->items[--at].first_ns || !capture_property(capture, PROPERTY_THINNED))
            return false;
    array_push(blocks, *block);
    memmove(blocks->items + at + 1, blocks->items + at, (blocks->count - 1 - at) * sizeof *block);
    blocks->items[at] = *block;
    capture->revision += at + 1 < blocks->count;
    return true;
}

static bool take_totals(struct capture *capture, const struct block *block)
{
    uint64_t room = TIME_LIMIT_NS - capture->totals_weight,
             weight = MAX(block->count, (uint64_t)block->total);
    if (block->series > capture->series.count || !capture_know_track(capture, block->track) || weight > room)
        return false;
    capture->totals_weight += weight;
    array_push(&capture->totals, *block);
    return true;
}

bool capture_take_block(struct capture *capture, const struct block *block, const uint8_t *payload)
{
    if (!block->type || block->type >= BLOCK_TYPES)
        return true; /* from a later release */
    capture->duration_ns = MAX(capture->duration_ns, block->last_ns);
    switch (block->type) {
    case BLOCK_ZONES:
        return take_zone_header(capture, block);
    case BLOCK_NOTES:
        array_push(&capture->note_blocks, *block);
        return true;
    case BLOCK_SPANS:
        array_push(&capture->span_blocks, *block);
        return true;
    case BLOCK_SERIES:
    case BLOCK_LOCATIONS:
    case BLOCK_STACKS:
    case BLOCK_SCATTERED_STACKS:
    case BLOCK_ENTRIES:
    case BLOCK_HEAP:
        return capture_take_series_block(capture, block, payload);
    case BLOCK_TOTALS:
        return take_totals(capture, block);
    case BLOCK_NUMBERS:
        capture->numbers = *block;
        return true;
    case BLOCK_END:
        capture->has_ended = true;
        capture->end_offset = block->offset - BLOCK_HEADER_BYTES;
        capture->is_complete = !capture_property(capture, PROPERTY_CUT);
        /* fall through */
    case BLOCK_WATERMARK:
        capture->watermark_ns = MAX(capture->watermark_ns, block->last_ns);
        return true;
    default:
        return take_records(capture, block, payload);
    }
}
