/* speedscope's JSON. Each profile is a track: of zones if it has events in time, and otherwise of samples.
 * Names and units may come last, so all is read before any is understood. */
#include "import/core/importers.h"
#include "import/core/json_input.h"
#include "import/core/numbers.h"

#include <inttypes.h>
#include <math.h>

struct step {
    long double at;
    uint64_t offset;
    uint32_t frame;
    bool opens;
};

struct profile {
    uint64_t offset;
    char *name, *type, *unit;
    long double start, end; /* NaN if they are not given */
    ARRAY(struct step) events;
    u32_array stacks; /* for each sample its depth, then its frames */
    size_t sample_count;
    ARRAY(long double) weights;
};

struct document {
    struct input *input;
    struct builder *builder;
    struct json_input json;
    ARRAY(struct site) frames;
    ARRAY(struct profile) profiles;
    uint32_t first_unit;
    size_t without_range;
};

static bool recognises(struct chars head)
{
    return json_head_has_key(head, "profiles") || json_head_has_key(head, "shared") ||
           (json_head_has_key(head, "$schema") &&
            memmem(head.at, head.length, "speedscope", strlen("speedscope")));
}

static void read_frame(struct document *document)
{
    struct json_input *json = &document->json;
    struct site site = {0};
    struct chars key;
    for (json_enter(json, JSON_OBJECT, "a frame"); json_member(json, &key);)
        if (chars_are(key, "name"))
            site.name = builder_string(document->builder, json_text(json, "a frame's name"));
        else if (chars_are(key, "file"))
            site.file = builder_string(document->builder, json_text(json, "file"));
        else if (chars_are(key, "line") && json_peek(json)->type == JSON_NUMBER)
            site.line = (uint32_t)json_whole(json, "line");
        else
            json_skip(json);
    site.name = site.name ? site.name : builder_string(document->builder, chars_of("(anonymous)"));
    if (!json_is_broken(json))
        array_push(&document->frames, site);
}

static uint32_t read_frame_number(struct json_input *json)
{
    int64_t number = json_whole(json, "a frame's number");
    if (number < 0 || number >= ID_LIMIT)
        input_fail(json->input, "there is no frame %" PRId64, number);
    return (uint32_t)number;
}

static void read_event(struct json_input *json, struct profile *profile)
{
    struct step event = {NAN, .frame = UINT32_MAX};
    bool has_type = false;
    struct chars key;
    json_enter(json, JSON_OBJECT, "an event");
    for (event.offset = json->input->place; json_member(json, &key);)
        if (chars_are(key, "at")) {
            event.at = json_number(json, "at");
        } else if (chars_are(key, "frame")) {
            event.frame = read_frame_number(json);
        } else if (chars_are(key, "type")) {
            struct chars type = json_text(json, "an event's type");
            has_type = (event.opens = chars_are(type, "O")) || chars_are(type, "C");
        } else {
            json_skip(json);
        }
    if (!json_is_broken(json) && (!has_type || isnan(event.at) || event.frame == UINT32_MAX))
        input_fail(json->input, "an event needs at, frame, and the type O or C");
    if (!json_is_broken(json))
        array_push(&profile->events, event);
}

static void read_sample(struct json_input *json, struct profile *profile)
{
    size_t start = profile->stacks.count;
    array_push(&profile->stacks, 0);
    for (json_enter(json, JSON_ARRAY, "a sample"); json_item(json); profile->stacks.items[start]++)
        array_push(&profile->stacks, read_frame_number(json));
    profile->sample_count += !json_is_broken(json);
}

static void read_weight(struct json_input *json, struct profile *profile)
{
    long double weight = json_number(json, "a weight");
    if (weight < 0)
        input_fail(json->input, "a weight is negative");
    if (!json_is_broken(json))
        array_push(&profile->weights, weight);
}

static void read_list(struct json_input *json, const char *what, struct profile *profile,
                      void (*read_item)(struct json_input *json, struct profile *profile))
{
    for (json_enter(json, JSON_ARRAY, what); json_item(json);)
        read_item(json, profile);
}

static void read_word(struct json_input *json, const char *what, char **word)
{
    struct chars text = json_text(json, what);
    free(*word);
    *word = text.at ? memory_require(strndup(text.at, text.length)) : NULL;
}

static void read_profile(struct document *document)
{
    struct json_input *json = &document->json;
    json_enter(json, JSON_OBJECT, "a profile");
    struct profile profile = {document->input->place, .start = NAN, .end = NAN};
    for (struct chars key; json_member(json, &key);)
        if (chars_are(key, "name"))
            read_word(json, "a profile's name", &profile.name);
        else if (chars_are(key, "type"))
            read_word(json, "a profile's type", &profile.type);
        else if (chars_are(key, "unit"))
            read_word(json, "unit", &profile.unit);
        else if (chars_are(key, "startValue"))
            profile.start = json_number(json, "startValue");
        else if (chars_are(key, "endValue"))
            profile.end = json_number(json, "endValue");
        else if (chars_are(key, "events"))
            read_list(json, "events", &profile, read_event);
        else if (chars_are(key, "samples"))
            read_list(json, "samples", &profile, read_sample);
        else if (chars_are(key, "weights"))
            read_list(json, "weights", &profile, read_weight);
        else
            json_skip(json);
    profile.name = profile.name ? profile.name : string_format("profile %zu", document->profiles.count + 1);
    const char *type = profile.type ? profile.type : "", *unit = profile.unit ? profile.unit : "";
    if (!json_is_broken(json)) {
        if (strcmp(type, "evented") != 0 && strcmp(type, "sampled") != 0)
            input_fail(json->input, "the type of profile '%s' must be evented or sampled, not '%s'",
                       profile.name, type);
        if (!number_time_unit_ns(chars_of(unit)) && strcmp(unit, "bytes") != 0 && strcmp(unit, "none") != 0)
            input_fail(json->input, "profile '%s' has the unknown unit '%s'", profile.name, unit);
        if (profile.sample_count != profile.weights.count)
            input_fail(json->input, "profile '%s' has %zu sample%s but %zu weight%s", profile.name,
                       profile.sample_count, plural(profile.sample_count), profile.weights.count,
                       plural(profile.weights.count));
        document->without_range += isnan(profile.start) || isnan(profile.end);
    }
    if (document->profiles.count == SERIES_LIMIT)
        input_fail(json->input, "there are more profiles than the limit of %s",
                   spell_count(SERIES_LIMIT).text);
    array_push(&document->profiles, profile);
}

static struct site site_of(struct document *document, uint32_t frame)
{
    if (frame < document->frames.count)
        return document->frames.items[frame];
    if (!document->input->is_cut)
        input_fail(document->input, "frame %u is used, but there are only %zu", frame,
                   document->frames.count);
    char name[32];
    snprintf(name, sizeof name, "[function %u]", frame);
    return (struct site){.name = builder_string(document->builder, chars_of(name))};
}

static uint32_t push_frame(struct document *document, uint32_t stack, uint32_t frame)
{
    return builder_stack(document->builder, stack,
                         builder_function(document->builder, site_of(document, frame)));
}

/* What becomes of one profile. */
struct target {
    uint32_t track, series;
    int64_t unit_ns; /* 0: its unit is no time */
};

static int64_t time_of(struct document *document, const struct target *target, long double value)
{
    long double time_ns = roundl(value * target->unit_ns);
    if (fabsl(time_ns) < 2.0L * TIME_LIMIT_NS)
        return (int64_t)time_ns;
    input_fail(document->input, "a time is out of range");
    return 0;
}

static void add_events(struct document *document, const struct profile *profile, const struct target *target)
{
    struct builder *builder = document->builder;
    struct open_frame {
        uint32_t frame, stack;
    };
    ARRAY(struct open_frame) open = {0};
    long double at = -INFINITY;
    for (size_t i = 0; i < profile->events.count && !document->input->error; i++) {
        const struct step *event = &profile->events.items[i];
        uint32_t stack = open.count ? array_last(&open)->stack : 0;
        document->input->place = event->offset;
        if (event->at < at || (!event->opens && (!open.count || array_last(&open)->frame != event->frame))) {
            input_fail(document->input, "in profile '%s', this event %s", profile->name,
                       event->at < at ? "is earlier than the one before"
                                      : "closes a frame that is not the innermost open one");
            break;
        }
        if (!target->unit_ns && open.count && event->at > at)
            builder_real_entry(builder, target->series,
                               (struct entry){.track = target->track, .stack = stack, .count = 1},
                               event->at - at);
        at = event->at;
        if (event->opens)
            array_push(&open,
                       (struct open_frame){event->frame,
                                           target->unit_ns ? 0 : push_frame(document, stack, event->frame)});
        else
            open.count--;
        if (target->unit_ns && event->opens)
            builder_begin(builder, target->track, builder_site(builder, site_of(document, event->frame)),
                          time_of(document, target, at));
        else if (target->unit_ns)
            builder_end(builder, target->track, time_of(document, target, at), true);
    }
    for (; target->unit_ns && open.count; open.count--)
        builder_end(builder, target->track,
                    time_of(document, target, document->input->is_cut ? at : fmaxl(at, profile->end)), false);
    array_free(&open);
}

/* Samples follow each other without gaps, as speedscope draws them. */
static void add_samples(struct document *document, const struct profile *profile, const struct target *target)
{
    const uint32_t *next = profile->stacks.items;
    long double at = isnan(profile->start) ? 0 : profile->start;
    for (size_t i = 0; i < MIN(profile->sample_count, profile->weights.count) && !document->input->error;
         i++) {
        struct entry entry = {time_of(document, target, at), .track = target->track, .count = 1};
        for (uint32_t depth = *next++; depth; depth--)
            entry.stack = push_frame(document, entry.stack, *next++);
        at += profile->weights.items[i];
        builder_real_entry(document->builder, target->series, entry,
                           target->unit_ns ? (long double)time_of(document, target, at) - entry.time_ns
                                           : profile->weights.items[i]);
    }
}

/* Profiles of one unit share a series. */
static void add_profile(struct document *document, const struct profile *profile)
{
    struct builder *builder = document->builder;
    const char *unit = profile->unit ? profile->unit : "";
    struct target target = {
        builder_add_track(builder, (struct track){.pid = NO_NUMBER,
                                                  .tid = NO_NUMBER,
                                                  .name = builder_string(builder, chars_of(profile->name))}),
        .unit_ns = number_time_unit_ns(chars_of(unit))};
    document->input->place = profile->offset;
    if (profile->sample_count || !target.unit_ns) {
        uint32_t id = builder_string(builder, chars_of(target.unit_ns           ? "ns"
                                                       : !strcmp(unit, "bytes") ? unit
                                                                                : "count"));
        document->first_unit = document->first_unit ? document->first_unit : id;
        target.series = builder_series(
            builder,
            (struct series){id == document->first_unit ? builder_string(builder, chars_of("samples")) : id,
                            id, .is_timeless = !target.unit_ns});
    }
    if (target.unit_ns && !isnan(profile->start))
        builder_cover(builder, time_of(document, &target, profile->start));
    if (target.unit_ns && !isnan(profile->end) && !document->input->is_cut)
        builder_cover(builder, time_of(document, &target, profile->end));
    add_samples(document, profile, &target);
    add_events(document, profile, &target);
}

static void read_shared(struct document *document)
{
    struct json_input *json = &document->json;
    struct chars key;
    for (json_enter(json, JSON_OBJECT, "shared"); json_member(json, &key);)
        if (chars_are(key, "frames"))
            for (json_enter(json, JSON_ARRAY, "frames"); json_item(json);)
                read_frame(document);
        else
            json_skip(json);
}

static int read_speedscope(struct input *input, struct builder *builder)
{
    struct document document = {input, builder, .json = {.input = input}};
    struct json_input *json = &document.json;
    bool has_profiles = false;
    struct chars key;
    for (json_enter(json, JSON_OBJECT, "the file"); json_member(json, &key);) {
        has_profiles |= chars_are(key, "profiles");
        if (chars_are(key, "profiles"))
            for (json_enter(json, JSON_ARRAY, "profiles"); json_item(json);)
                read_profile(&document);
        else if (chars_are(key, "shared"))
            read_shared(&document);
        else if (chars_are(key, "name") && json_peek(json)->type == JSON_STRING)
            builder_property(builder, "title", json_text(json, "name"));
        else
            json_skip(json);
    }
    json_input_close(json);
    if (!has_profiles && !input->is_cut)
        input_fail(input, "there are no profiles, so this is no file of speedscope");
    input->style = PLACE_OFFSET;
    array_each (profile, &document.profiles) {
        if (!input->error)
            add_profile(&document, profile);
        free(profile->name);
        free(profile->type);
        free(profile->unit);
        array_free(&profile->events);
        array_free(&profile->stacks);
        array_free(&profile->weights);
    }
    if (document.without_range)
        builder_warn(builder,
                     "%zu profile%s no startValue or endValue, so the range is taken from the contents",
                     document.without_range, document.without_range == 1 ? " has" : "s have");
    array_free(&document.profiles);
    array_free(&document.frames);
    return input->error;
}

const struct importer speedscope_importer = {"speedscope", recognises, .read = read_speedscope};
