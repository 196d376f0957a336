/* Keeps an address space true to /proc/PID/maps, where the kernel does not report each change. */
#include "base/error.h"
#include "base/units.h"
#include "native/modules/space_state.h"
#include "os/memory_file.h"
#include "wire/module_header.h"

#include <errno.h>

#define LONGEST_PAUSE_NS (2 * SECOND_NS)

int space_read_list(const struct address_space *space, struct mapping_list *list)
{
    int rc = mapping_list_read(space->pid, list);
    if (!rc)
        return 0;
    /* Once the first thread has left, only the others show the map. */
    mapping_list_free(list);
    return mapping_list_read(procfs_live_thread(space->pid), list);
}

/* Anonymous code between two parts of one file may be that file's text, moved onto huge pages. */
static const struct mapping *file_around(const struct mapping_list *list, const struct mapping *line)
{
    const struct mapping *before = line, *after = line, *end = list->all.items + list->all.count;
    while (before > list->all.items && mapping_is_anonymous(before) &&
           before[-1].start + before[-1].length == before->start)
        before--;
    while (after + 1 < end && mapping_is_anonymous(after) && after->start + after->length == after[1].start)
        after++;
    return !mapping_is_anonymous(before) && mappings_share_file(before, after) ? before : NULL;
}

static bool is_same_code(const struct code_region *a, const struct code_region *b)
{
    return a->module == b->module && a->bias == b->bias;
}

static struct code_region region_of_line(struct address_space *space, const struct mapping_list *list,
                                         const struct mapping *line)
{
    const struct code_region *known = address_space_region_at(space, line->start);
    /* The search for a file that is out of reach is slow, and would end the same way. */
    if (known && known->module->kind == MODULE_UNREADABLE && known->inode == line->inode &&
        known->start == line->start && known->end == line->start + line->length)
        return *known;
    struct code_region region;
    if (!space_make_image_region(space, list, line, &region)) {
        const struct mapping *file = mapping_is_anonymous(line) ? file_around(list, line) : NULL;
        struct code_region origin = file ? space_make_region(space, file, NULL) : (struct code_region){0};
        region = space_make_region(space, line, file ? &origin : known);
    }
    if (known && is_same_code(known, &region)) {
        region.known_since_ns = known->known_since_ns;
        region.is_uncheckable = known->is_uncheckable;
    } else if (region.module->is_program || region.module->kind == MODULE_JIT ||
               (region.module->is_system && !known && !space->has_lost_library)) {
        region.known_since_ns = 0;
    }
    return region;
}

static bool is_among(const struct code_region *region, const region_array *regions)
{
    array_each (other, regions)
        if (is_same_code(other, region))
            return true;
    return false;
}

int address_space_load(struct address_space *space)
{
    struct mapping_list list;
    int rc = space_read_list(space, &list);
    array_each (line, &list.all)
        space->has_wine |= !line->is_data && mapping_is_wines_core(line);
    region_array regions = {0};
    array_each (line, &list.all)
        if (!line->is_data)
            array_push(&regions, region_of_line(space, &list, line));
    mapping_list_free(&list);
    if (rc == -ESRCH)
        return fail(rc, "process %d has no memory map: it has ended", space->pid);
    if (rc)
        return fail(rc, "cannot read the memory map of process %d: %s", space->pid, strerror(-rc));
    array_each (region, &space->regions) {
        if (region->module->kind != MODULE_JIT && !is_among(region, &regions)) {
            space->has_lost_library = true;
            space->lost_library_ns = monotonic_ns();
            space->library_kb = 0;
        }
    }
    space_replace_regions(space, regions);
    return 0;
}

bool address_space_load_if_resized(struct address_space *space, pid_t tid)
{
    uint64_t library_kb = procfs_status_number(space->pid, tid, "VmLib", 10);
    if (library_kb == space->library_kb)
        return false;
    address_space_load(space);
    space->library_kb = library_kb;
    return true;
}

void address_space_note_gap(const struct address_space *space)
{
    atomic_store_explicit(&((struct address_space *)space)->has_gap, true, memory_order_relaxed);
}

void address_space_fill_gaps(struct address_space *space, uint64_t ip)
{
    space_find_images(space);
    struct address_space *unwound = space->snapshot ? space->snapshot : space;
    if ((!unwound->has_gap && address_space_region_at(space, ip)) || monotonic_ns() < space->next_search_ns)
        return;
    unwound->has_gap = false;
    size_t known = space->regions.count;
    /* The list is newer than the reports that are still to be read, so it may only fill gaps. */
    struct mapping_list list;
    space_read_list(space, &list);
    array_each (line, &list.all) {
        bool is_in_gap = !line->is_data;
        for (size_t i = 0; is_in_gap && i < space->regions.count; i++)
            is_in_gap = space->regions.items[i].end <= line->start ||
                        space->regions.items[i].start >= line->start + line->length;
        if (is_in_gap)
            space_insert_region(space, space_make_region(space, line, NULL));
    }
    mapping_list_free(&list);
    /* Stacks that cannot be unwound lead into gaps all the time. */
    space->search_pause_ns =
        space->regions.count > known ? 0 : MIN(2 * space->search_pause_ns + MILLISECOND_NS, LONGEST_PAUSE_NS);
    space->next_search_ns = monotonic_ns() + space->search_pause_ns;
}

static bool has_header(int memory, const struct code_region *region)
{
    const struct module *module = region->module;
    if (module->pe)
        return module_is_readable(module) &&
               pe_is_loaded_at(&module->pe->file, memory, region->bias + module->pe->file.base);
    const struct module_segment *first = module->segments.items;
    char header[WIRE_HEADER_BYTES];
    return memory_file_read(memory, region->bias + first->address - first->file_offset, header,
                            sizeof header) &&
           !memcmp(header, module->header, sizeof header);
}

static bool may_be_replaced(const struct code_region *region)
{
    const struct module *module = region->module;
    return (module->kind == MODULE_ELF || module->kind == MODULE_PE) && !module->is_program &&
           module->path[0] == '/' && !region->is_uncheckable;
}

static const struct code_region *find_replaced(const struct address_space *space, int memory, uint64_t ip,
                                               const uint8_t *stack, size_t bytes)
{
    enum {
        REMEMBERED = 64
    };
    const struct code_region *checked[REMEMBERED] = {0};
    uint64_t word = ip;
    for (size_t at = 0;; at += sizeof word) {
        const struct code_region *region = address_space_region_at(space, word);
        size_t slot = region ? (size_t)(region - space->regions.items) % REMEMBERED : 0;
        if (region && checked[slot] != region) {
            checked[slot] = region;
            if (may_be_replaced(region) && !has_header(memory, region))
                return region;
        }
        if (at + sizeof word > bytes)
            return NULL;
        memcpy(&word, stack + at, sizeof word);
    }
}

bool address_space_confirm(struct address_space *space, pid_t tid, uint64_t ip, const void *stack,
                           size_t bytes)
{
    int memory = memory_file_open(tid);
    const struct code_region *found = memory < 0 ? NULL : find_replaced(space, memory, ip, stack, bytes);
    struct code_region suspect = found ? *found : (struct code_region){0};
    bool is_loaded = found && !address_space_load(space);
    struct code_region *now =
        is_loaded ? (struct code_region *)address_space_region_at(space, suspect.start) : NULL;
    if (now && is_same_code(now, &suspect))
        now->is_uncheckable = !has_header(memory, now);
    memory_file_close(memory);
    return !is_loaded;
}

int64_t address_space_lost_library_ns(const struct address_space *space)
{
    return space->lost_library_ns;
}

struct address_space *address_space_as_of(struct address_space *space, int64_t time_ns)
{
    if (!space->earlier)
        space->earlier = address_space_new(space->modules, space->pid);
    region_array regions = {0};
    array_each (region, &space->regions)
        if (region->known_since_ns <= time_ns)
            array_push(&regions, *region);
    space->earlier->jit = space->jit;
    space_replace_regions(space->earlier, regions);
    return space->earlier;
}
