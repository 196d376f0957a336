/* The structures are in the data contract ExecutionManager of dotnet/runtime. */
#include "record/runtimes/dotnet/clr_code.h"

#include "record/runtimes/dotnet/clr_method.h"
#include "record/runtimes/dotnet/debug_bounds.h"

/* Offsets that all known versions share. */
enum {
    FRAGMENT_START = 8,
    FRAGMENT_END = 16,
    FRAGMENT_SECTION = 24,
    SECTION_FLAGS = 16,
    SECTION_MODULE = 32,
    SECTION_HEAP = 40,
    HEAP_MAP_BASE = 32,
    HEAP_MAP = 40,
    HEADER_METHOD = 24,
    HEADER_FUNCTION_COUNT = 32,
    HEADER_FUNCTIONS = 36,
    INFO_HEADER = 16,
    INFO_COMPOSITE = 40,
    INFO_FUNCTIONS = 80,
    INFO_FUNCTION_COUNT = 88,
};

enum {
    IS_COLLECTIBLE = 1,
    IS_CODE_HEAP = 2,
    LAST_STUB_KIND = 15,
    FUNCTION_BYTES = 12,
    MAX_FRAGMENTS = 64,
    MAX_HANDLERS = 1024,
    MAX_MAP_WORDS = 4096,
    MAX_PROBES = 256,
};

/* A tree of five levels, each for eight bits of the address. The lowest bit of a pointer is a flag. */
static uint64_t find_section(struct image *memory, uint64_t node, uint64_t address)
{
    for (int shift = 49; shift >= 17 && node; shift -= 8)
        node = image_word(memory, node + (address >> shift & 0xff) * sizeof node) & ~UINT64_C(1);
    for (size_t i = 0; node && i < MAX_FRAGMENTS; i++, node = image_word(memory, node) & ~UINT64_C(1))
        if (image_word(memory, node + FRAGMENT_START) <= address &&
            address < image_word(memory, node + FRAGMENT_END))
            return image_word(memory, node + FRAGMENT_SECTION);
    return 0;
}

/* A nibble stands for 32 bytes, and tells at which of their eight words a method starts. From .NET 10 on, a
 * word whose last nibble is over 8 holds the offset of the method that covers all of its bytes. */
static uint64_t find_method_start(struct image *memory, uint64_t heap, uint64_t address)
{
    uint64_t base = image_word(memory, heap + HEAP_MAP_BASE), map = image_word(memory, heap + HEAP_MAP);
    uint64_t offset = address - base;
    for (uint64_t back = 0; back <= MIN(offset / 256, MAX_MAP_WORDS) && !memory->is_broken; back++) {
        uint64_t index = offset / 256 - back, word = image_number(memory, map + index * 4, 4);
        if ((word & 0xf) > 8)
            return base + (word & ~UINT64_C(0xf)) + ((word & 0xf) - 9) * 4;
        for (uint64_t bucket = index * 8 + 7; word; word >>= 4, bucket--)
            if (word & 0xf && bucket * 32 + ((word & 0xf) - 1) * 4 <= offset)
                return base + bucket * 32 + ((word & 0xf) - 1) * 4;
    }
    return 0;
}

/* A sorted table of Windows' RUNTIME_FUNCTION, whose addresses count from `base`. */
struct function_table {
    uint64_t base, start, count;
};

static uint64_t function_field(struct image *memory, struct function_table table, uint64_t index,
                               size_t field)
{
    return table.base + image_number(memory, table.start + index * FUNCTION_BYTES + field * 4, 4);
}

/* Code that replaces a running method takes over its frame. Windows' unwind codes tell of that as what has
 * happened at offset 0. */
static struct frame_rule frame_at_entry(struct image *memory, uint64_t unwind_info)
{
    enum {
        PUSH,
        ALLOCATE_LARGE,
        ALLOCATE_SMALL,
        RBP = 5,
        IS_CHAINED = 4 << 3,
    };
    if (image_number(memory, unwind_info, 1) & IS_CHAINED)
        return (struct frame_rule){0};
    uint32_t depth = 0, above_rbp = 0;
    bool has_rbp = false;
    struct image_cursor codes = {memory, unwind_info + 4};
    for (uint64_t end = codes.at + 2 * image_number(memory, unwind_info + 2, 1); codes.at < end;) {
        uint32_t code = (uint32_t)image_next(&codes, 2), action = code >> 8 & 0xf, operand = code >> 12;
        uint32_t bytes = action == PUSH ? 8 : action == ALLOCATE_SMALL ? 8 * operand + 8 : 0;
        if (action == ALLOCATE_LARGE)
            bytes = (uint32_t)(operand ? image_next(&codes, 4) : 8 * image_next(&codes, 2));
        else if (action == 4 || action == 8) /* these save a register at an offset that follows */
            codes.at += 2;
        else if (action == 5 || action == 9 || action == 11)
            codes.at += 4;
        if (code & 0xff)
            continue;
        has_rbp |= action == PUSH && operand == RBP;
        above_rbp += has_rbp ? bytes : 0;
        depth += bytes;
    }
    return (struct frame_rule){.rsp = depth + 8, .saved_rbp = has_rbp ? above_rbp + 8 : 0};
}

static uint64_t find_function(struct image *memory, struct function_table table, uint64_t address,
                              struct code_piece *piece)
{
    uint64_t low = 0, high = table.count;
    while (high - low > 1) {
        uint64_t middle = (low + high) / 2;
        *(function_field(memory, table, middle, 0) <= address ? &low : &high) = middle;
    }
    piece->start = function_field(memory, table, low, 0);
    piece->end = function_field(memory, table, low, 1);
    if (piece->start <= address && address < piece->end)
        piece->at_entry = frame_at_entry(memory, function_field(memory, table, low, 2));
    else
        memory->is_broken = true;
    return low;
}

static bool find_jit_code(const struct clr_version *version, struct image *memory, uint64_t section,
                          uint64_t address, struct code_piece *piece)
{
    uint64_t start = find_method_start(memory, image_word(memory, section + SECTION_HEAP), address);
    uint64_t header = start ? image_word(memory, start - sizeof header) : 0;
    if (header <= LAST_STUB_KIND)
        return false;
    struct function_table table = {start - image_number(memory, header + HEADER_FUNCTIONS, 4),
                                   header + HEADER_FUNCTIONS,
                                   image_number(memory, header + HEADER_FUNCTION_COUNT, 4)};
    find_function(memory, table, address, piece);
    piece->method_start = start;
    piece->offsets = debug_bounds_of_jit_code(version, memory, image_word(memory, header));
    return clr_method_read(version, memory, image_word(memory, header + HEADER_METHOD), piece);
}

/* The runtime notes each precompiled method before it first runs it. The first bucket holds the count of the
 * others, each of which has four keys and four halved values. The top bit of its first tells of an overflow.
 */
static uint64_t method_at_entry(struct image *memory, uint64_t buckets, uint64_t entry)
{
    enum {
        BUCKET_BYTES = 64,
        VALUES = 32,
    };
    uint32_t count = (uint32_t)image_word(memory, buckets), seed = (uint32_t)(entry >> 2);
    for (size_t probe = 0; count > 1 && probe < MAX_PROBES; probe++) {
        uint64_t bucket = buckets + (uint64_t)(seed % count + 1) * BUCKET_BYTES;
        for (uint64_t key = bucket; key < bucket + VALUES; key += sizeof key)
            if (image_word(memory, key) == entry)
                return image_word(memory, key + VALUES) << 1;
        if (!(image_word(memory, bucket + VALUES) >> 63))
            break;
        seed += 1 + ((uint32_t)(entry >> 5) + 1) % (count - 1);
    }
    return 0;
}

static bool find_precompiled_code(const struct clr_version *version, struct image *memory, uint64_t section,
                                  uint64_t address, struct code_piece *piece)
{
    uint64_t module = image_word(memory, section + SECTION_MODULE);
    if (!module)
        return false;
    uint64_t info = image_word(memory, module + version->module_ready_to_run_info);
    info = image_word(memory, info + INFO_COMPOSITE);
    struct function_table table = {image_word(memory, section), image_word(memory, info + INFO_FUNCTIONS),
                                   image_number(memory, info + INFO_FUNCTION_COUNT, 4)};
    uint64_t last = find_function(memory, table, address, piece);
    uint64_t buckets = image_word(memory, info + version->entry_point_buckets);
    /* Exception handlers follow their method. */
    for (uint64_t back = 0; back <= MIN(last, MAX_HANDLERS) && !memory->is_broken; back++) {
        piece->method_start = function_field(memory, table, last - back, 0);
        uint64_t method = method_at_entry(memory, buckets, piece->method_start);
        if (!method)
            continue;
        piece->offsets = debug_bounds_of_precompiled_code(
            memory, table.base, image_word(memory, info + INFO_HEADER), (uint32_t)(last - back));
        return clr_method_read(version, memory, method, piece);
    }
    return false;
}

bool clr_code_find(void *self, struct image *memory, const struct code_region *region, uint64_t address,
                   struct code_piece *piece)
{
    (void)region;
    const struct script_host *host = self;
    const struct clr_layout *layout = host->layout;
    /* The debugger's table starts with the address of the map of code. */
    uint64_t section = find_section(memory, image_word(memory, host->bias + layout->dac_table), address);
    if (!section)
        return false;
    uint64_t flags = image_number(memory, section + SECTION_FLAGS, 4);
    piece->may_be_freed = flags & IS_COLLECTIBLE;
    return (flags & IS_CODE_HEAP ? find_jit_code : find_precompiled_code)(layout->version, memory, section,
                                                                          address, piece);
}
