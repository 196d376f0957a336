/* The structures are in mono/metadata/domain-internals.h and class-internals.h. */
#include "record/runtimes/mono/mono_code.h"

#include "record/runtimes/mono/mono_aot.h"

enum {
    TABLE_CHUNK_COUNT = 8,
    TABLE_CHUNKS = 16,
    CHUNK_COUNT = 4,
    CHUNK_CODE_END = 8,
    CHUNK_ITEMS = 24,
    JIT_INFO_FLAGS = 32,
    JIT_INFO_SEQUENCE_POINTS = 48,
    MONO_METHOD_FLAGS = 32,
    IMAGE_RAW_DATA = 16,
};

enum {
    IS_ASYNC = 1 << 25, /* it has no method */
    IS_TRAMPOLINE = 1 << 28,
    WRAPPER_SHIFT = 2,
    WRAPPER_MASK = 0x1f,
    IS_DYNAMIC = 1 << 9,
    WRAPPER_DYNAMIC_METHOD = 15,
    ROW_MASK = 0xffffff,
    HAS_DEBUG_DATA = 1,
    HAS_DATA_INLINE = 2,
    NO_IL = 0xffffff,
    MAX_DOMAINS = 16,
    FIRST_TABLE_OFFSET = 128,
    LAST_TABLE_OFFSET = 512,
};

struct mono_code {
    const struct script_host *host;
    uint64_t table_offset; /* in a domain; 0 until there is one */
    aot_libraries libraries;
};

static void *open_code(const struct script_host *host)
{
    struct mono_code *code = memory_zeroed(1, sizeof *code);
    code->host = host;
    return code;
}

static void close_code(void *self)
{
    aot_libraries_free(&((struct mono_code *)self)->libraries);
    free(self);
}

/* Builds differ in where a domain has its table. It is the first that points back at the domain, and has
 * chunks. */
static uint64_t find_table_offset(struct memory_blocks *memory, uint64_t domain)
{
    for (uint64_t at = FIRST_TABLE_OFFSET; domain && at <= LAST_TABLE_OFFSET; at += sizeof at) {
        struct image image = {.memory = memory};
        uint64_t table = image_word(&image, domain + at);
        uint64_t start[2];
        if (table > UINT16_MAX && table % sizeof table == 0 &&
            remote_bytes(memory->tid, table, start, sizeof start) && start[0] == domain &&
            (uint32_t)start[1] - 1 < UINT16_MAX)
            return at;
    }
    return 0;
}

static uint64_t code_end(struct image *memory, uint64_t info)
{
    return image_word(memory, info + JIT_INFO_CODE) + image_number(memory, info + JIT_INFO_CODE_BYTES, 4);
}

static uint64_t chunk_end(struct image *memory, uint64_t chunk)
{
    return image_word(memory, chunk + CHUNK_CODE_END);
}

/* In a sorted array of pointers, the first item that ends after the address, or else the last. */
static uint64_t search(struct image *memory, uint64_t items, uint64_t count, uint64_t address,
                       uint64_t (*end_of)(struct image *, uint64_t))
{
    uint64_t low = 0, high = count ? count - 1 : 0;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (end_of(memory, image_word(memory, items + middle * sizeof items)) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return count ? image_word(memory, items + low * sizeof items) : 0;
}

static uint64_t find_in_domain(struct memory_blocks *blocks, uint64_t domain, uint64_t table_offset,
                               uint64_t address)
{
    struct image memory = {.memory = blocks};
    uint64_t table = domain ? image_word(&memory, domain + table_offset) : 0;
    if (!table || image_word(&memory, table) != domain)
        return 0;
    uint64_t chunk = search(&memory, table + TABLE_CHUNKS,
                            image_number(&memory, table + TABLE_CHUNK_COUNT, 4), address, chunk_end);
    uint64_t info = search(&memory, chunk + CHUNK_ITEMS, image_number(&memory, chunk + CHUNK_COUNT, 4),
                           address, code_end);
    /* Code that was freed leaves an entry without a method. */
    return image_word(&memory, info) && image_word(&memory, info + JIT_INFO_CODE) <= address &&
                   address < code_end(&memory, info)
               ? info
               : 0;
}

static void read_method(const struct mono_layout *layout, struct image *memory, uint64_t method,
                        struct code_piece *piece)
{
    uint64_t flags = image_number(memory, method + MONO_METHOD_FLAGS, 4);
    uint64_t wrapper = flags >> WRAPPER_SHIFT & WRAPPER_MASK;
    piece->may_be_freed |= (flags & IS_DYNAMIC) != 0;
    piece->is_glue = wrapper && wrapper != WRAPPER_DYNAMIC_METHOD;
    if (!wrapper) {
        uint64_t image =
            image_word(memory, image_word(memory, method + MONO_METHOD_CLASS) + layout->class_image);
        piece->assembly.base = image_word(memory, image + IMAGE_RAW_DATA);
        piece->method = image_number(memory, method + MONO_METHOD_TOKEN, 4) & ROW_MASK;
    }
    if (!piece->is_glue && !piece->assembly.base)
        image_text(memory, image_word(memory, method + MONO_METHOD_NAME), piece->name, sizeof piece->name);
}

/* A second table follows the JIT's, with an entry for each library. It has an image in place of a method. */
static bool find_aot_code(struct mono_code *code, struct image *memory, const struct code_region *region,
                          uint64_t root, uint64_t address, struct code_piece *piece)
{
    uint64_t info = find_in_domain(memory->memory, root, code->table_offset + sizeof info, address);
    const struct span *method = info ? aot_method_at(&code->libraries, memory, region, address) : NULL;
    if (!method)
        return false;
    piece->start = piece->method_start = region->bias + method->start;
    piece->end = region->bias + method->end;
    piece->assembly.base = image_word(memory, image_word(memory, info) + IMAGE_RAW_DATA);
    piece->method = (uint32_t)method->value;
    return true;
}

static bool find_jit_code(const struct mono_code *code, struct image *memory, uint64_t root, uint64_t address,
                          struct code_piece *piece)
{
    const struct script_host *host = code->host;
    const struct mono_layout *layout = host->layout;
    uint64_t info = find_in_domain(memory->memory, root, code->table_offset, address);
    piece->may_be_freed = !info;
    /* What follows a shorter list fails the check of a domain's table. */
    uint64_t domains = !info && layout->domains ? image_word(memory, host->bias + layout->domains) : 0;
    for (size_t id = 1; domains && !info && id < MAX_DOMAINS; id++)
        info = find_in_domain(
            memory->memory,
            image_word(&(struct image){.memory = memory->memory}, domains + id * sizeof domains),
            code->table_offset, address);
    if (!info)
        return false;
    piece->start = piece->method_start = image_word(memory, info + JIT_INFO_CODE);
    piece->end = code_end(memory, info);
    piece->is_glue = image_number(memory, info + JIT_INFO_FLAGS, 4) & (IS_TRAMPOLINE | IS_ASYNC);
    if (piece->is_glue)
        return true;
    piece->offsets = image_word(memory, info + JIT_INFO_SEQUENCE_POINTS);
    read_method(layout, memory, image_word(memory, info), piece);
    return true;
}

static bool find(void *self, struct image *memory, const struct code_region *region, uint64_t address,
                 struct code_piece *piece)
{
    struct mono_code *code = self;
    const struct mono_layout *layout = code->host->layout;
    uint64_t root = image_word(memory, code->host->bias + layout->root_domain);
    code->table_offset = code->table_offset ?: find_table_offset(memory->memory, root);
    if (!code->table_offset)
        return false;
    piece->at_entry = FRAME_AFTER_CALL;
    return region->module->kind == MODULE_ELF ? find_aot_code(code, memory, region, root, address, piece)
                                              : find_jit_code(code, memory, root, address, piece);
}

/* The format is in mono/metadata/seq-points-data.c. */
static void read_offsets(void *self, struct image *memory, const struct code_piece *piece,
                         il_offsets *offsets)
{
    (void)self;
    struct image_cursor cursor = {memory, piece->offsets};
    uint32_t header = image_next_leb128(&cursor);
    if (!(header & HAS_DATA_INLINE))
        cursor.at = image_word(memory, cursor.at);
    struct il_offset point = {0};
    uint64_t end = cursor.at + MIN(header >> 2, MAX_METHOD_LINES * 4);
    while (cursor.at < end && !memory->is_broken) {
        point.il += (uint32_t)unfold_sign(image_next_leb128(&cursor));
        point.native += (uint32_t)unfold_sign(image_next_leb128(&cursor));
        if (header & HAS_DEBUG_DATA) {
            if (image_next_leb128(&cursor) & 2)
                point.il = NO_IL;
            for (uint32_t successors = image_next_leb128(&cursor); successors && cursor.at < end;
                 successors--)
                image_next_leb128(&cursor);
        }
        if (point.il < NO_IL)
            array_push(offsets, point);
        memory->is_broken |= point.native > piece->end - piece->start;
    }
    memory->is_broken |= cursor.at != end;
}

const struct code_finder mono_code_finder = {open_code, close_code, is_aot_library, find, read_offsets};
