/* The layout is that of pcHeader, moduledata and _func in the runtime's symtab.go and runtime2.go. */
#include "native/modules/go_table.h"

#include "native/modules/elf_file.h"
#include "native/modules/module.h"

#define MAGIC_OF_1_18 0xfffffff0u
#define MAGIC_OF_1_20 0xfffffff1u

struct header {
    uint32_t magic;
    uint8_t zeros[2], instruction_bytes, pointer_bytes;
    uint64_t function_count, file_count, unused;
    uint64_t names, units, files, values, functions; /* these count from the header */
};

struct module_data {
    uint64_t header, names;
    uint64_t unused[20];
    uint64_t text;
};

struct index_entry {
    uint32_t start, record;
};

/* Its last four bytes come after a field that Go 1.20 added. */
struct record {
    uint32_t start, name, unused[2];
    uint32_t frame_sizes, files, lines;
    uint32_t table_count, unit;
};

enum {
    RECORD_BYTES_OF_1_18 = 40,
    RECORD_BYTES_OF_1_20 = 44,
    FLAGS_FROM_END = 3,
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_SP = 2,
    TABLE_OF_INLINING = 2,
};

/* The callers of this have asked whether the module is readable. */
static const uint8_t *bytes_at(const struct module *module, uint64_t address, size_t *available)
{
    const struct module_segment *segment = module_segment_at(module, address);
    uint64_t offset = segment ? address - segment->address : 0;
    *available = segment && offset < segment->file_bytes ? segment->file_bytes - offset : 0;
    return *available ? module->image + segment->file_offset + offset : NULL;
}

static bool copy_from(const struct module *module, uint64_t address, void *into, size_t length)
{
    size_t available;
    const uint8_t *bytes = bytes_at(module, address, &available);
    return bytes && available >= length && memcpy(into, bytes, length);
}

static const char *text_at(const struct module *module, uint64_t address)
{
    size_t available;
    const uint8_t *bytes = bytes_at(module, address, &available);
    return bytes && memchr(bytes, 0, available) ? (const char *)bytes : NULL;
}

static struct go_table table_of(const struct module *module, const uint8_t *candidate)
{
    struct module_data data;
    struct header header;
    memcpy(&data, candidate, 2 * sizeof(uint64_t));
    if (data.names - data.header - sizeof header > sizeof header ||
        !copy_from(module, data.header, &header, sizeof header) ||
        (header.magic != MAGIC_OF_1_18 && header.magic != MAGIC_OF_1_20) ||
        header.pointer_bytes != sizeof(uint64_t) || header.names != data.names - data.header ||
        header.function_count > module->image_bytes / RECORD_BYTES_OF_1_18)
        return (struct go_table){0};
    memcpy(&data, candidate, sizeof data);
    return (struct go_table){data.text,
                             data.names,
                             data.header + header.units,
                             data.header + header.files,
                             data.header + header.values,
                             data.header + header.functions,
                             (uint32_t)header.function_count,
                             header.magic == MAGIC_OF_1_18 ? RECORD_BYTES_OF_1_18 : RECORD_BYTES_OF_1_20};
}

/* Only the runtime's record of the module tells where the code starts, and an outside linker leaves neither
 * that nor the table a section of its own. The record is known by its first two pointers. */
struct go_table go_table_find(const struct module *module, Elf *elf)
{
    struct go_table table = {0};
    if (!module->is_x86_64 || !elf_file_find_section(elf, ".go.buildinfo", &(struct elf_section){0}))
        return table;
    for (size_t i = module->segments.count; !table.count && i--;) {
        const struct module_segment *segment = &module->segments.items[i];
        for (uint64_t at = -segment->address % sizeof at;
             segment->writable && !table.count && at + sizeof(struct module_data) <= segment->file_bytes;
             at += sizeof at)
            table = table_of(module, module->image + segment->file_offset + at);
    }
    return table;
}

static bool read_function(const struct module *module, uint32_t number, struct go_function *out)
{
    const struct go_table *table = &module->go;
    struct index_entry entries[2]; /* the index ends with one for the end of the code */
    if (number >= table->count ||
        !copy_from(module, table->functions + number * sizeof *entries, entries, sizeof entries))
        return false;
    size_t available;
    const uint8_t *bytes = bytes_at(module, table->functions + entries[0].record, &available);
    struct record record;
    if (!bytes || available < table->record_bytes)
        return false;
    memcpy(&record, bytes, sizeof record);
    uint8_t flags = bytes[table->record_bytes - FLAGS_FROM_END];
    *out = (struct go_function){text_at(module, table->names + record.name),
                                table->text + entries[0].start,
                                table->text + entries[1].start,
                                flags & FLAG_TOP_FRAME,
                                flags & FLAG_WRITES_SP,
                                bytes};
    /* Where C was linked in among the Go, its functions have no frame sizes. */
    return out->name && *out->name && out->start < out->end && record.frame_sizes;
}

bool go_function_number(const struct module *module, uint32_t number, struct go_function *out)
{
    return module->go.count && module_is_readable(module) && read_function(module, number, out);
}

bool go_function_at(const struct module *module, uint64_t address, struct go_function *out)
{
    const struct go_table *table = &module->go;
    if (!table->count || address < table->text || !module_is_readable(module))
        return false;
    uint32_t low = 0, high = table->count;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        struct index_entry entry;
        if (!copy_from(module, table->functions + middle * sizeof entry, &entry, sizeof entry))
            return false;
        *(table->text + entry.start <= address ? &low : &high) = middle;
    }
    return read_function(module, low, out) && address >= out->start && address < out->end;
}

bool go_function_named(const struct module *module, const char *name, struct go_function *out)
{
    uint32_t count = module->go.count && module_is_readable(module) ? module->go.count : 0;
    for (uint32_t number = 0; number < count; number++)
        if (read_function(module, number, out) && !strcmp(out->name, name))
            return true;
    return false;
}

static bool take_varint(const uint8_t **at, const uint8_t *end, uint32_t *out)
{
    *out = 0;
    for (unsigned shift = 0; *at < end && shift < 32; shift += 7) {
        *out |= (uint32_t)(**at & 0x7f) << shift;
        if (!(*(*at)++ & 0x80))
            return true;
    }
    return false;
}

/* A table of values is a run of pairs: a change of the value, which starts at -1, and how many bytes of code
 * the result holds for. */
static int32_t value_at(const struct module *module, const struct go_function *function, uint32_t table,
                        uint64_t address)
{
    size_t available;
    const uint8_t *at = table ? bytes_at(module, module->go.values + table, &available) : NULL;
    const uint8_t *end = at ? at + available : NULL;
    uint32_t value = UINT32_MAX, change, length;
    for (uint64_t reached = function->start; at && take_varint(&at, end, &change);) {
        if ((!change && reached != function->start) || !take_varint(&at, end, &length))
            break;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        if ((reached += length) > address)
            return (int32_t)value;
    }
    return -1;
}

int32_t go_frame_bytes_at(const struct module *module, const struct go_function *function, uint64_t address)
{
    struct record record;
    memcpy(&record, function->record, sizeof record);
    return value_at(module, function, record.frame_sizes, address);
}

uint32_t go_line_at(const struct module *module, const struct go_function *function, uint64_t address,
                    const char **file)
{
    const struct go_table *table = &module->go;
    struct record record;
    memcpy(&record, function->record, sizeof record);
    const uint8_t *tables = function->record + table->record_bytes;
    uint32_t inlining = 0, name;
    if (record.table_count > TABLE_OF_INLINING &&
        tables + (TABLE_OF_INLINING + 1) * sizeof inlining <= module->image + module->image_bytes)
        memcpy(&inlining, tables + TABLE_OF_INLINING * sizeof inlining, sizeof inlining);
    int32_t number = value_at(module, function, record.files, address);
    int32_t line = value_at(module, function, record.lines, address);
    if (value_at(module, function, inlining, address) >= 0 || number < 0 || line <= 0 ||
        !copy_from(module, table->units + ((uint64_t)record.unit + (uint32_t)number) * sizeof name, &name,
                   sizeof name) ||
        !text_at(module, table->files + name))
        return 0;
    *file = text_at(module, table->files + name);
    return (uint32_t)line;
}
