#include "import/symbols/renaming.h"

#include "base/error.h"
#include "capture/codec/records.h"
#include "capture/read/definitions.h"
#include "capture/read/series_reader.h"
#include "capture/write/series_writer.h"
#include "native/modules/system_code.h"

#include <errno.h>

struct renaming {
    const struct capture *capture;
    struct writer *writer;
    struct series_writer series;
    struct intern strings, sites; /* the new ones, whose ids go on from the capture's last */
    uint32_t last_string, last_site;
    bool has_names;
};

static int collect(void *blocks, const uint8_t *bytes, size_t length)
{
    bytes_append(blocks, bytes, length);
    return 0;
}

struct renaming *renaming_new(const struct capture *capture, byte_array *blocks)
{
    struct renaming *renaming = memory_zeroed(1, sizeof *renaming);
    *renaming = (struct renaming){.capture = capture,
                                  .writer = writer_append(-1, capture->path),
                                  .last_string = (uint32_t)MAX(capture->text_of_string.count, 1) - 1,
                                  .last_site = (uint32_t)MAX(capture->sites.count, FIRST_SITE) - 1};
    /* Ids whose definitions were lost are still in use, and must not get our names. */
    if (capture->damaged_blocks) {
        renaming->last_string += LARGEST_ID_JUMP / 2;
        renaming->last_site += LARGEST_ID_JUMP / 2;
    }
    renaming->series.writer = renaming->writer;
    writer_divert(renaming->writer, collect, blocks, false);
    return renaming;
}

static uint32_t string_of(struct renaming *renaming, const char *text)
{
    uint32_t next = intern_count(&renaming->strings), number = intern_string(&renaming->strings, text);
    if (number == next)
        record_put_string(writer_copy_record(renaming->writer, BLOCK_STRINGS), renaming->last_string + number,
                          text, strlen(text));
    return number ? renaming->last_string + number : 0;
}

static struct site site_of(struct renaming *renaming, const struct source_function *function,
                           const char *module)
{
    struct site site = {.name = string_of(renaming, function->name), .line = function->line};
    site.file = string_of(renaming, function->file);
    site.category = string_of(renaming, module);
    return site;
}

static void define_site(struct renaming *renaming, uint32_t id, struct site site)
{
    record_put_site(writer_copy_record(renaming->writer, BLOCK_SITES), id, &site, NULL);
}

static uint32_t new_site(struct renaming *renaming, struct site site)
{
    uint32_t next = intern_count(&renaming->sites),
             number = intern_bytes(&renaming->sites, &site, sizeof site);
    if (number == next)
        define_site(renaming, renaming->last_site + number, site);
    return renaming->last_site + number;
}

static void rename_location(struct renaming *renaming, const char *module, struct late_source source,
                            uint64_t start, uint32_t id)
{
    const struct located_function *recorded;
    capture_location(renaming->capture, id, &recorded);
    struct symbolized found =
        symbolize(source.symbolizer, (struct module_location){start + recorded->offset, source.module});
    if (!found.is_named)
        return;
    size_t count = is_judders_own(module, found.functions->file) ? 1 : found.count;
    struct located_function *functions = memory_zeroed(count, sizeof *functions);
    for (size_t i = 0; i < count; i++) {
        const struct source_function *function = &found.functions[i];
        functions[i] = (struct located_function){
            new_site(renaming, site_of(renaming, function, module)),
            .is_system = recorded->is_system || function->is_system || is_judders_own(module, function->file),
            .always_calls =
                recorded->always_calls || (source.has_code && recorded->offset && function->always_calls)};
    }
    series_writer_name_location(&renaming->series, id, functions, count);
    free(functions);
}

void renaming_add(struct renaming *renaming, struct stripped_module *module, struct late_source source)
{
    array_each (function, &module->functions) {
        struct symbolized found =
            symbolize(source.symbolizer, (struct module_location){function->start, source.module});
        if (!found.is_named || (!*module->build_id && found.function_start != function->start))
            continue;
        /* Traced calls use the site itself. */
        define_site(renaming, function->site, site_of(renaming, found.functions, module->name));
        module->named++;
        module->with_lines += found.functions->line != 0;
        renaming->has_names = true;
        array_each (location, &function->locations)
            rename_location(renaming, module->name, source, function->start, *location);
    }
}

int renaming_finish(struct renaming *renaming)
{
    if (!renaming->has_names)
        return 0;
    if (renaming->last_string + intern_count(&renaming->strings) > ID_LIMIT ||
        renaming->last_site + intern_count(&renaming->sites) > ID_LIMIT)
        return fail(-EOVERFLOW, "%s has no room for more names", renaming->capture->path);
    series_writer_flush(&renaming->series);
    return writer_flush(renaming->writer, renaming->capture->watermark_ns);
}

void renaming_free(struct renaming *renaming)
{
    series_writer_free(&renaming->series);
    writer_free(renaming->writer);
    intern_free(&renaming->strings);
    intern_free(&renaming->sites);
    free(renaming);
}
