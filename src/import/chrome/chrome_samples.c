#include "import/chrome/chrome_samples.h"

#include "base/error.h"
#include "import/core/numbers.h"

#define V8_NODE "data.cpuProfile.nodes."

struct call_node {
    uint32_t parent, location, stack; /* V8's root has no location */
    bool is_defined, is_resolved;
};

struct chunked_profile {
    uint32_t track;
    int64_t time_ns;
    struct entry previous; /* which lasts until the next */
};

struct waiting_sample {
    uint32_t track, node, stack;
    uint32_t profile, series_name, unit;
    int64_t count;
    bool is_listed;
    int64_t delta_ns;
    int64_t whole_weight;
    double fraction;
};

static uint32_t number_of(struct chrome_samples *samples, struct intern *table, uint32_t owner,
                          struct chars id)
{
    samples->key.count = 0;
    bytes_append(&samples->key, &owner, sizeof owner);
    bytes_append(&samples->key, id.at, id.length);
    return intern_bytes(table, samples->key.items, samples->key.count);
}

static uint32_t find_node(struct chrome_samples *samples, uint32_t profile, struct chars id)
{
    uint32_t number = id.length ? number_of(samples, &samples->node_ids, profile, id) : 0;
    array_extend(&samples->nodes, number + 1);
    return number;
}

uint32_t chrome_samples_node(struct chrome_samples *samples, struct chars id)
{
    return find_node(samples, 0, id);
}

void chrome_samples_define(struct chrome_samples *samples, uint32_t node, const struct chrome_event *entry)
{
    struct builder *builder = samples->builder;
    struct site site = {.name = builder_string(builder, chrome_field(entry, FIELD_NAME)),
                        .category = builder_string(builder, chrome_field(entry, FIELD_MODULE))};
    uint32_t parent = find_node(samples, 0, chrome_field(entry, FIELD_PARENT));
    samples->nodes.items[node] =
        (struct call_node){parent, builder_function(builder, site), .is_defined = true};
}

static void keep_waiting(struct chrome_samples *samples, const struct waiting_sample *sample, int64_t time_ns)
{
    sorter_add(&samples->waiting, (struct sort_key){time_ns, 0, samples->waiting.count}, sample,
               sizeof *sample, (struct chars){0});
}

static void add_sample(struct chrome_samples *samples, const struct chrome_event *event,
                       struct waiting_sample sample, int64_t time_ns)
{
    struct builder *builder = samples->builder;
    long double weight = 1;
    if (chrome_has(event, FIELD_WEIGHT) &&
        (!number_real(chrome_field(event, FIELD_WEIGHT), &weight) || weight < 0 || weight >= TIME_LIMIT_NS)) {
        input_fail(samples->input, "weight must be a number within range, not '%.*s'",
                   QUOTED(chrome_field(event, FIELD_WEIGHT)));
        return;
    }
    sample.whole_weight = (int64_t)weight;
    sample.unit = builder_string(builder, chrome_field(event, FIELD_UNIT));
    if (!number_whole(chrome_field(event, FIELD_COUNT), &sample.count) || sample.count < 0)
        sample.count = 1;
    sample.fraction = (double)(weight - sample.whole_weight);
    sample.node = find_node(samples, 0, chrome_field(event, FIELD_FRAME));
    array_each (name, &event->stack) {
        struct site site = {.name = builder_string(builder, text_in(&event->texts, *name))};
        sample.stack = builder_stack(builder, sample.stack, builder_function(builder, site));
    }
    if (!sample.node && !sample.stack && !sample.is_listed) {
        struct site site = {.name = builder_string(builder, chrome_field(event, FIELD_NAME))};
        sample.stack = builder_stack(builder, 0, builder_function(builder, site));
    }
    keep_waiting(samples, &sample, time_ns);
}

void chrome_samples_add_listed(struct chrome_samples *samples, const struct chrome_event *entry,
                               int64_t time_ns)
{
    uint32_t name = builder_string(samples->builder, chrome_field(entry, FIELD_NAME));
    add_sample(samples, entry,
               (struct waiting_sample){chrome_threads_tid(samples->threads, entry), .series_name = name,
                                       .is_listed = true},
               time_ns);
}

/* Takes the arguments that belong to one node, and returns the next. */
static const struct chrome_argument *define_v8_node(struct chrome_samples *samples, uint32_t profile,
                                                    const struct chrome_event *chunk,
                                                    const struct chrome_argument *first)
{
    struct builder *builder = samples->builder;
    const struct chrome_argument *at = first;
    struct site site = {0};
    struct chars name = {0};
    uint32_t node = 0, parent = 0;
    int64_t line;
    for (; at <= array_last(&chunk->arguments) && at->item == first->item; at++) {
        struct chars path = text_in(&chunk->note, at->path), value = text_in(&chunk->note, at->value);
        if (chars_are(path, V8_NODE "id"))
            node = find_node(samples, profile, value);
        else if (chars_are(path, V8_NODE "parent"))
            parent = find_node(samples, profile, value);
        else if (chars_are(path, V8_NODE "callFrame.functionName"))
            name = value;
        else if (chars_are(path, V8_NODE "callFrame.url"))
            site.file = builder_string(builder, value);
        else if (chars_are(path, V8_NODE "callFrame.lineNumber") && number_whole(value, &line))
            site.line = (uint32_t)line + 1;
    }
    site.name = builder_string(builder, name.length ? name : chars_of("(anonymous)"));
    bool is_root = !parent && chars_are(name, "(root)");
    if (node)
        samples->nodes.items[node] =
            (struct call_node){parent, is_root ? 0 : builder_function(builder, site), .is_defined = true};
    return at;
}

static const struct chrome_argument *next_named(const struct chrome_event *event,
                                                const struct chrome_argument *at, const char *path)
{
    for (; at && at <= array_last(&event->arguments); at++)
        if (chars_start_with(text_in(&event->note, at->path), path))
            return at;
    return NULL;
}

static void add_chunk(struct chrome_samples *samples, uint32_t profile, const struct chrome_event *chunk,
                      int64_t time_ns)
{
    const struct chrome_argument *first = chunk->arguments.count ? chunk->arguments.items : NULL;
    for (const struct chrome_argument *at = first; (at = next_named(chunk, at, V8_NODE));)
        at = define_v8_node(samples, profile, chunk, at);
    for (const struct chrome_argument *id = first, *delta = first;; id++, delta++) {
        id = next_named(chunk, id, "data.cpuProfile.samples");
        delta = next_named(chunk, delta, "data.timeDeltas");
        struct waiting_sample sample = {.profile = profile};
        if (!id || !delta || !number_scaled(text_in(&chunk->note, delta->value), 3, &sample.delta_ns)) {
            if (id || delta || chunk->lacks_arguments)
                input_fail(samples->input,
                           "a ProfileChunk needs a time delta for each sample, and at most 16 MiB");
            return;
        }
        sample.node = find_node(samples, profile, text_in(&chunk->note, id->value));
        keep_waiting(samples, &sample, time_ns);
    }
}

void chrome_samples_add_event(struct chrome_samples *samples, const struct chrome_event *event,
                              int64_t time_ns)
{
    struct chars name = chrome_field(event, FIELD_NAME);
    uint32_t track = chrome_threads_track(samples->threads, event);
    bool is_start = chars_are(name, "Profile");
    if (!chrome_has(event, FIELD_ID) || (!is_start && !chars_are(name, "ProfileChunk"))) {
        add_sample(samples, event, (struct waiting_sample){.track = track}, time_ns);
        return;
    }
    uint32_t number =
        number_of(samples, &samples->profile_ids, builder_track(samples->builder, track)->process,
                  chrome_field(event, FIELD_ID));
    array_extend(&samples->profiles, number + 1);
    struct chunked_profile *profile = &samples->profiles.items[number];
    /* Chunks come from the sampler's own thread. */
    if (is_start || !profile->track) {
        *profile = (struct chunked_profile){.track = track, .time_ns = time_ns};
        number_scaled(chrome_argument(event, "data.startTime"), 3, &profile->time_ns);
    }
    if (!is_start)
        add_chunk(samples, number, event, time_ns);
}

static uint32_t stack_of(struct chrome_samples *samples, uint32_t node)
{
    struct call_node *nodes = samples->nodes.items;
    samples->unknown_stacks += node && !nodes[node].is_defined;
    for (; node && !nodes[node].is_resolved && samples->chain.count <= DEPTH_LIMIT; node = nodes[node].parent)
        array_push(&samples->chain, node);
    if (samples->chain.count > DEPTH_LIMIT)
        input_fail(samples->input, "a stack is its own parent, or deeper than the limit of %s",
                   spell_count(DEPTH_LIMIT).text);
    uint32_t stack = node ? nodes[node].stack : 0;
    while (samples->chain.count) {
        struct call_node *next = &nodes[samples->chain.items[--samples->chain.count]];
        next->stack = stack = next->location ? builder_stack(samples->builder, stack, next->location) : stack;
        next->is_resolved = true;
    }
    return stack;
}

static uint32_t find_series(struct builder *builder, uint32_t name, const char *default_name,
                            const char *unit)
{
    return builder_series(
        builder, (struct series){.name = name ? name : builder_string(builder, chars_of(default_name)),
                                 .unit = builder_string(builder, chars_of(unit))});
}

static void give_previous(struct builder *builder, const struct chunked_profile *profile)
{
    if (profile->previous.count)
        builder_entry(builder, find_series(builder, 0, "samples", "ns"), profile->previous);
}

/* A sample weighs the time until the next, and the last as much as the one before. V8's deltas may be
 * negative. */
static void give_v8_sample(struct chrome_samples *samples, const struct waiting_sample *sample,
                           uint32_t stack)
{
    struct chunked_profile *profile = &samples->profiles.items[sample->profile];
    struct entry *previous = &profile->previous;
    if (__builtin_add_overflow(profile->time_ns, sample->delta_ns, &profile->time_ns))
        input_fail(samples->input, "the time deltas of a profile add up past every limit");
    builder_cover(samples->builder, profile->time_ns);
    if (samples->input->error)
        return;
    int64_t time_ns = previous->count ? MAX(profile->time_ns, previous->time_ns) : profile->time_ns;
    previous->weight = previous->count ? time_ns - previous->time_ns : MAX(sample->delta_ns, 0);
    give_previous(samples->builder, profile);
    *previous = (struct entry){time_ns, previous->weight, profile->track, stack, .count = 1};
}

static bool give_sample(void *context, const struct sort_key *key, const void *fields, struct chars text)
{
    (void)text;
    struct chrome_samples *samples = context;
    const struct waiting_sample *sample = fields;
    uint32_t stack = sample->node ? stack_of(samples, sample->node) : sample->stack;
    if (sample->profile) {
        give_v8_sample(samples, sample, stack);
    } else {
        uint32_t track =
            sample->is_listed ? chrome_threads_track_of_tid(samples->threads, sample->track) : sample->track;
        builder_real_entry(
            samples->builder,
            find_series(samples->builder, sample->series_name,
                        samples->profiles.count ? "other samples" : "samples",
                        sample->unit ? builder_string_text(samples->builder, sample->unit) : "count"),
            (struct entry){key->time_ns, .track = track, .stack = stack, .count = (uint64_t)sample->count},
            (long double)sample->whole_weight + sample->fraction);
    }
    return !samples->input->error;
}

void chrome_samples_finish(struct chrome_samples *samples)
{
    if (!samples->input->error && sorter_drain(&samples->waiting, give_sample, samples) < 0)
        input_fail(samples->input, "%s", error_message());
    array_each (profile, &samples->profiles)
        give_previous(samples->builder, profile);
    if (samples->unknown_stacks && !samples->input->is_cut)
        builder_warn(samples->builder, "the file does not define the stacks of %s sample%s",
                     spell_count(samples->unknown_stacks).text, plural(samples->unknown_stacks));
    sorter_free(&samples->waiting);
    intern_free(&samples->node_ids);
    intern_free(&samples->profile_ids);
    array_free(&samples->nodes);
    array_free(&samples->profiles);
    array_free(&samples->chain);
    array_free(&samples->key);
}
