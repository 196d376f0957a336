#include "native/unwind/call_target.h"

enum {
    MAX_REACHED = 48,
    MAX_CANDIDATES = 32,
    MAX_LOOSE_CALLS_TRIED = 256,
    NEAR_BYTES = 128,
};

struct reached {
    const struct code_function *function;
    const struct code_function *entry; /* the one that was called, and led here by jumps */
    bool is_guess;
};

struct choice {
    enum target_kind target_kind;
    const struct reached *via;
    const struct stacked_call *inner; /* NULL: the function's own system call */
};

struct search {
    const struct stack_window *window;
    const struct stacked_call *call;

    struct reached reached[MAX_REACHED]; /* the functions that may be running just below the call */
    size_t reached_count, followed_count;
    bool is_open; /* others may be too */

    const struct stacked_call *candidates[MAX_CANDIDATES];
    size_t candidate_count;

    struct choice best;
    bool is_tied, entries_differ, has_unknown;
};

static const struct reached *find_reached(const struct search *search, const struct code_function *function)
{
    for (size_t i = 0; i < search->reached_count; i++)
        if (search->reached[i].function == function)
            return &search->reached[i];
    return NULL;
}

static void reach_function(struct search *search, const struct code_function *function, struct reached from)
{
    if (!function || search->reached_count == MAX_REACHED)
        search->is_open = true;
    else if (!find_reached(search, function))
        search->reached[search->reached_count++] =
            (struct reached){function, from.entry ? from.entry : function, from.is_guess};
}

/* The loader's order of search is not known here, so every module that exports the name counts. */
static void reach_import(struct search *search, uint32_t name, struct reached from)
{
    struct call_graph *graph = search->window->graph;
    size_t count;
    const struct code_region *regions = address_space_regions(search->window->space, &count);
    bool is_found = false;
    for (size_t i = 0; i < count; i++) {
        const struct module *module = regions[i].module;
        if (!module->is_x86_64 || module->path[0] == '[') /* nothing is bound to the vDSO by name */
            continue;
        struct destination export = call_graph_export(graph, module, name);
        is_found |= export.kind != DESTINATION_NONE;
        if (export.kind == DESTINATION_ADDRESS)
            reach_function(search, call_graph_function_at(graph, module, export.value), from);
    }
    search->is_open |= !is_found;
}

static void reach(struct search *search, const struct module *module, struct destination to,
                  struct reached from)
{
    if (to.kind == DESTINATION_ADDRESS)
        reach_function(search, call_graph_function_at(search->window->graph, module, to.value), from);
    else if (to.kind == DESTINATION_IMPORT)
        reach_import(search, (uint32_t)to.value, from);
    else if (to.kind == DESTINATION_COMPUTED)
        search->is_open = true;
}

static void follow_jumps(struct search *search)
{
    while (search->followed_count < search->reached_count) {
        struct reached from = search->reached[search->followed_count++];
        array_each (jump, &call_graph_exits(search->window->graph, from.function)->jumps)
            reach(search, from.function->module, jump->to, from);
    }
}

/* Had the function been entered last, its saved registers would have replaced the other's return address. */
static bool is_overwritten(const struct stacked_call *inner, const struct stacked_call *outer)
{
    for (const struct stacked_call *other = outer->first_inner; other; other = other->next_sibling)
        for (size_t i = 0; i < SAVED_REGISTER_COUNT; i++)
            if (inner->row.saved_at[i] && other->slot == outer->slot + 8 + (uint64_t)inner->row.saved_at[i])
                return true;
    return false;
}

static bool is_near(const struct stacked_call *inner, const struct stacked_call *outer)
{
    bool is_bounded = inner->depth.most != DEPTH_UNBOUNDED;
    return outer->slot - inner->outer_slot <=
           (is_bounded ? inner->depth.most - inner->depth.least : NEAR_BYTES);
}

static void add_candidate(struct search *search, const struct stacked_call *inner)
{
    if (search->candidate_count == MAX_CANDIDATES)
        search->is_tied = true;
    else if (!is_overwritten(inner, search->call))
        search->candidates[search->candidate_count++] = inner;
}

static void gather_candidates(struct search *search)
{
    const struct stacked_call *call = search->call;
    for (const struct stacked_call *inner = call->first_inner; inner; inner = inner->next_sibling)
        add_candidate(search, inner);

    size_t count = search->window->loose_calls.count;
    for (size_t i = count; i > count - MIN(count, MAX_LOOSE_CALLS_TRIED); i--) {
        const struct stacked_call *inner = search->window->loose_calls.items[i - 1];
        bool is_bounded = inner->depth.most != DEPTH_UNBOUNDED;
        if (inner->outer_slot > call->slot)
            continue;
        /* A frame of any size would fit below any computed call, so those take only near ones. */
        if (find_reached(search, inner->site.caller) ? !is_bounded || is_near(inner, call)
                                                     : search->is_open && is_near(inner, call))
            add_candidate(search, inner);
    }
}

static bool calls_by_name(struct call_graph *graph, const struct code_function *caller,
                          const struct code_function *callee)
{
    array_each (call, &call_graph_exits(graph, caller)->calls) {
        struct destination to = *call;
        if (to.kind == DESTINATION_IMPORT && callee->module != caller->module)
            to = call_graph_export(graph, callee->module, (uint32_t)to.value);
        else if (callee->module != caller->module)
            continue;
        if (to.kind == DESTINATION_ADDRESS && to.value == callee->start)
            return true;
    }
    return false;
}

/* Takes the functions that left a frame here for the destination of a computed call, unless an earlier call
 * by name explains that frame better. */
static void guess_destinations(struct search *search)
{
    const struct code_function *caller = search->call->site.caller;
    for (size_t i = 0; i < search->candidate_count; i++) {
        const struct code_function *function = search->candidates[i]->site.caller;
        if (!calls_by_name(search->window->graph, caller, function))
            reach_function(search, function, (struct reached){.is_guess = true});
    }
    follow_jumps(search);
}

static bool leads_through(const struct stacked_call *from, const struct stacked_call *call)
{
    while (from && call && from->slot > call->slot)
        from = from->inner;
    return call && from == call;
}

static void consider(struct search *search, struct choice choice)
{
    search->has_unknown |= choice.target_kind == TARGET_UNKNOWN;
    if (!choice.target_kind || choice.target_kind < search->best.target_kind)
        return;
    if (choice.target_kind > search->best.target_kind) {
        search->best = choice;
        search->is_tied = search->candidate_count == MAX_CANDIDATES;
        search->entries_differ = false;
    } else if (leads_through(choice.inner, search->best.inner)) {
        search->best = choice;
    } else if (!leads_through(search->best.inner, choice.inner)) {
        search->is_tied = true;
        search->entries_differ |= choice.via->entry != search->best.via->entry;
    }
}

/* Functions such as start_thread make system calls of their own, but spend their time in what they call. */
static bool is_busy_calling(const struct search *search, const struct code_function *function)
{
    for (size_t i = 0; i < search->candidate_count; i++) {
        const struct stacked_call *inner = search->candidates[i];
        if (inner->site.caller == function &&
            (inner->target_kind == TARGET_LONG || inner->site.to.kind == DESTINATION_COMPUTED))
            return true;
    }
    return false;
}

static void choose(struct search *search)
{
    for (size_t i = 0; i < search->candidate_count; i++) {
        const struct stacked_call *inner = search->candidates[i];
        const struct reached *via = find_reached(search, inner->site.caller);
        if (via)
            consider(search, (struct choice){inner->target_kind, via, inner});
    }
    for (const struct reached *via = search->reached; via < search->reached + search->reached_count; via++) {
        enum system_call_kind kind = call_graph_exits(search->window->graph, via->function)->system_call;
        if (kind != SYSTEM_CALL_NONE && !is_busy_calling(search, via->function))
            consider(search, (struct choice){kind == SYSTEM_CALL_LONG ? TARGET_LONG : TARGET_BRIEF, via,
                                             .inner = NULL});
    }
}

static bool enters_system_library(const struct stacked_call *call)
{
    return call->entry && call->entry->module->is_system && !call->site.caller->module->is_system &&
           call->row.kind != ROW_OUTERMOST;
}

void call_target_follow(const struct stack_window *window, struct stacked_call *call)
{
    struct search search = {.window = window, .call = call};
    reach(&search, call->site.caller->module, call->site.to, (struct reached){0});
    call->entry = search.reached_count == 1 ? search.reached[0].function : NULL;
    follow_jumps(&search);
    gather_candidates(&search);
    if (search.is_open)
        guess_destinations(&search);
    choose(&search);

    struct choice best = search.best;
    call->target_kind = best.target_kind;
    if (best.target_kind < TARGET_BRIEF) {
        if (search.is_open)
            call->target_kind = TARGET_UNKNOWN;
        if (call->target_kind == TARGET_UNKNOWN && enters_system_library(call))
            call->target_kind = TARGET_BRIEF;
        return;
    }
    bool is_doubtful = search.is_tied || (best.target_kind == TARGET_BRIEF && search.has_unknown);
    if (!call->entry && !search.entries_differ)
        call->entry = best.via->entry;
    call->is_guess = best.via->is_guess;
    if (!is_doubtful) {
        call->inner = best.inner;
        call->leaf = best.inner ? NULL : best.via->function;
    }
}
