/* Visits the entries below a DWARF entry in order, with bounded depth and no recursion. */
#ifndef JUDDER_NATIVE_NAMES_DIE_WALK_H
#define JUDDER_NATIVE_NAMES_DIE_WALK_H

#include <elfutils/libdw.h>

enum {
    DIE_MAX_DEPTH = 256
};

struct die_walk {
    Dwarf_Die path[DIE_MAX_DEPTH]; /* path[0] is the root and path[depth] the current entry */
    size_t depth;
};

void die_walk_start(struct die_walk *walk, const Dwarf_Die *root);

/* Moves to the current entry's first child if `descend`, or else past its children. NULL at the end. */
Dwarf_Die *die_walk_next(struct die_walk *walk, bool descend);

/* Moves to an entry from the root of its unit, so that `path` holds its ancestors. */
bool die_walk_to(struct die_walk *walk, Dwarf_Die *target);

/* Whether functions can be defined inside such an entry. */
bool die_may_hold_code(Dwarf_Die *die);

#endif
