/* V8's row. Its frames lie on the native stack, so a sample's copy holds them, and only names are read later.
 */
#include "record/runtimes/runtimes.h"
#include "record/runtimes/v8/exits.h"
#include "record/runtimes/v8/frames.h"

struct v8 {
    const struct script_host *host;
    struct v8_code_cache cache;
    uint32_t collector_place;
    struct v8_exits exits;
    struct v8_recent_closures recent; /* the reader's */
};

/* A way through one stack, from its root. */
struct passage {
    struct v8 *v8;
    struct weaving *weaving;
    const struct v8_new_closures *closures;
    bool has_script; /* other stacks keep V8's functions, since they would have no others */
    bool is_in_v8;   /* so a function without a symbol is likely to be its own */
    bool is_collecting;
    bool lacks_inlined; /* the last function may have called the next through others */
    enum weave_result result;
};

static void *open_v8(const struct script_host *host)
{
    struct v8 *v8 = memory_zeroed(1, sizeof *v8);
    *v8 = (struct v8){host,
                      {{host->layout, host->pid}, .places = host->places},
                      .collector_place = script_collector_place(host->places)};
    return v8;
}

static void close_v8(void *self)
{
    struct v8 *v8 = self;
    v8_code_cache_free(&v8->cache);
    free(v8);
}

static void *read_moment(void *self, struct script_moment *moment)
{
    struct v8 *v8 = self;
    if (moment->kind == STACK_IN_KERNEL)
        v8_exits_find(&v8->exits, v8->host->layout, moment);
    if (moment->kind == STACK_IN_KERNEL && !moment->live_frame.sp)
        return NULL;
    return v8_closures_read(&v8->recent, v8->host->layout, moment);
}

/* Built-in code always goes by the frame pointer, so that each frame is met once. */
static bool step(void *self, const void *reading, const struct code_region *region,
                 struct unwind_state *state)
{
    (void)reading;
    const struct script_host *host = ((const struct v8 *)self)->host;
    const struct v8_layout *layout = host->layout;
    uint64_t address = state_code_address(state) - region->bias;
    uint64_t fp = state->registers[DWARF_RBP], caller_fp, return_address;
    if (region->module != host->module || address < layout->builtins_start ||
        address >= layout->builtins_end || !state_knows(state, DWARF_RBP) ||
        fp < state->registers[DWARF_RSP] || state_read_stack(state, fp, &caller_fp) != STEP_OK ||
        state_read_stack(state, fp + V8_WORD, &return_address) != STEP_OK)
        return false;
    state->known = 0;
    state->after_call = true;
    state_set(state, DWARF_RBP, caller_fp);
    state_set(state, DWARF_RSP, fp + (uint64_t)2 * V8_WORD);
    state_set(state, DWARF_RIP, return_address);
    return true;
}

static enum v8_native native_of(const struct v8 *v8, const struct woven_frame *frame)
{
    return frame->place.module == v8->host->module->id ? v8_native_at(v8->host->layout, frame->place.address)
                                                       : V8_FOREIGN;
}

static bool is_compiled(const struct weaving *weaving, const struct woven_frame *frame)
{
    const struct code_region *region =
        frame->state ? address_space_region_at(weaving->space, state_code_address(frame->state)) : NULL;
    return region && region->module->kind == MODULE_JIT;
}

static void miss(struct passage *passage)
{
    weave_missed(passage->weaving);
    passage->result = WEAVE_MISSED;
}

static void weave_activation(struct passage *passage, const struct v8_activation *activation)
{
    struct v8_spot_places found = v8_places_in(&passage->v8->cache, activation->known, activation->spot);
    if (passage->lacks_inlined)
        miss(passage);
    for (size_t i = 0; i < found.count; i++)
        weave_script(passage->weaving, found.places[i]);
    passage->lacks_inlined = !found.is_whole;
    passage->is_collecting = false;
    if (passage->result == WEAVE_NO_SCRIPT)
        passage->result = WEAVE_FOUND;
}

static void weave_generated(struct passage *passage, const struct woven_frame *frame, bool is_builtin)
{
    struct weaving *weaving = passage->weaving;
    struct v8_activations found = {.verdict = V8_FRAME_READ};
    if (frame->state && state_knows(frame->state, DWARF_RBP))
        found =
            v8_frame_read(&passage->v8->cache,
                          &(struct v8_frame){frame->state, !is_builtin, weaving->space,
                                             passage->v8->host->module, weaving->time_ns, passage->closures});
    else if (frame->state)
        found.verdict = V8_FRAME_MISSED;
    if (is_builtin && frame->state)
        v8_exits_learn(&passage->v8->exits, weaving->tid, frame->state);
    if (found.verdict == V8_FRAME_FOREIGN)
        weave_native(weaving, frame);
    else if (is_builtin)
        weave_interpreter(weaving, frame);
    for (size_t i = 0; i < found.count; i++)
        weave_activation(passage, &found.each[i]);
    if (found.verdict == V8_FRAME_MISSED)
        miss(passage);
    passage->is_in_v8 = true;
}

static void weave_other(struct passage *passage, const struct woven_frame *frame, enum v8_native native)
{
    if (native != V8_UNNAMED)
        passage->is_in_v8 = native != V8_FOREIGN;
    bool starts_collecting = native == V8_COLLECTOR && !passage->is_collecting;
    passage->is_collecting |= starts_collecting;
    if (passage->is_in_v8 && native != V8_LANDMARK && (passage->has_script || passage->is_collecting))
        weave_interpreter(passage->weaving, frame);
    else
        weave_native(passage->weaving, frame);
    if (starts_collecting)
        weave_script(passage->weaving, passage->v8->collector_place);
}

static enum weave_result weave(void *self, const void *reading, struct weaving *weaving)
{
    struct passage passage = {self, weaving, reading, .result = WEAVE_NO_SCRIPT};
    v8_code_cache_trim(&passage.v8->cache);
    array_each (frame, &weaving->in)
        passage.has_script = passage.has_script || native_of(self, frame) == V8_BUILTIN;
    /* A stack that is cut may hold nothing but compiled code. */
    bool may_be_in_script = !weaving->is_whole;
    passage.has_script |= may_be_in_script && weaving->in.count && is_compiled(weaving, weaving->in.items);
    array_each (frame, &weaving->in) {
        enum v8_native native = native_of(self, frame);
        may_be_in_script |= native == V8_BUILTIN;
        if (native == V8_BUILTIN || (may_be_in_script && is_compiled(weaving, frame)))
            weave_generated(&passage, frame, native == V8_BUILTIN);
        else
            weave_other(&passage, frame, native);
    }
    return passage.result;
}

static const struct script_runtime v8_scripts = {
    .name = "JavaScript",
    .detect = v8_layout_detect,
    .free_layout = v8_layout_free,
    .open = open_v8,
    .close = close_v8,
    .read = read_moment,
    .step = step,
    .weave = weave,
};

const struct runtime v8_runtime = {.script = &v8_scripts};
