/* Chrome's Trace Event Format: an array of events, alone or as "traceEvents" in an object. */
#include "import/chrome/chrome_samples.h"
#include "import/core/importers.h"
#include "import/core/numbers.h"
#include "import/core/pairing.h"

#include <xxhash.h>

enum {
    NOTE_BYTES = 4096
};

struct trace {
    struct input *input;
    struct builder *builder;
    struct json_input json;
    struct chrome_event event;
    uint64_t order, unknown_events;
    struct pairing pairing;
    struct chrome_samples samples;
    ARRAY(struct imported_zone) unfinished;
    struct chrome_threads threads;
    byte_array text;
};

static uint32_t event_track(struct trace *trace)
{
    return chrome_threads_track(&trace->threads, &trace->event);
}

static uint32_t field_string(struct trace *trace, enum chrome_field field)
{
    return builder_string(trace->builder, chrome_field(&trace->event, field));
}

static struct chars event_note(const struct trace *trace)
{
    return text_in(&trace->event.note,
                   (struct text_range){0, (uint32_t)MIN(trace->event.note.count, NOTE_BYTES)});
}

static struct chars join(struct trace *trace, const struct chars *parts, size_t count)
{
    trace->text.count = 0;
    for (size_t i = 0; i < count; i++)
        bytes_append(&trace->text, parts[i].at, parts[i].length);
    return text_in(&trace->text, (struct text_range){0, (uint32_t)trace->text.count});
}

#define JOIN(trace, ...) join(trace, (struct chars[]){__VA_ARGS__}, COUNT_OF(((struct chars[]){__VA_ARGS__})))

/* Chrome leaves the duration out of a zone that had not ended, and Perfetto writes -1. */
static void take_complete(struct trace *trace)
{
    const struct chrome_event *event = &trace->event;
    struct site site = {.name = field_string(trace, FIELD_NAME),
                        .category = field_string(trace, FIELD_CATEGORY)};
    struct imported_zone zone = {event_track(trace), builder_site(trace->builder, site),
                                 .order = trace->order};
    int64_t end_ns = 0;
    zone.is_unfinished =
        !chrome_has(event, FIELD_DURATION) || chars_are(chrome_field(event, FIELD_DURATION), "-1");
    if (!chrome_times(event, trace->input, &zone.start_ns, zone.is_unfinished ? NULL : &end_ns))
        return;
    builder_cover(trace->builder, zone.start_ns);
    if (zone.is_unfinished) {
        array_push(&trace->unfinished, zone);
    } else if (end_ns < zone.start_ns || __builtin_sub_overflow(end_ns, zone.start_ns, &zone.duration_ns)) {
        builder_event(trace->builder,
                      &(struct event){EVENT_BAD_SPANS, zone.track, zone.start_ns, .value = 1});
    } else {
        zone.note = event_note(trace);
        builder_zone(trace->builder, &zone);
    }
}

/* Spans of the old phases S and F never nest, and are told apart by their names too. */
static void take_edge(struct trace *trace, char phase, int64_t time_ns)
{
    const struct chrome_event *event = &trace->event;
    struct site site = {.name = field_string(trace, FIELD_NAME),
                        .category = field_string(trace, FIELD_CATEGORY)};
    struct edge edge = {.thread = event_track(trace), .name = site.name, .is_end = strchr("EeF", phase)};
    edge.site = edge.is_end ? 0 : builder_site(trace->builder, site);
    if (phase != 'B' && phase != 'E') {
        struct chars key =
            JOIN(trace, chrome_field(event, FIELD_SCOPE), {"", 1}, chrome_field(event, FIELD_ID));
        uint64_t seed = map_key(site.category, phase == 'S' || phase == 'F' ? site.name + 1 : 0);
        edge.operation = XXH3_64bits_withSeed(key.at, key.length, seed) | 1;
        edge.is_global = !event->has_local_id;
    }
    pairing_add(&trace->pairing, &edge, time_ns, trace->order, event_note(trace));
}

/* Returns whether it is one of the instants that judder writes for a stretch of time. */
static bool take_stretch(struct trace *trace, int64_t time_ns)
{
    struct chars category = chrome_field(&trace->event, FIELD_CATEGORY);
    struct event event = {.time_ns = time_ns};
    if (!number_whole(chrome_argument(&trace->event, "duration_ns"), &event.duration_ns))
        return false;
    if (chars_are(category, CHROME_FRAME_CATEGORY)) {
        event.kind = EVENT_MARK;
        event.track = event_track(trace);
        event.subject = builder_string(trace->builder, chars_of("frame"));
        event.value = MARK_CALL;
    } else if (chars_are(category, CHROME_HANG_CATEGORY)) {
        event.kind = EVENT_FRAME_OPEN;
        event.track = event_track(trace);
        event.value = true; /* it is stuck */
    } else if (chars_are(category, CHROME_KEPT_CATEGORY)) {
        event.kind = EVENT_KEPT;
        builder_property(trace->builder, PROPERTY_THINNED, chars_of("export"));
    } else {
        return false;
    }
    builder_event(trace->builder, &event);
    return true;
}

static void take_instant(struct trace *trace, int64_t time_ns)
{
    if (take_stretch(trace, time_ns))
        return;
    struct chars note = event_note(trace);
    struct chars text =
        JOIN(trace, chrome_field(&trace->event, FIELD_NAME), {": ", note.length ? 2 : 0}, note);
    builder_event(trace->builder, &(struct event){EVENT_MESSAGE, event_track(trace), time_ns,
                                                  .text_bytes = (uint32_t)text.length, .text = text.at});
}

/* Each argument is a value, called NAME[ID].ARGUMENT as far as those parts say anything. */
static void take_counter(struct trace *trace, int64_t time_ns)
{
    const struct chrome_event *event = &trace->event;
    struct chars name = chrome_field(event, FIELD_NAME), id = chrome_field(event, FIELD_ID);
    array_each (argument, &event->arguments) {
        struct chars key = text_in(&event->note, argument->path),
                     text = text_in(&event->note, argument->value);
        long double real;
        int64_t whole;
        bool is_whole = number_whole(text, &whole);
        if (!is_whole && !number_real(text, &real))
            continue;
        key.length *= !chars_are(key, "value") && !chars_equal(key, name);
        struct chars full =
            JOIN(trace, name, {"[", id.length > 0}, id, {"]", id.length > 0}, {".", key.length > 0}, key);
        builder_event(trace->builder,
                      &(struct event){is_whole ? EVENT_INTEGER : EVENT_REAL, event_track(trace), time_ns,
                                      .subject = builder_string(trace->builder, full),
                                      .value = is_whole ? (uint64_t)whole : bits_of_real((double)real)});
    }
}

/* Flows, objects, memory dumps, clock marks and contexts take no time. */
static void skip_event(struct trace *trace, char phase)
{
    int64_t time_ns;
    if (!strchr("stfNODVvc()=", phase))
        trace->unknown_events += !trace->event.is_empty;
    else if (number_scaled(chrome_field(&trace->event, FIELD_TIME), 3, &time_ns))
        builder_cover(trace->builder, time_ns);
}

static void take_event(struct trace *trace)
{
    struct chars text = chrome_field(&trace->event, FIELD_PHASE);
    char phase = (char)(text.length == 1 && *text.at ? *text.at : '?');
    int64_t time_ns;
    if (!text.length && !trace->event.is_empty)
        input_fail(trace->input, "the event has no ph, so this is no Chrome trace");
    else if (phase == 'X')
        take_complete(trace);
    else if (phase == 'M')
        chrome_threads_take_metadata(&trace->threads, &trace->event);
    else if (!strchr("BEbeSFiIRnTpCP", phase))
        skip_event(trace, phase);
    else if (!chrome_times(&trace->event, trace->input, &time_ns, NULL))
        return;
    else if (strchr("BEbeSF", phase))
        take_edge(trace, phase, time_ns);
    else if (phase == 'C')
        take_counter(trace, time_ns);
    else if (phase == 'P')
        chrome_samples_add_event(&trace->samples, &trace->event, time_ns);
    else
        take_instant(trace, time_ns);
}

static void take_listed_sample(struct trace *trace)
{
    int64_t time_ns;
    if (chrome_times(&trace->event, trace->input, &time_ns, NULL))
        chrome_samples_add_listed(&trace->samples, &trace->event, time_ns);
}

static void read_list(struct trace *trace, const char *what, void (*take)(struct trace *trace))
{
    for (json_enter(&trace->json, JSON_ARRAY, what); json_item(&trace->json);) {
        trace->order++;
        if (chrome_event_read(&trace->event, &trace->json))
            take(trace);
    }
}

static void read_stack_frames(struct trace *trace)
{
    struct chars id;
    for (json_enter(&trace->json, JSON_OBJECT, "stackFrames"); json_member(&trace->json, &id);) {
        uint32_t node = chrome_samples_node(&trace->samples, id);
        if (chrome_event_read(&trace->event, &trace->json))
            chrome_samples_define(&trace->samples, node, &trace->event);
    }
}

static void read_object(struct trace *trace)
{
    struct json_input *json = &trace->json;
    bool has_events = false;
    struct chars key;
    for (json_enter(json, JSON_OBJECT, "a trace"); json_member(json, &key);) {
        bool are_events = chars_are(key, "traceEvents"), are_samples = chars_are(key, "samples"),
             are_frames = chars_are(key, "stackFrames"), is_system = chars_are(key, "systemTraceEvents");
        const struct json_token *value = json_peek(json);
        has_events |= are_events;
        if (is_system && value->type == JSON_STRING && value->length)
            builder_warn(trace->builder, "left out systemTraceEvents, which is the kernel's own trace");
        if (are_events)
            read_list(trace, "traceEvents", take_event);
        else if (are_samples && value->type == JSON_ARRAY)
            read_list(trace, "samples", take_listed_sample);
        else if (are_frames && value->type == JSON_OBJECT)
            read_stack_frames(trace);
        else
            json_skip(json);
    }
    if (!has_events && !trace->order) {
        char *names = importer_names();
        input_fail(trace->input, "this JSON has no traceEvents%s; judder reads %s",
                   json->is_broken ? " before it breaks off" : "", names);
        free(names);
    }
}

static int read_chrome(struct input *input, struct builder *builder)
{
    struct trace trace = {input,
                          builder,
                          .json = {.input = input},
                          .pairing = {.input = input, .builder = builder},
                          .samples = {input, builder, .threads = &trace.threads},
                          .threads = {.builder = builder}};
    trace.json.may_stay_open = json_peek(&trace.json)->type == JSON_ARRAY;
    if (trace.json.may_stay_open)
        read_list(&trace, "a trace", take_event);
    else
        read_object(&trace);
    json_input_close(&trace.json);
    input->style = PLACE_NONE;

    chrome_samples_finish(&trace.samples);
    pairing_finish(&trace.pairing);
    for (size_t i = 0; i < trace.unfinished.count && !input->error; i++) {
        struct imported_zone *zone = &trace.unfinished.items[i];
        zone->duration_ns = builder_last_ns(builder) - zone->start_ns;
        builder_zone(builder, zone);
    }
    chrome_threads_finish(&trace.threads);
    if (trace.unknown_events)
        builder_warn(builder, "left out %s event%s of an unknown phase",
                     spell_count(trace.unknown_events).text, plural(trace.unknown_events));
    chrome_event_free(&trace.event);
    array_free(&trace.unfinished);
    array_free(&trace.text);
    return input->error;
}

const struct importer chrome_importer = {"chrome", json_head_is_json, .read = read_chrome};
