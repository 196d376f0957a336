#include "record/runtimes/python/weave.h"

/* Each evaluator runs one *segment* of Python's frames: an entry, and those that follow it. */

struct python_weaver python_weaver_of(const struct script_host *host)
{
    return (struct python_weaver){
        {.host = host},
        .collector_place = script_collector_place(host->places),
        .gil_place =
            script_places_add(host->places, (struct script_place){SCRIPT_LOCK_WAIT, "", .is_system = true})};
}

void python_weaver_free(struct python_weaver *weaver)
{
    evaluators_free(&weaver->evaluators);
    routes_free(&weaver->routes);
}

static void weave_run(const struct python_weaver *weaver, struct run run)
{
    const struct evaluators *evaluators = &weaver->evaluators;
    struct weaving *weaving = evaluators->weaving;
    size_t gil_at = run.count;
    if (weaver->waits_for_gil && run.count && run.frames + run.count - 1 == array_last(&weaving->in))
        while (gil_at && run_part_at(evaluators, run, gil_at - 1) == PART_FOREIGN)
            gil_at--;
    bool has_collector = false;
    for (size_t at = 0; at < run.count; at++) {
        enum run_part part = run_part_at(evaluators, run, at);
        if (at == gil_at)
            weave_script(weaving, weaver->gil_place);
        if (part == PART_COLLECTOR && !has_collector)
            weave_script(weaving, weaver->collector_place);
        has_collector |= part == PART_COLLECTOR;
        (part == PART_FOREIGN ? weave_native : weave_interpreter)(weaving, &run.frames[at]);
    }
}

static void weave_evaluator(const struct python_weaver *weaver, size_t evaluator)
{
    weave_interpreter(weaver->evaluators.weaving, evaluator_frame(&weaver->evaluators, evaluator));
}

static void weave_frames(const struct python_weaver *weaver, struct read_stack stack, size_t from, size_t to)
{
    for (const struct read_frame *frame = stack.frames + from; frame < stack.frames + to; frame++)
        if (!frame->is_hidden)
            weave_script(weaver->evaluators.weaving, frame->place);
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

/* Returns the position after the innermost frame of the segment that the evaluator was running, or 0. */
static size_t find_running(struct evaluators *evaluators, size_t evaluator, struct read_stack stack,
                           size_t start)
{
    for (size_t end = start < stack.count ? end_of_segment(stack, start) : 0; end > start; end--)
        if (evaluator_runs(evaluators, evaluator, &stack.frames[end - 1]))
            return end;
    return 0;
}

/* Which evaluator goes with which segment. A cut native stack lacks its outer evaluators, and a greenlet's
 * frames lack their outer segments. */
struct pairing {
    size_t first_evaluator, first_frame;
    size_t end; /* of the frames, if the innermost evaluator's is known; or else 0 */
};

static struct pairing pair_from_leaf(const struct evaluators *evaluators, struct read_stack stack,
                                     size_t segments, size_t end)
{
    size_t count = evaluators->positions.count;
    return (struct pairing){count - MIN(count, segments),
                            start_of_segment(stack, segments - MIN(count, segments)), end};
}

static struct pairing find_pairing(struct evaluators *evaluators, struct read_stack stack)
{
    size_t last = evaluators->positions.count - 1, segments = count_segments(stack);
    size_t end = find_running(evaluators, last, stack, start_of_segment(stack, last));
    if (end && evaluators->weaving->is_whole)
        return (struct pairing){.end = end};
    for (size_t start = stack.count; start--;) {
        if (!stack.frames[start].is_entry)
            continue;
        bool may_fit = evaluators->weaving->is_whole ? segments <= last : segments > last;
        if (may_fit && (end = find_running(evaluators, last, stack, start)))
            return pair_from_leaf(evaluators, stack, segments, end);
        segments--;
    }
    return (struct pairing){0};
}

/* The same function may have been reached another way by now. */
static bool outer_runs_fit(struct python_weaver *weaver, struct read_stack stack, struct pairing pairing)
{
    struct evaluators *evaluators = &weaver->evaluators;
    size_t start = pairing.first_frame;
    for (size_t evaluator = pairing.first_evaluator; evaluator + 1 < evaluators->positions.count;
         evaluator++) {
        start = end_of_segment(stack, start);
        struct run run = evaluator_run(evaluators, evaluator), known;
        bool is_known = routes_recall(&weaver->routes, &stack.frames[start], &known);
        bool is_same = is_known ? known.count == run.count
                                : !run_shows(evaluators, run) && stack.frames[start].is_mentioned;
        for (size_t at = 0; at < known.count && is_same; at++)
            is_same = run.frames[at].place.module == known.frames[at].place.module &&
                      run.frames[at].place.address == known.frames[at].place.address;
        bool are_both_plain = is_known && !run_shows(evaluators, run) && !run_shows(evaluators, known);
        if (!is_same && !are_both_plain && !evaluator_runs(evaluators, evaluator, &stack.frames[start - 1]))
            return false;
    }
    return true;
}

/* The frames up to `pairing.end` were there when the native stack was copied. */
static void weave_paired(struct python_weaver *weaver, struct read_stack stack, struct pairing pairing)
{
    size_t count = weaver->evaluators.positions.count;
    for (size_t evaluator = 0, start = pairing.first_frame; evaluator < count; evaluator++) {
        struct run run = evaluator_run(&weaver->evaluators, evaluator);
        weave_evaluator(weaver, evaluator);
        if (evaluator >= pairing.first_evaluator) {
            size_t end = MIN(end_of_segment(stack, start), pairing.end);
            weave_frames(weaver, stack, evaluator == pairing.first_evaluator ? 0 : start, end);
            if (evaluator + 1 < count)
                routes_remember(&weaver->routes, &stack.frames[end], run);
            start = end;
        }
        weave_run(weaver, run);
    }
}

/* A function that its caller names is called directly, unless it has been seen otherwise. */
static bool find_route(const struct python_weaver *weaver, const struct read_frame *callee, struct run *run)
{
    return routes_recall(&weaver->routes, callee, run) || callee->is_mentioned || !callee->is_entry;
}

/* The sample becomes one of the moment at which the frames were read. It ends rather than leave out a
 * library. */
static void weave_moved(struct python_weaver *weaver, struct read_stack stack)
{
    struct evaluators *evaluators = &weaver->evaluators;
    bool is_paired = evaluators->weaving->is_whole;
    for (size_t evaluator = 0, start = 0, end;; evaluator++, start = end) {
        end = end_of_segment(stack, start);
        weave_evaluator(weaver, is_paired ? evaluator : 0);
        weave_frames(weaver, stack, start, end);
        if (end == stack.count)
            return;
        is_paired = is_paired && evaluator + 1 < evaluators->positions.count &&
                    evaluator_runs(evaluators, evaluator, &stack.frames[end - 1]) &&
                    find_running(evaluators, evaluator + 1, stack, end);
        if (is_paired)
            routes_remember(&weaver->routes, &stack.frames[end], evaluator_run(evaluators, evaluator));
        struct run run;
        if (!find_route(weaver, &stack.frames[end], &run))
            return;
        weave_run(weaver, run);
    }
}

static void weave_unknown(const struct python_weaver *weaver)
{
    for (size_t evaluator = 0; evaluator < weaver->evaluators.positions.count; evaluator++) {
        weave_evaluator(weaver, evaluator);
        weave_missed(weaver->evaluators.weaving);
        weave_run(weaver, evaluator_run(&weaver->evaluators, evaluator));
    }
}

static bool weave_if_near(struct python_weaver *weaver, struct read_stack stack, struct pairing pairing)
{
    bool holds = pairing.end && pairing.end <= stack.near_count && outer_runs_fit(weaver, stack, pairing);
    if (holds)
        weave_paired(weaver, stack, pairing);
    return holds;
}

static bool weave_reading(struct python_weaver *weaver, const struct python_reading *reading)
{
    struct evaluators *evaluators = &weaver->evaluators;
    struct read_stack after = reading->after;
    if (reading->is_exact && after.count) {
        weave_paired(weaver, after, pair_from_leaf(evaluators, after, count_segments(after), after.count));
        return true;
    }
    /* A later moment never shows the collector or the kernel. */
    bool moves =
        reading->may_move && !evaluators->weaving->is_after_system_call &&
        !run_has(evaluators, evaluator_run(evaluators, evaluators->positions.count - 1), PART_COLLECTOR);
    struct pairing pairing = find_pairing(evaluators, after);
    /* To keep a caller's samples while moving those of its short callees would favour the caller. */
    bool has_gone_deeper = pairing.end && pairing.end < after.count &&
                           find_route(weaver, &after.frames[pairing.end], &(struct run){0});
    if (!(moves && has_gone_deeper) && weave_if_near(weaver, after, pairing))
        return true;
    if (moves)
        weave_moved(weaver, after);
    return moves || weave_if_near(weaver, reading->before, find_pairing(evaluators, reading->before));
}

/* Without a native stack. */
static enum weave_result weave_alone(const struct python_weaver *weaver, const struct python_reading *reading)
{
    struct read_stack stack = reading->may_move ? reading->after : reading->before;
    weave_frames(weaver, stack, 0, stack.near_count);
    return stack.near_count ? WEAVE_FOUND : reading->after.count ? WEAVE_MISSED : WEAVE_NO_SCRIPT;
}

enum weave_result python_weave(struct python_weaver *weaver, const struct python_reading *reading,
                               struct weaving *weaving)
{
    evaluators_find(&weaver->evaluators, weaving, reading);
    if (!weaving->in.count)
        return reading ? weave_alone(weaver, reading) : WEAVE_NO_SCRIPT;
    weaver->waits_for_gil = reading && reading->waits_for_gil;
    weave_run(weaver, evaluators_outer_run(&weaver->evaluators));
    if (!weaver->evaluators.positions.count)
        return WEAVE_NO_SCRIPT;
    if (reading && weave_reading(weaver, reading))
        return WEAVE_FOUND;
    weave_unknown(weaver);
    return WEAVE_MISSED;
}
