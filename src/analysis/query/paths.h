/* Gives each stack of names one number. A parent's number is always lower than its children's. */
#ifndef JUDDER_ANALYSIS_QUERY_PATHS_H
#define JUDDER_ANALYSIS_QUERY_PATHS_H

#include "base/trie.h"
#include "capture/read/reader.h"

enum {
    ROOT_PATH = 0
};

struct path {
    uint32_t parent; /* the root is its own parent */
    uint32_t name;
    uint32_t site; /* the first one seen with that name here */
    uint32_t depth;
    bool is_system;   /* these two are for functions */
    bool always_runs; /* whenever its parent does */
};

struct paths {
    const struct capture *capture;
    TRIE(struct path) all;  /* by name, or by site if those are kept apart */
    struct map by_site;     /* a shortcut past the names */
    bool keeps_sites_apart; /* even where they have one name */
};

void paths_start(struct paths *paths, const struct capture *capture);
void paths_free(struct paths *paths);

uint32_t paths_add_child(struct paths *paths, uint32_t parent, uint32_t site);

static inline uint32_t paths_child(struct paths *paths, uint32_t parent, uint32_t site)
{
    uint32_t child = map_get(&paths->by_site, map_key(parent, site));
    return child ? child : paths_add_child(paths, parent, site);
}

static inline const char *paths_name(const struct paths *paths, uint32_t path)
{
    return capture_text(paths->capture, paths->all.items[path].name);
}

typedef ARRAY(const char *) name_array;

/* From the root to the leaf. */
void paths_names(const struct paths *paths, uint32_t path, name_array *out);

#endif
