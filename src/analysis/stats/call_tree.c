/* Grows a worker's call tree, which has a node for each stack of sites. */
#include "analysis/query/tracks.h"
#include "analysis/stats/worker.h"
#include "capture/read/series_reader.h"

/* Needs the lock. */
static void note_use(const struct measure *measure, byte_array *used, uint32_t id)
{
    if (measure->target != &measure->lasting)
        return;
    array_extend(used, id + 1);
    used->items[id] = true;
}

static uint32_t add_node(struct worker *worker, uint32_t parent, uint32_t key, uint32_t site,
                         struct node_view view)
{
    array_extend(&worker->views, 1);
    array_push(&worker->views, view);
    for (enum pair_kind kind = 0; kind < PAIR_KINDS; kind++)
        array_extend(&worker->sums[kind], worker->views.count);
    if (worker->measure->wants_call_sums)
        array_extend(&worker->calls, worker->views.count);
    if (worker->measure->wants_distributions[OF_CALLS])
        array_extend(&worker->call_distributions, worker->views.count);
    return trie_add(&worker->nodes, parent, key, (struct node){.parent = parent, .site = site});
}

static uint32_t group_of_track(struct measure *measure, uint32_t track)
{
    if (!track || track >= measure->capture->tracks.count)
        return view_group(measure, 0, 0);
    if (measure->options.joins_threads_by_name)
        return view_group(measure, measure_text(measure, measure->capture->tracks.items[track].is.name), 0);
    return view_group(measure, 0, track);
}

static uint32_t group_of(struct worker *worker, uint32_t value)
{
    struct measure *measure = worker->measure;
    const struct located_function *label;
    switch (measure->query->by) {
    case BY_THREAD:
    case BY_HOLDER:
        return group_of_track(measure, value);
    case BY_ZONE:
        return view_group(measure, measure_text(measure, worker->paths.all.items[value].name), 0);
    case BY_TYPE:
    case BY_LOCK:
    case BY_OBJECT:
        note_use(measure, &measure->settled.used_locations, value);
        if (capture_location(measure->capture, value, &label))
            note_use(measure, &measure->settled.used_sites, label->site);
        return view_group(measure, measure_text(measure, capture_label_text(measure->capture, value)), 0);
    default:
        return ALL_ROWS;
    }
}

uint32_t tree_root(struct worker *worker, uint32_t value)
{
    uint32_t root = map_get(&worker->roots, value);
    if (root)
        return root;
    const char *path = worker->measure->query->path;
    pthread_mutex_lock(&worker->measure->lock);
    uint32_t group = group_of(worker, value);
    pthread_mutex_unlock(&worker->measure->lock);
    root = trie_find(&worker->nodes, NO_NODE, group);
    if (!root)
        root =
            add_node(worker, NO_NODE, group, 0, (struct node_view){.group = group, .rest = path ? path : ""});
    map_put(&worker->roots, value, root);
    return root;
}

uint32_t tree_add_child(struct worker *worker, uint32_t parent, uint32_t site, bool is_system)
{
    struct measure *measure = worker->measure;
    const struct node_view *above = &worker->views.items[parent];
    uint32_t child = add_node(worker, parent, child_key(site, is_system), site,
                              (struct node_view){.first_link = (uint32_t)worker->links.count,
                                                 .is_system = is_system,
                                                 .shown = above->shown,
                                                 .depth = above->depth,
                                                 .path_row = above->path_row,
                                                 .group = above->group,
                                                 .rest = above->rest});
    pthread_mutex_lock(&measure->lock);
    note_use(measure, &measure->settled.used_sites, site);
    if (measure_has_room(measure))
        view_link(worker, child);
    pthread_mutex_unlock(&measure->lock);
    return child;
}

static uint32_t node_of_location(struct worker *worker, uint32_t node, uint32_t location)
{
    struct measure *measure = worker->measure;
    const struct located_function unnamed = {.is_system = true}, *functions = &unnamed;
    size_t count = capture_location(measure->capture, location, &functions);
    for (size_t i = 0; i < MAX(count, 1); i++)
        node = tree_child(worker, node, functions[i].site, functions[i].is_system);
    pthread_mutex_lock(&measure->lock);
    note_use(measure, &measure->settled.used_locations, location);
    pthread_mutex_unlock(&measure->lock);
    return node;
}

/* Stacks and paths both name their parents, and 0 is the empty one of either. */
static uint32_t node_of(struct worker *worker, uint32_t root, uint32_t id, bool is_stack)
{
    const struct capture *capture = worker->measure->capture;
    struct map *known = is_stack ? &worker->of_stack : &worker->of_path;
    uint32_t node = NO_NODE;
    for (; id && !(node = map_get(known, map_key(root, id)));
         id = is_stack ? capture_stack(capture, id).parent : worker->paths.all.items[id].parent)
        array_push(&worker->chain, id);
    node = node ? node : root;
    while (worker->chain.count) {
        id = worker->chain.items[--worker->chain.count];
        node = is_stack ? node_of_location(worker, node, capture_stack(capture, id).location)
                        : tree_child(worker, node, worker->paths.all.items[id].site, false);
        map_put(known, map_key(root, id), node);
    }
    return node;
}

uint32_t tree_node_of_stack(struct worker *worker, uint32_t root, uint32_t stack)
{
    return stack ? node_of(worker, root, stack, true) : tree_child(worker, root, SITE_OF_NO_STACK, false);
}

uint32_t tree_skip_lock_wrappers(const struct worker *worker, uint32_t node, enum entry_state state,
                                 uint32_t label)
{
    /* The scheduler's waits end in their system call, whatever their object. */
    if (state != STATE_LOCK || !label || !strcmp(worker->measure->stats.series, "waits"))
        return node;
    const struct node *nodes = worker->nodes.items;
    uint32_t own = node;
    while (worker->views.items[own].is_system)
        own = nodes[own].parent;
    /* The outermost function only starts the thread, but for Java's `main`. */
    return nodes[own].parent != NO_NODE && (nodes[nodes[own].parent].parent != NO_NODE ||
                                            capture_site_is_java(worker->measure->capture, nodes[own].site))
               ? own
               : node;
}

uint32_t tree_node_of_path(struct worker *worker, uint32_t root, uint32_t path)
{
    return node_of(worker, root, path, false);
}
