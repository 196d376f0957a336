/* Each method has a program for a cut-down line machine of DWARF's. */
#include "record/scripts/cil/source_lines.h"

#define MAGIC UINT64_C(0x45e82623fd7fa614)

enum {
    VERSION = 50,
    HIDDEN_LINE = 0xfeefee,
    METHOD_TOKENS = 0x06000000,
    SOURCE_BYTES = 8,
    METHOD_BYTES = 12,
};

/* In the header. */
enum {
    AT_VERSION = 8,
    AT_ID = 16,
    AT_SOURCES = 60,
    AT_METHOD_COUNT = 68,
    AT_METHODS = 72,
    AT_LINE_BASE = 96,
    AT_LINE_RANGE = 100,
    AT_OPCODE_BASE = 104,
};

enum {
    OP_EXTENDED,
    OP_COPY,
    OP_ADVANCE_OFFSET,
    OP_ADVANCE_LINE,
    OP_SET_FILE,
    OP_ADVANCE_FAR = 8,
    EXTENDED_END = 1,
    EXTENDED_TOGGLE_HIDDEN = 0x40,
};

static uint32_t number_at(struct image *image, uint64_t at)
{
    return (uint32_t)image_number(image, at, 4);
}

static bool open_mdb(struct symbol_file *symbols, const uint8_t id[GUID_BYTES])
{
    struct image image = {.file = &symbols->bytes};
    uint8_t own_id[GUID_BYTES];
    return image_word(&image, 0) == MAGIC && number_at(&image, AT_VERSION) == VERSION &&
           image_read(&image, AT_ID, own_id, GUID_BYTES) && !memcmp(own_id, id, GUID_BYTES);
}

static uint32_t find_program(struct image *image, uint32_t token)
{
    uint64_t methods = number_at(image, AT_METHODS);
    for (uint64_t low = 0, high = number_at(image, AT_METHOD_COUNT); low < high;) {
        uint64_t middle = (low + high) / 2, entry = methods + middle * METHOD_BYTES;
        if (number_at(image, entry) == token)
            return number_at(image, entry + 8);
        if (number_at(image, entry) < token)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

static void read_lines(const struct symbol_file *symbols, uint32_t method, source_lines *lines)
{
    struct image image = {.file = &symbols->bytes};
    uint32_t line_base = number_at(&image, AT_LINE_BASE), line_range = number_at(&image, AT_LINE_RANGE) ?: 1;
    uint32_t opcode_base = number_at(&image, AT_OPCODE_BASE);
    struct image_cursor cursor = {&image, find_program(&image, METHOD_TOKENS | method)};
    struct source_line point = {.line = 1, .file = 1};
    bool is_hidden = false;
    for (size_t steps = 0; cursor.at && !image.is_broken && steps < MAX_METHOD_LINES; steps++) {
        uint32_t opcode = (uint32_t)image_next(&cursor, 1);
        if (opcode == OP_EXTENDED) {
            uint64_t length = image_next(&cursor, 1), extended = image_number(&image, cursor.at, 1);
            cursor.at += length;
            is_hidden ^= extended == EXTENDED_TOGGLE_HIDDEN;
            if (extended == EXTENDED_END)
                return;
        } else if (opcode >= opcode_base) {
            point.il_offset += (opcode - opcode_base) / line_range;
            point.line += line_base + (opcode - opcode_base) % line_range;
            opcode = OP_COPY;
        } else if (opcode == OP_ADVANCE_OFFSET) {
            point.il_offset += image_next_leb128(&cursor);
        } else if (opcode == OP_ADVANCE_LINE) {
            point.line += image_next_leb128(&cursor);
        } else if (opcode == OP_SET_FILE) {
            point.file = image_next_leb128(&cursor);
        } else if (opcode == OP_ADVANCE_FAR) {
            point.il_offset += (UINT8_MAX - opcode_base) / line_range;
        } else if (opcode != OP_COPY) {
            return;
        }
        if (opcode == OP_COPY && !is_hidden && point.line != HIDDEN_LINE)
            array_push(lines, point);
    }
}

static void name_file(const struct symbol_file *symbols, uint32_t file, char path[PATH_MAX])
{
    struct image image = {.file = &symbols->bytes};
    uint64_t entry = number_at(&image, AT_SOURCES) + (uint64_t)(file - 1) * SOURCE_BYTES;
    struct image_cursor cursor = {&image, number_at(&image, entry + 4)};
    uint32_t length = image_next_leb128(&cursor);
    path[length < PATH_MAX && image_read(&image, cursor.at, path, length) ? length : 0] = '\0';
}

const struct symbol_format mdb_format = {open_mdb, read_lines, name_file};
