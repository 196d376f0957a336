#include "output/report/log_filter.h"

#include "analysis/query/walk.h"
#include "analysis/stats/order.h"
#include "base/error.h"

#include <errno.h>

/* A name like /scene/ship is a path by itself, wherever it is called from. */
static bool is_object_path(const char *path)
{
    return path && *path == '/';
}

static struct filtered_path filter_child(const struct log_filter *filter, uint32_t path)
{
    const struct query *query = filter->selection->query;
    const struct path *zone = &filter->paths->all.items[path];
    const char *name = paths_name(filter->paths, path);
    struct filtered_path child = filter->known.items[zone->parent];
    bool has_category = selection_has_category(filter->selection,
                                               capture_site(filter->selection->capture, zone->site).category);
    bool is_kept = has_category && !names_match(&query->hidden, name);
    child.depth += is_kept;
    if (is_object_path(query->path) && !(child.rest && !*child.rest))
        child.rest = path_text_after(name, query->path) ? "" : NULL;
    else if (is_kept && child.rest && *child.rest)
        child.rest = path_text_after(child.rest, name);
    child.shows_notes = has_category && child.rest && !*child.rest;
    child.shows_zone = child.shows_notes && is_kept && (!query->depth || child.depth <= query->depth);
    return child;
}

struct filtered_path log_filter_path(struct log_filter *filter, uint32_t path)
{
    const struct query *query = filter->selection->query;
    if (!filter->known.count)
        array_push(&filter->known,
                   (struct filtered_path){query->path ? query->path : "",
                                          .shows_notes = !query->path && !query->categories.count});
    while (filter->known.count <= path) {
        struct filtered_path child = filter_child(filter, (uint32_t)filter->known.count);
        array_push(&filter->known, child);
    }
    return filter->known.items[path];
}

static void ignore_slices(void *context, const struct slices *slices)
{
    (void)context;
    (void)slices;
}

int log_filter_check_path(struct log_filter *filter)
{
    const struct selection *selection = filter->selection;
    const char *nearest = selection->query->path;
    if (!nearest)
        return 0;
    struct paths *paths = filter->paths;
    struct walk walk = {.capture = selection->capture,
                        .paths = paths,
                        .windows = &selection->windows,
                        .on_slices = ignore_slices};
    walk_zones(&walk);
    walk_spans(&walk);
    for (uint32_t path = 0; path < paths->all.count; path++) {
        const char *rest = log_filter_path(filter, path).rest;
        nearest = rest && strlen(rest) < strlen(nearest) ? rest : nearest;
    }
    if (!*nearest)
        return 0;
    error_set("%s has no path '%s' here; in place of '%s' it has", selection->capture->path,
              selection->query->path, nearest);
    struct map listed = {0};
    for (uint32_t path = 1; path < paths->all.count; path++) {
        const struct path *zone = &paths->all.items[path];
        const struct filtered_path *parent = &filter->known.items[zone->parent];
        bool could_follow =
            is_object_path(nearest) ? is_object_path(paths_name(paths, path)) : parent->rest == nearest;
        if (could_follow && filter->known.items[path].depth > parent->depth &&
            !map_get(&listed, zone->name)) {
            error_list(listed.count, paths_name(paths, path));
            map_put(&listed, zone->name, 1);
        }
    }
    int rc = fail(-ENOENT, "%s%s", error_message(), listed.count ? "" : " nothing");
    map_free(&listed);
    return rc;
}
