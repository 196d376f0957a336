#include "capture/read/series_reader.h"

#include "capture/codec/entry_coding.h"
#include "capture/codec/heap_coding.h"
#include "capture/read/definitions.h"

static void add_heap_views(struct capture *capture, uint32_t unit)
{
    static const char *const names[HEAP_VIEWS] = {NULL, "peak", "leaks", "temporary"};
    for (enum heap_view view = HEAP_PEAK; view < HEAP_VIEWS; view++)
        capture->heap_views[view] = (struct capture_series){
            .is = {intern_bytes(&capture->texts, names[view], strlen(names[view])), .unit = unit},
            .view = view};
}

static bool take_series(struct capture *capture, struct cursor *records)
{
    struct cursor fields = cursor_get_run(records);
    uint32_t id = (uint32_t)cursor_get_below(&fields, SERIES_LIMIT);
    struct series series;
    series.name = capture_text_of_string(capture, (uint32_t)cursor_get_below(&fields, ID_LIMIT));
    series.unit = capture_text_of_string(capture, (uint32_t)cursor_get_below(&fields, ID_LIMIT));
    uint64_t flags = cursor_get(&fields);
    series.is_heap = flags & 2;
    series.weights_last = flags & 1 && !series.is_heap;
    series.is_timeless = flags & 4;
    series.decimals = (uint8_t)cursor_get_below(&fields, DECIMALS_LIMIT + 1);
    if (!id || fields.broken)
        return false;
    if (series.is_heap && !capture_heap(capture))
        add_heap_views(capture, series.unit);
    array_extend(&capture->series, id);
    capture->series.items[id - 1].is = series;
    return true;
}

static bool take_location(struct capture *capture, struct cursor *records, struct cursor *offsets)
{
    uint32_t id = (uint32_t)cursor_get_below(records, ID_LIMIT);
    struct capture_location location = {capture->located_functions.count,
                                        cursor_get_below(records, records->left + 1)};
    if (id > capture->locations.count + LARGEST_ID_JUMP)
        return false;
    uint32_t offset = (uint32_t)cursor_get_below(offsets, UINT32_MAX + UINT64_C(1));
    for (size_t i = 0; i < location.count; i++) {
        uint32_t code = (uint32_t)cursor_get_below(records, 4 * ID_LIMIT);
        array_push(&capture->located_functions,
                   (struct located_function){code >> 2, code & 1, code & 2, i ? 0 : offset});
    }
    array_extend(&capture->locations, id + 1);
    capture->locations.items[id] = location;
    return true;
}

static bool take_locations(struct capture *capture, struct cursor *records)
{
    struct cursor offsets = cursor_over(&capture->contents.columns[1]);
    while (records->left && !records->broken)
        if (!take_location(capture, records, &offsets))
            return false;
    return !offsets.broken;
}

static void take_stack(struct capture *capture, struct cursor *records, uint32_t id)
{
    uint32_t distance = (uint32_t)cursor_get_below(records, id);
    array_extend(&capture->stacks, id + 1);
    capture->stacks.items[id] =
        (struct stack){distance ? id - distance : 0, (uint32_t)cursor_get_below(records, ID_LIMIT)};
}

static bool take_stacks(struct capture *capture, struct cursor *records)
{
    uint32_t id = (uint32_t)cursor_get_below(records, STACK_LIMIT);
    if (!id || id > capture->stacks.count + LARGEST_ID_JUMP)
        return false;
    for (; records->left && !records->broken && id < STACK_LIMIT; id++)
        take_stack(capture, records, id);
    return !records->left;
}

static bool take_scattered_stacks(struct capture *capture, struct cursor *records)
{
    for (uint64_t id = 0; records->left && !records->broken;) {
        id += (uint64_t)unfold_sign(cursor_get(records));
        if (!id || id >= STACK_LIMIT || id > capture->stacks.count + LARGEST_ID_JUMP)
            return false;
        take_stack(capture, records, (uint32_t)id);
    }
    return true;
}

static bool take_entry_summary(struct capture *capture, const struct block *block)
{
    if (!block->series || block->series > capture->series.count || !capture_know_track(capture, block->track))
        return false;
    struct capture_series *series = &capture->series.items[block->series - 1];
    if (series->is.is_heap != (block->type == BLOCK_HEAP) || block->total < 0 ||
        block->total > TIME_LIMIT_NS - series->total || block->count > TIME_LIMIT_NS - series->count)
        return false;
    array_push(&series->blocks, *block);
    series->count += block->count;
    series->total += block->total;
    return true;
}

bool capture_take_series_block(struct capture *capture, const struct block *block, const uint8_t *payload)
{
    if (block->type == BLOCK_ENTRIES || block->type == BLOCK_HEAP)
        return take_entry_summary(capture, block);
    if (!block_unpack(&capture->contents, payload, block->payload_bytes))
        return false;
    struct cursor records = cursor_over(&capture->contents.columns[0]);
    bool is_sound = true;
    while (is_sound && records.left && !records.broken)
        is_sound = (block->type == BLOCK_SERIES      ? take_series
                    : block->type == BLOCK_LOCATIONS ? take_locations
                    : block->type == BLOCK_STACKS    ? take_stacks
                                                     : take_scattered_stacks)(capture, &records);
    return is_sound && !records.broken;
}

const struct capture_series *capture_find_series(const struct capture *capture, const char *name)
{
    array_each (series, &capture->series)
        if (!strcmp(capture_text(capture, series->is.name), name))
            return series;
    for (enum heap_view view = HEAP_PEAK; capture_heap(capture) && view < HEAP_VIEWS; view++)
        if (!strcmp(capture_text(capture, capture->heap_views[view].is.name), name))
            return &capture->heap_views[view];
    return NULL;
}

uint64_t capture_alloc_interval(const struct capture *capture)
{
    const char *interval = capture_property(capture, PROPERTY_ALLOC_INTERVAL);
    return interval ? strtoull(interval, NULL, 10) : 0;
}

const struct capture_series *capture_heap(const struct capture *capture)
{
    array_each (series, &capture->series)
        if (series->is.is_heap)
            return series;
    return NULL;
}

bool capture_decode_entries(const struct capture *capture, const struct block *block,
                            const struct block_contents *contents, entry_array *entries)
{
    bool weights_last = capture->series.items[block->series - 1].is.weights_last;
    entries->count = 0;
    bool is_sound = block->type == BLOCK_HEAP
                        ? heap_decode(contents->columns, block, entries)
                        : entries_decode(cursor_over(&contents->columns[0]), block, weights_last, entries);
    entries->count = is_sound ? entries->count : 0;
    return is_sound;
}

void capture_load_entries(struct capture *capture, const struct block *block, entry_array *entries)
{
    entries->count = 0;
    if (capture_load(capture, block, &capture->contents) &&
        !capture_decode_entries(capture, block, &capture->contents, entries))
        capture->damaged_blocks++;
}

size_t capture_location(const struct capture *capture, uint32_t id, const struct located_function **functions)
{
    if (id >= capture->locations.count || !capture->locations.items[id].count)
        return 0;
    *functions = capture->located_functions.items + capture->locations.items[id].first_function;
    return capture->locations.items[id].count;
}

uint32_t capture_label_text(const struct capture *capture, uint32_t label)
{
    const struct located_function *functions;
    if (!capture_location(capture, label, &functions))
        return label ? capture->unknown_text : 0;
    return capture_site(capture, functions->site).name;
}
