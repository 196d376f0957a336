#include "record/runtimes/python/weave.h"

#include "record/scripts/memory_blocks.h"

/* Each evaluator on the native stack runs one *segment* of Python's frames: an entry and those that follow.
 * Its registers point into the bytecode of the frame that it was running when the stack was copied. */

enum {
    INSTRUCTION_BYTES = 32 /* at most, with its inline cache */
};

enum frame_kind {
    FRAME_FOREIGN,
    FRAME_INTERPRETER,
    FRAME_EVALUATOR,
    FRAME_COLLECTOR,
};

enum route {
    ROUTE_UNKNOWN,
    ROUTE_DIRECT,
    ROUTE_THROUGH_LIBRARY,
};

struct loom {
    struct python_weaver *weaver;
    struct weaving *weaving;
    const uint32_t *evaluators; /* positions in the native stack */
    size_t evaluator_count;
    bool waits_for_gil;
};

/* Under an evaluator in a host without symbols, nothing tells whose code it is, and none of it has a name. */
static enum frame_kind kind_of(const struct script_host *host, const struct woven_frame *frame,
                               bool is_under_evaluator)
{
    const struct python_layout *layout = host->layout;
    uint64_t address = frame->place.address;
    if (frame->place.module != host->module->id)
        return FRAME_FOREIGN;
    if (spans_find(&layout->evaluator, address))
        return FRAME_EVALUATOR;
    if (spans_find(&layout->collector, address))
        return FRAME_COLLECTOR;
    bool is_own =
        layout->own_code.count ? spans_find(&layout->own_code, address) != NULL : is_under_evaluator;
    return is_own ? FRAME_INTERPRETER : FRAME_FOREIGN;
}

/* A *run* is what lies under an evaluator, down to the next. */
static size_t end_of_run(const struct loom *loom, size_t evaluator)
{
    return evaluator + 1 < loom->evaluator_count ? loom->evaluators[evaluator + 1] : loom->weaving->in.count;
}

static bool run_has(const struct loom *loom, size_t evaluator, enum frame_kind kind)
{
    for (size_t at = loom->evaluators[evaluator] + 1; at < end_of_run(loom, evaluator); at++)
        if (kind_of(loom->weaver->host, &loom->weaving->in.items[at], true) == kind)
            return true;
    return false;
}

static bool run_shows(const struct loom *loom, size_t evaluator)
{
    return run_has(loom, evaluator, FRAME_FOREIGN) || run_has(loom, evaluator, FRAME_COLLECTOR);
}

static void weave_natives(const struct loom *loom, size_t from, size_t to, bool is_under_evaluator)
{
    struct weaving *weaving = loom->weaving;
    size_t gil_at = to;
    while (loom->waits_for_gil && to == weaving->in.count && gil_at > from &&
           kind_of(loom->weaver->host, &weaving->in.items[gil_at - 1], is_under_evaluator) == FRAME_FOREIGN)
        gil_at--;
    bool has_collector = false;
    for (size_t at = from; at < to; at++) {
        const struct woven_frame *frame = &weaving->in.items[at];
        enum frame_kind kind = kind_of(loom->weaver->host, frame, is_under_evaluator);
        if (at == gil_at)
            weave_script(weaving, loom->weaver->gil_place);
        if (kind == FRAME_COLLECTOR && !has_collector)
            weave_script(weaving, loom->weaver->collector_place);
        has_collector |= kind == FRAME_COLLECTOR;
        (kind == FRAME_FOREIGN ? weave_native : weave_interpreter)(weaving, frame);
    }
}

static void weave_evaluator(const struct loom *loom, size_t evaluator)
{
    weave_interpreter(loom->weaving, &loom->weaving->in.items[loom->evaluators[evaluator]]);
}

static void weave_run(const struct loom *loom, size_t evaluator)
{
    weave_natives(loom, loom->evaluators[evaluator] + 1, end_of_run(loom, evaluator), true);
}

static void weave_frames(const struct loom *loom, struct read_stack stack, size_t from, size_t to)
{
    for (const struct read_frame *frame = stack.frames + from; frame < stack.frames + to; frame++)
        if (!frame->is_hidden)
            weave_script(loom->weaving, frame->place);
}

static size_t end_of_segment(struct read_stack stack, size_t start)
{
    while (++start < stack.count && !stack.frames[start].is_entry)
        continue;
    return start;
}

static size_t start_of_segment(struct read_stack stack, size_t segment)
{
    size_t start = 0;
    for (; segment && start < stack.count; segment--)
        start = end_of_segment(stack, start);
    return start;
}

static size_t count_segments(struct read_stack stack)
{
    size_t count = 0;
    for (size_t i = 0; i < stack.count; i++)
        count += stack.frames[i].is_entry;
    return count;
}

bool frame_is_saved_in(const struct read_frame *frame, struct stack_copy stack)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= stack.length; at += sizeof(uint64_t))
        if (word_at(stack.bytes, at) - frame->instruction <= INSTRUCTION_BYTES)
            return true;
    return false;
}

/* A native frame's own part of the copy. */
static struct stack_copy variables_of(const woven_frames *frames, size_t at)
{
    const struct unwind_state *own = frames->items[at].state, *caller = NULL;
    while (at && !caller)
        caller = frames->items[--at].state;
    if (!own || !caller)
        return (struct stack_copy){0};
    uint64_t start = own->registers[DWARF_RSP] - own->stack_start,
             end = caller->registers[DWARF_RSP] - own->stack_start;
    return start < end && end <= own->stack_bytes ? (struct stack_copy){own->stack + start, end - start}
                                                  : (struct stack_copy){0};
}

/* Whether the native stack has stayed the same down to the first function that stacks show. */
static bool is_in_same_call(const struct loom *loom, size_t evaluator, struct read_stack stack)
{
    const struct woven_frame *frames = loom->weaving->in.items;
    const struct unwind_state *caller = NULL;
    for (size_t at = loom->evaluators[evaluator]; at + 1 < end_of_run(loom, evaluator); at++) {
        enum frame_kind kind = kind_of(loom->weaver->host, &frames[at], true);
        if (kind == FRAME_FOREIGN || kind == FRAME_COLLECTOR || (caller && !run_shows(loom, evaluator)))
            break;
        caller = frames[at].state ?: caller;
    }
    return caller && caller->registers[DWARF_RSP] - sizeof(uint64_t) >=
                         caller->stack_start + caller->stack_bytes - stack.unchanged_bytes;
}

/* Only the registers that calls preserve are sure not to be stale. */
static bool points_into(const struct unwind_state *state, struct remote_extent extent)
{
    for (unsigned number = 0; state && number < DWARF_REGISTER_COUNT; number++)
        if (state->known & CALLEE_SAVED_BITS & REGISTER_BIT(number) &&
            state->registers[number] - extent.address < extent.bytes)
            return true;
    return false;
}

/* Before 3.11, functions that look alike share their bytecode, so the frame must fit too. Around some calls
 * the compiler keeps the pointer in a variable instead, but such a one may also be left over from another
 * function. */
static bool is_running(const struct loom *loom, size_t evaluator, struct read_stack stack, size_t position)
{
    const struct read_frame *frame = &stack.frames[position];
    const struct unwind_state *state = loom->weaving->in.items[loom->evaluators[evaluator]].state;
    if (points_into(state, frame->bytecode) && (!frame->object.bytes || points_into(state, frame->object)))
        return true;
    return stack.unchanged_bytes && is_in_same_call(loom, evaluator, stack) &&
           frame_is_saved_in(frame, variables_of(&loom->weaving->in, loom->evaluators[evaluator]));
}

/* Returns the position after the innermost frame of the segment that the evaluator was running, or 0. */
static size_t find_running(const struct loom *loom, size_t evaluator, struct read_stack stack, size_t start)
{
    for (size_t end = start < stack.count ? end_of_segment(stack, start) : 0; end > start; end--)
        if (is_running(loom, evaluator, stack, end - 1))
            return end;
    return 0;
}

/* Which evaluator goes with which segment. A cut native stack lacks its outer evaluators, and a greenlet's
 * frames lack their outer segments. */
struct pairing {
    size_t first_evaluator, first_frame;
    size_t end; /* of the frames, if the innermost evaluator's is known; or else 0 */
};

static struct pairing pair_from_leaf(const struct loom *loom, struct read_stack stack, size_t segments,
                                     size_t end)
{
    size_t count = loom->evaluator_count;
    return (struct pairing){count - MIN(count, segments),
                            start_of_segment(stack, segments - MIN(count, segments)), end};
}

static struct pairing find_pairing(const struct loom *loom, struct read_stack stack)
{
    size_t last = loom->evaluator_count - 1, segments = count_segments(stack);
    size_t end = find_running(loom, last, stack, start_of_segment(stack, last));
    if (end && loom->weaving->is_whole)
        return (struct pairing){.end = end};
    for (size_t start = stack.count; start--;) {
        if (!stack.frames[start].is_entry)
            continue;
        bool may_fit = loom->weaving->is_whole ? segments <= last : segments > last;
        if (may_fit && (end = find_running(loom, last, stack, start)))
            return pair_from_leaf(loom, stack, segments, end);
        segments--;
    }
    return (struct pairing){0};
}

static void learn_route(const struct loom *loom, size_t evaluator, const struct read_frame *caller)
{
    if (map_get(&loom->weaver->routes, caller->place) != ROUTE_THROUGH_LIBRARY)
        map_put(&loom->weaver->routes, caller->place,
                run_shows(loom, evaluator) ? ROUTE_THROUGH_LIBRARY : ROUTE_DIRECT);
}

/* Whether nothing that stacks show lies between a frame and its caller. */
static bool is_called_directly(const struct loom *loom, const struct read_frame *callee)
{
    enum route route = map_get(&loom->weaver->routes, callee[-1].place);
    return !callee->is_entry || route == ROUTE_DIRECT || (route == ROUTE_UNKNOWN && callee->is_mentioned);
}

/* The same function may have been reached another way by now. */
static bool outer_runs_fit(const struct loom *loom, struct read_stack stack, struct pairing pairing)
{
    size_t start = pairing.first_frame;
    for (size_t evaluator = pairing.first_evaluator; evaluator + 1 < loom->evaluator_count; evaluator++) {
        start = end_of_segment(stack, start);
        if (run_shows(loom, evaluator) && !is_running(loom, evaluator, stack, start - 1))
            return false;
    }
    return true;
}

/* The frames up to `pairing.end` were there when the native stack was copied. */
static void weave_paired(const struct loom *loom, struct read_stack stack, struct pairing pairing)
{
    for (size_t evaluator = 0, start = pairing.first_frame; evaluator < loom->evaluator_count; evaluator++) {
        weave_evaluator(loom, evaluator);
        if (evaluator >= pairing.first_evaluator) {
            size_t end = MIN(end_of_segment(stack, start), pairing.end);
            weave_frames(loom, stack, evaluator == pairing.first_evaluator ? 0 : start, end);
            if (evaluator + 1 < loom->evaluator_count)
                learn_route(loom, evaluator, &stack.frames[end - 1]);
            start = end;
        }
        weave_run(loom, evaluator);
    }
}

/* The sample becomes one of the moment at which the frames were read. It keeps a run whose evaluators are
 * known to have been in the frames on both sides, and it ends rather than leave out a library. */
static void weave_moved(const struct loom *loom, struct read_stack stack)
{
    bool is_paired = loom->weaving->is_whole;
    for (size_t evaluator = 0, start = 0, end; start < stack.count; evaluator++, start = end) {
        end = end_of_segment(stack, start);
        if (is_paired)
            weave_evaluator(loom, evaluator);
        else if (start && !is_called_directly(loom, &stack.frames[start]))
            return;
        weave_frames(loom, stack, start, end);
        is_paired = is_paired && evaluator + 1 < loom->evaluator_count &&
                    is_running(loom, evaluator, stack, end - 1) &&
                    (end == stack.count || find_running(loom, evaluator + 1, stack, end));
        if (is_paired)
            weave_run(loom, evaluator);
        if (is_paired && end < stack.count)
            learn_route(loom, evaluator, &stack.frames[end - 1]);
    }
}

static void weave_unknown(const struct loom *loom)
{
    for (size_t evaluator = 0; evaluator < loom->evaluator_count; evaluator++) {
        weave_evaluator(loom, evaluator);
        weave_missed(loom->weaving);
        weave_run(loom, evaluator);
    }
}

static bool weave_if_near(const struct loom *loom, struct read_stack stack, struct pairing pairing)
{
    bool holds = pairing.end && pairing.end <= stack.near_count && outer_runs_fit(loom, stack, pairing);
    if (holds)
        weave_paired(loom, stack, pairing);
    return holds;
}

static bool weave_reading(const struct loom *loom, const struct python_reading *reading)
{
    struct read_stack after = reading->after;
    if (reading->is_exact && after.count) {
        weave_paired(loom, after, pair_from_leaf(loom, after, count_segments(after), after.count));
        return true;
    }
    /* A later moment never shows the collector or the kernel. */
    bool moves = reading->may_move && !loom->weaving->is_after_system_call &&
                 !run_has(loom, loom->evaluator_count - 1, FRAME_COLLECTOR);
    struct pairing pairing = find_pairing(loom, after);
    /* To keep a caller's samples while moving those of its short callees would favour the caller. */
    bool has_gone_deeper =
        pairing.end && pairing.end < after.count && is_called_directly(loom, &after.frames[pairing.end]);
    if (!(moves && has_gone_deeper) && weave_if_near(loom, after, pairing))
        return true;
    if (moves)
        weave_moved(loom, after);
    return moves || weave_if_near(loom, reading->before, find_pairing(loom, reading->before));
}

static enum weave_result weave_alone(const struct loom *loom, const struct python_reading *reading)
{
    struct read_stack stack = reading->may_move ? reading->after : reading->before;
    weave_frames(loom, stack, 0, stack.near_count);
    return stack.near_count ? WEAVE_FOUND : reading->after.count ? WEAVE_MISSED : WEAVE_NO_SCRIPT;
}

enum weave_result python_weave(struct python_weaver *weaver, const struct python_reading *reading,
                               struct weaving *weaving)
{
    weaver->evaluators.count = 0;
    for (uint32_t at = 0; at < weaving->in.count; at++)
        if (kind_of(weaver->host, &weaving->in.items[at], false) == FRAME_EVALUATOR)
            array_push(&weaver->evaluators, at);
    struct loom loom = {weaver, weaving, weaver->evaluators.items, weaver->evaluators.count,
                        reading && reading->waits_for_gil};
    if (reading && !weaving->in.count)
        return weave_alone(&loom, reading);
    weave_natives(&loom, 0, loom.evaluator_count ? loom.evaluators[0] : weaving->in.count, false);
    if (!loom.evaluator_count)
        return WEAVE_NO_SCRIPT;
    if (reading && weave_reading(&loom, reading))
        return WEAVE_FOUND;
    weave_unknown(&loom);
    return WEAVE_MISSED;
}

void python_weaver_free(struct python_weaver *weaver)
{
    map_free(&weaver->routes);
    array_free(&weaver->evaluators);
}
