#include "native/modules/address_space.h"

#include "base/units.h"
#include "native/modules/space_state.h"
#include "os/memory_file.h"

#include <sys/sysmacros.h>

/* A stack that is taken during exec leads nowhere, and many processes end before a search would pay. */
#define FIRST_SEARCH_NS (10 * MILLISECOND_NS)

struct address_space *address_space_new(struct module_set *modules, pid_t pid)
{
    struct address_space *space = memory_zeroed(1, sizeof *space);
    space->modules = modules;
    space->pid = pid;
    space->next_search_ns = monotonic_ns() + FIRST_SEARCH_NS;
    space->image_searches = (struct time_budget){.burst_ns = 100 * MILLISECOND_NS, .share_divisor = 50};
    return space;
}

struct address_space *address_space_fork(const struct address_space *parent, pid_t child)
{
    struct address_space *space = address_space_new(parent->modules, child);
    space->root = parent->root;
    space->has_lost_library = parent->has_lost_library;
    space->has_wine = parent->has_wine;
    if (parent->jit)
        space->jit = module_set_add_jit(space->modules, child, space->root, parent->jit);
    array_reserve(&space->regions, parent->regions.count);
    for (size_t i = 0; i < parent->regions.count; i++) {
        array_push(&space->regions, parent->regions.items[i]);
        if (parent->regions.items[i].module == parent->jit)
            array_last(&space->regions)->module = space->jit;
    }
    return space;
}

void address_space_free(struct address_space *space)
{
    if (!space)
        return;
    if (space->earlier) {
        space_replace_regions(space->earlier, (region_array){0});
        free(space->earlier);
    }
    address_space_release(space->snapshot);
    array_free(&space->regions);
    free(space);
}

const struct address_space *address_space_snapshot(struct address_space *space)
{
    if (!space->snapshot) {
        space->snapshot = address_space_new(space->modules, space->pid);
        space->snapshot->holders = 1;
        space->snapshot->jit = space->jit;
        array_reserve(&space->snapshot->regions, space->regions.count);
        array_each (region, &space->regions)
            array_push(&space->snapshot->regions, *region);
    }
    space->snapshot->holders++;
    return space->snapshot;
}

void address_space_release(const struct address_space *snapshot)
{
    struct address_space *held = (struct address_space *)snapshot;
    if (held && !--held->holders) {
        array_free(&held->regions);
        free(held);
    }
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

static void drop_snapshot(struct address_space *space)
{
    address_space_release(space->snapshot);
    space->snapshot = NULL;
}

void space_replace_regions(struct address_space *space, region_array regions)
{
    drop_snapshot(space);
    array_free(&space->regions);
    space->regions = regions;
}

void space_insert_region(struct address_space *space, struct code_region added)
{
    drop_snapshot(space);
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
    /* Segments may share a page of the file, so the offset alone does not say which one this is. */
    const struct module_segment *mapped = NULL;
    for (size_t i = 0; i < module->segments.count; i++) {
        const struct module_segment *segment = &module->segments.items[i];
        bool overlaps = segment->file_offset < mapping->file_offset + mapping->length &&
                        mapping->file_offset < segment->file_offset + segment->file_bytes;
        if (overlaps && (!mapped || (!mapping->is_data && segment->executable && !mapped->executable)))
            mapped = segment;
    }
    uint64_t file_start = mapping->start - mapping->file_offset;
    return mapped ? file_start + mapped->file_offset - mapped->address : file_start;
}

const struct module *space_module_of_file(struct address_space *space, const struct mapping *mapping)
{
    /* On btrfs and overlayfs, equal numbers and paths in two roots may stand for two files. */
    const struct module *module = module_set_find_mapped(space->modules, space->root, mapping);
    if (module &&
        (space->has_sought_root || module->device == makedev(mapping->device_major, mapping->device_minor)))
        return module;
    /* Asked for each new file, because a process can enter a namespace or chroot whenever it likes. */
    space->has_sought_root = true;
    pid_t task = module_set_find_root(space->modules, space->pid, &space->root);
    return module_set_add_mapped(space->modules, task, space->root, mapping);
}

/* Some programs copy their text onto huge pages at the same address. A few probes may fall on patches. */
static bool is_moved_text(const struct address_space *space, const struct mapping *mapping,
                          const struct code_region *origin)
{
    enum {
        PROBES = 8,
        PROBE_BYTES = 64,
        PAGE_BYTES = 4096,
    };
    uint64_t from = mapping->start - origin->bias, to = from + mapping->length;
    const struct module_segment *text = NULL;
    array_each (segment, &origin->module->segments)
        if (segment->executable && segment->address < MIN(to, from + PAGE_BYTES) &&
            from < segment->address + segment->file_bytes)
            text = segment;
    if (!text || to > roundup(text->address + text->file_bytes, PAGE_BYTES))
        return false;
    from = MAX(from, text->address);
    to = MIN(to, text->address + text->file_bytes);
    int memory = memory_file_open(procfs_live_thread(space->pid));
    size_t matches = 0;
    for (size_t probe = 0; probe < PROBES; probe++) {
        uint64_t address = from + (to - from) / PROBES * probe;
        size_t available, bytes = MIN(to - address, PROBE_BYTES);
        const uint8_t *in_file = module_bytes_at(origin->module, address, &available);
        uint8_t in_memory[PROBE_BYTES];
        matches += in_file && memory_file_read(memory, address + origin->bias, in_memory, bytes) &&
                   !memcmp(in_file, in_memory, bytes);
    }
    memory_file_close(memory);
    return matches >= PROBES * 3 / 4;
}

struct code_region space_make_region(struct address_space *space, const struct mapping *mapping,
                                     const struct code_region *origin)
{
    struct code_region region = {mapping->start, mapping->start + mapping->length, .inode = mapping->inode};
    region.module = mapping_is_anonymous(mapping) ? NULL : space_module_of_file(space, mapping);
    if (region.module && region.module->kind != MODULE_PE) {
        region.bias = load_bias(region.module, mapping);
    } else if (origin && origin->module && is_moved_text(space, mapping, origin)) {
        region.module = origin->module;
        region.bias = origin->bias;
    } else {
        if (!space->jit) {
            module_set_find_root(space->modules, space->pid, &space->root);
            space->jit = module_set_add_jit(space->modules, space->pid, space->root, NULL);
        }
        region.module = space->jit;
        space->has_new_wine_code = space->has_wine;
    }
    region.known_since_ns = monotonic_ns();
    return region;
}

uint32_t address_space_map(struct address_space *space, const struct mapping *mapping)
{
    if (mapping->start + mapping->length <= mapping->start)
        return 0;
    space->has_wine |= mapping_is_wines_core(mapping);
    /* Memory that was read after this mapping was made did not show what had been there before. */
    for (size_t i = first_ending_after(space, mapping->start);
         i < space->regions.count && space->regions.items[i].start < mapping->start + mapping->length; i++) {
        const struct code_region *region = &space->regions.items[i];
        if (region->module->loaded_image && mapping->time_ns && mapping->time_ns < region->known_since_ns)
            ((struct module *)region->module)->is_disowned = true;
    }
    /* The copy may be made only after the mapping, and then a change of protection reports it again. */
    const struct code_region *before = address_space_region_at(space, mapping->start);
    if (before && before->module->kind == MODULE_ELF)
        space->covered = *before;
    struct code_region region = space_make_region(space, mapping, &space->covered);
    space_insert_region(space, region);
    return region.module->id;
}

bool address_space_has_wine(const struct address_space *space)
{
    return space->has_wine;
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

void address_space_date(const struct address_space *space, struct module_location *locations, size_t count,
                        int64_t time_ns)
{
    for (size_t i = 0; space->jit && i < count; i++)
        if (locations[i].module == space->jit->id)
            locations[i].address = perf_map_place(space->jit->perf_map, locations[i].address, time_ns);
}
