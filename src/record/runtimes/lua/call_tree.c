#include "record/runtimes/lua/call_tree.h"

#include "record/runtimes/lua/names.h"

enum {
    STEADY_READINGS = 12, /* in a row that show a call, after which it is taken to last */
    MOST_CANDIDATES = 256,
    LONGEST_GAP = 16, /* of functions that have returned since a sample */
};

#define SEVERAL_SITES UINT64_MAX

struct node {
    struct lua_function *function; /* NULL for a root */
    uint32_t parent, depth, entry_count;
    uint32_t previous; /* of the same function */
    uint64_t site;
    bool is_entry;
    bool is_checked;                        /* else it has only been read, and is refuted */
    uint64_t lowest_offset, highest_offset; /* of its base in the stack */

    uint32_t sightings, parent_sightings, streak; /* the second is as of its own last */
    uint64_t reading;                             /* the last that has it */
    const struct lua_level *level;                /* in that one */
};

struct call_tree {
    ARRAY(struct node) nodes; /* the first stands for none */
    struct map children, roots;
    uint64_t reading; /* counts the states that were added */
};

struct call_tree *call_tree_new(void)
{
    struct call_tree *tree = memory_zeroed(1, sizeof *tree);
    array_extend(&tree->nodes, 1);
    return tree;
}

void call_tree_free(struct call_tree *tree)
{
    array_free(&tree->nodes);
    map_free(&tree->children);
    map_free(&tree->roots);
    free(tree);
}

size_t call_tree_count(const struct call_tree *tree)
{
    return tree->nodes.count;
}

static uint64_t child_key(uint32_t parent, const struct lua_function *function, bool is_entry)
{
    return map_key(parent, function->serial << 1 | is_entry);
}

static uint32_t node_for(struct call_tree *tree, struct map *map, uint64_t key, struct node node)
{
    uint32_t number = map_get(map, key);
    if (number)
        return number;
    number = (uint32_t)tree->nodes.count;
    if (node.function) {
        node.depth = tree->nodes.items[node.parent].depth + 1;
        node.entry_count = tree->nodes.items[node.parent].entry_count + node.is_entry;
        node.previous = node.function->last_node;
        node.function->last_node = number;
    }
    array_push(&tree->nodes, node);
    map_put(map, key, number);
    return number;
}

/* A thread may wait in one place at every reading, and run elsewhere between them. So those do not count, and
 * nor do late ones, which come in bursts. */
static void note_sighting(struct call_tree *tree, const struct lua_reading *reading, struct node *node)
{
    if (node->reading == tree->reading)
        return;
    uint32_t parent_sightings = tree->nodes.items[node->parent].sightings;
    node->streak =
        (node->parent_sightings + 1 == parent_sightings ? node->streak : 0) + reading->may_stand_in;
    node->parent_sightings = parent_sightings;
    node->sightings++;
    node->reading = tree->reading;
    node->level = NULL;
}

static void note_call(struct node *node, const struct lua_state *state, const struct lua_level *level)
{
    uint64_t offset = level->base - state->stack;
    node->site = !node->is_checked || node->site == level->site ? level->site : SEVERAL_SITES;
    node->lowest_offset = node->is_checked ? MIN(node->lowest_offset, offset) : offset;
    node->highest_offset = MAX(node->highest_offset, offset);
    node->is_checked = true;
}

static void add_level(struct lua_program *program, const struct lua_reading *reading,
                      const struct lua_state *state, struct lua_level *level)
{
    struct call_tree *tree = program->calls;
    const struct lua_level *caller = level->caller;
    if (caller && !caller->node)
        return;
    uint32_t parent = caller ? caller->node : state->root;
    uint32_t number = node_for(tree, &tree->children, child_key(parent, level->function, level->is_entry),
                               (struct node){level->function, parent, .is_entry = level->is_entry});
    struct node *node = &tree->nodes.items[number];
    note_sighting(tree, reading, node);

    struct lua_call call = {state,          .callee = level->function,           level->base,
                            level->closure, reading->is_still && level->is_live, level->is_doubtful};
    uint64_t site = level->site;
    if (level->is_protected && caller) {
        call.argument_slot = program->vm->first_argument;
        site = caller->site;
        caller = caller->caller;
    }
    if (caller) {
        call.caller = (struct lua_step){caller->function, site};
        call.caller_base = caller->base;
        call.caller_closure = caller->closure;
    }
    /* A call that lasts is real, though its variable may hold another function by now. */
    bool lasts = level->is_live && node->streak >= STEADY_READINGS;
    if (!lua_names_check_call(program, &call) && !call.is_sure && !lasts)
        return;
    level->is_doubtful = call.is_doubtful;
    if (!level->is_doubtful)
        note_call(node, state, level);
    level->node = number;
    level->tail_caller = call.tail_caller;
}

void call_tree_add(struct lua_program *program, const struct lua_reading *reading, struct lua_state *state)
{
    struct call_tree *tree = program->calls;
    for (struct lua_level *level = state->top; level; level = level->caller)
        level->is_live = true;
    struct lua_level *end = state->levels + state->level_count;
    for (struct lua_level *level = state->levels; level < end; level++) {
        level->is_live |= state->top && level->base == state->top->base;
        if (level->function && !(level->callee.is_c && level->function->name))
            level->function->closure = level->closure;
    }

    tree->reading++;
    state->root =
        node_for(tree, &tree->roots, state->is_main ? state->address : state->global, (struct node){0});
    tree->nodes.items[state->root].sightings++;
    for (struct lua_level *level = state->levels; level < end; level++)
        if (level->function)
            add_level(program, reading, state, level);
    while (state->top && !state->top->node)
        state->top = state->top->caller;
}

static void reverse(lua_path *path, size_t first)
{
    for (size_t low = first, high = path->count; low + 1 < high; low++, high--)
        array_swap(&path->items[low], &path->items[high - 1]);
}

void call_tree_path_to(const struct lua_level *level, lua_path *path)
{
    path->count = 0;
    for (uint64_t pc = 0; level; pc = level->site, level = level->caller) {
        array_push(
            path, (struct path_step){{level->function, pc}, level->is_entry && !level->tail_caller.function});
        if (level->tail_caller.function)
            array_push(path, (struct path_step){level->tail_caller, level->is_entry});
    }
    reverse(path, 0);
}

const struct lua_level *call_tree_steady_level(const struct call_tree *tree, const struct lua_state *state)
{
    const struct lua_level *steady = state->top;
    for (const struct lua_level *level = state->top; level; level = level->caller)
        if (tree->nodes.items[level->node].streak < STEADY_READINGS)
            steady = level->caller;
    while (steady && steady->callee.is_c)
        steady = steady->caller;
    return steady;
}

uint64_t call_tree_site(const struct call_tree *tree, uint32_t node, const struct lua_function *callee)
{
    uint64_t site = tree->nodes.items[map_get(&tree->children, child_key(node, callee, false))].site;
    return site == SEVERAL_SITES ? 0 : site;
}

/* A way to the anchor's function: through the reading as far as `level`, then through the tree. */
struct candidate {
    uint32_t node, gap;
    const struct lua_level *level;
    uint64_t rank;
};

static bool has_base_within(const struct lua_anchor *anchor, uint64_t lowest, uint64_t highest)
{
    for (size_t i = 0; i < anchor->base_count; i++)
        if (anchor->bases[i] >= lowest && anchor->bases[i] <= highest)
            return true;
    return false;
}

/* Best is the right base, then a call that is still running, then the most that the reading bears out. */
static uint64_t rank_of(const struct call_tree *tree, struct candidate candidate, bool has_base)
{
    bool is_live = !candidate.level || candidate.level->is_live;
    uint64_t depth = candidate.level ? tree->nodes.items[candidate.level->node].depth : 0;
    uint64_t kind = 1 + (has_base ? 2 : 0) + (is_live && !candidate.gap ? 1 : 0);
    return kind << 32 | depth << 16 | (is_live ? 1 << 8 : 0) | (LONGEST_GAP - candidate.gap);
}

static void consider(const struct call_tree *tree, const struct lua_anchor *anchor,
                     struct candidate candidate, struct candidate *best)
{
    if (anchor->has_all_entries && tree->nodes.items[candidate.node].entry_count != anchor->entry_count)
        return;
    if (candidate.rank > best->rank)
        *best = candidate;
    else if (candidate.rank == best->rank && candidate.node != best->node)
        best->node = 0;
}

static void mark_levels(struct call_tree *tree, const struct lua_state *state)
{
    tree->reading++;
    tree->nodes.items[state->root].reading = tree->reading;
    for (const struct lua_level *level = state->levels; level < state->levels + state->level_count; level++) {
        struct node *node = &tree->nodes.items[level->node];
        if (level->node && !level->is_doubtful && (node->reading != tree->reading || level->is_live)) {
            node->reading = tree->reading;
            node->level = level;
        }
    }
}

static void consider_returned(struct call_tree *tree, const struct lua_anchor *anchor, struct candidate *best)
{
    const struct lua_state *state = anchor->state;
    const struct node *nodes = tree->nodes.items;
    const struct lua_level *steady = call_tree_steady_level(tree, state);
    mark_levels(tree, state);
    uint32_t number = anchor->at.function->last_node;
    for (size_t i = 0; number && i < MOST_CANDIDATES; i++, number = nodes[number].previous) {
        struct candidate candidate = {.node = number};
        uint32_t at = number;
        for (; at && nodes[at].reading != tree->reading && candidate.gap < LONGEST_GAP; at = nodes[at].parent)
            candidate.gap++;
        if (!at || !candidate.gap || !nodes[number].is_checked || nodes[at].reading != tree->reading)
            continue;
        candidate.level = nodes[at].level;
        bool has_base = has_base_within(anchor, state->stack + nodes[number].lowest_offset,
                                        state->stack + nodes[number].highest_offset);
        /* Against the evidence, no caller is made up: the function may be running under a new one. */
        if (candidate.gap > 1 &&
            ((anchor->has_base && !has_base) || (steady && nodes[at].depth < nodes[steady->node].depth)))
            continue;
        candidate.rank = rank_of(tree, candidate, has_base);
        consider(tree, anchor, candidate, best);
    }
}

/* Much later, a function that has several callers may be running under another. */
static bool is_sure_though_late(const struct call_tree *tree, struct candidate best)
{
    const struct node *nodes = tree->nodes.items;
    if (!best.gap && nodes[best.node].streak)
        return true;
    uint32_t number = nodes[best.node].function->last_node;
    for (size_t i = 0; number && i < MOST_CANDIDATES; i++, number = nodes[number].previous)
        if (number != best.node && nodes[number].is_checked)
            return false;
    return true;
}

uint32_t call_tree_find(struct lua_program *program, const struct lua_reading *reading,
                        const struct lua_anchor *anchor, lua_path *path)
{
    struct call_tree *tree = program->calls;
    const struct lua_state *state = anchor->state;
    struct candidate best = {0};
    for (const struct lua_level *level = state->levels; level < state->levels + state->level_count; level++) {
        if (!level->node || level->function != anchor->at.function || (reading->is_still && !level->is_live))
            continue;
        bool has_base = has_base_within(anchor, level->base, level->base);
        if (level->is_doubtful && !has_base)
            continue;
        if (level->is_doubtful)
            note_call(&tree->nodes.items[level->node], state, level);
        struct candidate candidate = {.node = level->node, .level = level};
        candidate.rank = rank_of(tree, candidate, has_base);
        consider(tree, anchor, candidate, &best);
    }
    consider_returned(tree, anchor, &best);
    if (!best.node || (reading->is_late && !is_sure_though_late(tree, best)))
        return 0;

    call_tree_path_to(best.level, path);
    size_t first = path->count;
    uint64_t pc = 0;
    for (const struct node *node = &tree->nodes.items[best.node]; best.gap--;
         node = &tree->nodes.items[node->parent]) {
        array_push(path, (struct path_step){{node->function, pc}, node->is_entry});
        pc = node->site == SEVERAL_SITES ? 0 : node->site;
    }
    if (first)
        path->items[first - 1].step.pc = pc;
    reverse(path, first);
    return best.node;
}
