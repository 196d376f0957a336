#include "native/names/function_finder.h"

#include "base/map.h"
#include "native/names/debug_info.h"
#include "native/names/die_name.h"
#include "native/names/die_walk.h"
#include "native/names/module_reader.h"
#include "native/names/name_query.h"
#include "native/names/symbol_name.h"

#include <dwarf.h>

struct function_finder {
    struct module_readers readers;
    struct intern strings;
};

struct function_finder *function_finder_new(struct module_set *modules, const struct debug_options *options)
{
    struct function_finder *finder = memory_zeroed(1, sizeof *finder);
    finder->readers = module_readers_make(modules, MODULE_FOR_FINDER, options);
    return finder;
}

void function_finder_free(struct function_finder *finder)
{
    if (!finder)
        return;
    module_readers_free(&finder->readers);
    intern_free(&finder->strings);
    free(finder);
}

/* Equal texts come back as the same pointer. */
static const char *keep(struct function_finder *finder, const char *text)
{
    return intern_text(&finder->strings, intern_string(&finder->strings, text));
}

static void add_entry(struct function_finder *finder, struct function_entries *entries, uint32_t module,
                      const struct symbol *symbol)
{
    array_each (entry, &entries->found)
        if (entry->location.module == module && entry->location.address == symbol->address)
            return;
    char *name = symbol_name_with_parameters(symbol->name);
    array_push(&entries->found, (struct function_entry){{symbol->address, module}, keep(finder, name)});
    free(name);
}

void find_function_entries(struct function_finder *finder, uint32_t module, const char *name,
                           struct function_entries *entries)
{
    struct module_reader *reader = module_readers_get(&finder->readers, module);
    if (!reader)
        return;
    struct name_query query = name_query_parse(name);
    array_each (symbol, &reader->symbols.symbols) {
        enum name_match match =
            symbol->is_function ? name_query_match_symbol(&query, symbol->name) : MATCH_NONE;
        if (match == MATCH_NONE || (match == MATCH_PARTIAL && entries->is_whole_name) ||
            (symbol_is_fragment(symbol->name) && strcmp(symbol->name, name) != 0))
            continue;
        if (match == MATCH_WHOLE && !entries->is_whole_name) {
            entries->is_whole_name = true;
            entries->found.count = 0;
            entries->has_ifunc = false;
        }
        if (symbol->is_ifunc)
            entries->has_ifunc = true;
        else
            add_entry(finder, entries, module, symbol);
    }
    name_query_free(&query);
}

struct inlining_search {
    struct function_finder *finder;
    struct name_query query;
    enum name_match least;      /* what a copy must reach to count */
    struct map match_by_origin; /* match + 1 */
    function_names *callers;
    size_t earlier_callers; /* from other modules */
};

static enum name_match match_function(const struct name_query *query, Dwarf_Die *function)
{
    const char *mangled = die_linkage_name(function), *short_name = dwarf_diename(function);
    if (mangled)
        return name_query_match_symbol(query, mangled);
    if (!short_name || !strstr(short_name, query->word))
        return MATCH_NONE;
    char *name = die_display_name(function);
    enum name_match match = name_query_match_name(query, name);
    free(name);
    return match;
}

static enum name_match match_copy(struct inlining_search *search, Dwarf_Die *copy)
{
    Dwarf_Attribute link;
    Dwarf_Die origin;
    if (!dwarf_formref_die(dwarf_attr(copy, DW_AT_abstract_origin, &link), &origin))
        return MATCH_NONE;
    uint32_t known = map_get(&search->match_by_origin, (uintptr_t)origin.addr);
    if (!known) {
        known = match_function(&search->query, &origin) + 1;
        map_put(&search->match_by_origin, (uintptr_t)origin.addr, known);
    }
    return (enum name_match)(known - 1);
}

static bool has_code(Dwarf_Die *function)
{
    Dwarf_Addr base, start, end;
    return dwarf_ranges(function, 0, &base, &start, &end) > 0 && start > 1;
}

static void add_caller(struct inlining_search *search, struct die_walk *walk, enum name_match match)
{
    Dwarf_Die *copy = &walk->path[walk->depth], *caller = copy;
    while (caller > walk->path && dwarf_tag(caller) != DW_TAG_subprogram)
        caller--;
    /* A copy inside the function itself is recursion or a rejoined ".part": the call has been seen. */
    if (caller == walk->path || !has_code(caller) ||
        die_declaration(caller).addr == die_declaration(copy).addr)
        return;
    if (match > search->least) {
        search->least = match;
        search->callers->count = search->earlier_callers;
    }
    char *spelled = die_display_name(caller);
    const char *name = keep(search->finder, spelled);
    free(spelled);
    array_each (known, search->callers)
        if (*known == name)
            return;
    if (name[0])
        array_push(search->callers, name);
}

static void search_unit(struct inlining_search *search, Dwarf_Die *unit)
{
    struct die_walk walk;
    die_walk_start(&walk, unit);
    for (Dwarf_Die *die = die_walk_next(&walk, true); die;
         die = die_walk_next(&walk, die_may_hold_code(die))) {
        enum name_match match =
            dwarf_tag(die) == DW_TAG_inlined_subroutine ? match_copy(search, die) : MATCH_NONE;
        if (match >= search->least)
            add_caller(search, &walk, match);
    }
}

void find_inlining_callers(struct function_finder *finder, uint32_t module, const char *name,
                           function_names *callers)
{
    struct module_reader *reader = module_readers_get(&finder->readers, module);
    if (!reader || !module_reader_dwarf(reader))
        return;
    struct function_entries entries = {0};
    find_function_entries(finder, module, name, &entries);
    array_free(&entries.found);

    struct inlining_search search = {.finder = finder,
                                     .query = name_query_parse(name),
                                     .least = entries.is_whole_name ? MATCH_WHOLE : MATCH_PARTIAL,
                                     .callers = callers,
                                     .earlier_callers = callers->count};
    Dwarf_Die skeleton, unit;
    for (Dwarf_CU *cursor = NULL; debug_info_next_unit(reader->dwarf, &cursor, &skeleton, &unit);)
        search_unit(&search, &unit);
    map_free(&search.match_by_origin);
    name_query_free(&search.query);
}

static void offer_name(struct function_finder *finder, struct near_names *nearest, const char *name,
                       size_t distance)
{
    size_t at = 0;
    for (; at < nearest->count && nearest->items[at].distance <= distance; at++)
        if (!strcmp(nearest->items[at].name, name))
            return;
    if (at == COUNT_OF(nearest->items))
        return;
    nearest->count = MIN(nearest->count + 1, COUNT_OF(nearest->items));
    memmove(&nearest->items[at + 1], &nearest->items[at],
            (nearest->count - 1 - at) * sizeof nearest->items[0]);
    nearest->items[at] = (struct near_name){keep(finder, name), distance};
}

void find_near_names(struct function_finder *finder, uint32_t module, const char *name,
                     struct near_names *nearest)
{
    struct module_reader *reader = module_readers_get(&finder->readers, module);
    if (!reader)
        return;
    char *demangled = symbol_display_name(name);
    struct name_query query = name_query_parse(demangled);
    array_each (symbol, &reader->symbols.symbols) {
        if (!symbol->is_function || symbol_is_fragment(symbol->name))
            continue;
        char *candidate = symbol_display_name(symbol->name);
        size_t distance = name_query_distance(&query, candidate);
        /* With the wrong parameters, the name alone would only repeat what was asked for. */
        if (query.parameters && distance != SIZE_MAX) {
            free(candidate);
            candidate = symbol_name_with_parameters(symbol->name);
        }
        if (distance != SIZE_MAX)
            offer_name(finder, nearest, candidate, distance);
        free(candidate);
    }
    name_query_free(&query);
    free(demangled);
}
