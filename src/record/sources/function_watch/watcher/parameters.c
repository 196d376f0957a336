#include "record/sources/function_watch/watcher/parameters.h"

#include "native/names/debug_info.h"
#include "native/names/die_walk.h"

#include <dwarf.h>

enum {
    WORD = 8,
    MAX_PARAMETER_BYTES = 1 << 20,
};

static bool find_function(Dwarf *dwarf, uint64_t entry, Dwarf_Die *function)
{
    Dwarf_Die skeleton, unit;
    for (Dwarf_CU *cursor = NULL; debug_info_next_unit(dwarf, &cursor, &skeleton, &unit);) {
        if (dwarf_haspc(&skeleton, entry) <= 0)
            continue;
        struct die_walk walk;
        die_walk_start(&walk, &unit);
        for (Dwarf_Die *die = die_walk_next(&walk, true); die;
             die = die_walk_next(&walk, die_may_hold_code(die))) {
            if (dwarf_tag(die) == DW_TAG_subprogram && dwarf_haspc(die, entry) > 0) {
                *function = *die;
                return true;
            }
        }
    }
    return false;
}

/* With -g1, or from an assembler, every function seems to have no parameters. */
static bool has_types(Dwarf_Die *function)
{
    Dwarf_Die unit, die;
    if (dwarf_hasattr_integrate(function, DW_AT_prototyped))
        return true;
    if (!dwarf_diecu(function, &unit, NULL, NULL))
        return false;
    for (int rc = dwarf_child(&unit, &die); !rc; rc = dwarf_siblingof(&die, &die))
        if (dwarf_tag(&die) == DW_TAG_base_type && dwarf_hasattr(&die, DW_AT_name))
            return true;
    return false;
}

static bool add_parameter(Dwarf_Die *parameter, size_t *bytes)
{
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    Dwarf_Word size;
    if (!dwarf_formref_die(dwarf_attr_integrate(parameter, DW_AT_type, &attribute), &type) ||
        dwarf_aggregate_size(&type, &size) || size > MAX_PARAMETER_BYTES)
        return false;
    /* The padding for its alignment is less than its size. */
    *bytes += size <= WORD ? WORD : 2 * size;
    return true;
}

bool parameters_bytes(struct module_reader *reader, uint64_t entry, size_t *bytes)
{
    Dwarf *dwarf = module_reader_dwarf(reader);
    Dwarf_Die function, origin, die;
    Dwarf_Attribute attribute;
    if (!dwarf || !find_function(dwarf, entry, &function))
        return false;
    /* A copy may leave out the parameters that it does not use. */
    if (dwarf_formref_die(dwarf_attr(&function, DW_AT_abstract_origin, &attribute), &origin))
        function = origin;
    *bytes = 0;
    for (int rc = dwarf_child(&function, &die); !rc; rc = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_unspecified_parameters || tag == DW_TAG_GNU_formal_parameter_pack ||
            (tag == DW_TAG_formal_parameter && !add_parameter(&die, bytes)))
            return false;
    }
    return *bytes || has_types(&function);
}
