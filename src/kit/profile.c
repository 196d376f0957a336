#include "kit/profile.h"

#include "base/intern.h"
#include "base/units.h"

struct function_node {
    uint32_t parent, name, depth;
};

struct profile_row {
    uint32_t node;
    bool is_blocked;
    struct stack_sum sum;
};

struct judder_profile {
    int64_t duration_ns;
    uint32_t hz;
    uint64_t samples, missed;
    struct intern names;
    ARRAY(struct function_node) nodes; /* the first is the empty stack */
    ARRAY(struct profile_row) rows;
};

static void add_entry(struct profile_builder *builder, const struct entry *entry, bool is_wait)
{
    size_t position = 2 * (size_t)entry->stack + is_wait;
    int64_t period_ns = SECOND_NS / builder->hz, since_start_ns = MAX(entry->time_ns - builder->start_ns, 0);
    array_extend(&builder->sums, position + 1);
    builder->sums.items[position].ns += entry->weight;
    /* A wait counts once for each moment at which a sample fell due during it. */
    builder->sums.items[position].samples +=
        is_wait ? (uint64_t)((since_start_ns + entry->weight) / period_ns - since_start_ns / period_ns)
                : entry->count;
}

void profile_builder_add(struct profile_builder *builder, const struct findings *findings)
{
    array_each (news, &findings->threads)
        if (news->tid == builder->left_out_tid)
            builder->left_out_thread = news->thread;
    array_each (stack, &findings->stacks)
        array_push(&builder->stacks, *stack);
    array_each (missed, &findings->missed)
        builder->missed += missed->count;
    for (int series = SERIES_SAMPLES; series <= SERIES_WAITS; series++)
        array_each (entry, &findings->entries[series])
            if (entry->track != builder->left_out_thread)
                add_entry(builder, entry, series == SERIES_WAITS);
    array_each (named, &findings->locations) {
        array_extend(&builder->locations, (size_t)named->location + 1);
        builder->locations.items[named->location] = *named;
        builder->locations.items[named->location].first_function += builder->functions.count;
    }
    array_each (function, &findings->functions)
        array_push(&builder->functions, *function);
}

static uint32_t child_node(struct judder_profile *profile, struct map *children, uint32_t parent,
                           const char *name)
{
    struct function_node node = {parent, intern_string(&profile->names, name),
                                 profile->nodes.items[parent].depth + 1};
    if (!map_get(children, map_key(parent, node.name))) {
        map_put(children, map_key(parent, node.name), (uint32_t)profile->nodes.count);
        array_push(&profile->nodes, node);
    }
    return map_get(children, map_key(parent, node.name));
}

static void add_to_row(struct judder_profile *profile, struct map *row_numbers, struct profile_row row)
{
    uint64_t key = map_key(row.node, row.is_blocked);
    if (!row.sum.samples)
        return;
    if (!map_get(row_numbers, key)) {
        array_push(&profile->rows, (struct profile_row){.node = row.node, .is_blocked = row.is_blocked});
        map_put(row_numbers, key, (uint32_t)profile->rows.count);
    }
    struct stack_sum *sum = &profile->rows.items[map_get(row_numbers, key) - 1].sum;
    sum->samples += row.sum.samples;
    sum->ns += row.sum.ns;
    profile->samples += row.sum.samples;
}

static int compare_rows(const void *first, const void *second)
{
    const struct profile_row *a = first, *b = second;
    return a->sum.samples != b->sum.samples ? COMPARE(b->sum.samples, a->sum.samples)
                                            : COMPARE(a->node, b->node);
}

struct judder_profile *profile_builder_finish(struct profile_builder *builder, int64_t end_ns)
{
    struct judder_profile *profile = memory_zeroed(1, sizeof *profile);
    *profile = (struct judder_profile){end_ns - builder->start_ns, builder->hz, .missed = builder->missed};
    struct map children = {0}, row_numbers = {0};
    u32_array node_of_stack = {0};
    array_extend(&profile->nodes, 1);
    array_extend(&node_of_stack, 1);
    array_each (stack, &builder->stacks) {
        const struct named_location *location = &builder->locations.items[stack->location];
        uint32_t node = node_of_stack.items[stack->parent];
        for (size_t i = 0; i < location->function_count; i++)
            node = child_node(profile, &children, node,
                              builder->functions.items[location->first_function + i].name);
        array_push(&node_of_stack, node);
    }
    for (size_t position = 0; position < builder->sums.count; position++)
        add_to_row(profile, &row_numbers,
                   (struct profile_row){node_of_stack.items[position / 2], position % 2,
                                        builder->sums.items[position]});
    array_sort(&profile->rows, compare_rows);
    map_free(&children);
    map_free(&row_numbers);
    array_free(&node_of_stack);
    array_free(&builder->stacks);
    array_free(&builder->sums);
    array_free(&builder->locations);
    array_free(&builder->functions);
    return profile;
}

int64_t judder_profile_duration_ns(const struct judder_profile *profile)
{
    return profile->duration_ns;
}

uint32_t judder_profile_hz(const struct judder_profile *profile)
{
    return profile->hz;
}

uint64_t judder_profile_samples(const struct judder_profile *profile)
{
    return profile->samples;
}

uint64_t judder_profile_missed_samples(const struct judder_profile *profile)
{
    return profile->missed;
}

size_t judder_profile_stack_count(const struct judder_profile *profile)
{
    return profile->rows.count;
}

static struct profile_row row_at(const struct judder_profile *profile, size_t stack)
{
    return stack < profile->rows.count ? profile->rows.items[stack] : (struct profile_row){0};
}

uint64_t judder_profile_stack_samples(const struct judder_profile *profile, size_t stack)
{
    return row_at(profile, stack).sum.samples;
}

int64_t judder_profile_stack_ns(const struct judder_profile *profile, size_t stack)
{
    return row_at(profile, stack).sum.ns;
}

uint32_t judder_profile_stack_state(const struct judder_profile *profile, size_t stack)
{
    return row_at(profile, stack).is_blocked ? JUDDER_STATE_BLOCKED : JUDDER_STATE_RUNNING;
}

size_t judder_profile_stack_depth(const struct judder_profile *profile, size_t stack)
{
    return profile->nodes.items[row_at(profile, stack).node].depth;
}

const char *judder_profile_stack_function(const struct judder_profile *profile, size_t stack, size_t level)
{
    const struct function_node *node = &profile->nodes.items[row_at(profile, stack).node];
    if (level >= node->depth)
        return NULL;
    while (node->depth > level + 1)
        node = &profile->nodes.items[node->parent];
    return intern_text(&profile->names, node->name);
}

void judder_profile_free(struct judder_profile *profile)
{
    if (!profile)
        return;
    intern_free(&profile->names);
    array_free(&profile->nodes);
    array_free(&profile->rows);
    free(profile);
}
