#include "native/names/debug_info.h"

#include "base/map.h"
#include "native/modules/spans.h"
#include "native/modules/system_code.h"
#include "native/names/die_name.h"
#include "native/names/die_walk.h"
#include "native/names/symbol_name.h"

#include <dwarf.h>

struct unit {
    Dwarf_Die skeleton, root; /* the same entry, but for -gsplit-dwarf */
    bool is_indexed;
    ARRAY(Dwarf_Die) functions;
    span_array function_spans;
};

struct debug_info {
    struct intern *strings;
    ARRAY(struct unit) units;
    span_array unit_spans;
    ARRAY(struct debug_scope) described; /* names and flags, which are costly to work out */
    struct map described_by_entry;       /* index + 1 */
};

static bool add_ranges(span_array *spans, Dwarf_Die *die, size_t value)
{
    size_t before = spans->count;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start > 1) /* linkers move what they discard to address 0 or 1 */
            spans_add(spans, start, end, value);
    return spans->count > before;
}

bool debug_info_next_unit(Dwarf *dwarf, Dwarf_CU **cursor, Dwarf_Die *skeleton, Dwarf_Die *unit)
{
    uint8_t type;
    while (!dwarf_get_units(dwarf, *cursor, cursor, NULL, &type, skeleton, unit)) {
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        if (type == DW_UT_compile || !unit->addr)
            *unit = *skeleton;
        if (unit->addr)
            return true;
    }
    return false;
}

struct debug_info *debug_info_new(Dwarf *dwarf, struct intern *strings)
{
    struct debug_info *info = memory_zeroed(1, sizeof *info);
    info->strings = strings;
    /* .debug_aranges would be quicker, but clang writes none, and a program may mix compilers. */
    struct unit unit = {0};
    for (Dwarf_CU *cursor = NULL; debug_info_next_unit(dwarf, &cursor, &unit.skeleton, &unit.root);)
        if (add_ranges(&info->unit_spans, &unit.skeleton, info->units.count))
            array_push(&info->units, unit);
    spans_sort(&info->unit_spans);
    return info;
}

void debug_info_free(struct debug_info *info)
{
    if (!info)
        return;
    array_each (unit, &info->units) {
        array_free(&unit->functions);
        array_free(&unit->function_spans);
    }
    array_free(&info->units);
    array_free(&info->unit_spans);
    array_free(&info->described);
    map_free(&info->described_by_entry);
    free(info);
}

static Dwarf_Die *function_in_unit(struct unit *unit, uint64_t address)
{
    if (!unit->is_indexed) {
        unit->is_indexed = true;
        struct die_walk walk;
        die_walk_start(&walk, &unit->root);
        for (Dwarf_Die *die = die_walk_next(&walk, true); die;
             die = die_walk_next(&walk, die_may_hold_code(die)))
            if (dwarf_tag(die) == DW_TAG_subprogram &&
                add_ranges(&unit->function_spans, die, unit->functions.count))
                array_push(&unit->functions, *die);
        spans_sort(&unit->function_spans);
    }
    const struct span *span = spans_find(&unit->function_spans, address);
    return span ? &unit->functions.items[span->value] : NULL;
}

/* Frees the text. */
static const char *keep(struct debug_info *info, char *text)
{
    const char *kept = intern_text(info->strings, intern_string(info->strings, text));
    free(text);
    return kept;
}

static struct debug_scope describe(struct debug_info *info, Dwarf_Die *function)
{
    /* All inlined copies share their origin. Declarations would be too coarse: they lack template arguments.
     */
    Dwarf_Attribute link;
    Dwarf_Die origin;
    if (!dwarf_formref_die(dwarf_attr(function, DW_AT_abstract_origin, &link), &origin))
        origin = *function;
    uint32_t number = map_get(&info->described_by_entry, (uintptr_t)origin.addr);
    if (number)
        return info->described.items[number - 1];

    struct debug_scope scope = {.function = keep(info, die_display_name(&origin)), .file = ""};
    const char *mangled = die_linkage_name(&origin);
    char *home = die_file(&origin, DW_AT_decl_file);
    scope.is_system = (home && is_system_source(home)) ||
                      is_system_function(scope.function, mangled && symbol_is_rust(mangled));
    free(home);
    array_push(&info->described, scope);
    map_put(&info->described_by_entry, (uintptr_t)origin.addr, (uint32_t)info->described.count);
    return scope;
}

static uint32_t line_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word line;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &line) ? 0 : (uint32_t)line;
}

static void add_inlined(struct debug_info *info, Dwarf_Die *call, debug_scopes *scopes)
{
    struct debug_scope callee = describe(info, call), *caller = array_last(scopes);
    uint32_t line = line_attribute(call, DW_AT_call_line);
    /* gcc describes a ".part" that it put back as a call of the function from its own first line. */
    if (callee.function == caller->function && (!line || line == line_attribute(call, DW_AT_decl_line)))
        return;
    caller->file = keep(info, die_file(call, DW_AT_call_file));
    caller->line = line;
    array_push(scopes, callee);
}

static void add_function(struct debug_info *info, Dwarf_Die *function, uint64_t address, debug_scopes *scopes)
{
    array_push(scopes, describe(info, function));
    struct die_walk walk;
    die_walk_start(&walk, function);
    bool descend = true;
    for (Dwarf_Die *die; (die = die_walk_next(&walk, descend));) {
        int tag = dwarf_tag(die);
        descend = tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(die, address) > 0) {
            Dwarf_Die call = *die;
            add_inlined(info, &call, scopes);
            die_walk_start(&walk, &call);
            descend = true;
        }
    }
}

void debug_info_scopes_at(struct debug_info *info, uint64_t address, debug_scopes *scopes)
{
    const struct span *span = spans_find(&info->unit_spans, address);
    if (!span)
        return;
    struct unit *unit = &info->units.items[span->value];
    Dwarf_Die *function = function_in_unit(unit, address);
    /* Each unit that instantiated a template may claim the copy that the linker kept. */
    while (!function && (span = spans_find_earlier(&info->unit_spans, span, address))) {
        function = function_in_unit(&info->units.items[span->value], address);
        if (function)
            unit = &info->units.items[span->value];
    }
    if (function)
        add_function(info, function, address, scopes);
    else
        array_push(scopes, (struct debug_scope){.function = "", .file = ""}); /* assembly has only lines */

    Dwarf_Line *row = dwarf_getsrc_die(&unit->skeleton, address);
    int line;
    if (row && !dwarf_lineno(row, &line)) {
        array_last(scopes)->file =
            keep(info, unit_source_path(&unit->skeleton, dwarf_linesrc(row, NULL, NULL)));
        array_last(scopes)->line = (uint32_t)line;
    }
}
