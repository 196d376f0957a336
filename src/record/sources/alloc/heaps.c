#include "record/sources/alloc/heaps.h"

#include <math.h>

#define UNRECORDED_NS INT64_C(-1) /* the birth of a block from a pause, which is kept only for its free */

struct pool *heaps_pool(struct process *process, uint32_t label)
{
    struct pool **link = &process->pools;
    while (*link && (*link)->label != label)
        link = &(*link)->next;
    if (!*link) {
        *link = memory_zeroed(1, sizeof **link);
        (*link)->process = process;
        (*link)->label = label;
    }
    return *link;
}

/* A block smaller than the sampling interval stands for all those like it that were passed over. Its count is
 * rounded by a lot that its free draws again, which keeps sums unbiased. */
static struct entry entry_of(const struct heaps *heaps, const struct pool *pool,
                             const struct live_block *block)
{
    struct entry entry = {block->born_ns,
                          (int64_t)block->bytes,
                          block->track,
                          block->stack,
                          1,
                          .state = STATE_ALLOCATED,
                          .label = pool->label,
                          .born_ns = block->born_ns};
    uint64_t bytes = MAX(block->bytes, 1), weight = heaps->sampling_bytes;
    /* A runtime draws the gaps between its samples at random, so a block of any size may be passed over. */
    if (heaps->is_managed)
        weight = (uint64_t)llround((double)bytes / -expm1(-(double)bytes / (double)heaps->sampling_bytes));
    if (block->bytes < weight) {
        uint64_t lot = ((uint64_t)block->born_ns ^ block->address) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
        entry.weight = block->bytes ? (int64_t)weight : 0;
        entry.count =
            (uint32_t)((weight + (uint64_t)(__extension__(unsigned __int128) lot * bytes >> 32)) / bytes);
    }
    return entry;
}

struct ending {
    struct heaps *heaps;
    const struct pool *pool;
    enum entry_state state;
    int64_t time_ns;
    uint32_t track;
};

static void end_block(void *context, const struct live_block *block)
{
    const struct ending *ending = context;
    if (block->born_ns == UNRECORDED_NS)
        return;
    /* Its free may have been dropped. */
    if (ending->state == STATE_LEAKED && block->born_ns < ending->pool->process->dropped_until_ns)
        return;
    struct entry entry = entry_of(ending->heaps, ending->pool, block);
    entry.state = ending->state;
    entry.time_ns = ending->time_ns;
    entry.other_track = ending->track ? ending->track : block->track;
    series_writer_free_block(ending->heaps->writer, ending->heaps->series, &entry, block->serial);
}

/* Some frees are known to find nothing: of blocks from before a fork or that sampling passed over, and that
 * of a realloc() which was reported after its address had been used again. */
static void count_unknown_free(struct heaps *heaps, const struct ending *ending)
{
    struct event *unknown = &heaps->unknown_frees;
    if (ending->pool->process->is_forked || heaps->sampling_bytes || ending->time_ns < heaps->settled_ns)
        return;
    if (!unknown->value++)
        unknown->time_ns = ending->time_ns;
    unknown->duration_ns = ending->time_ns - unknown->time_ns;
}

void heaps_apply(struct heaps *heaps, const struct traced_event *event)
{
    int64_t time_ns = event->time_ns;
    struct block_table *blocks = &event->pool->blocks;
    struct ending ending = {heaps, event->pool,
                            event->operation == WIRE_FREE_AT_ONCE ? STATE_FREED_AT_ONCE : STATE_FREED,
                            time_ns, event->track};
    if (event->operation == WIRE_FREE_ALL) {
        block_table_drain(blocks, end_block, &ending);
    } else if (event->operation == WIRE_ALLOCATE) {
        struct live_block *block = block_table_place(blocks, event->address);
        if (block->address) /* its free went unseen */
            end_block(&ending, block);
        *block = (struct live_block){event->address, event->bytes, 0, time_ns, event->track, event->stack};
        struct entry entry = entry_of(heaps, event->pool, block);
        if (writer_was_paused(heaps->writer->writer, time_ns))
            block->born_ns = UNRECORDED_NS;
        else
            block->serial = series_writer_allocate(heaps->writer, heaps->series, &entry);
    } else {
        struct live_block *block = block_table_find(blocks, event->address);
        if (!block) {
            count_unknown_free(heaps, &ending);
        } else if (block->born_ns <= time_ns) {
            end_block(&ending, block);
            block_table_remove(blocks, block);
        }
    }
}

void heaps_end_round(struct heaps *heaps, int64_t limit_ns)
{
    heaps->unknown_frees.kind = EVENT_UNKNOWN_FREES;
    if (heaps->unknown_frees.value)
        writer_event(heaps->writer->writer, &heaps->unknown_frees);
    heaps->unknown_frees.value = 0;
    heaps->settled_ns = limit_ns;
}

void heaps_end_process(struct heaps *heaps, struct process *process)
{
    for (struct pool *pool; (pool = process->pools); free(pool)) {
        process->pools = pool->next;
        struct ending ending = {heaps, pool, process->fate == PROCESS_REPLACED ? STATE_FREED : STATE_LEAKED,
                                .time_ns = process->end_ns};
        /* What a collector has not come round to is no leak. */
        block_table_drain(&pool->blocks,
                          process->fate == PROCESS_RUNS_ON || heaps->is_managed ? NULL : end_block, &ending);
    }
}
