#include "base/bytes.h"

void bytes_append(byte_array *to, const void *bytes, size_t length)
{
    if (!length)
        return;
    array_reserve(to, to->count + length);
    memcpy(to->items + to->count, bytes, length);
    to->count += length;
}

void bytes_put(byte_array *to, uint64_t value)
{
    array_reserve(to, to->count + 10);
    for (; value >= 0x80; value >>= 7)
        to->items[to->count++] = (uint8_t)(value | 0x80);
    to->items[to->count++] = (uint8_t)value;
}

void bytes_put_run(byte_array *to, const void *bytes, size_t length)
{
    bytes_put(to, length);
    bytes_append(to, bytes, length);
}

static void break_off(struct cursor *cursor)
{
    cursor->left = 0;
    cursor->broken = true;
}

uint64_t cursor_get(struct cursor *from)
{
    if (!from->left)
        return 0;
    uint64_t value = 0;
    for (unsigned shift = 0; from->left && shift < 64; shift += 7) {
        uint8_t byte = *from->at++;
        from->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    break_off(from);
    return 0;
}

uint64_t cursor_get_below(struct cursor *from, uint64_t limit)
{
    uint64_t value = cursor_get(from);
    if (value < limit)
        return value;
    break_off(from);
    return 0;
}

struct cursor cursor_get_run(struct cursor *from)
{
    uint64_t length = cursor_get(from);
    if (length > from->left)
        break_off(from);
    if (!from->left)
        return (struct cursor){.at = (const uint8_t *)""};
    struct cursor run = {.at = from->at, .left = length};
    from->at += length;
    from->left -= length;
    return run;
}
