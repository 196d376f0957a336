/* The format is in the specification PortablePdb-Metadata of dotnet/runtime. */
#include "record/scripts/cil/source_lines.h"

static bool open_pdb(struct symbol_file *symbols, const uint8_t id[GUID_BYTES])
{
    struct image image = {.file = &symbols->bytes};
    uint8_t own_id[GUID_BYTES];
    return metadata_open(&symbols->metadata, &image, 0) && symbols->metadata.pdb_id &&
           image_read(&image, symbols->metadata.pdb_id, own_id, GUID_BYTES) &&
           !memcmp(own_id, id, GUID_BYTES);
}

static void read_lines(const struct symbol_file *symbols, uint32_t method, source_lines *lines)
{
    const struct metadata *metadata = &symbols->metadata;
    struct image image = {.file = &symbols->bytes};
    struct source_line point = {.file = metadata_cell(metadata, &image, TABLE_METHOD_LINES, method, 0)};
    uint64_t end;
    struct image_cursor cursor =
        metadata_blob(metadata, &image, metadata_cell(metadata, &image, TABLE_METHOD_LINES, method, 1), &end);
    image_next_compressed(&cursor); /* the signature of the locals */
    point.file = point.file ?: image_next_compressed(&cursor);
    for (size_t record = 0; cursor.at < end && !image.is_broken && record < MAX_METHOD_LINES; record++) {
        uint32_t advance = image_next_compressed(&cursor);
        if (record && !advance) {
            point.file = image_next_compressed(&cursor);
            continue;
        }
        point.il_offset += advance;
        uint32_t height = image_next_compressed(&cursor), width = image_next_compressed(&cursor);
        if (!height && !width)
            continue;
        point.line += lines->count ? (uint32_t)image_next_signed(&cursor) : image_next_compressed(&cursor);
        image_next_compressed(&cursor); /* the column */
        array_push(lines, point);
    }
}

static void name_file(const struct symbol_file *symbols, uint32_t file, char path[PATH_MAX])
{
    const struct metadata *metadata = &symbols->metadata;
    struct image image = {.file = &symbols->bytes};
    uint64_t end, part_end;
    struct image_cursor parts =
        metadata_blob(metadata, &image, metadata_cell(metadata, &image, TABLE_DOCUMENT, file, 0), &end);
    char separator = (char)image_next(&parts, 1);
    size_t length = 0;
    for (size_t i = 0; parts.at < end && i < PATH_MAX && length + 1 < PATH_MAX; i++) {
        if (i && separator)
            path[length++] = separator;
        struct image_cursor part = metadata_blob(metadata, &image, image_next_compressed(&parts), &part_end);
        while (part.at < part_end && length + 1 < PATH_MAX)
            path[length++] = (char)image_next(&part, 1);
    }
    path[image.is_broken ? 0 : length] = '\0';
}

const struct symbol_format portable_pdb_format = {open_pdb, read_lines, name_file};
