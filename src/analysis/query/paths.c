#include "analysis/paths.h"

void paths_start(struct paths *paths, const struct capture *capture)
{
    *paths = (struct paths){.capture = capture};
    paths_add_root(paths);
}

void paths_free(struct paths *paths)
{
    array_free(&paths->all);
    map_free(&paths->by_site);
    map_free(&paths->by_name);
}

uint32_t paths_add_root(struct paths *paths)
{
    uint32_t root = (uint32_t)paths->all.count;
    array_push(&paths->all, (struct path){.parent = root});
    return root;
}

uint32_t paths_add_child(struct paths *paths, uint32_t parent, uint32_t site)
{
    uint32_t name = capture_site(paths->capture, site).name;
    uint32_t child = paths->keeps_sites_apart ? 0 : map_get(&paths->by_name, map_key(parent, name));
    if (!child) {
        child = (uint32_t)paths->all.count;
        uint32_t depth = paths->all.items[parent].depth + 1;
        array_push(&paths->all, (struct path){parent, name, site, .depth = depth});
        map_put(&paths->by_name, map_key(parent, name), child);
    }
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
