/* The tables and heaps of ECMA-335, II.24, in an assembly or a portable PDB. Rows count from 1. */
#ifndef JUDDER_RECORD_SCRIPTS_CIL_METADATA_H
#define JUDDER_RECORD_SCRIPTS_CIL_METADATA_H

#include "record/scripts/cil/image_cursor.h"

enum metadata_table {
    TABLE_MODULE = 0x00,
    TABLE_TYPE = 0x02,
    TABLE_METHOD_POINTER = 0x05,
    TABLE_METHOD = 0x06,
    TABLE_NESTED_CLASS = 0x29,
    TABLE_DOCUMENT = 0x30,
    TABLE_METHOD_LINES = 0x31,
    METADATA_TABLES = 64,
};

enum {
    GUID_BYTES = 16
};

/* Only says where things are, so any cursor over the same image may use it. */
struct metadata {
    uint64_t strings, blobs, guids, pdb_id; /* 0: missing */
    uint8_t wide_heaps;
    struct {
        uint64_t start;
        uint32_t rows, row_bytes;
    } tables[METADATA_TABLES];
};

bool metadata_open(struct metadata *metadata, struct image *image, uint64_t root);

/* A row that the table lacks breaks the image. Columns count from 0. */
uint32_t metadata_cell(const struct metadata *metadata, struct image *image, enum metadata_table table,
                       uint32_t row, size_t column);

/* The start of a blob, whose end is put into `*end`. */
struct image_cursor metadata_blob(const struct metadata *metadata, struct image *image, uint32_t index,
                                  uint64_t *end);

/* The type that holds a method, or 0. */
uint32_t metadata_type_of(const struct metadata *metadata, struct image *image, uint32_t method);

/* Appends "Namespace.Outer.Inner.Method" and a zero. */
void metadata_name_method(const struct metadata *metadata, struct image *image, uint32_t type,
                          uint32_t method, byte_array *name);

#endif
