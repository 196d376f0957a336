/* The structures are in the data contracts RuntimeTypeSystem and Loader of dotnet/runtime. */
#include "record/runtimes/dotnet/clr_method.h"

/* Offsets that all known versions share. */
enum {
    METHOD_CHUNK_INDEX = 2,
    METHOD_FLAGS = 6,
    CHUNK_TOKEN_RANGE = 18,
    CHUNK_BYTES = 24,
    TYPE_FLAGS = 8,
    TYPE_VIRTUAL_COUNT = 12,
    TYPE_MODULE = 24,
    TYPE_CANONICAL = 40,
    TYPE_SLOTS = 48,
    ASSEMBLY_IMAGE = 8,
    LAYOUT_BASE = 8,
    LAYOUT_FLAGS = 20,
};

enum {
    KIND_MASK = 7,
    KIND_DYNAMIC = 7,
    TOKEN_PART_BITS = 12,
    TOKEN_PART_MASK = (1 << TOKEN_PART_BITS) - 1,
    HAS_MODULE_OVERRIDE = 0x10,
    IS_MAPPED = 1,
};

/* In .NET 8, each flag below the override's stands for a slot before it. All but two of the slots follow the
 * pointers to the virtual methods, of which there is one for every eight. */
static uint64_t defining_module(struct image *memory, uint64_t type)
{
    uint64_t canonical = image_word(memory, type + TYPE_CANONICAL);
    if (canonical & 3)
        type = canonical & ~UINT64_C(3);
    uint64_t flags = image_number(memory, type + TYPE_FLAGS, 2);
    if (!(flags & HAS_MODULE_OVERRIDE))
        return image_word(memory, type + TYPE_MODULE);
    uint64_t slot = (uint64_t)__builtin_popcountll(flags & (HAS_MODULE_OVERRIDE - 1));
    if (slot >= 2)
        slot += howmany(image_number(memory, type + TYPE_VIRTUAL_COUNT, 2), 8);
    return image_word(memory, type + TYPE_SLOTS + slot * sizeof slot);
}

static struct assembly_place place_of(const struct clr_version *version, struct image *memory,
                                      uint64_t module)
{
    uint64_t image =
        image_word(memory, image_word(memory, module + version->module_pe_assembly) + ASSEMBLY_IMAGE);
    if (!image) /* it was emitted at run time */
        return (struct assembly_place){0};
    uint64_t layout = image_word(memory, image + version->pe_image_loaded_layout);
    return (struct assembly_place){image_word(memory, layout + LAYOUT_BASE),
                                   image_number(memory, layout + LAYOUT_FLAGS, 4) & IS_MAPPED};
}

bool clr_method_read(const struct clr_version *version, struct image *memory, uint64_t method,
                     struct code_piece *piece)
{
    if ((image_number(memory, method + METHOD_FLAGS, 2) & KIND_MASK) == KIND_DYNAMIC) {
        image_text(memory, image_word(memory, method + version->dynamic_method_name), piece->name,
                   sizeof piece->name);
        piece->is_glue = !strncmp(piece->name, "IL_STUB", strlen("IL_STUB"));
        piece->may_be_freed |= !piece->is_glue;
        return true;
    }
    uint64_t chunk =
        method - image_number(memory, method + METHOD_CHUNK_INDEX, 1) * sizeof method - CHUNK_BYTES;
    piece->method =
        (uint32_t)((image_number(memory, chunk + CHUNK_TOKEN_RANGE, 2) & TOKEN_PART_MASK) << TOKEN_PART_BITS |
                   (image_number(memory, method, 2) & TOKEN_PART_MASK));
    uint64_t type = image_word(memory, chunk);
    uint32_t flags = (uint32_t)image_number(memory, type + TYPE_FLAGS, 4);
    if (version->has_module_override) {
        piece->type = flags >> 16 == UINT16_MAX ? 0 : flags >> 16;
        piece->assembly = place_of(version, memory, defining_module(memory, type));
    } else {
        piece->type = flags >> 8;
        piece->assembly = place_of(version, memory, image_word(memory, type + TYPE_MODULE));
    }
    return true;
}
