#include "record/runtimes/go/layout.h"

#include "native/x86/x86_decode.h"

/* The descriptors' own layout is that of StructType and StructField in Go's internal/abi. */
struct struct_type {
    uint64_t bytes, pointer_bytes;
    uint32_t hash;
    uint8_t flags, alignment, field_alignment, kind;
    uint64_t unused[4];
    uint64_t fields, field_count, field_capacity;
};

struct field {
    uint64_t name, type, offset;
};

enum {
    KIND_MASK = 31,
    KIND_STRUCT = 25,
    MAX_FIELDS = 200,
    /* The linker puts the descriptors first in their segment, and the smaller ones first among them. */
    MAX_SEARCHED_BYTES = 32 << 20,
};

struct wanted_field {
    const char *name;
    uint32_t *offset;
};

struct wanted_struct {
    const char *first_field;
    uint32_t *bytes;
    struct wanted_field fields[12]; /* they end with one without a name */
};

/* The module was readable a moment ago, and the search would take far longer if it asked each time. */
static const void *object_at(const struct module *module, uint64_t address, size_t bytes, size_t alignment)
{
    const struct module_segment *segment = module_segment_at(module, address);
    uint64_t offset = segment ? address - segment->address : 0;
    return segment && offset + bytes <= segment->file_bytes &&
                   (segment->file_offset + offset) % alignment == 0
               ? module->image + segment->file_offset + offset
               : NULL;
}

/* A name is a byte of flags, its length and its letters. */
static bool is_named(const struct module *module, const struct field *field, const char *name)
{
    size_t length = strlen(name);
    const uint8_t *bytes = object_at(module, field->name, 2 + length, 1);
    return bytes && bytes[1] == length && !memcmp(bytes + 2, name, length);
}

static const struct field *fields_of(const struct module *module, const struct struct_type *type)
{
    return (type->kind & KIND_MASK) == KIND_STRUCT && type->field_count - 1 < MAX_FIELDS &&
                   type->field_count == type->field_capacity
               ? object_at(module, type->fields, type->field_count * sizeof(struct field), sizeof(uint64_t))
               : NULL;
}

static void take_if_wanted(const struct module *module, const struct struct_type *type,
                           const struct field *fields, const struct wanted_struct *wanted)
{
    if (*wanted->bytes || !is_named(module, fields, wanted->first_field))
        return;
    /* Go 1.18 kept a flag in the lowest bit, which puts the last field beyond the end. */
    const struct field *end = fields + type->field_count;
    unsigned shift = end[-1].offset > type->bytes;
    uint32_t bytes = 0;
    for (const struct wanted_field *sought = wanted->fields; sought->name; sought++) {
        const struct field *field = fields;
        while (field < end && !is_named(module, field, sought->name))
            field++;
        if (field == end || field->offset >> shift > MAX_GO_STRUCT_BYTES - 4 * sizeof(uint64_t))
            return;
        *sought->offset = (uint32_t)(field->offset >> shift);
        bytes = MAX(bytes, *sought->offset + (uint32_t)sizeof(uint64_t));
    }
    *wanted->bytes = bytes;
}

#define FIELD(type, name)         \
    {                             \
#name, &layout->type.name \
    }

static void find_structs(const struct module *module, struct go_layout *layout)
{
    const struct wanted_struct all[] = {
        {"stack",
         &layout->g.bytes,
         {FIELD(g, stack), FIELD(g, m), FIELD(g, sched), FIELD(g, syscallsp), FIELD(g, syscallpc),
          FIELD(g, atomicstatus), FIELD(g, goid), FIELD(g, trackingSeq), FIELD(g, startpc),
          FIELD(g, waiting)}},
        {"sp", &layout->gobuf.bytes, {FIELD(gobuf, sp), FIELD(gobuf, pc), {"ctxt", &(uint32_t){0}}}},
        {"g0", &layout->m.bytes, {FIELD(m, procid), FIELD(m, curg), FIELD(m, vdsoSP), FIELD(m, vdsoPC)}},
        {"g",
         &layout->sudog.bytes,
         {FIELD(sudog, g), FIELD(sudog, elem), FIELD(sudog, c), FIELD(sudog, waitlink)}},
        {"qcount", &layout->hchan.bytes, {FIELD(hchan, elemtype)}},
        /* Go 1.20 put a field without a name before the others. */
        {"link", &layout->pollDesc.bytes, {FIELD(pollDesc, fd), FIELD(pollDesc, rg), FIELD(pollDesc, wg)}},
        {"_", &layout->pollDesc.bytes, {FIELD(pollDesc, fd), FIELD(pollDesc, rg), FIELD(pollDesc, wg)}},
    };
    /* Only older linkers put constants among the code. */
    for (int is_code = 0; is_code < 2 && !layout->g.bytes; is_code++) {
        array_each (segment, &module->segments) {
            uint64_t end = segment->executable != is_code ? 0
                           : is_code                      ? segment->file_bytes
                                                          : MIN(segment->file_bytes, MAX_SEARCHED_BYTES);
            size_t found = 0;
            for (uint64_t at = -segment->file_offset % sizeof at;
                 found < COUNT_OF(all) && at + sizeof(struct struct_type) <= end; at += sizeof at) {
                const struct struct_type *type = (const void *)(module->image + segment->file_offset + at);
                const struct field *fields = fields_of(module, type);
                for (size_t i = found = 0; fields && i < COUNT_OF(all); i++) {
                    take_if_wanted(module, type, fields, &all[i]);
                    found += *all[i].bytes != 0;
                }
            }
        }
    }
}

/* The variables that a function reads first, in their order. */
static bool find_reads(const struct module *module, const char *name, uint64_t *addresses, size_t count)
{
    struct go_function function;
    if (!go_function_named(module, name, &function))
        return false;
    size_t length, found = 0;
    const uint8_t *code = module_bytes_at(module, function.start, &length);
    length = MIN(length, function.end - function.start);
    for (size_t at = 0, bytes = 1; bytes && at < length && found < count; at += bytes) {
        bytes = x86_decode(code + at, length - at, function.start + at).length;
        struct x86_reference used = x86_decode_reference(code + at, length - at);
        uint64_t address = function.start + at + bytes + (uint64_t)used.displacement;
        const struct module_segment *home = module_segment_at(module, address);
        if (bytes && used.base == X86_FROM_RIP && used.bytes && !used.is_written && home && home->writable)
            addresses[found++] = address;
    }
    return found == count;
}

bool go_layout_read(const struct module *module, struct go_layout *layout)
{
    *layout = (struct go_layout){0};
    /* atomicAllG loads the length of the list and then its start, and is mostly inlined. gcstopm begins by
     * checking that the world is being stopped. */
    uint64_t list[2];
    if (!(find_reads(module, "runtime.atomicAllG", list, 2) ||
          find_reads(module, "runtime.forEachGRace", list, 2)) ||
        !find_reads(module, "runtime.gcstopm", &layout->gcwaiting, 1) ||
        !go_function_named(module, "runtime.gopark", &layout->gopark))
        return false;
    layout->allglen = list[0];
    layout->allgptr = list[1];
    if (!go_function_named(module, "runtime.cgocall", &layout->cgocall))
        layout->cgocall = (struct go_function){0};
    find_structs(module, layout);
    return layout->g.bytes && layout->m.bytes && layout->gobuf.bytes && !layout->g.stack &&
           layout->g.sched + layout->gobuf.bytes <= layout->g.bytes;
}

enum go_type go_type_at(const struct module *module, uint64_t address)
{
    const struct struct_type *type =
        module_is_readable(module) ? object_at(module, address, sizeof *type, sizeof(uint64_t)) : NULL;
    const struct field *fields = type ? fields_of(module, type) : NULL;
    if (type && !type->bytes)
        return GO_TYPE_EMPTY;
    return fields && type->field_count == 3 && is_named(module, &fields[0], "wall") &&
                   is_named(module, &fields[1], "ext") && is_named(module, &fields[2], "loc")
               ? GO_TYPE_TIME
               : GO_TYPE_OTHER;
}
