#include "target/jvm_agent/code_cache.h"

#include "target/jvm_agent/layout.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

enum {
    FREE_SEGMENT = 0xff,
    MARGIN_BYTES = 16,
};

static struct {
    uintptr_t heaps, length, items, memory, segment_map, segment_shift, low, high, is_used, name, frame_size,
        framed;
} at;
static uintptr_t code_begin_at, code_offset_at; /* JDK 23 replaced the first with the second */
static struct link_map *libjvm;
static bool is_known;

void code_cache_start(void *library)
{
    at =
        (__typeof__(at)){layout_field(library, "CodeCache", "_heaps"),
                         layout_field_of_either(library, "GrowableArrayBase", "GenericGrowableArray", "_len"),
                         layout_field(library, "GrowableArray<int>", "_data"),
                         layout_field(library, "CodeHeap", "_memory"),
                         layout_field(library, "CodeHeap", "_segmap"),
                         layout_field(library, "CodeHeap", "_log2_segment_size"),
                         layout_field(library, "VirtualSpace", "_low"),
                         layout_field(library, "VirtualSpace", "_high"),
                         layout_field(library, "HeapBlock::Header", "_used"),
                         layout_field(library, "CodeBlob", "_name"),
                         layout_field(library, "CodeBlob", "_frame_size"),
                         layout_field(library, "CodeBlob", "_frame_complete_offset")};
    code_begin_at = layout_field(library, "CodeBlob", "_code_begin");
    code_offset_at = layout_field(library, "CodeBlob", "_code_offset");
    is_known = !dlinfo(library, RTLD_DI_LINKMAP, &libjvm) &&
               !memmem(&at, sizeof at, &(uintptr_t){NO_FIELD}, sizeof(uintptr_t)) &&
               code_begin_at != code_offset_at;
}

/* A heap has a byte for each of its segments, which tells how far to go back towards the start of the block.
 */
static uintptr_t blob_in(uintptr_t heap, uintptr_t address)
{
    uintptr_t low = FIELD(uintptr_t, heap + at.memory + at.low);
    if (address < low + MARGIN_BYTES ||
        address >= FIELD(uintptr_t, heap + at.memory + at.high) - MARGIN_BYTES)
        return 0;
    int shift = FIELD(int, heap + at.segment_shift);
    uintptr_t map = FIELD(uintptr_t, heap + at.segment_map + at.low), segment = (address - low) >> shift;
    if (map + segment >= FIELD(uintptr_t, heap + at.segment_map + at.high))
        return 0; /* the heap is growing, and its map has yet to follow */
    for (uint8_t back; (back = FIELD(uint8_t, map + segment)); segment -= back)
        if (back == FREE_SEGMENT || back > segment)
            return 0;
    uintptr_t used_at = low + (segment << shift) + at.is_used;
    return FIELD(uint8_t, used_at) ? used_at / 8 * 8 + 8 : 0;
}

static enum code_kind kind_named(const char *name)
{
    /* Those of continuations rearrange the stack. */
    if (strstr(name, "StubRoutines") && !strstr(name, "continuation"))
        return CODE_INTRINSIC;
    return strstr(name, "nmethod")          ? CODE_METHOD
           : !strcmp(name, "Interpreter")   ? CODE_INTERPRETER
           : !strcmp(name, "vtable chunks") ? CODE_DISPATCH
                                            : CODE_STUB;
}

struct code code_at(uintptr_t address)
{
    uintptr_t heaps = is_known ? FIELD(uintptr_t, at.heaps) : 0, blob = 0;
    for (int i = 0; heaps && !blob && i < FIELD(int, heaps + at.length); i++)
        blob = blob_in(FIELD(uintptr_t *, heaps + at.items)[i], address);
    const char *name = blob ? FIELD(const char *, blob + at.name) : NULL;

    /* Should the block be changing hands after all, this is no constant of the library. */
    if (!name || (uintptr_t)name < libjvm->l_addr || name >= (const char *)libjvm->l_ld)
        return (struct code){.kind = CODE_NONE};
    uintptr_t start = code_begin_at != NO_FIELD ? FIELD(uintptr_t, blob + code_begin_at)
                                                : blob + (uintptr_t)FIELD(int, blob + code_offset_at);
    /* The offset has 16 bits in newer versions, and needs no more in older ones. */
    int framed = FIELD(int16_t, blob + at.framed), words = FIELD(int, blob + at.frame_size);
    return (struct code){kind_named(name), start, start + (uintptr_t)(framed > 0 ? framed : 0),
                         words > 0 ? (uintptr_t)words * sizeof(uintptr_t) : 0};
}
