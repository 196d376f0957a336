#include "analysis/query/paths.h"

void paths_start(struct paths *paths, const struct capture *capture)
{
    *paths = (struct paths){.capture = capture};
    trie_start(&paths->all);
}

void paths_free(struct paths *paths)
{
    trie_free(&paths->all);
    map_free(&paths->by_site);
}

uint32_t paths_add_child(struct paths *paths, uint32_t parent, uint32_t site)
{
    uint32_t name = capture_site(paths->capture, site).name;
    struct path path = {parent, name, site, .depth = paths->all.items[parent].depth + 1};
    uint32_t child = trie_child(&paths->all, parent, paths->keeps_sites_apart ? site : name, path);
    map_put(&paths->by_site, map_key(parent, site), child);
    return child;
}

void paths_names(const struct paths *paths, uint32_t path, name_array *out)
{
    size_t depth = paths->all.items[path].depth;
    array_reserve(out, depth);
    out->count = depth;
    for (; depth; path = paths->all.items[path].parent)
        out->items[--depth] = paths_name(paths, path);
}
