#include "record/scripts/cil/metadata.h"

enum {
    SIGNATURE = 0x424a5342, /* "BSJB" */
    MAX_STREAMS = 16,
    MAX_NESTING = 8,
    MAX_NAME_BYTES = 512,
    HAS_EXTRA_WORD = 0x40,
    TYPE_NAME = 1,
    TYPE_NAMESPACE = 2,
    TYPE_FIRST_METHOD = 5,
    METHOD_NAME = 3,
};

/* A column is a number of 2 or 4 bytes, an index into the heap of strings, GUIDs or blobs, or a row of one of
 * the tables that its letter stands for below. */
static const char *const columns[METADATA_TABLES] = {
    [0x00] = "2sggg",     [0x01] = "Rss",    [0x02] = "4ssDFM",    [0x03] = "F",    [0x04] = "2sb",
    [0x05] = "M",         [0x06] = "422sbP", [0x07] = "P",         [0x08] = "22s",  [0x09] = "TD",
    [0x0a] = "Nsb",       [0x0b] = "2Cb",    [0x0c] = "AKb",       [0x0d] = "Hb",   [0x0e] = "2Sb",
    [0x0f] = "24T",       [0x10] = "4F",     [0x11] = "b",         [0x12] = "TE",   [0x13] = "E",
    [0x14] = "2sD",       [0x15] = "TY",     [0x16] = "Y",         [0x17] = "2sb",  [0x18] = "2MV",
    [0x19] = "TOO",       [0x1a] = "s",      [0x1b] = "b",         [0x1c] = "2WsU", [0x1d] = "4F",
    [0x1e] = "44",        [0x1f] = "4",      [0x20] = "422224bss", [0x21] = "4",    [0x22] = "444",
    [0x23] = "22224bssb", [0x24] = "4B",     [0x25] = "444B",      [0x26] = "4sb",  [0x27] = "44ssI",
    [0x28] = "44sI",      [0x29] = "TT",     [0x30] = "bgbg",      [0x31] = "Lb",
};

#define IN(table) (UINT64_C(1) << (table))

/* Where there are several tables, the low bits of a cell tell which. */
static const struct {
    uint64_t tables;
    unsigned tag_bits;
} references[] = {
    ['A' - 'A'] = {IN(0x00) | IN(0x01) | IN(0x02) | IN(0x04) | IN(0x06) | IN(0x08) | IN(0x09) | IN(0x0a) |
                       IN(0x0e) | IN(0x11) | IN(0x14) | IN(0x17) | IN(0x1a) | IN(0x1b) | IN(0x20) | IN(0x23) |
                       IN(0x26) | IN(0x27) | IN(0x28) | IN(0x2a) | IN(0x2b) | IN(0x2c),
                   5},
    ['B' - 'A'] = {IN(0x23), 0},
    ['C' - 'A'] = {IN(0x04) | IN(0x08) | IN(0x17), 2},
    ['D' - 'A'] = {IN(0x01) | IN(0x02) | IN(0x1b), 2},
    ['E' - 'A'] = {IN(0x14), 0},
    ['F' - 'A'] = {IN(0x04), 0},
    ['H' - 'A'] = {IN(0x04) | IN(0x08), 1},
    ['I' - 'A'] = {IN(0x23) | IN(0x26) | IN(0x27), 2},
    ['K' - 'A'] = {IN(0x06) | IN(0x0a), 3},
    ['L' - 'A'] = {IN(0x30), 0},
    ['M' - 'A'] = {IN(0x06), 0},
    ['N' - 'A'] = {IN(0x01) | IN(0x02) | IN(0x06) | IN(0x1a) | IN(0x1b), 3},
    ['O' - 'A'] = {IN(0x06) | IN(0x0a), 1},
    ['P' - 'A'] = {IN(0x08), 0},
    ['R' - 'A'] = {IN(0x00) | IN(0x01) | IN(0x1a) | IN(0x23), 2},
    ['S' - 'A'] = {IN(0x02) | IN(0x06) | IN(0x20), 2},
    ['T' - 'A'] = {IN(0x02), 0},
    ['U' - 'A'] = {IN(0x1a), 0},
    ['V' - 'A'] = {IN(0x14) | IN(0x17), 1},
    ['W' - 'A'] = {IN(0x04) | IN(0x06), 1},
    ['Y' - 'A'] = {IN(0x17), 0},
};

static size_t column_bytes(const struct metadata *metadata, char column)
{
    if (column == '2' || column == '4')
        return (size_t)(column - '0');
    if (column >= 'a')
        return metadata->wide_heaps & (column == 's' ? 1 : column == 'g' ? 2 : 4) ? 4 : 2;
    for (uint64_t tables = references[column - 'A'].tables; tables; tables &= tables - 1)
        if (metadata->tables[__builtin_ctzll(tables)].rows >> (16 - references[column - 'A'].tag_bits))
            return 4;
    return 2;
}

static void open_tables(struct metadata *metadata, struct image *image, uint64_t stream)
{
    metadata->wide_heaps = (uint8_t)image_number(image, stream + 6, 1);
    uint64_t present = image_word(image, stream + 8);
    struct image_cursor cursor = {image, stream + 24};
    for (size_t table = 0; table < METADATA_TABLES; table++)
        metadata->tables[table].rows = present & IN(table) ? (uint32_t)image_next(&cursor, 4) : 0;
    uint64_t start = cursor.at + (metadata->wide_heaps & HAS_EXTRA_WORD ? 4 : 0);
    /* No table that is read here follows one whose columns are not listed. */
    for (size_t table = 0; table < METADATA_TABLES; table++) {
        for (const char *column = columns[table]; column && *column; column++)
            metadata->tables[table].row_bytes += column_bytes(metadata, *column);
        metadata->tables[table].start = start;
        start += (uint64_t)metadata->tables[table].rows * metadata->tables[table].row_bytes;
    }
}

bool metadata_open(struct metadata *metadata, struct image *image, uint64_t root)
{
    *metadata = (struct metadata){0};
    if (image_number(image, root, 4) != SIGNATURE)
        return false;
    struct image_cursor cursor = {image, root + 16 + image_number(image, root + 12, 4) + 2};
    uint64_t tables = 0, count = image_next(&cursor, 2);
    for (size_t i = 0; i < MIN(count, MAX_STREAMS); i++) {
        uint64_t start = root + image_number(image, cursor.at, 4);
        char name[32];
        image_text(image, cursor.at + 8, name, sizeof name);
        cursor.at += 8 + roundup(strlen(name) + 1, 4);
        if (!strcmp(name, "#~") || !strcmp(name, "#-"))
            tables = start;
        else if (!strcmp(name, "#Strings"))
            metadata->strings = start;
        else if (!strcmp(name, "#Blob"))
            metadata->blobs = start;
        else if (!strcmp(name, "#GUID"))
            metadata->guids = start;
        else if (!strcmp(name, "#Pdb"))
            metadata->pdb_id = start;
    }
    if (tables)
        open_tables(metadata, image, tables);
    /* With that table, a type's methods are not side by side. */
    return tables && !image->is_broken && !metadata->tables[TABLE_METHOD_POINTER].rows;
}

uint32_t metadata_cell(const struct metadata *metadata, struct image *image, enum metadata_table table,
                       uint32_t row, size_t column)
{
    image->is_broken |= !row || row > metadata->tables[table].rows;
    uint64_t at = metadata->tables[table].start + (uint64_t)(row - 1) * metadata->tables[table].row_bytes;
    for (size_t before = 0; before < column; before++)
        at += column_bytes(metadata, columns[table][before]);
    return (uint32_t)image_number(image, at, column_bytes(metadata, columns[table][column]));
}

struct image_cursor metadata_blob(const struct metadata *metadata, struct image *image, uint32_t index,
                                  uint64_t *end)
{
    struct image_cursor cursor = {image, metadata->blobs + index};
    uint32_t length = image_next_compressed(&cursor);
    *end = cursor.at + length;
    return cursor;
}

/* In a table that is sorted by the column, the last row whose cell is at most `value`, or 0. */
static uint32_t last_row_up_to(const struct metadata *metadata, struct image *image,
                               enum metadata_table table, size_t column, uint32_t value)
{
    uint32_t low = 0, high = metadata->tables[table].rows;
    while (low < high) {
        uint32_t middle = high - (high - low) / 2;
        if (metadata_cell(metadata, image, table, middle, column) <= value)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

uint32_t metadata_type_of(const struct metadata *metadata, struct image *image, uint32_t method)
{
    return last_row_up_to(metadata, image, TABLE_TYPE, TYPE_FIRST_METHOD, method);
}

static uint32_t outer_type(const struct metadata *metadata, struct image *image, uint32_t type)
{
    uint32_t row = last_row_up_to(metadata, image, TABLE_NESTED_CLASS, 0, type);
    return row && metadata_cell(metadata, image, TABLE_NESTED_CLASS, row, 0) == type
               ? metadata_cell(metadata, image, TABLE_NESTED_CLASS, row, 1)
               : 0;
}

static void append_part(const struct metadata *metadata, struct image *image, enum metadata_table table,
                        uint32_t row, size_t column, byte_array *name)
{
    char part[MAX_NAME_BYTES];
    image_text(image, metadata->strings + metadata_cell(metadata, image, table, row, column), part,
               sizeof part);
    if (name->count && *part)
        array_push(name, '.');
    bytes_append(name, part, strlen(part));
}

void metadata_name_method(const struct metadata *metadata, struct image *image, uint32_t type,
                          uint32_t method, byte_array *name)
{
    uint32_t types[MAX_NESTING] = {type};
    size_t depth = 1;
    while (depth < MAX_NESTING && (types[depth] = outer_type(metadata, image, types[depth - 1])))
        depth++;
    append_part(metadata, image, TABLE_TYPE, types[depth - 1], TYPE_NAMESPACE, name);
    while (depth--)
        append_part(metadata, image, TABLE_TYPE, types[depth], TYPE_NAME, name);
    append_part(metadata, image, TABLE_METHOD, method, METHOD_NAME, name);
    array_push(name, '\0');
}
