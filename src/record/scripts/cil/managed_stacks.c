#include "record/scripts/cil/managed_stacks.h"

enum frame_kind {
    FRAME_NATIVE,
    FRAME_SYSTEM,
    FRAME_RUNTIME,
    FRAME_COLLECTOR,
    FRAME_PAUSE,
    FRAME_UNKNOWN, /* JIT code that is neither a method nor a stub */
    FRAME_GLUE,    /* from here on they are managed */
    FRAME_SYMBOL,  /* a method that only its library's symbols name */
    FRAME_METHOD,
};

struct seen_frame {
    enum frame_kind kind;
    uint32_t place;
    uint64_t method_start;
    bool is_handler;
    bool lacks_caller; /* the frame before it is a guess of the unwinder's */
};

struct managed_stacks {
    struct managed_code code;
    const struct runtime_code *runtime;
    const char *const *hosts;
    ARRAY(struct seen_frame) frames;
};

static const struct module unseen_jit = {.kind = MODULE_JIT};
static const struct code_region gap = {.module = &unseen_jit};

void *managed_stacks_open(const struct script_host *host, const struct code_finder *finder,
                          const struct runtime_code *runtime, const char *const *hosts)
{
    struct managed_stacks *stacks = memory_zeroed(1, sizeof *stacks);
    managed_code_start(&stacks->code, host, finder);
    stacks->runtime = runtime;
    stacks->hosts = hosts;
    return stacks;
}

void managed_stacks_close(void *self)
{
    struct managed_stacks *stacks = self;
    managed_code_free(&stacks->code);
    array_free(&stacks->frames);
    free(stacks);
}

static bool leave_stub(struct managed_stacks *stacks, const struct code_region *region,
                       struct unwind_state *state)
{
    struct unwind_state caller = *state;
    const struct known_piece *piece =
        frame_step_from_stub(stacks->code.host->pid, &caller)
            ? managed_code_at(&stacks->code, region, state_code_address(&caller))
            : NULL;
    if (!piece || !frame_rules_fit(&piece->rules, piece->is.start, &caller))
        return false;
    *state = caller;
    return true;
}

bool managed_stacks_step(void *self, const void *reading, const struct code_region *region,
                         struct unwind_state *state)
{
    (void)reading;
    struct managed_stacks *stacks = self;
    if (!managed_code_may_be_in(&stacks->code, region))
        return false;
    const struct known_piece *piece = managed_code_at(&stacks->code, region, state_code_address(state));
    return piece ? frame_rules_step(&piece->rules, piece->is.start, state) == STEP_OK
                 : leave_stub(stacks, region, state);
}

bool managed_stacks_step_in_gap(void *self, struct unwind_state *state)
{
    struct managed_stacks *stacks = self;
    const struct known_piece *piece = managed_code_at(&stacks->code, &gap, state_code_address(state));
    return piece && frame_rules_fit(&piece->rules, piece->is.start, state) &&
           frame_rules_step(&piece->rules, piece->is.start, state) == STEP_OK;
}

static struct seen_frame see_managed_frame(struct managed_stacks *stacks, const struct weaving *weaving,
                                           const struct code_region *region, const struct woven_frame *frame)
{
    uint64_t address = frame->place.address + region->bias;
    const struct known_piece *piece = managed_code_at(&stacks->code, region, address);
    const struct unwind_state *state = frame->state;
    struct unwind_state caller = state ? *state : (struct unwind_state){0};
    if (!piece && state && leave_stub(stacks, region, &caller))
        return (struct seen_frame){.kind = FRAME_GLUE};
    bool calls_runtime =
        frame < array_last(&weaving->in) && frame[1].place.module == stacks->code.host->module->id;
    /* Where CoreCLR turns a fault into an exception, it makes the faulting instruction look like a caller. */
    bool fits = piece && (!state || frame_rules_fit(&piece->rules, piece->is.start, state));
    if (!piece || !(fits || calls_runtime))
        return (struct seen_frame){
            .kind = region == &gap || region->module->kind == MODULE_ELF ? FRAME_NATIVE : FRAME_UNKNOWN};
    uint32_t place = weaving->time_ns < piece->since_ns ? 0 : known_piece_place(piece, address + !fits);
    bool has_symbol = !place && region->module->kind == MODULE_ELF;
    return (struct seen_frame){piece->is.is_glue ? FRAME_GLUE
                               : has_symbol      ? FRAME_SYMBOL
                                                 : FRAME_METHOD,
                               place, piece->is.method_start, piece->is.start != piece->is.method_start,
                               state &&
                                   frame_rules_step(&piece->rules, piece->is.start, &caller) == STEP_FAILED};
}

static enum frame_kind kind_in_runtime(const struct runtime_code *runtime, uint64_t address)
{
    if (spans_find(&runtime->pauses, address))
        return FRAME_PAUSE;
    if (spans_find(&runtime->collector, address))
        return FRAME_COLLECTOR;
    return !runtime->own.count || spans_find(&runtime->own, address) ? FRAME_RUNTIME : FRAME_NATIVE;
}

static const struct code_region *region_of(const struct address_space *space, const struct woven_frame *frame)
{
    if (frame->state)
        return address_space_region_at(space, state_code_address(frame->state)) ?: &gap;
    size_t count;
    const struct code_region *regions = address_space_regions(space, &count);
    for (size_t i = 0; i < count; i++)
        if (regions[i].module->id == frame->place.module)
            return &regions[i];
    return NULL;
}

static struct seen_frame see_frame(struct managed_stacks *stacks, const struct weaving *weaving,
                                   const struct woven_frame *frame)
{
    if (frame->place.module == stacks->code.host->module->id)
        return (struct seen_frame){.kind = kind_in_runtime(stacks->runtime, frame->place.address)};
    const struct code_region *region = region_of(weaving->space, frame);
    if (!region)
        return (struct seen_frame){.kind = FRAME_NATIVE};
    if (managed_code_may_be_in(&stacks->code, region))
        return see_managed_frame(stacks, weaving, region, frame);
    for (const char *const *host = stacks->hosts; host && *host; host++)
        if (!strcmp(region->module->name, *host))
            return (struct seen_frame){.kind = FRAME_RUNTIME};
    return (struct seen_frame){.kind = region->module->is_system ? FRAME_SYSTEM : FRAME_NATIVE};
}

/* The frame at which a collection starts, or the count if there is none. The collector's own threads wait
 * for work in the same function in which others wait for them. */
static size_t find_collection(const struct seen_frame *frames, size_t count)
{
    size_t first = 0;
    bool is_managed = false;
    for (; first < count && frames[first].kind != FRAME_COLLECTOR && frames[first].kind != FRAME_PAUSE;
         first++)
        is_managed |= frames[first].kind >= FRAME_GLUE;
    for (size_t i = first + 1; i < count && !is_managed && frames[first].kind == FRAME_COLLECTOR; i++)
        if (frames[i].kind == FRAME_PAUSE)
            return count;
    /* A signal that stops a thread leaves a frame of the C library's. */
    size_t start = first;
    while (is_managed && first < count &&
           (frames[start - 1].kind == FRAME_RUNTIME || frames[start - 1].kind == FRAME_SYSTEM))
        start--;
    return start;
}

/* Unknown code that adjoins a managed frame is managed too. Any other may be that of another JIT. */
static void claim_unknown_frames(struct seen_frame *frames, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (frames[i].kind == FRAME_UNKNOWN && frames[i - 1].kind >= FRAME_GLUE)
            frames[i].kind = FRAME_METHOD;
    for (size_t i = count; i-- > 1;)
        if (frames[i - 1].kind == FRAME_UNKNOWN && frames[i].kind >= FRAME_GLUE)
            frames[i - 1].kind = FRAME_METHOD;
}

static bool runs_own_handler(const struct seen_frame *frame, const struct seen_frame *end)
{
    const struct seen_frame *callee = frame + 1;
    while (callee < end && callee->kind == FRAME_RUNTIME)
        callee++;
    return callee < end && callee->is_handler && callee->method_start == frame->method_start;
}

/* Returns whether the frame is fully known. */
static bool weave_frame(struct weaving *weaving, const struct seen_frame *frames, size_t i)
{
    const struct seen_frame *frame = &frames[i];

    if (frame->lacks_caller && i)
        weave_missed(weaving);
    switch (frame->kind) {
    case FRAME_METHOD:
        if (!runs_own_handler(frame, frames + weaving->in.count))
            weave_script(weaving, frame->place);
        return frame->place && !frame->lacks_caller;
    case FRAME_RUNTIME:
    case FRAME_COLLECTOR:
    case FRAME_PAUSE:
    case FRAME_GLUE:
        weave_interpreter(weaving, &weaving->in.items[i]);
        break;
    default:
        weave_native(weaving, &weaving->in.items[i]);
    }
    return frame->kind != FRAME_UNKNOWN && !frame->lacks_caller;
}

enum weave_result managed_stacks_weave(void *self, const void *reading, struct weaving *weaving)
{
    (void)reading;
    struct managed_stacks *stacks = self;
    bool has_jit_code = false, is_known = true;
    stacks->frames.count = 0;
    array_each (frame, &weaving->in) {
        array_push(&stacks->frames, see_frame(stacks, weaving, frame));
        has_jit_code |= array_last(&stacks->frames)->kind >= FRAME_UNKNOWN;
    }
    claim_unknown_frames(stacks->frames.items, weaving->in.count);
    size_t count = weaving->in.count, collection = find_collection(stacks->frames.items, count);
    if (!has_jit_code && collection == count)
        return WEAVE_NO_SCRIPT;
    for (size_t i = 0; i < count; i++) {
        if (i == collection)
            weave_script(weaving, script_collector_place(stacks->code.host->places));
        is_known &= weave_frame(weaving, stacks->frames.items, i);
    }
    return !has_jit_code ? WEAVE_NO_SCRIPT : is_known ? WEAVE_FOUND : WEAVE_MISSED;
}
