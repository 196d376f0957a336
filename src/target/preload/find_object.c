#include "target/preload/find_object.h"

#include "target/preload/exports.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

struct search {
    uintptr_t address;
    struct link_map *module;
    uintptr_t frame_table;
};

static int check_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    bool holds_address = false;
    search->frame_table = 0;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        holds_address |= segment->p_type == PT_LOAD && search->address - start < segment->p_memsz;
        if (segment->p_type == PT_GNU_EH_FRAME)
            search->frame_table = start;
    }
    for (struct link_map *module = _r_debug.r_map; holds_address && module; module = module->l_next)
        if (module->l_addr == info->dlpi_addr && module->l_name == info->dlpi_name)
            search->module = module;
    return holds_address;
}

static struct search search_modules(uintptr_t address)
{
    struct search search = {.address = address};
    dl_iterate_phdr(check_module, &search);
    return search;
}

#if __GLIBC_PREREQ(2, 35)

typedef int find_function(void *address, struct dl_find_object *found);

/* libgcc calls _dl_find_object() too. With a hidden one of that name, the library does not need libc's. */
find_function find_object __asm__("_dl_find_object");

int find_object(void *address, struct dl_find_object *found)
{
    static find_function *_Atomic in_libc;
    static _Atomic bool has_looked;
    if (!has_looked) {
        in_libc = (find_function *)next_function_beside("gnu_get_libc_version", "_dl_find_object");
        has_looked = true;
    }
    if (in_libc)
        return in_libc(address, found);
    struct search search = search_modules((uintptr_t)address);
    *found =
        (struct dl_find_object){.dlfo_link_map = search.module, .dlfo_eh_frame = (void *)search.frame_table};
    return search.module ? 0 : -1;
}

struct link_map *link_map_at(uintptr_t address)
{
    struct dl_find_object found;
    return find_object((void *)address, &found) ? NULL : found.dlfo_link_map;
}

#else

struct link_map *link_map_at(uintptr_t address)
{
    return search_modules(address).module;
}

#endif
