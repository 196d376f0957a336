/* A builder's locations, stacks and entries. */
#include "import/core/builder_state.h"

#include <math.h>

uint32_t builder_location(struct builder *builder, const struct located_function *functions, size_t count)
{
    u32_array *codes = &builder->scratch;
    codes->count = 0;
    array_push(codes, 0); /* so that a location with nothing to show has an id too */
    for (size_t i = 0; i < count; i++)
        if (!builder_hides(builder, functions[i].site))
            array_push(codes,
                       functions[i].site << 2 | functions[i].always_calls << 1 | functions[i].is_system);
    uint32_t next = intern_count(&builder->locations);
    uint32_t id = intern_bytes(&builder->locations, codes->items, codes->count * sizeof *codes->items);
    if (id != next || !builder_is_below(builder, id, ID_LIMIT, "locations") ||
        !builder_is_below(builder, count, DEPTH_LIMIT, "inlined functions"))
        return id;
    struct located_function *shown = memory_zeroed(codes->count, sizeof *shown);
    for (size_t i = 1; i < codes->count; i++)
        shown[i] = (struct located_function){codes->items[i] >> 2, .is_system = codes->items[i] & 1,
                                             .always_calls = codes->items[i] & 2};
    series_writer_name_location(&builder->series_writer, id, shown + 1, codes->count - 1);
    builder->hidden_location = count && codes->count == 1 ? id : builder->hidden_location;
    free(shown);
    return id;
}

uint32_t builder_function(struct builder *builder, struct site site)
{
    return builder_location(builder, &(struct located_function){.site = builder_site(builder, site)}, 1);
}

uint32_t builder_stack(struct builder *builder, uint32_t parent, uint32_t location)
{
    uint32_t id = trie_find(&builder->stack_depths, parent, location);
    if (id || location == builder->hidden_location)
        return id ? id : parent;
    uint16_t depth = builder->stack_depths.items[parent];
    if (depth == DEPTH_LIMIT)
        input_fail(builder->input, "a stack is deeper than the limit of %s", spell_count(DEPTH_LIMIT).text);
    if (builder->input->error ||
        !builder_is_below(builder, builder->stack_depths.count, STACK_LIMIT, "stacks"))
        return parent;
    series_writer_add_stack(&builder->series_writer, (struct stack){parent, location});
    return trie_add(&builder->stack_depths, parent, location, depth + 1);
}

uint32_t builder_series(struct builder *builder, struct series series)
{
    uint32_t id = map_get(&builder->series_of_name, series.name);
    if (id || !builder_is_below(builder, builder->series.count + 1, SERIES_LIMIT, "series"))
        return id ? id : 1;
    bool is_whole =
        series.weights_last || series.is_heap || series.unit == builder_string(builder, chars_of("ns"));
    series.weights_last &= !series.is_timeless;
    series.decimals = 0;
    array_push(&builder->series, (struct built_series){series, .is_whole = is_whole});
    map_put(&builder->series_of_name, series.name, (uint32_t)builder->series.count);
    return (uint32_t)builder->series.count;
}

void builder_choose_series(struct builder *builder, uint32_t series)
{
    builder->chosen_series = series;
}

/* How many decimals a series needs is only known at the end, so fractions wait beside the whole weights. */
static void add_entry(struct builder *builder, uint32_t series, struct entry entry, double fraction)
{
    struct built_series *built = &builder->series.items[series - 1];
    if (!entry_ends_block(&entry)) {
        built->total += (long double)entry.weight + fraction;
        built->count += entry.count;
    }
    if (entry.weight < 0)
        input_fail(builder->input, "a weight is negative");
    if (built->total >= TIME_LIMIT_NS || built->count >= TIME_LIMIT_NS ||
        (built->is.is_heap && entry.count > UINT32_MAX))
        input_fail(builder->input, "the counts or weights of a series add up past the limit of 2^61");
    for (double scaled; fraction && built->is.decimals < DECIMALS_LIMIT; built->is.decimals++) {
        scaled = fraction * pow(10, built->is.decimals);
        if (fabs(scaled - round(scaled)) < 1e-10 * pow(10, built->is.decimals))
            break;
    }
    if (!built->is.is_timeless)
        builder_cover_span(builder, entry.time_ns, built->is.weights_last ? entry.weight : 0);
    if (entry_ends_block(&entry))
        builder_cover(builder, entry.born_ns);
    entry.track = entry.track ? entry.track : builder_thread(builder, NO_NUMBER, NO_NUMBER);
    struct record record = {RECORD_ENTRY, .subject = series, .entry = {entry, fraction}};
    builder_keep(builder, (struct sort_key){.time_ns = built->is.is_timeless ? INT64_MIN : entry.time_ns},
                 &record, sizeof record.entry, (struct chars){0});
}

void builder_entry(struct builder *builder, uint32_t series, struct entry entry)
{
    add_entry(builder, series, entry, 0);
}

void builder_real_entry(struct builder *builder, uint32_t series, struct entry entry, long double weight)
{
    long double bounded = weight >= 0 ? MIN(weight, TIME_LIMIT_NS) : -1;
    long double whole = builder->series.items[series - 1].is_whole ? roundl(bounded) : floorl(bounded);
    entry.weight = (int64_t)whole;
    add_entry(builder, series, entry,
              builder->series.items[series - 1].is_whole ? 0 : (double)(bounded - whole));
}
