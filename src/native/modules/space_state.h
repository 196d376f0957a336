/* The inside of an address space, for address_space.c, space_loading.c and wine_images.c. */
#ifndef JUDDER_NATIVE_MODULES_SPACE_STATE_H
#define JUDDER_NATIVE_MODULES_SPACE_STATE_H

#include "base/time_budget.h"
#include "native/modules/address_space.h"

#include <stdatomic.h>

typedef ARRAY(struct code_region) region_array;

struct address_space {
    struct module_set *modules;
    pid_t pid;
    const struct process_root *root; /* as last seen */
    bool has_sought_root;
    const struct module *jit;
    region_array regions;           /* sorted and disjoint */
    struct code_region covered;     /* the last of a file that anonymous memory took the place of */
    struct address_space *snapshot; /* of the present regions, or NULL */
    atomic_uint holders;            /* of a snapshot */

    bool has_lost_library;
    int64_t lost_library_ns;
    uint64_t library_kb; /* 0: unknown */
    atomic_bool has_gap; /* a stack led to no region */
    int64_t next_search_ns, search_pause_ns;
    struct address_space *earlier; /* what address_space_as_of() gave */

    bool has_wine;
    bool has_new_wine_code; /* which counts as JIT code until images are sought */
    struct time_budget image_searches;
};

/* The region for a mapping, which may be the text of `origin` after a move. That may be NULL. */
struct code_region space_make_region(struct address_space *space, const struct mapping *mapping,
                                     const struct code_region *origin);
void space_insert_region(struct address_space *space, struct code_region added);

/* Takes over the array. */
void space_replace_regions(struct address_space *space, region_array regions);

/* NULL if the mapping is of no program or library. */
const struct module *space_module_of_file(struct address_space *space, const struct mapping *mapping);
int space_read_list(const struct address_space *space, struct mapping_list *list);

bool mapping_is_wines_core(const struct mapping *mapping);

/* False unless the line is a part of a PE image. */
bool space_make_image_region(struct address_space *space, const struct mapping_list *list,
                             const struct mapping *line, struct code_region *out);

/* For a space that follows the kernel's reports. */
void space_find_images(struct address_space *space);

#endif
