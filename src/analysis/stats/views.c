/* A view decides which rows each node of the call tree adds to. */
#include "analysis/stats/order.h"
#include "analysis/stats/worker.h"

#define LABEL_HIDDEN "[hidden]"
#define LABEL_TOP "[top]"

enum {
    BOTTOM_UP_DEPTH = 16 /* unless the user says; each level costs a row for each node */
};

struct linking {
    struct worker *worker;
    struct measure *measure;
    struct stats *stats;
    struct node_view *view;
    uint32_t node, site_id;
    struct site site; /* with the table's texts */
    uint8_t flags;
};

uint32_t view_group(struct measure *measure, uint32_t name, uint32_t number)
{
    return stats_child(measure->table, ALL_ROWS,
                       (struct row_label){ROW_GROUPS + measure->query->by, name, 0, number});
}

static struct node_view *caller_of(const struct worker *worker, uint32_t node)
{
    return &worker->views.items[worker->views.items[worker->nodes.items[node].parent].shown];
}

static void link_one(struct linking *linking, struct link link)
{
    array_push(&linking->worker->links, link);
    linking->view->link_count++;
}

static uint32_t link_row(struct linking *linking, uint32_t row, uint8_t flags)
{
    link_one(linking, (struct link){row, flags, false});
    if (linking->view->group)
        link_one(linking, (struct link){stats_cell(linking->stats, row, linking->view->group), flags, true});
    return row;
}

/* Of the sites that share a row, the lowest describes it, whichever thread comes first. */
static void describe(struct linking *linking, uint32_t id)
{
    u32_array *sites = &linking->measure->site_of_row;
    array_extend(sites, id + 1);
    if (sites->items[id] && sites->items[id] <= linking->site_id + 1)
        return;
    sites->items[id] = linking->site_id + 1;
    struct stats_row *row = &linking->stats->rows.items[id];
    row->category = linking->site.category;
    row->file = linking->site.file;
    row->line = linking->site.line;
}

static uint32_t named_row(struct linking *linking, uint32_t parent, enum row_kind kind, uint32_t name)
{
    uint32_t row = stats_child(linking->stats, parent, (struct row_label){.kind = kind, .name = name});
    if (name == linking->site.name)
        describe(linking, row);
    return row;
}

/* Remembers how far --path got, and what stood in the place of its next name. */
static const char *follow_path(struct linking *linking, const char *rest, uint32_t name)
{
    struct measure *measure = linking->measure;
    if (!rest || !*rest)
        return rest;
    const char *after = path_text_after(rest, stats_text(linking->stats, name));
    if (!after && rest >= measure->nearest_rest)
        measure_note_other_name(measure, name);
    if (after && after > measure->nearest_rest) {
        measure->nearest_rest = after;
        measure->other_names.count = 0;
        map_free(&measure->other_name_set);
    }
    return after;
}

static void link_flat(struct linking *linking)
{
    link_row(linking, named_row(linking, ALL_ROWS, ROW_NAME, linking->site.name), linking->flags);
}

static void link_tree(struct linking *linking)
{
    link_row(
        linking,
        named_row(linking, caller_of(linking->worker, linking->node)->path_row, ROW_PATH, linking->site.name),
        linking->flags);
}

static void link_line(struct linking *linking)
{
    struct site site = linking->site;
    uint32_t row =
        stats_child(linking->stats, ALL_ROWS, (struct row_label){ROW_LINE, site.name, site.file, site.line});
    describe(linking, row);
    link_row(linking, row, linking->flags);
}

static void link_bottom_up(struct linking *linking)
{
    uint64_t depth = linking->measure->query->depth ? linking->measure->query->depth : BOTTOM_UP_DEPTH;
    uint32_t row = ALL_ROWS, name = linking->site.name;
    for (uint32_t node = linking->node; node && depth--;) {
        row = link_row(linking, named_row(linking, row, ROW_PATH, name), linking->flags);
        name = caller_of(linking->worker, node)->name;
        node = caller_of(linking->worker, node)->shown;
    }
}

static void link_callers(struct linking *linking)
{
    const string_array *wanted = &linking->measure->query->names;
    const struct node_view *caller = caller_of(linking->worker, linking->node);
    uint32_t name = linking->site.name;
    measure_note_other_name(linking->measure, name);
    if (names_match(wanted, stats_text(linking->stats, name))) {
        link_flat(linking);
        link_row(linking,
                 named_row(linking, ALL_ROWS, ROW_CALLER,
                           caller->shown ? caller->name : intern_string(&linking->stats->texts, LABEL_TOP)),
                 linking->flags);
    }
    if (caller->depth && names_match(wanted, stats_text(linking->stats, caller->name)))
        link_row(linking, named_row(linking, ALL_ROWS, ROW_CALLEE, name), linking->flags);
}

/* Each object along the path takes the zone's own sums, so nothing counts twice however the calls nest. */
static void link_objects(struct linking *linking)
{
    const struct query *query = linking->measure->query;
    const char *rest = query->path ? query->path + strspn(query->path, "/") : "";
    uint32_t row = ALL_ROWS, depth = 0;
    for (const char *at = stats_text(linking->stats, linking->site.name); rest && *(at += strspn(at, "/"));) {
        size_t length = strcspn(at, "/");
        uint32_t name = intern_bytes(&linking->stats->texts, at, length);
        at += length;
        row = named_row(linking, row, ROW_OBJECT, name);
        rest = follow_path(linking, rest, name);
        if (!rest || *rest)
            continue;
        bool is_last = !at[strspn(at, "/")] || ++depth == query->depth;
        if (is_last)
            describe(linking, row);
        link_row(linking, row, TAKES_OWN_PART | (is_last ? TAKES_SELF : 0));
        link_row(linking, named_row(linking, row, ROW_PART, linking->site.category), TAKES_OWN_PART);
        if (is_last)
            break;
    }
}

/* Returns the nearest shown ancestor with the node's name. The trail moves to the node's caller, which is
 * mostly a step or two, where a search would pass the whole stack. */
static uint32_t find_namesake(struct worker *worker, uint32_t node)
{
    struct node_view *views = worker->views.items;
    u32_array *trail = &worker->trail, *innermost = &worker->innermost_of_name;
    uint32_t shared = caller_of(worker, node)->shown;
    size_t waiting = worker->chain.count;
    for (; shared && !views[shared].is_on_trail; shared = caller_of(worker, shared)->shown)
        array_push(&worker->chain, shared);
    while (trail->count && *array_last(trail) != shared) {
        struct node_view *left = &views[trail->items[--trail->count]];
        innermost->items[left->name] = left->namesake;
        left->is_on_trail = false;
    }
    while (worker->chain.count > waiting) {
        uint32_t entered = worker->chain.items[--worker->chain.count];
        array_push(trail, entered);
        innermost->items[views[entered].name] = entered;
        views[entered].is_on_trail = true;
    }
    array_extend(innermost, views[node].name + 1);
    return innermost->items[views[node].name];
}

/* Only a node of the same name can have given its subtree to the same row. */
static void count_recursion_once(struct linking *linking)
{
    const struct worker *worker = linking->worker;
    struct link *links = worker->links.items + linking->view->first_link;
    size_t left = linking->view->link_count;
    for (uint32_t node = linking->view->namesake; left && node; node = worker->views.items[node].namesake) {
        const struct node_view *above = &worker->views.items[node];
        for (size_t own = 0; own < linking->view->link_count; own++)
            for (size_t other = 0; links[own].flags & TAKES_SUBTREE && other < above->link_count; other++)
                if (worker->links.items[above->first_link + other].row == links[own].row) {
                    links[own].flags &= (uint8_t)~TAKES_SUBTREE;
                    left--;
                }
    }
}

static struct site site_in_table(struct measure *measure, uint32_t id)
{
    if (id == SITE_OF_NO_STACK)
        return (struct site){.name = intern_string(&measure->table->texts, LABEL_NO_STACK)};
    struct site site = capture_site(measure->capture, id);
    return (struct site){measure_text(measure, site.name), measure_text(measure, site.file),
                         measure_text(measure, site.category), site.line};
}

/* Decides whether the node is hidden, and returns whether it gets rows. */
static bool place(struct linking *linking)
{
    const struct query *query = linking->measure->query;
    const struct worker *worker = linking->worker;
    const struct node_view *parent = &worker->views.items[worker->nodes.items[linking->node].parent];
    struct node_view *view = linking->view;
    const char *name = stats_text(linking->stats, linking->site.name);
    bool is_objects = query->view == VIEW_OBJECTS;
    bool is_left_out = !selection_has_category(linking->measure->selection,
                                               capture_site(&worker->capture, linking->site_id).category) ||
                       (is_objects && *name != '/');
    view->is_hidden =
        is_left_out || names_match(&query->hidden, name) ||
        (query->folds_system && view->is_system && parent->is_system) ||
        (query->depth && view->depth == query->depth && !is_objects && query->view != VIEW_BOTTOM_UP);
    if (view->is_hidden) {
        if (is_left_out || is_objects || query->path || view->shown || parent->link_count)
            return false;
        /* It has no caller to take its time. */
        view->is_hidden = false;
        linking->site = (struct site){.name = intern_string(&linking->stats->texts, LABEL_HIDDEN)};
        linking->flags = TAKES_SELF | TAKES_OWN_PART;
        return true;
    }
    view->shown = linking->node;
    view->name = linking->site.name;
    view->namesake = find_namesake(linking->worker, linking->node);
    if (is_objects)
        return true;
    view->rest = follow_path(linking, view->rest, view->name);
    if (view->rest && (query->view == VIEW_TREE || query->view == VIEW_STACKS))
        view->path_row = named_row(linking, view->path_row, ROW_PATH, view->name);
    view->depth += view->rest && !*view->rest;
    return view->depth;
}

void view_link(struct worker *worker, uint32_t node)
{
    static void (*const link_view[])(struct linking *) = {
        [VIEW_FLAT] = link_flat,       [VIEW_TREE] = link_tree,  [VIEW_BOTTOM_UP] = link_bottom_up,
        [VIEW_CALLERS] = link_callers, [VIEW_LINES] = link_line, [VIEW_STACKS] = link_tree,
        [VIEW_OBJECTS] = link_objects,
    };
    struct measure *measure = worker->measure;
    uint32_t site = worker->nodes.items[node].site;
    struct linking linking = {worker,
                              measure,
                              measure->table,
                              &worker->views.items[node],
                              node,
                              site,
                              site_in_table(measure, site),
                              TAKES_SELF | TAKES_SUBTREE};
    if (!place(&linking))
        return;
    if (measure->query->by == BY_CATEGORY)
        linking.view->group = view_group(measure, linking.site.category, 0);
    enum stats_view view = measure->query->view;
    link_view[view](&linking);
    if (view != VIEW_TREE && view != VIEW_STACKS && view != VIEW_OBJECTS)
        count_recursion_once(&linking);
    if (view != VIEW_OBJECTS || linking.view->link_count)
        link_row(&linking, ALL_ROWS, TAKES_SELF | TAKES_OWN_PART);
}
