#include "native/x86/x86_flow.h"

#include "native/x86/x86_decode.h"

struct step {
    uint32_t length;
    uint32_t next[2], next_count; /* the function's length stands for leaving it */
    uint32_t came_from;           /* 1 + an offset, as below */
    uint32_t place_on_way;
};

struct graph {
    const uint8_t *code;
    uint32_t end;
    struct step *steps; /* by offset */
    size_t exits, tail_calls;
};

static void read_step(struct graph *graph, uint32_t at)
{
    struct step *step = &graph->steps[at];
    struct x86_instruction instruction = x86_decode(graph->code + at, graph->end - at, at);
    bool jumps = instruction.action == X86_JUMP, is_direct = jumps && instruction.operand == X86_DIRECT;
    /* What cannot be followed, such as a switch's table, is taken to leave. */
    bool returns = !instruction.length || instruction.action == X86_RETURN || (jumps && !is_direct);
    bool is_tail_call = is_direct && instruction.value >= graph->end;
    step->length = (uint32_t)MAX(instruction.length, 1);
    if (returns || jumps)
        step->next[step->next_count++] = returns || is_tail_call ? graph->end : (uint32_t)instruction.value;
    /* Code that runs off the end has called a function that never returns. */
    if (!returns && instruction.action != X86_TRAP && (!jumps || instruction.is_conditional) &&
        at + step->length < graph->end)
        step->next[step->next_count++] = at + step->length;
    graph->exits += returns || is_tail_call;
    graph->tail_calls += is_tail_call;
}

/* Reads all that can be reached, and leaves one way through it in `way`, from the exit back to the entry. */
static void find_way(struct graph *graph, u32_array *way)
{
    u32_array queue = {0};
    array_push(&queue, 0);
    graph->steps[0].came_from = 1;
    for (size_t next = 0; next < queue.count; next++) {
        uint32_t at = queue.items[next];
        read_step(graph, at);
        for (uint32_t i = 0; i < graph->steps[at].next_count; i++) {
            uint32_t to = graph->steps[at].next[i];
            if (!graph->steps[to].came_from && to != graph->end)
                array_push(&queue, to);
            graph->steps[to].came_from = graph->steps[to].came_from ? graph->steps[to].came_from : at + 1;
        }
    }
    array_free(&queue);
    for (uint32_t at = graph->end; graph->steps[at].came_from; at = graph->steps[at].came_from - 1) {
        array_push(way, at);
        if (!at)
            break;
    }
    for (size_t i = 0; i < way->count; i++)
        graph->steps[way->items[i]].place_on_way = (uint32_t)(way->count - i);
}

/* Gives `from`, and all that hangs off the way there, this decider. Returns the furthest place that they lead
 * to. */
static uint32_t mark_detours(const struct graph *graph, uint32_t from, uint32_t decider, uint16_t *deciders,
                             u32_array *pending)
{
    uint32_t furthest = 0;
    for (array_push(pending, from); pending->count;) {
        uint32_t at = pending->items[--pending->count];
        const struct step *step = &graph->steps[at];
        if (at != from && deciders[at])
            continue;
        for (uint32_t byte = 0; byte < step->length; byte++)
            deciders[at + byte] = (uint16_t)(decider + 1);
        for (uint32_t i = 0; i < step->next_count; i++) {
            furthest = MAX(furthest, graph->steps[step->next[i]].place_on_way);
            if (!graph->steps[step->next[i]].place_on_way)
                array_push(pending, step->next[i]);
        }
    }
    return furthest;
}

/* An instruction on the way is unavoidable unless a detour from before it rejoins the way after it. */
struct flow x86_flow_read(const uint8_t *code, size_t length)
{
    struct flow flow = {0};
    if (!length || length > LARGEST_FLOW_BYTES)
        return flow;
    struct graph graph = {
        .code = code, .end = (uint32_t)length, .steps = memory_zeroed(length + 1, sizeof *graph.steps)};
    u32_array way = {0}, pending = {0};
    find_way(&graph, &way);
    if (way.count)
        flow = (struct flow){memory_zeroed(length, sizeof *flow.deciders), length,
                             graph.exits == 1 && graph.tail_calls == 1};
    for (uint32_t place = 1, furthest = 0, decider = 0; place < way.count; place++) {
        uint32_t at = way.items[way.count - place];
        decider = furthest <= place ? at : decider;
        uint32_t reached = mark_detours(&graph, at, decider, flow.deciders, &pending);
        furthest = MAX(furthest, reached);
    }
    array_free(&way);
    array_free(&pending);
    free(graph.steps);
    return flow;
}
