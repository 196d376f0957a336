/* Which module lies where in one process. One thread at a time uses a space, and any number its snapshots. */
#ifndef JUDDER_NATIVE_MODULES_ADDRESS_SPACE_H
#define JUDDER_NATIVE_MODULES_ADDRESS_SPACE_H

#include "native/modules/location.h"
#include "native/modules/module_set.h"

struct address_space;

struct code_region {
    uint64_t start, end;
    uint64_t bias; /* an address in the process, less the same address in the module */
    const struct module *module;

    /* The space's own notes. */
    uint64_t inode;
    int64_t known_since_ns; /* 0: nothing else is likely to have been here */
    bool is_uncheckable;    /* its header is not where its segments say */
};

struct address_space *address_space_new(struct module_set *modules, pid_t pid);
struct address_space *address_space_fork(const struct address_space *parent, pid_t child);
void address_space_free(struct address_space *space);

/* A copy that never changes. Copies are shared, so one costs nothing until the space changes again. */
const struct address_space *address_space_snapshot(struct address_space *space);
void address_space_release(const struct address_space *snapshot);

/* Adds an executable mapping in place of whatever it overlaps, and returns its module's id (0 for an empty
 * mapping). Code that cannot be read still gets a module, of kind MODULE_UNREADABLE. */
uint32_t address_space_map(struct address_space *space, const struct mapping *mapping);

/* Replaces all regions by those in /proc/PID/maps. A failure leaves them. */
int address_space_load(struct address_space *space);

/* The same if the size of the process's libraries has changed, which is quicker to tell. Returns whether so.
 */
bool address_space_load_if_resized(struct address_space *space, pid_t tid);

/* For a space that follows the kernel's reports, which leave out mremap(). Seeks code in /proc if `ip` lies
 * in no region, or if an unwinder has noted such a gap in the space or its snapshot. Under Wine, it
 * also finds out which new code is that of PE images. */
void address_space_fill_gaps(struct address_space *space, uint64_t ip);
void address_space_note_gap(const struct address_space *space);

/* For a space that is only ever loaded. Loads it again, and returns false, if another library has taken the
 * place of one that `ip` or a word of the stack points into. */
bool address_space_confirm(struct address_space *space, pid_t tid, uint64_t ip, const void *stack,
                           size_t bytes);

/* When loading last found that a library had gone, or 0. */
int64_t address_space_lost_library_ns(const struct address_space *space);

/* The space without the libraries that were first seen after that time. Valid until the next call. */
struct address_space *address_space_as_of(struct address_space *space, int64_t time_ns);

bool address_space_has_wine(const struct address_space *space);

/* Regions are in address order, and valid until the space changes. */
const struct code_region *address_space_regions(const struct address_space *space, size_t *count);
const struct code_region *address_space_region_at(const struct address_space *space, uint64_t address);

struct module_location address_space_locate(const struct address_space *space, uint64_t address);

/* Makes the locations in JIT code stand for what was there at that time. It may read the process's map. */
void address_space_date(const struct address_space *space, struct module_location *locations, size_t count,
                        int64_t time_ns);

#endif
