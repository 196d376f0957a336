#include "record/runtimes/python/code.h"

#include "os/remote_memory.h"
#include "record/runtimes/python/lines.h"
#include "record/scripts/memory_blocks.h"

#include <fnmatch.h>
#include <xxhash.h>

enum {
    MAX_CACHED_BYTES = 32 << 20,
    MAX_INSTRUCTIONS = 8 << 20,
};

static void forget(struct python_codes *codes, struct python_code *code)
{
    free(code->name);
    free(code->file);
    array_free(&code->lines);
    array_free(&code->mentions);
    map_free(&code->places);
    ordered_map_remove(&codes->by_address, code);
}

void python_codes_free(struct python_codes *codes)
{
    ordered_map_each (struct python_code, code, &codes->by_address)
        forget(codes, code);
    ordered_map_free(&codes->by_address);
    codes->bytes = 0;
}

static bool is_standard_library(const char *file)
{
    return !fnmatch("<frozen *>", file, 0) ||
           (!fnmatch("*/lib*/python3.*/*", file, 0) && fnmatch("*-packages/*", file, 0) != 0);
}

static size_t sign_bytes(const struct python_code *code)
{
    return code->signs[0].bytes + code->signs[1].bytes + code->signs[2].bytes;
}

typedef ARRAY(struct iovec) piece_array;

static void add_signs(const struct python_code *code, piece_array *pieces)
{
    for (size_t i = 0; i < CODE_SIGNS; i++)
        array_push(pieces, (struct iovec){(void *)(uintptr_t)code->signs[i].address, code->signs[i].bytes});
}

static struct remote_extent bytecode_of(struct python_memory memory, uint64_t address, const uint8_t *head)
{
    const struct python_layout *layout = memory.layout;
    if (layout->minor < 11)
        return python_bytes(memory, word_at(head, layout->offsets.code.bytecode));
    uint64_t count = word_at(head, layout->header_bytes);
    return (struct remote_extent){address + layout->offsets.code.bytecode,
                                  count <= MAX_INSTRUCTIONS ? count * sizeof(uint16_t) : 0};
}

static bool read_code(struct python_codes *codes, struct python_memory memory, struct python_code *code)
{
    const struct python_layout *layout = memory.layout;
    __auto_type at = layout->offsets.code;
    uint8_t head[PYTHON_STRUCT_BYTES] = {0};
    size_t head_bytes = at.lines + sizeof(uint64_t);
    if (!remote_bytes(memory.tid, code->address, head, head_bytes))
        return false;
    uint64_t type = word_at(head, layout->header_bytes - sizeof type);
    if (!type || (type != codes->code_type && !python_is_code_type(memory, type)))
        return false;
    codes->code_type = type;
    code->signs[0] = (struct remote_extent){code->address + at.first_line, head_bytes - at.first_line};
    code->name = python_string(memory, word_at(head, at.full_name), &code->signs[1]);
    code->file = python_string(memory, word_at(head, at.file), &code->signs[2]);
    code->bytecode = bytecode_of(memory, code->address, head);
    if (!code->name || !code->file || !*code->name || !code->bytecode.bytes)
        return false;
    code->name_object = word_at(head, at.name);
    code->is_system = is_standard_library(code->file);
    /* From 3.13 on, a frame of this kind checks what __init__ returns. */
    code->is_hidden = !strcmp(code->name, "__init__") && !strcmp(code->file, "__init__");
    code->first_line = (uint32_t)int_at(head, at.first_line);
    memcpy(code->tuples,
           (uint64_t[]){word_at(head, at.names), word_at(head, at.local_names), word_at(head, at.constants)},
           sizeof code->tuples);
    struct remote_extent lines = python_bytes(memory, word_at(head, at.lines));
    array_reserve(&code->lines, lines.bytes);
    code->lines.count = remote_memory_read(memory.tid, lines.address, code->lines.items, lines.bytes);

    /* It may have been replaced while it was read. */
    piece_array pieces = {0};
    add_signs(code, &pieces);
    uint8_t *signs = memory_zeroed(1, sign_bytes(code));
    bool is_same =
        remote_memory_read_pieces(memory.tid, pieces.items, pieces.count, signs) == sign_bytes(code) &&
        !memcmp(signs, head + at.first_line, code->signs[0].bytes);
    code->signs_hash = XXH3_64bits(signs, sign_bytes(code));
    free(signs);
    array_free(&pieces);
    return is_same;
}

static struct python_code *load(struct python_codes *codes, struct python_memory memory, uint64_t address)
{
    struct python_code *code = ordered_map_add(&codes->by_address, 0, address, sizeof *code);
    *code = (struct python_code){++codes->serials, address, .checked_in = codes->checks};
    if (read_code(codes, memory, code)) {
        codes->bytes += sizeof *code + code->lines.count + sign_bytes(code);
        return code;
    }
    forget(codes, code);
    return NULL;
}

/* One system call serves a whole stack. */
static void forget_replaced(struct python_codes *codes, pid_t tid, const uint64_t *addresses, size_t count)
{
    ARRAY(struct python_code *) known = {0};
    piece_array pieces = {0};
    size_t total = 0;
    codes->checks++;
    for (size_t i = 0; i < count; i++) {
        struct python_code *code = ordered_map_find(&codes->by_address, 0, addresses[i]);
        if (!code || code->checked_in == codes->checks)
            continue;
        code->checked_in = codes->checks;
        array_push(&known, code);
        add_signs(code, &pieces);
        total += sign_bytes(code);
    }
    uint8_t *signs = memory_resize(NULL, total + 1, 1);
    size_t read_bytes = remote_memory_read_pieces(tid, pieces.items, pieces.count, signs), at = 0;
    array_each (code, &known) {
        size_t bytes = sign_bytes(*code);
        if (at + bytes > read_bytes || XXH3_64bits(signs + at, bytes) != (*code)->signs_hash)
            forget(codes, *code);
        at += bytes;
    }
    free(signs);
    array_free(&pieces);
    array_free(&known);
}

void python_codes_find(struct python_codes *codes, struct python_memory memory, const uint64_t *addresses,
                       size_t count, struct python_code **found)
{
    if (codes->bytes > MAX_CACHED_BYTES)
        python_codes_free(codes);
    forget_replaced(codes, memory.tid, addresses, count);
    bool is_broken = false;
    for (size_t i = 0; i < count; i++) {
        found[i] = ordered_map_find(&codes->by_address, 0, addresses[i]);
        if (!found[i] && !is_broken && codes->bytes <= (size_t)2 * MAX_CACHED_BYTES)
            found[i] = load(codes, memory, addresses[i]);
        is_broken |= !found[i];
    }
}

uint32_t python_code_place(struct python_codes *codes, struct python_code *code, unsigned minor,
                           uint64_t offset)
{
    uint32_t place = map_get(&code->places, offset);
    if (place)
        return place;
    uint32_t line = python_line_at(minor, &code->lines, code->first_line, offset) ?: code->first_line;
    place = script_places_add(codes->places,
                              (struct script_place){code->name, code->file, line, code->is_system});
    if (place)
        map_put(&code->places, offset, place);
    codes->bytes += sizeof(struct map_slot);
    return place;
}

/* Names are interned, so the same name is the same object. */
bool python_code_mentions(struct python_memory memory, struct python_code *caller,
                          const struct python_code *callee)
{
    bool is_unread = !caller->mentions.items;
    for (size_t i = 0; is_unread && i < COUNT_OF(caller->tuples); i++)
        python_add_items(memory, caller->tuples[i], &caller->mentions);
    array_each (object, &caller->mentions)
        if (*object == callee->name_object || *object == callee->address)
            return true;
    return false;
}
