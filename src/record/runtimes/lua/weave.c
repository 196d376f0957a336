#include "record/runtimes/lua/weave.h"

#include "native/unwind/function_bounds.h"
#include "record/runtimes/lua/call_tree.h"
#include "record/runtimes/lua/names.h"

enum {
    NEAREST_C_FUNCTION = 5, /* in frames below the interpreter's */
};

/* The stack is put together from its leaf on, so all of this is backwards. */
struct weaver {
    struct lua_program *program;
    struct lua_reading *reading;
    struct weaving *weaving;
    size_t inner_frame;        /* that of the last anchor, or the count of frames */
    bool has_missed, has_part; /* such as the collector, which no later moment would show */

    /* What is left of the last state's functions, for the outer anchors. */
    struct lua_state *state;
    lua_path path;
};

static void put(struct weaver *weaver, struct lua_step step)
{
    uint32_t place = lua_place(weaver->program, step);
    if (place || !step.function->callee.is_c)
        weave_script(weaver->weaving, place);
}

static void put_missed(struct weaver *weaver)
{
    weave_missed(weaver->weaving);
    weaver->has_missed = true;
}

static void put_part(struct weaver *weaver, const char *name)
{
    weaver->has_part = true;
    uint32_t place =
        script_places_add(weaver->program->host.places, (struct script_place){name, "", .is_system = true});
    const woven_frames *out = &weaver->weaving->out;
    if (!out->count || array_last(out)->place.module != weaver->weaving->scripts->id ||
        array_last(out)->place.address != place)
        weave_script(weaver->weaving, place);
}

static void put_native(struct weaver *weaver, const struct woven_frame *frame)
{
    const struct lua_program *program = weaver->program;
    bool collects = lua_code_holds(program, &program->layout->collector, frame->place);
    bool compiles = lua_code_holds(program, &program->layout->compiler, frame->place);
    if (collects || compiles || lua_code_holds(program, &program->layout->runtime, frame->place))
        weave_interpreter(weaver->weaving, frame);
    else
        weave_native(weaver->weaving, frame);
    if (collects || compiles)
        put_part(weaver, collects ? SCRIPT_COLLECTOR : "jit compiler");
}

/* Puts the end of the path, back to a function that native code called. The first anchor of a state gets all
 * the rest: the native stack may be cut, and a coroutine loses its part of that when it yields. */
static void put_run(struct weaver *weaver, const struct lua_anchor *anchor)
{
    for (bool is_done = false; !is_done && weaver->path.count;) {
        struct path_step last = weaver->path.items[--weaver->path.count];
        put(weaver, last.step);
        is_done = last.is_entry && anchor->entry_count != 1;
    }
}

static void put_inlined(struct weaver *weaver, const struct lua_anchor *anchor, const struct lua_level *level)
{
    for (size_t i = 0; i < anchor->inlined_count; i++) {
        struct lua_call call = {anchor->state, i ? anchor->inlined[i - 1] : anchor->at,
                                .callee = anchor->inlined[i].function, .is_sure = true};
        call.caller_base = !i && level ? level->base : 0;
        lua_names_check_call(weaver->program, &call);
    }
    for (size_t i = anchor->inlined_count; i--;)
        put(weaver, anchor->inlined[i]);
}

/* The C function that an anchor of PUC Lua has called, if that is on the native stack and known. */
static struct lua_function *called_c_function(const struct weaver *weaver, const struct lua_anchor *anchor)
{
    size_t end = MIN(weaver->inner_frame, anchor->frame + 1 + NEAREST_C_FUNCTION);
    for (const struct woven_frame *frame = weaver->weaving->in.items + anchor->frame + 1;
         frame < weaver->weaving->in.items + end; frame++) {
        const struct code_region *region =
            frame->state ? address_space_region_at(weaver->weaving->space, state_code_address(frame->state))
                         : NULL;
        if (!region || !module_is_readable(region->module))
            continue;
        uint64_t start, stop;
        bool is_found = function_bounds_search(region->module, module_borrow_elf(region->module),
                                               frame->place.address, &start, &stop);
        module_return_elf(region->module);
        struct lua_function *function =
            is_found ? lua_function_if_known(weaver->program, (struct lua_callee){start + region->bias, true})
                     : NULL;
        if (function)
            return function;
    }
    return NULL;
}

static const struct lua_level *live_level_of(const struct lua_state *state,
                                             const struct lua_function *function)
{
    const struct lua_level *level = state->top;
    while (level && level->function != function)
        level = level->caller;
    return level;
}

/* Whether the path can end at the anchor: only C functions that it has called may follow. */
static bool ends_at(const lua_path *path, const struct lua_anchor *anchor)
{
    size_t count = path->count;
    while (anchor->at.function && count && path->items[count - 1].step.function != anchor->at.function &&
           path->items[count - 1].step.function->callee.is_c)
        count--;
    return count && (!anchor->at.function || path->items[count - 1].step.function == anchor->at.function);
}

static bool has_callees(const struct weaver *weaver, const struct lua_anchor *anchor)
{
    return anchor->frame + 1 < weaver->weaving->in.count;
}

static size_t count_entries(const lua_path *path)
{
    size_t count = 0;
    array_each (each, path)
        count += each->is_entry;
    return count;
}

static void take_level(struct weaver *weaver, const struct lua_level *level)
{
    call_tree_path_to(level, &weaver->path);
    if (level && !level->callee.is_c && !weaver->program->vm->anchors_c_functions)
        array_last(&weaver->path)->step.pc = level->link;
}

/* A state that waits for the kernel or for a coroutine is still as the sample found it. */
static bool take_standing(struct weaver *weaver, const struct lua_anchor *anchor,
                          const struct lua_state *inner)
{
    const struct lua_level *top = anchor->state->top;
    bool is_in_kernel = !weaver->weaving->in.items[anchor->frame].state;
    bool has_resumed = top && inner && inner != anchor->state &&
                       (anchor->at.function ? anchor->at.pc && anchor->at.pc == top->site : inner->is_active);
    if (!top || anchor->inlined_count || anchor->is_foreign ||
        !(weaver->reading->is_still || ((is_in_kernel || has_resumed) && top->callee.is_c)))
        return false;
    take_level(weaver, top);
    if (anchor->at.pc && top->function == anchor->at.function)
        array_last(&weaver->path)->step.pc = anchor->at.pc;
    return ends_at(&weaver->path, anchor);
}

/* The stack of a moment later replaces the sample's, with all that this had called. LuaJIT does not say where
 * its stack ends while it interprets, so it needs a stronger reason. */
static bool take_later(struct weaver *weaver, const struct lua_anchor *anchor)
{
    if (!anchor->state->top || !weaver->reading->may_stand_in || weaver->has_part ||
        weaver->weaving->is_after_system_call || weaver->inner_frame < weaver->weaving->in.count ||
        (weaver->program->vm->anchors_c_functions && anchor->at.function))
        return false;
    const struct lua_level *top = anchor->state->top;
    if (top->callee.is_c && !top->site) /* nothing bears out such a call */
        return false;
    take_level(weaver, top);
    if (count_entries(&weaver->path) != anchor->entry_count)
        return false;
    weaver->weaving->out.count = 0;
    return true;
}

static bool take_anchor(struct weaver *weaver, const struct lua_anchor *anchor)
{
    struct lua_program *program = weaver->program;
    uint32_t node = anchor->at.function ? call_tree_find(program, weaver->reading, anchor, &weaver->path) : 0;
    if (!node || (anchor->may_be_left_over && array_last(&weaver->path)->is_entry))
        return false;
    const struct lua_level *level = live_level_of(anchor->state, anchor->at.function);
    uint64_t pc = anchor->at.pc;
    if (!program->vm->anchors_c_functions) {
        struct lua_function *callee = called_c_function(weaver, anchor);
        if (callee)
            put(weaver, (struct lua_step){.function = callee});
        if (!pc) /* these versions keep it only in memory */
            pc = callee                                  ? call_tree_site(program->calls, node, callee)
                 : level && !has_callees(weaver, anchor) ? level->link
                                                         : 0;
    }
    array_last(&weaver->path)->step.pc = pc;
    weaver->path.count -= anchor->is_foreign; /* its native frame follows */
    put_inlined(weaver, anchor, level);
    return true;
}

/* The anchor's own function is sure, and so are the callers that have been there for long. */
static void put_parts_known(struct weaver *weaver, const struct lua_anchor *anchor)
{
    put_inlined(weaver, anchor, NULL);
    if (anchor->at.function && !anchor->is_foreign && !anchor->may_be_left_over) {
        lua_names_seek(weaver->program, anchor->state, anchor->at.function);
        put(weaver, anchor->at);
    }
    weave_missed(weaver->weaving);
    call_tree_path_to(anchor->state ? call_tree_steady_level(weaver->program->calls, anchor->state) : NULL,
                      &weaver->path);
    /* Those outside this entry into the interpreter have anchors of their own. */
    if (!weaver->has_missed && count_entries(&weaver->path) >= anchor->entry_count)
        put_run(weaver, anchor);
    weaver->path.count = 0;
    weaver->has_missed = true;
}

static void put_anchor(struct weaver *weaver, const struct lua_anchor *anchor)
{
    bool goes_on = anchor->state == weaver->state && weaver->path.count;
    if (goes_on && ends_at(&weaver->path, anchor)) {
        if (anchor->at.pc && array_last(&weaver->path)->step.function == anchor->at.function)
            array_last(&weaver->path)->step.pc = anchor->at.pc;
        put_run(weaver, anchor);
        return;
    }
    if (goes_on) { /* what has been put was called by another function */
        weaver->weaving->out.count = 0;
        put_missed(weaver);
    }
    const struct lua_state *inner = weaver->state;
    weaver->state = anchor->state;
    if (anchor->state &&
        (take_standing(weaver, anchor, inner) || take_anchor(weaver, anchor) || take_later(weaver, anchor)))
        put_run(weaver, anchor);
    else
        put_parts_known(weaver, anchor);
}

typedef ARRAY(struct lua_anchor) lua_anchors;

/* Without registers, the states that run are dealt out in their order, if their entries add up. */
static void deal_states(struct lua_reading *reading, lua_anchors *anchors)
{
    size_t dealt = 0;
    for (struct lua_state *state = reading->states + reading->state_count; state-- > reading->states;)
        for (const struct lua_level *level = state->top; state->is_active && level; level = level->caller)
            if (level->is_entry && dealt++ < anchors->count)
                anchors->items[dealt - 1].state = state;
    for (size_t i = 0; dealt != anchors->count && i < anchors->count; i++)
        anchors->items[i].state = NULL;
}

static bool has_been_replaced(const struct lua_anchor *anchor)
{
    const struct lua_function *function = anchor->at.function;
    for (size_t i = 0; function && i < anchor->state->level_count; i++)
        if (anchor->state->levels[i].callee.key == function->callee.key &&
            anchor->state->levels[i].identity != function->identity)
            return true;
    return false;
}

static void find_anchors(struct weaver *weaver, lua_anchors *anchors)
{
    struct lua_program *program = weaver->program;
    const struct weaving *weaving = weaver->weaving;
    for (size_t frame = 0; frame < weaving->in.count; frame++) {
        struct lua_anchor anchor = {.frame = frame};
        if (!program->vm->find_anchor(program, weaver->reading, weaving, &anchor))
            continue;
        if (has_been_replaced(&anchor))
            anchor = (struct lua_anchor){.frame = frame};
        array_push(anchors, anchor);
    }
    if (anchors->count && !weaving->in.items[anchors->items->frame].state)
        deal_states(weaver->reading, anchors);
    array_each (anchor, anchors) {
        anchor->has_all_entries = weaving->is_whole && anchor->state &&
                                  (anchor->state->is_main || program->vm->anchors_c_functions);
        for (const struct lua_anchor *outer = anchors->items; outer <= anchor; outer++) {
            anchor->entry_count += outer->state == anchor->state;
            anchor->has_all_entries &= outer->state != NULL;
        }
    }
}

static void reverse(woven_frames *frames)
{
    for (size_t low = 0, high = frames->count; low + 1 < high; low++, high--)
        array_swap(&frames->items[low], &frames->items[high - 1]);
}

/* A sample without a native stack is the reading itself. */
static void put_reading(struct weaver *weaver)
{
    const struct lua_reading *reading = weaver->reading;
    for (size_t i = reading->state_count; i--;) {
        const struct lua_state *state = &reading->states[i];
        const struct lua_level *top = state->top;
        bool is_innermost = i + 1 == reading->state_count;
        if (is_innermost && state->collects)
            put_part(weaver, SCRIPT_COLLECTOR);
        if (!top || !reading->may_stand_in || (top->callee.is_c && top->caller && !top->site) ||
            (is_innermost && state->has_old_top) || (state->top_base && top->base != state->top_base)) {
            put_missed(weaver);
            top = call_tree_steady_level(weaver->program->calls, state);
        }
        take_level(weaver, top);
        put_run(weaver, &(struct lua_anchor){.entry_count = 1});
    }
}

enum weave_result lua_weave(struct lua_program *program, struct lua_reading *reading, struct weaving *weaving)
{
    struct weaver weaver = {program, reading, weaving, .inner_frame = weaving->in.count};
    program->reading = reading;
    for (size_t i = 0; i < reading->state_count; i++)
        program->vm->link_levels(program, &reading->states[i]);
    for (size_t i = 0; i < reading->state_count; i++)
        call_tree_add(program, reading, &reading->states[i]);
    if (reading->is_alone)
        put_reading(&weaver);
    lua_anchors anchors = {0};
    find_anchors(&weaver, &anchors);
    for (size_t frame = weaving->in.count; frame--;) {
        if (!anchors.count || array_last(&anchors)->frame != frame) {
            put_native(&weaver, &weaving->in.items[frame]);
            continue;
        }
        put_anchor(&weaver, &anchors.items[--anchors.count]);
        weaver.inner_frame = frame;
        if (weaving->keeps_interpreter)
            weave_native(weaving, &weaving->in.items[frame]);
    }
    array_free(&anchors);
    array_free(&weaver.path);
    reverse(&weaving->out);
    if (weaver.has_missed)
        return WEAVE_MISSED;
    bool has_script = weaving->in.count ? weaver.inner_frame < weaving->in.count : weaving->out.count;
    return has_script ? WEAVE_FOUND : WEAVE_NO_SCRIPT;
}
