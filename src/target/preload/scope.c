#include "target/preload/scope.h"

#include <string.h>

enum {
    FIRST_VERSION = VER_NDX_GLOBAL + 1
};

static const void *past(const void *entry, size_t bytes)
{
    return bytes ? (const char *)entry + bytes : NULL;
}

const char *symbol_version(struct dynamic_section section, uint32_t index)
{
    const ElfW(Versym) *versions = dynamic_table(section, DT_VERSYM);
    const char *names = dynamic_table(section, DT_STRTAB);
    unsigned number = versions ? versions[index] % NOT_DEFAULT_VERSION : 0;
    if (number < FIRST_VERSION)
        return NULL;
    for (const ElfW(Verdef) *own = dynamic_table(section, DT_VERDEF); own; own = past(own, own->vd_next))
        if (own->vd_ndx == number)
            return names + ((const ElfW(Verdaux) *)((const char *)own + own->vd_aux))->vda_name;
    for (const ElfW(Verneed) *file = dynamic_table(section, DT_VERNEED); file;
         file = past(file, file->vn_next))
        for (const ElfW(Vernaux) *need = past(file, file->vn_aux); need; need = past(need, need->vna_next))
            if (need->vna_other % NOT_DEFAULT_VERSION == number)
                return names + need->vna_name;
    return NULL;
}

/* A reference with a version takes that one, or a definition without any. A reference without takes the
 * module's first version, or else the default one. */
struct definition definition_in(const struct link_map *module, const char *name, const char *version)
{
    struct dynamic_section section = section_of(module);
    const ElfW(Sym) *symbols = dynamic_table(section, DT_SYMTAB), *found = NULL;
    const char *names = dynamic_table(section, DT_STRTAB);
    const ElfW(Versym) *versions = dynamic_table(section, DT_VERSYM);
    struct symbol_range range =
        symbols && names ? symbol_candidates(section, name) : (struct symbol_range){0};
    for (uint32_t i = range.first; i < range.end; i++) {
        if (symbols[i].st_shndx == SHN_UNDEF || !is_same_name(names + symbols[i].st_name, name))
            continue;
        const char *own = symbol_version(section, i);
        bool is_meant = !own || (version ? is_same_name(own, version)
                                         : versions[i] % NOT_DEFAULT_VERSION == FIRST_VERSION);
        if (is_meant || (!version && !(versions[i] & NOT_DEFAULT_VERSION)))
            found = &symbols[i];
        if (is_meant)
            break;
    }
    if (!found)
        return (struct definition){0};
    return (struct definition){module, ELF64_ST_TYPE(found->st_info) == STT_FUNC
                                           ? (void *)(module->l_addr + found->st_value)
                                           : NULL};
}

struct definition scope_find(const struct scope *scope, const char *name, const char *version)
{
    struct definition found = {0};
    for (size_t i = 0; !found.module && i < scope->sure_count; i++)
        found = definition_in(scope->members[i], name, version);
    return found;
}

static bool has_soname(const struct link_map *module, const char *name)
{
    uintptr_t offset = dynamic_value(section_of(module), DT_SONAME);
    return offset && is_same_name((const char *)dynamic_table(section_of(module), DT_STRTAB) + offset, name);
}

static bool goes_by(const struct link_map *module, const char *name)
{
    return has_soname(module, name) || is_same_name(basename(module->l_name), basename(name));
}

/* Returns NULL where there is doubt. */
static const struct link_map *module_named(const char *name)
{
    const struct link_map *found = NULL;
    unsigned count = 0;
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next) {
        if (has_soname(module, name) || is_same_name(module->l_name, name))
            return module;
        if (goes_by(module, name))
            found = module, count++;
    }
    return count == 1 ? found : NULL;
}

/* Moves past the next dependency and returns its name, or NULL at the end. */
static const char *next_needed(const struct link_map *module, const ElfW(Dyn) * *entry)
{
    for (; *entry && (*entry)->d_tag != DT_NULL; ++*entry)
        if ((*entry)->d_tag == DT_NEEDED)
            return (const char *)dynamic_table(section_of(module), DT_STRTAB) + (*entry)++->d_un.d_val;
    return NULL;
}

static bool needs(const struct link_map *module, const struct link_map *other)
{
    const ElfW(Dyn) *entry = module->l_ld;
    for (const char *name; (name = next_needed(module, &entry));)
        if (goes_by(other, name) && module_named(name) == other)
            return true;
    return false;
}

static bool includes(const struct scope *scope, const struct link_map *module)
{
    for (size_t i = 0; i < scope->count; i++)
        if (scope->members[i] == module)
            return true;
    return false;
}

struct scope scope_around(const struct link_map *module, const struct link_map **room)
{
    /* An earlier module that needs this one must have brought it in. */
    for (const struct link_map *earlier = module->l_prev; earlier; earlier = earlier->l_prev)
        module = needs(earlier, module) ? earlier : module;
    room[0] = module;
    struct scope scope = {room, 1, 1};
    bool is_sure = true;
    for (size_t i = 0; i < scope.count; i++) {
        const ElfW(Dyn) *entry = room[i]->l_ld;
        for (const char *name; (name = next_needed(room[i], &entry));) {
            const struct link_map *needed = module_named(name);
            if (needed && !includes(&scope, needed))
                room[scope.count++] = needed;
            is_sure &= needed != NULL;
            scope.sure_count = is_sure ? scope.count : scope.sure_count;
        }
    }
    return scope;
}

bool scope_has_loaded(const struct scope *scope, const ElfW(Dyn) * entries)
{
    for (const struct link_map *module = scope->members[0]; module; module = module->l_next)
        if (module->l_ld == entries)
            return includes(scope, module);
    return false;
}
