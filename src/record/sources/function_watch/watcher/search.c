#include "watch/search.h"

#include "base/error.h"
#include "symbols/address_space.h"
#include "watch/exits.h"
#include "watch/linkage.h"
#include "wire/timer_ring.h"

struct module_facts {
    bool is_known;
    struct linkage linkage;
    struct function_entries entries;
    address_array exits;
    bool has_unknown_exits;
};

static struct search search;
static struct module_readers readers;
static ARRAY(struct module_facts) facts_by_id;
static ARRAY(const struct function_entry *) latest_matches;

void search_start(const char *function, bool wants_returns, const struct debug_options *debug)
{
    search =
        (struct search){.function = function, .wants_returns = wants_returns, .modules = module_set_new()};
    search.finder = function_finder_new(search.modules, debug);
    readers = module_readers_make(search.modules, MODULE_FOR_FINDER, debug);
}

const struct search *search_state(void)
{
    return &search;
}

bool search_covers(const struct module *module)
{
    return module->kind == MODULE_ELF && module->is_x86_64 &&
           strcmp(module->name, "libjudder-hooks.so") != 0 && strcmp(module->name, TIMER_LIBRARY) != 0;
}

static const struct module_facts *facts_of(const struct module *module)
{
    array_extend(&facts_by_id, module->id + 1);
    struct module_facts *facts = &facts_by_id.items[module->id];
    if (facts->is_known)
        return facts;
    facts->is_known = true;
    facts->linkage.may_bring_code = module->kind == MODULE_UNREADABLE && module->path[0] == '/';
    if (!search_covers(module))
        return facts;
    facts->linkage = linkage_read(module);
    find_function_entries(search.finder, module->id, search.function, &facts->entries);
    search.has_seen_ifunc |= facts->entries.has_ifunc;
    array_each (entry, &facts->entries.found)
        if (search.wants_returns &&
            !exits_find(module_readers_get(&readers, module->id), entry->location.address, &facts->exits))
            facts->has_unknown_exits = true;
    return facts;
}

static bool lies_in(const struct code_region *region, uint64_t linked_address)
{
    return linked_address + region->bias - region->start < region->end - region->start;
}

static bool add_address(struct addresses *addresses, const struct code_region *region,
                        uint64_t linked_address)
{
    uint64_t address = linked_address + region->bias;
    for (size_t i = 0; i < MIN(addresses->count, DEBUG_REGISTERS); i++)
        if (addresses->items[i] == address)
            return false;
    if (!lies_in(region, linked_address))
        return false;
    if (addresses->count < DEBUG_REGISTERS)
        addresses->items[addresses->count] = address;
    addresses->count++;
    return true;
}

static bool is_lasting(const struct module *module, const u32_array *lasting)
{
    array_each (id, lasting)
        if (*id == module->id)
            return true;
    return module->is_program;
}

static void add_function(const struct code_region *region, const u32_array *lasting, struct sighting *out)
{
    const struct module_facts *facts = facts_of(region->module);
    array_each (entry, &facts->entries.found) {
        if (!add_address(&out->entries, region, entry->location.address))
            continue;
        array_push(&latest_matches, entry);
        out->has_unknown_exits |= facts->has_unknown_exits;
        out->can_be_unloaded |= !is_lasting(region->module, lasting);
        if (!search.first_home)
            search.first_home = region->module->id;
    }
    array_each (address, &facts->exits)
        add_address(&out->exits, region, *address);
}

static void add_linkage(const struct code_region *region, struct sighting *out)
{
    const struct linkage *linkage = &facts_of(region->module)->linkage;
    out->may_bring_code |= linkage->may_bring_code;
    out->is_static |= search_covers(region->module) && region->module->is_static && !linkage->is_loader;
    out->has_sampling_timers |= !strcmp(region->module->name, TIMER_LIBRARY);
    out->has_leak_checker |= linkage->has_leak_checker;
    if (linkage->exit_function && lies_in(region, linkage->exit_function))
        out->exit_function = linkage->exit_function + region->bias;
    /* A static program that calls dlopen gets a copy of the loader, which never runs. */
    if (!linkage->loader_hook || !lies_in(region, linkage->loader_hook) ||
        (out->loader_hook && !region->module->is_program))
        return;
    out->loader_hook = linkage->loader_hook + region->bias;
    out->loader_state = linkage->loader_state ? linkage->loader_state + region->bias : 0;
    out->has_loader = linkage->is_loader;
}

int search_process(pid_t task, u32_array *lasting, bool is_startup, struct sighting *out)
{
    *out = (struct sighting){0};
    latest_matches.count = 0;
    struct address_space *space = address_space_new(search.modules, task);
    int rc = address_space_load(space);
    size_t count;
    const struct code_region *regions = address_space_regions(space, &count);
    bool has_whole_name = false;
    for (size_t i = 0; i < count; i++) {
        has_whole_name |= facts_of(regions[i].module)->entries.is_whole_name;
        add_linkage(&regions[i], out);
        if (is_startup)
            array_push(lasting, regions[i].module->id);
    }
    /* The program's own function hides a namesake such as the C library's step(). */
    for (int is_system = 0; is_system < 2 && !out->entries.count; is_system++)
        for (size_t i = 0; i < count; i++)
            if (regions[i].module->is_system == is_system &&
                facts_of(regions[i].module)->entries.is_whole_name == has_whole_name)
                add_function(&regions[i], lasting, out);
    address_space_free(space);
    return rc;
}

void search_list_matches(size_t first)
{
    for (size_t i = first; i < latest_matches.count; i++)
        error_list(i - first, latest_matches.items[i]->name);
}
