#include "native/names/die_walk.h"

#include <dwarf.h>

void die_walk_start(struct die_walk *walk, const Dwarf_Die *root)
{
    walk->path[0] = *root;
    walk->depth = 0;
}

static bool next_sibling(Dwarf_Die *die, Dwarf_Die *sibling)
{
    /* A damaged DW_AT_sibling could lead backwards for ever. */
    return !dwarf_siblingof(die, sibling) && (const char *)sibling->addr > (const char *)die->addr;
}

static bool enter(struct die_walk *walk)
{
    if (walk->depth + 1 == DIE_MAX_DEPTH ||
        dwarf_child(&walk->path[walk->depth], &walk->path[walk->depth + 1]))
        return false;
    walk->depth++;
    return true;
}

Dwarf_Die *die_walk_next(struct die_walk *walk, bool descend)
{
    if (descend && enter(walk))
        return &walk->path[walk->depth];
    for (Dwarf_Die sibling; walk->depth; walk->depth--) {
        if (next_sibling(&walk->path[walk->depth], &sibling)) {
            walk->path[walk->depth] = sibling;
            return &walk->path[walk->depth];
        }
    }
    return NULL;
}

bool die_walk_to(struct die_walk *walk, Dwarf_Die *target)
{
    Dwarf_Die unit, sibling;
    if (!dwarf_diecu(target, &unit, NULL, NULL))
        return false;
    /* Entries are stored in order, so the target is below the last child that does not come after it. */
    for (die_walk_start(walk, &unit); enter(walk);) {
        Dwarf_Die *die = &walk->path[walk->depth];
        while (next_sibling(die, &sibling) && (const char *)sibling.addr <= (const char *)target->addr)
            *die = sibling;
        if (die->addr == target->addr)
            return true;
    }
    return false;
}

bool die_may_hold_code(Dwarf_Die *die)
{
    switch (dwarf_tag(die)) {
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type: /* Rust's methods */
    case DW_TAG_subprogram:
    case DW_TAG_inlined_subroutine:
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
        return true;
    default:
        return false;
    }
}
