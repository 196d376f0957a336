/* Finds the PE images that Wine has loaded. It maps an image's header from the file, but reads most sections
 * into anonymous memory. So only the whole list of mappings tells whose code a mapping holds. */
#include "base/units.h"
#include "native/modules/space_state.h"
#include "native/modules/system_code.h"
#include "os/cpu_time.h"
#include "os/memory_file.h"

enum {
    IMAGE_ALIGNMENT = 1 << 16,
    PAGE_BYTES = 4096,
    MAX_LINES_OF_IMAGE = 128,
};

bool mapping_is_wines_core(const struct mapping *mapping)
{
    return strstr(mapping->path, "/" WINES_CORE);
}

static const struct mapping *header_before(const struct mapping_list *list, const struct mapping *line)
{
    for (const struct mapping *at = line; line - at < MAX_LINES_OF_IMAGE; at--) {
        if (!mapping_is_anonymous(at) && !at->file_offset)
            return at->start % IMAGE_ALIGNMENT ? NULL : at;
        if (at == list->all.items || at[-1].start + at[-1].length != at->start)
            break;
    }
    return NULL;
}

/* Without the right to read the process's memory, the file's identity has to do. */
static bool is_loaded(const struct address_space *space, const struct module *module, uint64_t base)
{
    int memory = memory_file_open(procfs_live_thread(space->pid));
    bool fits =
        module_is_readable(module) && (memory < 0 || pe_is_loaded_at(&module->pe->file, memory, base));
    memory_file_close(memory);
    return fits;
}

bool space_make_image_region(struct address_space *space, const struct mapping_list *list,
                             const struct mapping *line, struct code_region *out)
{
    const struct mapping *header = space->has_wine ? header_before(list, line) : NULL;
    if (!header || (!mapping_is_anonymous(line) && !mappings_share_file(line, header)))
        return false;
    const struct module *module = space_module_of_file(space, header);
    if (!module || module->kind != MODULE_PE ||
        line->start + line->length - header->start >
            roundup((uint64_t)module->pe->file.image_bytes, PAGE_BYTES))
        return false;
    *out = (struct code_region){
        line->start,   line->start + line->length,      header->start - module->pe->file.base, module,
        header->inode, .known_since_ns = monotonic_ns()};
    const struct code_region *known = address_space_region_at(space, line->start);
    return (known && known->module == module && known->bias == out->bias) ||
           is_loaded(space, module, header->start);
}

void space_find_images(struct address_space *space)
{
    if (!space->has_new_wine_code || monotonic_ns() < time_budget_opens_ns(&space->image_searches))
        return;
    int64_t start_ns = monotonic_ns(), start_cpu_ns = cpu_time_of_caller();
    space->has_new_wine_code = false;
    struct mapping_list list;
    space_read_list(space, &list);
    array_each (line, &list.all) {
        const struct code_region *known = line->is_data ? NULL : address_space_region_at(space, line->start);
        /* The kernel's reports have turned all that may have changed into JIT code. */
        bool is_settled =
            known && known->module->kind != MODULE_JIT && known->end >= line->start + line->length;
        struct code_region region;
        if (!line->is_data && !is_settled && space_make_image_region(space, &list, line, &region))
            space_insert_region(space, region);
    }
    mapping_list_free(&list);
    time_budget_spend(&space->image_searches, start_ns, cpu_time_of_caller() - start_cpu_ns);
}
