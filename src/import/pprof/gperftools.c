/* The CPU profiles of gperftools: machine words, with names or a memory map as text before or after them. */
#include "base/map.h"
#include "import/core/importers.h"
#include "import/core/native.h"
#include "native/modules/address_space.h"
#include "native/names/symbolizer.h"

#include <inttypes.h>
#include <sys/stat.h>

#define SYMBOL_SECTION "--- symbol"

enum {
    HEADER_WORDS = 5,
    VERSION_JAVA = 1,
    MAPPING_LIMIT = 1 << 16,
};

struct layout {
    size_t word_bytes;
    bool is_big_endian;
};

struct region {
    uint64_t start, end;
    char *path;
    bool is_here, is_missed; /* the very file is on this machine; or it is not, but was needed */
};

struct profile {
    struct input *input;
    struct builder *builder;
    struct layout layout;
    bool is_symbolized, is_java;
    uint64_t period_us;
    ARRAY(uint64_t) words; /* of the records */
    struct map locations;  /* by address */
    ARRAY(struct located_function) functions;
    ARRAY(struct region) regions;
    struct module_set *modules;
    struct address_space *space;
    struct symbolizer *symbolizer;
};

static uint64_t word_at(struct layout layout, const void *words, size_t position)
{
    const uint8_t *bytes = (const uint8_t *)words + position * layout.word_bytes;
    uint64_t word = 0;
    for (size_t i = 0; i < layout.word_bytes; i++)
        word = word << 8 | bytes[layout.is_big_endian ? i : layout.word_bytes - 1 - i];
    return word;
}

/* Its words have no bytes if this is no header. */
static struct layout find_layout(struct chars head)
{
    static const struct layout layouts[] = {{8, false}, {8, true}, {4, false}, {4, true}};
    for (const struct layout *layout = layouts; layout < layouts + COUNT_OF(layouts); layout++)
        if (head.length >= 3 * layout->word_bytes && !word_at(*layout, head.at, 0) &&
            word_at(*layout, head.at, 1) == 3 && word_at(*layout, head.at, 2) <= VERSION_JAVA)
            return *layout;
    return (struct layout){0};
}

static bool recognises(struct chars head)
{
    return chars_start_with(head, SYMBOL_SECTION) || find_layout(head).word_bytes;
}

static uint32_t define_location(struct profile *profile, uint64_t address)
{
    uint32_t id = builder_location(profile->builder, profile->functions.items, profile->functions.count);
    map_put(&profile->locations, address, id);
    profile->functions.count = 0;
    return id;
}

/* Takes "0xADDRESS NAME". In Java the name ends in " (FILE:LINE)"; otherwise "--" leads to an inlined one. */
static bool take_name(struct profile *profile, struct chars line)
{
    struct builder *builder = profile->builder;
    uint64_t address;
    if (!chars_start_with(line, "0x") || !native_parse_address(chars_split(&line, ' '), &address))
        return false;
    struct site site = {0};
    struct chars module = profile->is_java ? native_take_parenthesis(&line) : (struct chars){0};
    module.length *= !native_parse_position(builder, module, &site);
    for (line = chars_trim(line); line.length;) {
        size_t end = 0;
        while (end < line.length &&
               !(chars_start_with((struct chars){line.at + end, line.length - end}, "--") &&
                 (end < 8 || memcmp(line.at + end - 8, "operator", 8) != 0)))
            end++;
        site.name = builder_string(builder, (struct chars){line.at, end});
        array_push(&profile->functions, native_function(builder, site, module));
        end = MIN(end + 2, line.length);
        line = (struct chars){line.at + end, line.length - end};
    }
    if (profile->functions.count)
        define_location(profile, address);
    return true;
}

static void read_symbols(struct profile *profile)
{
    struct input *input = profile->input;
    for (struct chars line; input_line(input, &line);) {
        if (chars_are(line = chars_trim(line), "--- profile"))
            return;
        if (chars_are(line, "--- heap") || chars_are(line, "--- growth") || chars_are(line, "--- contention"))
            input_fail(input, "of gperftools' profiles, judder reads only those of the CPU");
        else if (line.length && !strchr("-#", *line.at) && !chars_start_with(line, "binary=") &&
                 !take_name(profile, line))
            input_reject_line(input, "expected an address and its name, not '%.*s'", QUOTED(line));
    }
}

static void read_records(struct profile *profile)
{
    struct input *input = profile->input;
    struct layout layout = profile->layout;
    for (const uint8_t *words; (words = input_take(input, 2 * layout.word_bytes));) {
        uint64_t count = word_at(layout, words, 0), depth = word_at(layout, words, 1);
        if (depth > DEPTH_LIMIT)
            input_fail(input, "a stack is deeper than the limit of %s", spell_count(DEPTH_LIMIT).text);
        if (input_offset(input) > RECORD_LIMIT)
            input_fail(input, "a file of this format may hold at most 1 GiB");
        if (input->error || !(words = input_take(input, depth * layout.word_bytes)) ||
            (!count && depth == 1 && !word_at(layout, words, 0)))
            return;
        if (!count)
            continue;
        array_push(&profile->words, count);
        array_push(&profile->words, depth);
        for (size_t i = 0; i < depth; i++)
            array_push(&profile->words, word_at(layout, words, i));
    }
}

/* The profile keeps no build id or device, so the inode is all that tells the file from a namesake. */
static void take_mapping(struct profile *profile, struct chars line)
{
    char *text = string_format("%.*s", (int)line.length, line.at);
    struct mapping mapping;
    struct stat file;
    if (profile->regions.count < MAPPING_LIMIT && mapping_parse_executable(text, &mapping)) {
        bool is_here = *mapping.path == '/' && !stat(mapping.path, &file) && S_ISREG(file.st_mode) &&
                       (uint32_t)file.st_ino == (uint32_t)mapping.inode;
        array_push(&profile->regions, (struct region){mapping.start, mapping.start + mapping.length,
                                                      string_copy(mapping.path), is_here, false});
        mapping.inode = 0;
        if (is_here)
            address_space_map(profile->space, &mapping);
    }
    free(text);
}

static uint32_t find_location(struct profile *profile, uint64_t address)
{
    struct builder *builder = profile->builder;
    if (map_get(&profile->locations, address))
        return map_get(&profile->locations, address);
    struct region nowhere = {.path = ""}, *region = &nowhere;
    array_each (other, &profile->regions)
        region = other->start <= address && address < other->end ? other : region;
    struct symbolized found = {0};
    if (region->is_here)
        found = symbolize(profile->symbolizer, address_space_locate(profile->space, address));
    for (size_t i = 0; i < found.count; i++) {
        const struct source_function *function = &found.functions[i];
        struct site site = {builder_string(builder, chars_of(function->name)),
                            builder_string(builder, chars_of(function->file)),
                            builder_string(builder, chars_of(found.module_name)), function->line};
        array_push(&profile->functions,
                   (struct located_function){builder_site(builder, site), .is_system = function->is_system,
                                             .always_calls = function->always_calls});
    }
    region->is_missed |= !found.count && *region->path && *region->path != '[';
    if (!found.count)
        array_push(&profile->functions,
                   native_function(builder, (struct site){.name = native_address_name(builder, address)},
                                   chars_of(region->path)));
    return define_location(profile, address);
}

static void add_records(struct profile *profile)
{
    struct builder *builder = profile->builder;
    /* Whatever writes the symbolized form gives 1 for a period that it does not know. */
    bool has_period = profile->period_us > 1,
         has_return_addresses = !profile->is_symbolized && !profile->is_java;
    uint32_t series = builder_series(
        builder,
        (struct series){builder_string(builder, chars_of("samples")),
                        builder_string(builder, chars_of(has_period ? "ns" : "count")), .is_timeless = true});
    for (size_t at = 0; at < profile->words.count && !profile->input->error;
         at += 2 + profile->words.items[at + 1]) {
        const uint64_t *record = &profile->words.items[at];
        struct entry entry = {.count = record[0]};
        for (size_t i = record[1]; i--;)
            entry.stack = builder_stack(builder, entry.stack,
                                        find_location(profile, record[2 + i] - (i && has_return_addresses)));
        builder_real_entry(builder, series, entry,
                           entry.count * (has_period ? 1000.0L * profile->period_us : 1));
    }
}

static void warn_of_missing_files(const struct profile *profile)
{
    const char *first = NULL;
    size_t count = 0;
    array_each (region, &profile->regions) {
        first = !first && region->is_missed ? region->path : first;
        count += region->is_missed;
    }
    if (count && !profile->input->is_cut)
        builder_warn(profile->builder,
                     "%zu file%s, such as %s, %s gone or replaced, so addresses stand for names; "
                     "`google-pprof --raw` on the machine that was profiled adds them",
                     count, plural(count), first, count == 1 ? "is" : "are");
}

static void read_profile(struct profile *profile)
{
    struct input *input = profile->input;
    if ((profile->is_symbolized =
             chars_start_with(input_peek(input, strlen(SYMBOL_SECTION)), SYMBOL_SECTION)))
        read_symbols(profile);
    input->style = PLACE_OFFSET;
    input->place = input_offset(input);
    struct chars head = input_peek(input, HEADER_WORDS * sizeof(uint64_t));
    profile->layout = find_layout(head);
    if (!profile->layout.word_bytes && (!profile->is_symbolized || head.length >= 3 * sizeof(uint64_t)))
        input_fail(input, "a CPU profile of gperftools starts with the words 0, 3 and 0 or 1");
    const uint8_t *header =
        input_take(input, HEADER_WORDS * (profile->layout.word_bytes ? profile->layout.word_bytes : 8));
    if (!header)
        return;
    profile->is_java = word_at(profile->layout, header, 2) == VERSION_JAVA;
    profile->period_us = word_at(profile->layout, header, 3);
    read_records(profile);
    for (struct chars line; !input->is_cut && input_line(input, &line);)
        if (input->is_last_line && line.length && line.at[line.length - 1] != ')')
            input_cut_short(input);
        else if (!profile->is_java || !take_name(profile, chars_trim(line)))
            take_mapping(profile, chars_trim(line));
    input->style = PLACE_NONE;
    add_records(profile);
    warn_of_missing_files(profile);
}

static int read_gperftools(struct input *input, struct builder *builder)
{
    struct profile profile = {input, builder, .modules = module_set_new()};
    profile.space = address_space_new(profile.modules, 0);
    profile.symbolizer = symbolizer_new(profile.modules, NULL);
    read_profile(&profile);
    symbolizer_free(profile.symbolizer);
    address_space_free(profile.space);
    module_set_free(profile.modules);
    array_each (region, &profile.regions)
        free(region->path);
    array_free(&profile.regions);
    array_free(&profile.functions);
    array_free(&profile.words);
    map_free(&profile.locations);
    return input->error;
}

const struct importer gperftools_importer = {"gperftools", recognises, .read = read_gperftools};
