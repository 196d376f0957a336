/* V8's CPU profiles: a tree of calls, as the list "nodes" or nested in the older "head", and the samples. */
#include "base/map.h"
#include "import/core/importers.h"
#include "import/core/json_input.h"

#include <inttypes.h>

struct node {
    int64_t id, parent_id, hits;
    bool has_parent_id, is_resolved;
    uint32_t parent; /* a position in the list, where 0 is nobody's */
    struct site site;
    uint32_t stack;
};

struct profile {
    struct input *input;
    struct builder *builder;
    struct json_input json;
    ARRAY(struct node) nodes;
    struct map positions, parents; /* by id */
    u32_array chain;
    i64_array samples, times_ns;
    bool has_deltas, is_nested, has_hits;
    long double start, end; /* in microseconds, or with "head" in seconds */
};

static bool recognises(struct chars head)
{
    return (json_head_has_key(head, "nodes") || json_head_has_key(head, "head") ||
            json_head_has_key(head, "timeDeltas")) &&
           !json_head_has_key(head, "traceEvents") && !json_head_has_key(head, "snapshot");
}

static void read_function_member(struct profile *profile, struct site *site, struct chars key)
{
    struct json_input *json = &profile->json;
    if (chars_are(key, "functionName"))
        site->name = builder_string(profile->builder, json_text(json, "functionName"));
    else if (chars_are(key, "url"))
        site->file = builder_string(profile->builder, json_text(json, "url"));
    else if (chars_are(key, "lineNumber")) /* the newer layout counts from 0 */
        site->line = (uint32_t)json_whole(json, "lineNumber") + !profile->is_nested;
    else
        json_skip(json);
}

static void read_node_member(struct profile *profile, struct node *node, struct chars key)
{
    struct json_input *json = &profile->json;
    if (chars_are(key, "id")) {
        node->id = json_whole(json, "a node's id");
        map_put(&profile->positions, (uint64_t)node->id, (uint32_t)(node - profile->nodes.items));
    } else if (chars_are(key, "parent")) {
        node->parent_id = json_whole(json, "parent");
        node->has_parent_id = true;
    } else if (chars_are(key, "hitCount")) {
        node->hits = json_whole(json, "hitCount");
        profile->has_hits = true;
    } else if (chars_are(key, "callFrame")) {
        for (json_enter(json, JSON_OBJECT, "callFrame"); json_member(json, &key);)
            read_function_member(profile, &node->site, key);
    } else {
        read_function_member(profile, &node->site, key);
    }
}

static uint32_t enter_node(struct profile *profile, uint32_t parent)
{
    json_enter(&profile->json, JSON_OBJECT, "a node");
    if (profile->nodes.count == ID_LIMIT)
        input_fail(profile->input, "there are more nodes than the limit of %s", spell_count(ID_LIMIT).text);
    array_push(&profile->nodes, (struct node){.parent = parent});
    return (uint32_t)profile->nodes.count - 1;
}

/* Reads a node with all that is nested in it. Its children are ids or whole nodes. */
static void read_node(struct profile *profile)
{
    struct json_input *json = &profile->json;
    for (uint32_t node = enter_node(profile, 0); node;) {
        struct chars key;
        bool has_member = json_member(json, &key);
        if (has_member && !chars_are(key, "children")) {
            read_node_member(profile, &profile->nodes.items[node], key);
            continue;
        }
        if (has_member)
            json_enter(json, JSON_ARRAY, "children");
        else
            node = profile->nodes.items[node].parent;
        bool has_entered = false;
        while (node && !has_entered && json_item(json))
            if ((has_entered = json_peek(json)->type == JSON_OBJECT))
                node = enter_node(profile, node);
            else
                map_put(&profile->parents, (uint64_t)json_whole(json, "a child"), node);
    }
}

static void read_numbers(struct json_input *json, const char *what, int decimals, i64_array *numbers)
{
    for (json_enter(json, JSON_ARRAY, what); json_item(json);) {
        int64_t number = json_scaled(json, decimals, what);
        if (!json_is_broken(json))
            array_push(numbers, number);
    }
}

static void read_member(struct profile *profile, struct chars key)
{
    struct json_input *json = &profile->json;
    if (chars_are(key, "nodes")) {
        for (json_enter(json, JSON_ARRAY, "nodes"); json_item(json);)
            read_node(profile);
    } else if (chars_are(key, "head")) {
        profile->is_nested = true;
        read_node(profile);
    } else if (chars_are(key, "samples")) {
        read_numbers(json, "samples", 0, &profile->samples);
    } else if (chars_are(key, "timeDeltas") || chars_are(key, "timestamps")) {
        profile->has_deltas = chars_are(key, "timeDeltas");
        profile->times_ns.count = 0;
        read_numbers(json, profile->has_deltas ? "timeDeltas" : "timestamps", 3, &profile->times_ns);
    } else if (chars_are(key, "startTime")) {
        profile->start = json_number(json, "startTime");
    } else if (chars_are(key, "endTime")) {
        profile->end = json_number(json, "endTime");
    } else {
        json_skip(json);
    }
}

static uint32_t stack_of(struct profile *profile, uint32_t position)
{
    struct builder *builder = profile->builder;
    struct node *nodes = profile->nodes.items;
    for (; position && !nodes[position].is_resolved && !profile->input->error;
         position = nodes[position].parent) {
        struct node *node = &nodes[position];
        if (!node->parent)
            node->parent = node->has_parent_id ? map_get(&profile->positions, (uint64_t)node->parent_id)
                                               : map_get(&profile->parents, (uint64_t)node->id);
        array_push(&profile->chain, position);
        if (profile->chain.count > DEPTH_LIMIT + 1)
            input_fail(profile->input, "node %" PRId64 " is its own ancestor, or deeper than the limit of %s",
                       node->id, spell_count(DEPTH_LIMIT).text);
    }
    uint32_t stack = nodes[position].stack;
    while (profile->chain.count) {
        struct node *node = &nodes[profile->chain.items[--profile->chain.count]];
        node->site.name =
            node->site.name ? node->site.name : builder_string(builder, chars_of("(anonymous)"));
        if (node->parent || node->site.name != builder_string(builder, chars_of("(root)")))
            stack = builder_stack(builder, stack, builder_function(builder, node->site));
        node->stack = stack;
        node->is_resolved = true;
    }
    return stack;
}

static uint32_t stack_of_sample(struct profile *profile, size_t sample)
{
    uint32_t position = map_get(&profile->positions, (uint64_t)profile->samples.items[sample]);
    if (!position && !profile->input->is_cut)
        input_fail(profile->input, "sample %zu is of node %" PRId64 ", which is not defined", sample,
                   profile->samples.items[sample]);
    return stack_of(profile, position);
}

static int64_t bound_ns(const struct profile *profile, long double time)
{
    return (int64_t)MAX(MIN(time * (profile->is_nested ? SECOND_NS : MICROSECOND_NS), TIME_LIMIT_NS), 0);
}

static uint32_t add_series(struct builder *builder, const char *unit, bool is_timeless)
{
    return builder_series(builder, (struct series){builder_string(builder, chars_of("samples")),
                                                   builder_string(builder, chars_of(unit)),
                                                   .is_timeless = is_timeless});
}

/* A sample weighs the time until the next, and the last as much as the one before. Deltas may be negative. */
static void add_timed_samples(struct profile *profile)
{
    struct builder *builder = profile->builder;
    int64_t *times_ns = profile->times_ns.items, now_ns = bound_ns(profile, profile->start);
    size_t count = MIN(profile->samples.count, profile->times_ns.count);
    int64_t weight = profile->has_deltas ? MAX(times_ns[0], 0) : 0;
    if (profile->has_deltas)
        builder_cover(builder, now_ns);
    if (profile->has_deltas && profile->end > profile->start)
        builder_cover(builder, bound_ns(profile, profile->end));
    for (size_t i = 0; i < count; i++) {
        if (__builtin_add_overflow(profile->has_deltas ? now_ns : 0, times_ns[i], &now_ns))
            input_fail(profile->input, "the time deltas add up past every limit");
        builder_cover(builder, times_ns[i] = i ? MAX(now_ns, times_ns[i - 1]) : now_ns);
    }
    uint32_t series = add_series(builder, "ns", false);
    for (size_t i = 0; i < count && !profile->input->error; i++) {
        weight = i + 1 < count ? times_ns[i + 1] - times_ns[i] : weight;
        builder_entry(builder, series,
                      (struct entry){times_ns[i], weight, .stack = stack_of_sample(profile, i), .count = 1});
    }
}

/* Without times there are only counts: of the samples, or failing those of each node's hits. */
static void add_counts(struct profile *profile)
{
    uint32_t series = add_series(profile->builder, "count", true);
    bool takes_hits = !profile->samples.count || (profile->input->is_cut && profile->has_hits);
    for (size_t i = 0;
         i < (takes_hits ? profile->nodes.count : profile->samples.count) && !profile->input->error; i++) {
        int64_t count = takes_hits ? profile->nodes.items[i].hits : 1;
        if (count)
            builder_entry(profile->builder, series,
                          (struct entry){.weight = count,
                                         .count = (uint64_t)MAX(count, 0),
                                         .stack = takes_hits ? stack_of(profile, (uint32_t)i)
                                                             : stack_of_sample(profile, i)});
    }
}

static int read_cpuprofile(struct input *input, struct builder *builder)
{
    struct profile profile = {input, builder, .json = {.input = input}};
    array_extend(&profile.nodes, 1);
    struct chars key;
    for (json_enter(&profile.json, JSON_OBJECT, "a profile"); json_member(&profile.json, &key);)
        read_member(&profile, key);
    json_input_close(&profile.json);
    input->style = PLACE_NONE;
    /* Timestamps may begin with that of the start. */
    if (!profile.has_deltas && profile.times_ns.count == profile.samples.count + 1) {
        builder_cover(builder, *profile.times_ns.items);
        memmove(profile.times_ns.items, profile.times_ns.items + 1,
                --profile.times_ns.count * sizeof(int64_t));
    }
    if (!input->is_cut && !profile.samples.count && !profile.has_hits)
        input_fail(input, "there are neither samples nor hit counts, so this is no CPU profile of V8");
    else if (!input->is_cut && profile.times_ns.count && profile.times_ns.count != profile.samples.count)
        input_fail(input, "there are %zu samples but %zu times", profile.samples.count,
                   profile.times_ns.count);
    else if (profile.times_ns.count)
        add_timed_samples(&profile);
    else
        add_counts(&profile);
    array_free(&profile.nodes);
    map_free(&profile.positions);
    map_free(&profile.parents);
    array_free(&profile.chain);
    array_free(&profile.samples);
    array_free(&profile.times_ns);
    return input->error;
}

const struct importer cpuprofile_importer = {"cpuprofile", recognises, .read = read_cpuprofile};
