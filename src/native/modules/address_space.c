#include "symbols/address_space.h"

#include "base/error.h"

#include <errno.h>
#include <stdio.h>

struct address_space {
    struct module_set *modules;
    pid_t pid;
    const struct process_root *root; /* as last seen */
    const struct module *jit;
    ARRAY(struct code_region) regions; /* sorted and disjoint */
};

struct address_space *address_space_new(struct module_set *modules, pid_t pid)
{
    struct address_space *space = memory_zeroed(1, sizeof *space);
    space->modules = modules;
    space->pid = pid;
    return space;
}

struct address_space *address_space_fork(const struct address_space *parent, pid_t child)
{
    struct address_space *space = address_space_new(parent->modules, child);
    space->root = parent->root;
    if (parent->jit)
        space->jit = module_set_add_jit(space->modules, child, space->root, parent->jit);
    for (size_t i = 0; i < parent->regions.count; i++) {
        array_push(&space->regions, parent->regions.items[i]);
        if (parent->regions.items[i].module == parent->jit)
            array_last(&space->regions)->module = space->jit;
    }
    return space;
}

void address_space_exec(struct address_space *space)
{
    space->regions.count = 0;
    space->jit = NULL;
}

void address_space_free(struct address_space *space)
{
    if (!space)
        return;
    array_free(&space->regions);
    free(space);
}

static size_t first_ending_after(const struct address_space *space, uint64_t address)
{
    size_t low = 0, high = space->regions.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (space->regions.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void insert_region(struct address_space *space, struct code_region added)
{
    array_reserve(&space->regions, space->regions.count + 2);
    struct code_region *regions = space->regions.items;
    size_t first = first_ending_after(space, added.start), past = first;
    while (past < space->regions.count && regions[past].start < added.end)
        past++;

    struct code_region pieces[3];
    size_t count = 0;
    if (first < past && regions[first].start < added.start) {
        pieces[count] = regions[first];
        pieces[count++].end = added.start;
    }
    pieces[count++] = added;
    if (first < past && regions[past - 1].end > added.end) {
        pieces[count] = regions[past - 1];
        pieces[count++].start = added.end;
    }
    memmove(regions + first + count, regions + past, (space->regions.count - past) * sizeof *regions);
    memcpy(regions + first, pieces, count * sizeof *regions);
    space->regions.count += count - (past - first);
}

static uint64_t load_bias(const struct module *module, const struct mapping *mapping)
{
    if (module->kind == MODULE_JIT)
        return 0;
    /* Segments may share a page of the file, so the offset alone does not say which one this is. */
    const struct module_segment *mapped = NULL;
    for (size_t i = 0; i < module->segments.count; i++) {
        const struct module_segment *segment = &module->segments.items[i];
        bool overlaps = segment->file_offset < mapping->file_offset + mapping->length &&
                        mapping->file_offset < segment->file_offset + segment->file_bytes;
        if (overlaps && (!mapped || (segment->executable && !mapped->executable)))
            mapped = segment;
    }
    uint64_t file_start = mapping->start - mapping->file_offset;
    return mapped ? file_start + mapped->file_offset - mapped->address : file_start;
}

uint32_t address_space_map(struct address_space *space, const struct mapping *mapping)
{
    uint64_t end = mapping->start + mapping->length;
    if (end <= mapping->start)
        return 0;
    /* Asked each time, because a process can enter a namespace or chroot whenever it likes. */
    module_set_find_root(space->modules, space->pid, &space->root);
    const struct module *module = module_set_add_mapped(space->modules, space->pid, space->root, mapping);
    if (!module) {
        if (!space->jit)
            space->jit = module_set_add_jit(space->modules, space->pid, space->root, NULL);
        module = space->jit;
    }
    insert_region(space, (struct code_region){mapping->start, end, load_bias(module, mapping), module});
    return module->id;
}

bool mapping_parse_file(const char *text, struct mapping *out)
{
    char *at;
    out->device_major = (uint32_t)strtoul(text, &at, 16);
    if (*at != ':')
        return false;
    out->device_minor = (uint32_t)strtoul(at + 1, &at, 16);
    out->inode = strtoull(at, &at, 10);
    out->path = at + strspn(at, " ");
    return true;
}

bool mapping_parse_executable(char *line, struct mapping *out)
{
    char *at = line;
    out->start = strtoull(at, &at, 16);
    if (*at != '-')
        return false;
    out->length = strtoull(at + 1, &at, 16) - out->start;
    if (strlen(at) < strlen(" r-xp ") || at[3] != 'x')
        return false;
    out->file_offset = strtoull(at + strlen(" r-xp "), &at, 16);
    return mapping_parse_file(at, out);
}

int address_space_load(struct address_space *space)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/maps", space->pid);
    FILE *maps = fopen(path, "re");
    if (!maps) {
        int cause = errno;
        return fail(-cause, "cannot read the memory map of process %d: %s", space->pid, strerror(cause));
    }
    /* Opening a module maps it, so our own list would grow while we read it: take all of it first. */
    char *text = NULL;
    size_t capacity = 0;
    bool has_text = getdelim(&text, &capacity, '\0', maps) > 0;
    fclose(maps);

    struct mapping mapping;
    for (char *rest = has_text ? text : NULL; rest;)
        if (mapping_parse_executable(strsep(&rest, "\n"), &mapping))
            address_space_map(space, &mapping);
    free(text);
    return has_text ? 0 : fail(-ESRCH, "process %d has no memory map: it has ended", space->pid);
}

const struct code_region *address_space_regions(const struct address_space *space, size_t *count)
{
    *count = space->regions.count;
    return space->regions.items;
}

const struct code_region *address_space_region_at(const struct address_space *space, uint64_t address)
{
    size_t index = first_ending_after(space, address);
    if (index == space->regions.count || space->regions.items[index].start > address)
        return NULL;
    return &space->regions.items[index];
}

struct module_location address_space_locate(const struct address_space *space, uint64_t address)
{
    const struct code_region *region = address_space_region_at(space, address);
    if (!region)
        return (struct module_location){.address = address};
    return (struct module_location){address - region->bias, region->module->id};
}

size_t address_space_addresses_of(const struct address_space *space, struct module_location location,
                                  uint64_t *addresses, size_t capacity)
{
    size_t count = 0;
    for (size_t i = 0; i < space->regions.count; i++) {
        const struct code_region *region = &space->regions.items[i];
        uint64_t address = location.address + region->bias;
        if (count < capacity && region->module->id == location.module && address >= region->start &&
            address < region->end)
            addresses[count++] = address;
    }
    return count;
}
