/* pprof's protocol buffer. Its records come in any order and refer to each other, so the tables are unpacked
 * first, and then one sample at a time. */
#include "base/map.h"
#include "import/core/importers.h"
#include "import/core/native.h"
#include "import/core/numbers.h"
#include "pprof.pb-c.h"

#include <errno.h>
#include <inttypes.h>

enum {
    FIELD_SAMPLE = 2,
    LAST_TABLE_FIELD = 6,
    WIRE_NUMBER = 0,
    WIRE_RUN = 2,
    RECORD_COUNT_LIMIT = 1 << 23,
};

struct field {
    uint64_t number;
    struct chars whole, contents;
};

struct sample_type {
    uint32_t series;
    size_t counted_by; /* the type that gives its counts, or SIZE_MAX */
    int64_t factor;
};

struct profile {
    struct input *input;
    struct builder *builder;
    Pprof__Profile *tables;
    struct map mappings, functions, locations; /* by id: the position plus 1, or the builder's location */
    struct map tracks;
    ARRAY(struct sample_type) types;
};

/* Returns 1 and takes a field off the data, 0 where the data ends first, or -1 for what is no field. */
static int take_field(struct chars *data, struct field *field)
{
    struct cursor cursor = {(const uint8_t *)data->at, data->length, false};
    uint64_t key = cursor_get(&cursor), wire = key & 7;
    bool has_value = cursor.left;
    uint64_t value = cursor_get(&cursor), length = wire == WIRE_RUN ? value : 0;
    field->number = key >> 3;
    if (!data->length || (cursor.broken && data->length < 20))
        return 0;
    if (cursor.broken || !field->number ||
        (wire != WIRE_RUN && (wire != WIRE_NUMBER || field->number <= LAST_TABLE_FIELD)))
        return -1;
    if (!has_value || length > cursor.left)
        return 0;
    field->contents = (struct chars){(const char *)cursor.at, length};
    field->whole = (struct chars){data->at, data->length - cursor.left + length};
    *data = (struct chars){data->at + field->whole.length, data->length - field->whole.length};
    return 1;
}

/* There is no signature. Text can pass for a few fields, but lacks the small bytes of their keys and ids. */
static bool recognises(struct chars head)
{
    bool is_binary = false;
    struct field field;
    for (size_t count = 0; count < 16; count++) {
        int taken = take_field(&head, &field);
        if (taken <= 0 || field.number > 15)
            return !taken && is_binary;
        for (size_t at = 0; at < field.whole.length; at++)
            is_binary |= (uint8_t)field.whole.at[at] < '\t';
    }
    return is_binary;
}

/* protobuf-c gives NULL both for bad data and for a lack of memory. */
static Pprof__Profile *unpack(struct chars data)
{
    errno = 0;
    Pprof__Profile *tables = pprof__profile__unpack(NULL, data.length, (const uint8_t *)data.at);
    return errno == ENOMEM ? memory_require(tables) : tables;
}

/* What a cut has taken is no fault. */
static void miss(struct profile *profile, const char *what, uint64_t id)
{
    if (!profile->input->is_cut)
        input_fail(profile->input, "%s %" PRIu64 " is used but not defined", what, id);
}

static struct chars text_at(struct profile *profile, int64_t position)
{
    if ((uint64_t)position >= profile->tables->n_strings) {
        if (position)
            miss(profile, "string", (uint64_t)position);
        return chars_of("");
    }
    const ProtobufCBinaryData *text = &profile->tables->strings[position];
    return text->len ? (struct chars){(const char *)text->data, text->len} : chars_of("");
}

static uint32_t string_at(struct profile *profile, int64_t position)
{
    return builder_string(profile->builder, text_at(profile, position));
}

static struct site site_of_line(struct profile *profile, const Pprof__Line *line)
{
    uint32_t number = map_get(&profile->functions, line->function);
    if (!number) {
        if (line->function)
            miss(profile, "function", line->function);
        return (struct site){0};
    }
    const Pprof__Function *function = profile->tables->functions[number - 1];
    return (struct site){string_at(profile, function->name ? function->name : function->linker_name),
                         string_at(profile, function->file), .line = (uint32_t)MAX(line->line, 0)};
}

static void define_location(struct profile *profile, const Pprof__Location *location)
{
    uint32_t mapping = map_get(&profile->mappings, location->mapping);
    struct chars module = text_at(profile, mapping ? profile->tables->mappings[mapping - 1]->file : 0);
    size_t count = MAX(location->n_lines, 1);
    struct located_function *functions = memory_zeroed(count, sizeof *functions);
    for (size_t i = 0; i < count; i++) {
        struct site site = location->n_lines ? site_of_line(profile, location->lines[i]) : (struct site){0};
        site.name = site.name ? site.name : native_address_name(profile->builder, location->address);
        functions[count - 1 - i] = native_function(profile->builder, site, module);
    }
    map_put(&profile->locations, location->id, builder_location(profile->builder, functions, count));
    free(functions);
}

/* The counts of `cpu` are in `samples`, and those of `alloc_space` in `alloc_objects` before it. */
static size_t find_counts(struct profile *profile, size_t type)
{
    Pprof__ValueType **types = profile->tables->types;
    struct chars first = text_at(profile, types[0]->name);
    if (chars_are(first, "samples") || chars_are(first, "count"))
        if (chars_are(text_at(profile, types[0]->unit), "count") &&
            chars_are(text_at(profile, types[type]->unit), "count"))
            return 0;
    for (size_t other = type + 1; other--;)
        if (chars_are(text_at(profile, types[other]->unit), "count"))
            return other;
    return SIZE_MAX;
}

static void define_types(struct profile *profile)
{
    struct builder *builder = profile->builder;
    uint32_t wanted = string_at(profile, profile->tables->default_type);
    uint32_t chosen = 0;
    for (size_t i = 0; i < profile->tables->n_types && !profile->input->error; i++) {
        const Pprof__ValueType *type = profile->tables->types[i];
        struct chars name = text_at(profile, type->name), unit = text_at(profile, type->unit);
        int64_t factor = number_time_unit_ns(unit);
        struct series series = {builder_string(builder, name),
                                builder_string(builder, factor        ? chars_of("ns")
                                                        : unit.length ? unit
                                                                      : chars_of("count")),
                                .is_timeless = true};
        uint32_t id = name.length ? builder_series(builder, series) : 0;
        /* Two types of one name must not add up. */
        for (size_t number = i + 1; id <= i && !profile->input->error; number++) {
            char *other = string_format("%.*s %zu", QUOTED(name.length ? name : chars_of("values")), number);
            series.name = builder_string(builder, chars_of(other));
            id = builder_series(builder, series);
            free(other);
        }
        array_push(&profile->types, (struct sample_type){id, find_counts(profile, i), MAX(factor, 1)});
        chosen = !chosen && wanted && series.name == wanted ? id : chosen;
    }
    builder_choose_series(builder, chosen ? chosen : (uint32_t)profile->types.count);
}

static void define_tables(struct profile *profile)
{
    const Pprof__Profile *tables = profile->tables;
    for (uint32_t i = 0; i < tables->n_mappings; i++)
        map_put(&profile->mappings, tables->mappings[i]->id, i + 1);
    for (uint32_t i = 0; i < tables->n_functions; i++)
        map_put(&profile->functions, tables->functions[i]->id, i + 1);
    for (size_t i = 0; i < tables->n_locations && !profile->input->error; i++)
        define_location(profile, tables->locations[i]);
    if (!tables->n_types && !profile->input->is_cut)
        input_fail(profile->input, "the profile has no sample types");
    define_types(profile);
    builder_cover(profile->builder, 0);
    builder_cover(profile->builder, MAX(tables->duration_ns, 0));
}

/* The format has no threads, but producers agree on a few labels. */
static uint32_t find_track(struct profile *profile, const Pprof__Sample *sample)
{
    struct track track = {.pid = NO_NUMBER, .tid = NO_NUMBER};
    for (size_t i = 0; i < sample->n_labels; i++) {
        const Pprof__Label *label = sample->labels[i];
        struct chars key = text_at(profile, label->key);
        bool is_name =
            chars_are(key, "thread") || chars_are(key, "thread_name") || chars_are(key, "thread name");
        if (is_name && label->text)
            track.name = string_at(profile, label->text);
        else if ((is_name || chars_are(key, "tid") || chars_are(key, "thread_id") ||
                  chars_are(key, "thread id")) &&
                 !number_whole(text_at(profile, label->text), &track.tid))
            track.tid = label->text ? NO_NUMBER : label->number;
    }
    uint64_t key = map_key(track.name, 0) ^ (uint64_t)track.tid;
    if (!map_get(&profile->tracks, key))
        map_put(&profile->tracks, key, builder_add_track(profile->builder, track));
    return map_get(&profile->tracks, key);
}

static void add_sample(struct profile *profile, const Pprof__Sample *sample)
{
    struct builder *builder = profile->builder;
    if (sample->n_values != profile->types.count) {
        if (!profile->input->is_cut)
            input_fail(profile->input, "the sample has %zu value%s for %zu sample types", sample->n_values,
                       plural(sample->n_values), profile->types.count);
        return;
    }
    struct entry entry = {.track = find_track(profile, sample)};
    for (size_t i = sample->n_locations; i--;) {
        uint32_t location = map_get(&profile->locations, sample->locations[i]);
        if (!location) {
            miss(profile, "location", sample->locations[i]);
            location = builder_function(builder,
                                        (struct site){.name = builder_string(builder, chars_of(LABEL_CUT))});
        }
        entry.stack = builder_stack(builder, entry.stack, location);
    }
    for (size_t i = 0; i < sample->n_values; i++) {
        const struct sample_type *type = &profile->types.items[i];
        if (sample->values[i] < 0)
            input_fail(profile->input, "a value is negative, as in a difference of two profiles; give both "
                                       "to `judder diff` instead");
        entry.count =
            type->counted_by == SIZE_MAX ? sample->values[i] > 0 : (uint64_t)sample->values[type->counted_by];
        if (entry.count || sample->values[i])
            builder_real_entry(builder, type->series, entry, (long double)sample->values[i] * type->factor);
    }
}

/* Unpacks the fields one by one: the samples to add them, or without tables the others, to find a bad one. */
static void visit_fields(struct profile *profile, struct chars file)
{
    struct input *input = profile->input;
    struct field field;
    input->style = PLACE_OFFSET;
    for (struct chars rest = file; !input->error && take_field(&rest, &field) > 0;) {
        if (profile->tables && field.number != FIELD_SAMPLE)
            continue;
        input->place = (uint64_t)(field.whole.at - file.at);
        Pprof__Profile *part = unpack(field.whole);
        if (!part)
            input_fail(input, "a record of field %" PRIu64 " is malformed", field.number);
        else if (profile->tables)
            add_sample(profile, part->samples[0]);
        pprof__profile__free_unpacked(part, NULL);
    }
}

static Pprof__Profile *read_tables(struct input *input, struct chars file)
{
    byte_array tables = {0};
    struct chars rest = file;
    struct field field;
    int taken;
    size_t count = 0;
    while ((taken = take_field(&rest, &field)) > 0 &&
           (count += field.number != FIELD_SAMPLE) < RECORD_COUNT_LIMIT)
        bytes_append(&tables, field.whole.at, field.number == FIELD_SAMPLE ? 0 : field.whole.length);
    input->place = file.length - rest.length;
    if (taken < 0)
        input_fail(input, "no field of a pprof profile starts here");
    else if (taken)
        input_fail(input, "the tables have more records than the limit of %s",
                   spell_count(RECORD_COUNT_LIMIT).text);
    Pprof__Profile *unpacked =
        input->error ? NULL : unpack((struct chars){(const char *)tables.items, tables.count});
    if (rest.length || (unpacked && !unpacked->n_strings))
        input_cut_short(input);
    array_free(&tables);
    return unpacked;
}

static int read_pprof(struct input *input, struct builder *builder)
{
    struct chars file = input_take_rest(input);
    struct profile profile = {input, builder, .tables = read_tables(input, file)};
    input->style = PLACE_NONE;
    if (profile.tables)
        define_tables(&profile);
    visit_fields(&profile, file);
    pprof__profile__free_unpacked(profile.tables, NULL);
    map_free(&profile.mappings);
    map_free(&profile.functions);
    map_free(&profile.locations);
    map_free(&profile.tracks);
    array_free(&profile.types);
    return input->error;
}

const struct importer pprof_importer = {"pprof", recognises, .read = read_pprof};
