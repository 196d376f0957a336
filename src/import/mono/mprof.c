/* Mono's logging profiler, of 2008 to 2010: its blocks, its clock and its names. */
#include "import/mono/mprof.h"

#include <inttypes.h>

enum {
    HEADER_BYTES = 10,
    LOADED_ASSEMBLY = 2,
    LOAD_FAILED = 16,
};

enum block_code {
    INTRO = 1,
    END,
    MAPPING,
    LOADED,
    UNLOADED,
    EVENTS,
    STATISTICAL,
    HEAP_DATA,
    HEAP_SUMMARY,
    DIRECTIVES,
};

uint64_t mprof_number(struct mprof *mprof)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && mprof->block.left; shift += 7) {
        uint8_t byte = mono_get_byte(&mprof->block);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            return value;
    }
    mprof->block = (struct cursor){.broken = true};
    return 0;
}

uint64_t mprof_clock(struct mprof *mprof)
{
    uint64_t counter = mprof_number(mprof);
    mprof_number(mprof);
    return counter;
}

int64_t mprof_time_ns(const struct mprof *mprof, uint64_t counter)
{
    long double ns = counter > mprof->first_counter
                         ? (long double)(counter - mprof->first_counter) * mprof->ns_per_count
                         : 0;
    return (int64_t)MIN(ns + 0.5L, TIME_LIMIT_NS);
}

struct mprof_name mprof_class(struct mprof *mprof, uint64_t id)
{
    uint32_t number = map_get(&mprof->classes, id);
    return number ? mprof->names.items[number - 1]
                  : (struct mprof_name){chars_of("(unknown class)"),
                                        .string = mono_text(&mprof->mono, "(unknown class)")};
}

uint32_t mprof_method(struct mprof *mprof, uint64_t id)
{
    uint32_t site = map_get(&mprof->methods, id);
    return site ? site
                : builder_site(mprof->mono.builder,
                               (struct site){.name = id ? mono_text(&mprof->mono, "(method %" PRIu64 ")", id)
                                                        : mono_text(&mprof->mono, "(unknown method)")});
}

static void read_mapping(struct mprof *mprof)
{
    struct builder *builder = mprof->mono.builder;
    mprof_clock(mprof);
    mprof_number(mprof);
    for (uint64_t id; (id = mprof_number(mprof));) {
        struct mprof_name name = {
            .module = map_get(&mprof->assemblies, mprof_number_if(mprof, CLASSES_HAVE_ASSEMBLY))};
        name.string = builder_string(builder, name.text = mono_get_text(&mprof->block));
        array_push(&mprof->names, name);
        map_put(&mprof->classes, id, (uint32_t)mprof->names.count);
    }
    for (uint64_t id; mprof_goes_on(mprof) && (id = mprof_number(mprof));) {
        struct mprof_name owner = mprof_class(mprof, mprof_number(mprof));
        bool is_wrapper = mprof_number_if(mprof, METHODS_HAVE_WRAPPER_FLAG);
        /* A wrapper may have the name of what it wraps, which must not be hidden with it. */
        uint32_t name = mono_text(&mprof->mono, "%s%s.%s", is_wrapper ? "(wrapper) " : "", owner.text.at,
                                  mono_get_text(&mprof->block).at);
        uint32_t site = builder_site(builder, (struct site){.name = name, .category = owner.module});
        if (is_wrapper)
            builder_hide(builder, site);
        map_put(&mprof->methods, id, site);
    }
}

static void read_load(struct mprof *mprof, enum block_code code)
{
    struct mono_profile *mono = &mprof->mono;
    uint8_t kind = mono_get_byte(&mprof->block);
    mprof_number(mprof);
    int64_t end_ns = mprof_time_ns(mprof, mprof_number(mprof));
    uint32_t track = mono_thread(mono, mprof_number(mprof))->track;
    uint64_t id = mprof_number_if(mprof, LOADS_HAVE_ID);
    struct chars name = mono_get_text(&mprof->block);
    char *message = string_format("%s %s",
                                  code == UNLOADED     ? "unloaded"
                                  : kind & LOAD_FAILED ? "failed to load"
                                                       : "loaded",
                                  name.at);
    builder_event(mono->builder, &(struct event){EVENT_MESSAGE, track, end_ns,
                                                 .text_bytes = (uint32_t)strlen(message), .text = message});
    free(message);
    uint32_t short_name = builder_string(mono->builder, chars_split(&name, ','));
    if (code == LOADED && kind & LOADED_ASSEMBLY && id && short_name)
        map_put(&mprof->assemblies, id, short_name);
}

static void read_directives(struct mprof *mprof)
{
    mprof_clock(mprof);
    for (uint64_t directive; (directive = mprof_number(mprof));)
        mprof->directives |= directive < 64 ? UINT64_C(1) << directive : 0;
}

/* Makes the next whole block the present one, and returns its code; 0 at the end. */
static unsigned next_block(struct mprof *mprof, struct chars *rest)
{
    const uint8_t *header = (const uint8_t *)rest->at;
    if (rest->length < HEADER_BYTES)
        return 0;
    size_t length = header[2] | header[3] << 8 | header[4] << 16 | (size_t)header[5] << 24;
    if (length > rest->length - HEADER_BYTES)
        return 0;
    mprof->block = (struct cursor){.at = header + HEADER_BYTES, .left = length};
    *rest = (struct chars){rest->at + HEADER_BYTES + length, rest->length - HEADER_BYTES - length};
    return header[0] || header[1] ? header[0] | (unsigned)header[1] << 8 : UINT16_MAX;
}

/* The counter's rate is not stored. It follows from the first clock and the latest. */
static void calibrate(struct mprof *mprof, struct chars rest)
{
    uint64_t first_us = 0, latest_counter = 0;
    for (unsigned code; (code = next_block(mprof, &rest));) {
        if (code == LOADED || code == UNLOADED || code > DIRECTIVES)
            continue;
        if (code == INTRO || code == END)
            mprof_number(mprof);
        if (code == INTRO) {
            mono_get_text(&mprof->block);
            mprof_number(mprof);
        }
        uint64_t counter = mprof_number(mprof), us = mprof_number(mprof);
        if (code == INTRO) {
            latest_counter = mprof->first_counter = counter;
            first_us = us;
        } else if (counter > latest_counter && us > first_us) {
            latest_counter = counter;
            mprof->ns_per_count =
                1000.0L * (long double)(us - first_us) / (long double)(counter - mprof->first_counter);
        }
    }
    builder_cover(mprof->mono.builder, 0);
    builder_cover(mprof->mono.builder, mprof_time_ns(mprof, latest_counter));
}

static bool recognises(struct chars head)
{
    return head.length >= HEADER_BYTES + 6 && !memcmp(head.at, "\1", 2) &&
           !memcmp(head.at + HEADER_BYTES, "\x81mono", 6);
}

static int read_mprof(struct input *input, struct builder *builder)
{
    struct mprof mprof = {{input, builder, .pid = NO_NUMBER}, .ns_per_count = 1};
    struct chars all = input_take_rest(input), rest = all;
    if (!recognises(all))
        return input_fail(input, "the file does not start with the intro block of version 1");
    calibrate(&mprof, all);
    unsigned code = 0;
    for (size_t offset = 0; code != END && !input->error && (code = next_block(&mprof, &rest));
         offset = all.length - rest.length) {
        input->place = offset;
        if (code == MAPPING)
            read_mapping(&mprof);
        else if (code == LOADED || code == UNLOADED)
            read_load(&mprof, code);
        else if (code == EVENTS)
            mprof_read_events(&mprof);
        else if (code == STATISTICAL)
            mprof_read_samples(&mprof);
        else if (code == DIRECTIVES)
            read_directives(&mprof);
        mprof.mono.heap_snapshots += code == HEAP_DATA || code == HEAP_SUMMARY;
        if (mprof.block.broken)
            input_fail(input, "the block with code %u ends in the middle of a field", code);
    }
    if (code != END)
        input_cut_short(input);
    mono_finish(&mprof.mono);
    struct map *maps[] = {&mprof.assemblies, &mprof.regions, &mprof.methods, &mprof.natives, &mprof.classes};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    array_free(&mprof.names);
    return input->error;
}

const struct importer mprof_importer = {"mprof", recognises, .read = read_mprof};
