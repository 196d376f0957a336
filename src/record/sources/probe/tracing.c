#include "record/sources/probe/tracing.h"

#include "record/sources/alloc/heaps.h"
#include "record/sources/locks/lock_waits.h"
#include "record/stacks/reported_stacks.h"

enum {
    PREFETCH_DISTANCE = 8
};

/* Larger sizes come only from a mistaken macro, and would overflow the sums. */
#define LARGEST_BLOCK_BYTES (UINT64_C(1) << 44)

typedef ARRAY(struct traced_event) traced_array;

struct tracing {
    struct sampled *sampled;
    const struct timebase *timebase;
    struct reported_stacks reported;
    struct heaps heaps;
    struct lock_waits locks;
    traced_array events, merged;
    ARRAY(size_t) run_ends; /* each run of events is in order, and mostly one stream's */
};

struct tracing *tracing_open(struct wire_wishes record_flags, struct sampled *sampled,
                             const struct arena_names *names, const struct timebase *timebase)
{
    struct tracing *tracing = memory_zeroed(1, sizeof *tracing);
    *tracing = (struct tracing){
        .sampled = sampled,
        .timebase = timebase,
        .reported = {.names = names, .sampler = sampled_sampler(sampled)},
        .heaps = {sampled_series_writer(sampled), .sampling_bytes = record_flags.sampling_bytes},
        .locks.sampled = sampled};
    if (record_flags.blocks)
        tracing->heaps.series =
            sampled_add_series(sampled, "allocs", "bytes", (struct series){.is_heap = true});
    if (record_flags.locks)
        tracing->locks.series =
            sampled_add_series(sampled, "locks", "ns", (struct series){.weights_last = true});
    return tracing;
}

static bool take_stack(struct tracing *tracing, struct traced_stream *stream, uint32_t slot, const void *body,
                       size_t body_bytes)
{
    if (!slot || slot > WIRE_STACK_SLOTS)
        return false;
    if (!stream->stacks)
        stream->stacks = memory_zeroed(WIRE_STACK_SLOTS + 1, sizeof *stream->stacks);
    stream->stacks[slot] =
        reported_stack(&tracing->reported, stream->process, body, body_bytes / sizeof(uint32_t));
    return true;
}

static uint32_t stack_in(struct tracing *tracing, const struct traced_stream *stream, uint64_t slot)
{
    uint32_t stack = stream->stacks && slot <= WIRE_STACK_SLOTS ? stream->stacks[slot] : 0;
    return stack ? stack : reported_stack(&tracing->reported, stream->process, NULL, 0);
}

static uint32_t track_of(struct tracing *tracing, const struct traced_stream *stream, int32_t tid,
                         int64_t time_ns)
{
    return tid > 0 ? sampled_inner_track(tracing->sampled,
                                         (struct inner_thread){stream->process->pid_namespace, tid}, time_ns)
                   : 0;
}

static bool decode_block(struct tracing *tracing, struct traced_stream *stream, uint32_t type,
                         const void *body, size_t body_bytes, struct traced_event *event)
{
    if (!stream->latest_pool || stream->latest_type != type)
        stream->latest_pool = heaps_pool(stream->process, reported_type(&tracing->reported, type));
    stream->latest_type = type;
    event->pool = stream->latest_pool;
    if (event->operation == WIRE_ALLOCATE) {
        struct wire_block block;
        if (body_bytes < sizeof block || !stream->track)
            return false;
        memcpy(&block, body, sizeof block);
        event->address = block.address;
        event->bytes = MIN(block.bytes, LARGEST_BLOCK_BYTES);
        event->stack = stack_in(tracing, stream, block.stack_slot);
        return block.address;
    }
    struct wire_free freed = {0};
    if (body_bytes < (stream->track ? sizeof freed.address : sizeof freed))
        return false;
    if (stream->track)
        memcpy(&freed, body, sizeof freed.address);
    else
        memcpy(&freed, body, sizeof freed);
    event->address = freed.address;
    event->track =
        stream->track ? stream->track : track_of(tracing, stream, (int32_t)freed.tid, event->time_ns);
    return true;
}

static bool decode_lock(struct tracing *tracing, const struct traced_stream *stream, uint32_t place,
                        const void *body, size_t body_bytes, struct traced_event *event)
{
    struct wire_lock lock;
    if (body_bytes < sizeof lock || !stream->track)
        return false;
    memcpy(&lock, body, sizeof lock);
    event->process = stream->process;
    event->address = lock.address;
    event->stack = event->operation == WIRE_LOCK_WAIT_END ? 0 : stack_in(tracing, stream, lock.stack_slot);
    if (event->operation == WIRE_LOCK_WAIT) {
        event->lock_label = reported_lock(&tracing->reported, stream->process, place, &lock);
        event->waited_us = lock.waited_us;
        event->holder_track = track_of(tracing, stream, lock.holder_tid, event->time_ns);
    }
    return true;
}

static bool is_of_lock(enum wire_operation operation)
{
    return operation >= WIRE_LOCK_WAIT;
}

bool tracing_take(struct tracing *tracing, struct traced_stream *stream, struct wire_record record,
                  int64_t time_ns, const void *body, size_t body_bytes)
{
    enum wire_operation operation = (enum wire_operation)(record.head & 0xffff);
    if (!tracing)
        return false;
    if (operation == WIRE_STACK)
        return take_stack(tracing, stream, record.name, body, body_bytes);
    if (!(is_of_lock(operation) ? tracing->locks.series : tracing->heaps.series))
        return false;
    traced_array *events = &tracing->events;
    array_reserve(events, events->count + 1);
    struct traced_event *event = &events->items[events->count];
    *event = (struct traced_event){record.ticks, time_ns, .track = stream->track, .operation = operation};
    if (!(is_of_lock(operation) ? decode_lock(tracing, stream, record.name, body, body_bytes, event)
                                : decode_block(tracing, stream, record.name, body, body_bytes, event)))
        return false;
    if (events->count && event[-1].ticks > record.ticks)
        array_push(&tracing->run_ends, events->count);
    events->count++;
    return true;
}

static void merge_two(const struct traced_event *first, const struct traced_event *middle,
                      const struct traced_event *end, struct traced_event *to)
{
    for (const struct traced_event *second = middle; first < middle || second < end;)
        *to++ = first == middle || (second < end && second->ticks < first->ticks) ? *second++ : *first++;
}

/* A general sort would cost more than all else that an event does. */
static void merge_runs(struct tracing *tracing)
{
    array_push(&tracing->run_ends, tracing->events.count);
    size_t *ends = tracing->run_ends.items;
    for (size_t runs = tracing->run_ends.count; runs > 1; runs = (runs + 1) / 2) {
        const struct traced_event *events = tracing->events.items;
        array_reserve(&tracing->merged, tracing->events.count);
        for (size_t run = 0, start = 0; run < runs; run += 2) {
            size_t end = ends[MIN(run + 1, runs - 1)];
            merge_two(events + start, events + ends[run], events + end, tracing->merged.items + start);
            start = ends[run / 2] = end;
        }
        tracing->merged.count = tracing->events.count;
        array_swap(&tracing->events, &tracing->merged);
    }
    tracing->run_ends.count = 0;
}

void tracing_apply(struct tracing *tracing)
{
    if (!tracing)
        return;
    if (tracing->reported.has_news)
        sampled_collect(tracing->sampled);
    tracing->reported.has_news = false;
    merge_runs(tracing);
    array_each (event, &tracing->events) {
        const struct traced_event *later =
            event + MIN(PREFETCH_DISTANCE, array_last(&tracing->events) - event);
        if (!is_of_lock(later->operation))
            block_table_prefetch(&later->pool->blocks, later->address);
        if (is_of_lock(event->operation))
            lock_waits_apply(&tracing->locks, event);
        else
            heaps_apply(&tracing->heaps, event);
    }
    tracing->events.count = 0;
}

void tracing_end_round(struct tracing *tracing)
{
    if (tracing)
        heaps_end_round(&tracing->heaps, timebase_limit_ns(tracing->timebase));
}

void tracing_end_process(struct tracing *tracing, struct process *process)
{
    if (!tracing)
        return;
    heaps_end_process(&tracing->heaps, process);
    lock_waits_end_process(&tracing->locks, process);
}

void tracing_close(struct tracing *tracing)
{
    if (!tracing)
        return;
    reported_stacks_free(&tracing->reported);
    array_free(&tracing->locks.open);
    array_free(&tracing->events);
    array_free(&tracing->merged);
    array_free(&tracing->run_ends);
    free(tracing);
}
