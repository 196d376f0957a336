/* Reads numbers from a program's memory or from a copy of a file. A read that fails gives 0. */
#ifndef JUDDER_RECORD_SCRIPTS_CIL_IMAGE_CURSOR_H
#define JUDDER_RECORD_SCRIPTS_CIL_IMAGE_CURSOR_H

#include "base/bytes.h"
#include "record/scripts/memory_blocks.h"

/* Has either `memory` or `file`. */
struct image {
    struct memory_blocks *memory;
    const byte_array *file;
    bool is_broken; /* some read has failed, or has given nonsense */
};

struct image_cursor {
    struct image *image;
    uint64_t at;
};

bool image_read(struct image *image, uint64_t at, void *into, size_t length);

/* Little-endian, of up to eight bytes. */
uint64_t image_number(struct image *image, uint64_t at, size_t bytes);

/* A text that ends with a zero. One that does not fit is cut short. */
void image_text(struct image *image, uint64_t at, char *into, size_t size);

static inline uint64_t image_word(struct image *image, uint64_t at)
{
    return image_number(image, at, sizeof(uint64_t));
}

uint64_t image_next(struct image_cursor *cursor, size_t bytes);
uint32_t image_next_leb128(struct image_cursor *cursor);

/* The compressed integers of ECMA-335, II.23.2. */
uint32_t image_next_compressed(struct image_cursor *cursor);
int32_t image_next_signed(struct image_cursor *cursor);

#endif
