#include "target/preload/modules.h"

#include <stddef.h>

struct address_search {
    const void *address;
    unsigned position;
    struct module found;
};

struct name_search {
    const char *name;
    unsigned after_position;
    unsigned position;
    struct definitions found;
};

static int check_address(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct address_search *search = context;
    struct module module = {.path = info->dlpi_name, .position = ++search->position};
    /* Loadable segments come in ascending order. */
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        if (!module.end)
            module.start = info->dlpi_addr + segment->p_vaddr;
        module.end = info->dlpi_addr + segment->p_vaddr + segment->p_memsz;
    }
    if (!module_holds(module, search->address))
        return 0;
    search->found = module;
    search->found.dynamic = module_dynamic_section(info);
    return 1;
}

struct module module_at(const void *address)
{
    struct address_search search = {.address = address};
    dl_iterate_phdr(check_address, &search);
    return search.found;
}

struct module module_of_hooks(void)
{
    return module_at(_DYNAMIC);
}

struct dynamic_section module_dynamic_section(const struct dl_phdr_info *module)
{
    struct dynamic_section section = {.load_bias = module->dlpi_addr};
    for (int i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_DYNAMIC)
            section.entries = (const void *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
    return section;
}

static int check_name(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct name_search *search = context;
    if (++search->position <= search->after_position)
        return 0;
    void *function = exported_function(module_dynamic_section(info), search->name);
    if (function && !search->found.count++) {
        search->found.first = function;
        search->found.first_position = search->position;
    }
    return 0;
}

struct definitions modules_define(const char *name, unsigned after_position)
{
    struct name_search search = {.name = name, .after_position = after_position};
    dl_iterate_phdr(check_name, &search);
    return search.found;
}

static int read_unloaded(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)size;
    *(uint64_t *)count = info->dlpi_subs;
    return 1;
}

uint64_t modules_unloaded(void)
{
    uint64_t count = 0;
    dl_iterate_phdr(read_unloaded, &count);
    return count;
}
