#include "record/sources/function_watch/watcher/search.h"

#include "base/error.h"
#include "native/modules/jump_stubs.h"
#include "record/sources/function_watch/watcher/go_sites.h"
#include "record/sources/function_watch/watcher/linkage.h"
#include "wire/timer_ring.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    RANK_COUNT = 3
};

struct examined {
    uint64_t entry;
    bool wraps;
    struct jump_site site;
};

struct module_facts {
    bool is_known;
    struct linkage linkage;
    struct function_entries entries;
    address_array exits;
    bool has_unknown_exits, is_go_code;
    struct go_returns go_returns;
    ARRAY(struct examined) examined;
};

static struct search search;
static struct module_readers readers;
static ARRAY(struct module_facts) facts_by_id;
static ARRAY(const struct function_entry *) latest_matches;
static struct address_space *latest_space;

bool addresses_hold(const struct addresses *addresses, uint64_t address)
{
    for (size_t i = 0; i < addresses->count; i++)
        if (addresses->items[i] == address)
            return true;
    return false;
}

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
           strncmp(module->name, "libjudder-", strlen("libjudder-")) != 0;
}

static void plan_go_sites(const struct module *module, struct module_facts *facts)
{
    address_array starts = {0};
    struct go_function function;
    array_each (entry, &facts->entries.found)
        if (go_function_at(module, entry->location.address, &function))
            array_push(&starts, function.start);
    facts->is_go_code = starts.count && starts.count == facts->entries.found.count;
    if (facts->is_go_code && search.wants_returns &&
        (facts->has_unknown_exits || starts.count + facts->exits.count > DEBUG_REGISTERS)) {
        facts->go_returns =
            go_returns_plan(module, &starts, DEBUG_REGISTERS - MIN(starts.count, DEBUG_REGISTERS - 1));
        facts->exits.count = 0;
        facts->has_unknown_exits = false;
    }
    array_free(&starts);
}

static struct module_facts *facts_of(const struct module *module)
{
    array_extend(&facts_by_id, module->id + 1);
    struct module_facts *facts = &facts_by_id.items[module->id];
    if (facts->is_known)
        return facts;
    facts->is_known = true;
    facts->linkage.may_bring_code =
        module->kind == MODULE_UNREADABLE && module->path[0] == '/' && !path_is_jump_stub(module->path);
    if (!search_covers(module))
        return facts;
    facts->linkage = linkage_read(module);
    find_function_entries(search.finder, module->id, search.function, &facts->entries);
    search.has_seen_ifunc |= facts->entries.has_ifunc;
    array_each (entry, &facts->entries.found)
        if (search.wants_returns &&
            !exits_find(module_readers_get(&readers, module->id), entry->location.address, &facts->exits))
            facts->has_unknown_exits = true;
    plan_go_sites(module, facts);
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
    if (addresses_hold(addresses, address) || !lies_in(region, linked_address))
        return false;
    if (addresses->count < COUNT_OF(addresses->items))
        addresses->items[addresses->count++] = address;
    return true;
}

static bool is_lasting(const struct module *module, const u32_array *lasting)
{
    array_each (id, lasting)
        if (*id == module->id)
            return true;
    return module->is_program;
}

static void add_go(const struct code_region *region, const struct go_returns *returns, struct sighting *out)
{
    out->go.is_watched = true;
    out->go.module = region->module->id;
    out->go.bias = region->bias;
    if (returns->panic && add_address(&out->exits, region, returns->panic))
        out->go.panic = returns->panic + region->bias;
    array_each (site, &returns->sites)
        add_address(&out->exits, region, *site);
}

bool search_add_go_return(const struct sighting *sighting, uint64_t address)
{
    struct go_returns *returns = &facts_by_id.items[sighting->go.module].go_returns;
    uint64_t site = address - sighting->go.bias;
    return module_segment_at(module_set_get(search.modules, sighting->go.module), site) &&
           go_returns_add(returns, site);
}

static void add_function(const struct code_region *region, const u32_array *lasting, struct sighting *out)
{
    const struct module_facts *facts = facts_of(region->module);
    array_each (entry, &facts->entries.found) {
        uint64_t start = entry->location.address;
        uint64_t site = facts->is_go_code ? go_entry_site(region->module, start) : start;
        if (!add_address(&out->entries, region, site))
            continue;
        if (site != start)
            add_address(&out->go.stack_checks, region, site);
        if (facts->is_go_code)
            add_go(region, &facts->go_returns, out);
        array_push(&latest_matches, entry);
        out->matches++;
        out->is_in_system_library |= region->module->is_system;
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
    out->has_jumps_library |= module_is_jumps_library(region->module);
    out->is_go |= linkage->is_go;
    if (linkage->exit_function && lies_in(region, linkage->exit_function))
        out->exit_function = linkage->exit_function + region->bias;
    if (linkage->exit_function && linkage->exec_function && lies_in(region, linkage->exec_function))
        out->exec_function = linkage->exec_function + region->bias;
    if (linkage->clock_function && !strcmp(region->module->path, "[vdso]"))
        out->clock_function = linkage->clock_function + region->bias;
    /* A static program that calls dlopen gets a copy of the loader, which never runs. */
    if (!linkage->loader_hook || !lies_in(region, linkage->loader_hook) ||
        (out->loader_hook && !region->module->is_program))
        return;
    out->loader_hook = linkage->loader_hook + region->bias;
    out->loader_state = linkage->loader_state ? linkage->loader_state + region->bias : 0;
}

static bool is_stub_of(const struct code_region *region, const struct addresses *entries)
{
    const uint64_t endbr64_bytes = 4;
    uint64_t place = jump_stub_origin(region->module, 0).address;
    return place && (addresses_hold(entries, place) || addresses_hold(entries, place - endbr64_bytes));
}

/* The program's own function hides a namesake such as the C library's step(), and that hides the vDSO's. */
static int rank_of(const struct module *module)
{
    return !module->is_system ? 0 : module->path[0] == '/' ? 1 : 2;
}

int search_process(pid_t task, u32_array *lasting, bool is_startup, struct sighting *out)
{
    *out = (struct sighting){0};
    latest_matches.count = 0;
    address_space_free(latest_space);
    struct address_space *space = latest_space = address_space_new(search.modules, task);
    if (is_startup)
        lasting->count = 0;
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
    static bool has_seen_own; /* in any process: its helpers are not to be disturbed for a namesake */
    for (int rank = 0; rank < (has_seen_own ? 1 : RANK_COUNT) && !out->entries.count; rank++)
        for (size_t i = 0; i < count; i++)
            if (rank_of(regions[i].module) == rank &&
                facts_of(regions[i].module)->entries.is_whole_name == has_whole_name)
                add_function(&regions[i], lasting, out);
    has_seen_own |= out->entries.count && !out->is_in_system_library;
    for (size_t i = 0; i < count; i++)
        out->has_jump |= is_stub_of(&regions[i], &out->entries);
    return rc;
}

const struct code_region *search_region_at(uint64_t address)
{
    return address_space_region_at(latest_space, address);
}

const struct jump_site *search_jump_site(uint64_t entry, bool wraps)
{
    const struct code_region *region = search_region_at(entry);
    struct module_facts *facts = facts_of(region->module);
    entry -= region->bias;
    array_each (known, &facts->examined)
        if (known->entry == entry && known->wraps == wraps)
            return &known->site;
    struct module_reader *reader = module_readers_get(&readers, region->module->id);
    array_push(&facts->examined, (struct examined){entry, wraps, jump_site_examine(reader, entry, wraps)});
    return &array_last(&facts->examined)->site;
}

/* NULL for one that would lose its privileges under a tracer. */
static const struct module *open_program(pid_t pid, const char *path)
{
    char *link = string_format("/proc/%d/cwd", pid), folder[PATH_MAX] = "";
    bool is_placed = path[0] == '/' || readlink(link, folder, sizeof folder - 1) > 0;
    char *whole = string_format("%s%s%s", folder, folder[0] ? "/" : "", path);
    const struct process_root *root = NULL;
    module_set_find_root(search.modules, pid, &root);
    int fd = is_placed ? process_root_open(root, whole, 0) : -1;
    struct stat file;
    const struct module *module = NULL;
    if (fd >= 0 && !fstat(fd, &file) && !(file.st_mode & (S_ISUID | S_ISGID)))
        module = module_set_add_mapped(search.modules, pid, root, &(struct mapping){.path = whole});
    if (fd >= 0)
        close(fd);
    free(whole);
    free(link);
    return module;
}

enum file_prospect search_file(pid_t pid, const char *path, bool keeps_environment)
{
    const struct module *module = open_program(pid, path);
    if (!module || !search_covers(module) ||
        (keeps_environment && !module->is_static && !module->is_loaded_by_musl))
        return FILE_MAY_ASK;
    const struct module_facts *facts = facts_of(module);
    return facts->linkage.is_loader     ? FILE_MAY_ASK
           : facts->entries.found.count ? FILE_HAS_FUNCTION
                                        : FILE_LACKS_FUNCTION;
}

void search_list_matches(size_t first)
{
    for (size_t i = first; i < latest_matches.count; i++)
        error_list(i - first, latest_matches.items[i]->name);
}
