#include "record/scripts/cil/image_cursor.h"

bool image_read(struct image *image, uint64_t at, void *into, size_t length)
{
    const byte_array *file = image->file;
    if (image->is_broken)
        return false;
    if (!file)
        image->is_broken = !memory_blocks_read(image->memory, at, into, length);
    else if (at >= file->count || length > file->count - at)
        image->is_broken = true;
    else
        memcpy(into, file->items + at, length);
    return !image->is_broken;
}

uint64_t image_number(struct image *image, uint64_t at, size_t bytes)
{
    uint64_t number = 0;
    return image_read(image, at, &number, bytes) ? number : 0;
}

void image_text(struct image *image, uint64_t at, char *into, size_t size)
{
    size_t length = 0;
    while (length + 1 < size && (into[length] = (char)image_number(image, at + length, 1)))
        length++;
    into[length] = '\0';
}

uint64_t image_next(struct image_cursor *cursor, size_t bytes)
{
    cursor->at += bytes;
    return image_number(cursor->image, cursor->at - bytes, bytes);
}

uint32_t image_next_leb128(struct image_cursor *cursor)
{
    uint32_t number = 0;
    for (unsigned shift = 0; shift < 32; shift += 7) {
        uint32_t byte = (uint32_t)image_next(cursor, 1);
        number |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return number;
}

uint32_t image_next_compressed(struct image_cursor *cursor)
{
    uint32_t first = (uint32_t)image_next(cursor, 1);
    if (first < 0x80)
        return first;
    uint32_t number = first & 0x3f;
    for (int more = first & 0x40 ? 3 : 1; more; more--)
        number = number << 8 | (uint32_t)image_next(cursor, 1);
    return number;
}

int32_t image_next_signed(struct image_cursor *cursor)
{
    uint64_t start = cursor->at;
    uint32_t rotated = image_next_compressed(cursor);
    unsigned bits = cursor->at - start == 1 ? 6 : cursor->at - start == 2 ? 13 : 28;
    return (int32_t)(rotated >> 1) - (int32_t)((rotated & 1) << bits);
}
