#include "target/preload/own_libraries.h"

/* NULL in a namespace of dlmopen(). */
static const struct link_map *hooks(void)
{
    const struct link_map *module = _r_debug.r_map;
    while (module && module->l_ld != _DYNAMIC)
        module = module->l_next;
    return module;
}

/* They lie in one folder, which holds nothing else. */
bool is_own_library(const struct link_map *module)
{
    const struct link_map *known = hooks();
    if (!known)
        return false;
    const char *ours = known->l_name, *theirs = module->l_name;
    while (*ours && *ours == *theirs)
        ours++, theirs++;
    for (; *ours; ours++)
        if (*ours == '/')
            return false;
    for (; *theirs; theirs++)
        if (*theirs == '/')
            return false;
    return *module->l_name;
}

/* A library's code lies between its start and its dynamic section. */
bool is_own_code(const void *address)
{
    for (const struct link_map *module = hooks(); module; module = module->l_next)
        if ((uintptr_t)address >= module->l_addr && (uintptr_t)address < (uintptr_t)module->l_ld)
            return is_own_library(module);
    return false;
}

static struct definition first_definition(bool is_own, const char *name, const char *version)
{
    struct definition found = {0};
    for (const struct link_map *module = hooks(); module && !found.module; module = module->l_next)
        if (is_own_library(module) == is_own)
            found = definition_in(module, name, version);
    return found;
}

struct definition own_definition(const char *name, const char *version)
{
    return first_definition(true, name, version);
}

struct definition hidden_definition(const char *name, const char *version)
{
    return first_definition(false, name, version);
}
