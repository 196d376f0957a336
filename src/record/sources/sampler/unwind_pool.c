#include "record/sources/sampler/unwind_pool.h"

#include "base/units.h"
#include "record/sources/sampler/own_thread.h"

#include <sched.h>
#include <stdatomic.h>

enum {
    MAX_WAITING_BYTES = 64 << 20,
    GROWTH_BYTES = 4 << 20,     /* waiting for each thread */
    PROCESSORS_PER_THREAD = 16, /* one thread keeps up with several times as many */
    MAX_SPARE_BUFFERS = 8,
};

struct queued_batch {
    struct queued_batch *next;
    struct observations observations;
    int64_t put_ns;
    bool is_done;
};

struct unwind_pool {
    struct debug_options options;
    ARRAY(pthread_t) threads; /* these two belong to whoever puts */
    size_t thread_limit;
    atomic_size_t waiting_bytes;

    pthread_mutex_t lock; /* over the rest, and never held during work */
    pthread_cond_t has_work, has_done;
    struct queued_batch *oldest, *newest;
    struct queued_batch *untaken; /* the oldest that no thread has begun */
    ARRAY(byte_array) spare_buffers;
    bool is_ending;
};

static struct queued_batch *next_with_work(struct queued_batch *batch)
{
    while (batch && batch->is_done)
        batch = batch->next;
    return batch;
}

/* Fresh memory would cost the reader a page fault for each sample or two. */
static void recycle_buffer(struct unwind_pool *pool, byte_array *buffer)
{
    pool->waiting_bytes -= buffer->count;
    buffer->count = 0;
    if (pool->spare_buffers.count < MAX_SPARE_BUFFERS) {
        array_push(&pool->spare_buffers, *buffer);
        *buffer = (byte_array){0};
    }
}

static void *run(void *argument)
{
    struct unwind_pool *pool = argument;
    struct unwinder *unwinder = unwinder_new(&pool->options);
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_ending) {
        struct queued_batch *batch = pool->untaken;
        if (!batch) {
            pthread_cond_wait(&pool->has_work, &pool->lock);
            continue;
        }
        pool->untaken = next_with_work(batch->next);
        pthread_mutex_unlock(&pool->lock);
        observations_unwind(&batch->observations, unwinder);
        pthread_mutex_lock(&pool->lock);
        recycle_buffer(pool, &batch->observations.bytes);
        batch->is_done = true;
        pthread_cond_broadcast(&pool->has_done);
    }
    pthread_mutex_unlock(&pool->lock);
    unwinder_free(unwinder);
    return NULL;
}

/* One processor is left for the reader, which loses samples if it has to wait. */
static size_t thread_limit(void)
{
    cpu_set_t allowed;
    size_t processors =
        sched_getaffinity(0, sizeof allowed, &allowed) ? CPU_SETSIZE : (size_t)CPU_COUNT(&allowed);
    return MIN(processors - 1, 2 + processors / PROCESSORS_PER_THREAD);
}

struct unwind_pool *unwind_pool_start(const struct debug_options *options)
{
    struct unwind_pool *pool = memory_zeroed(1, sizeof *pool);
    *pool = (struct unwind_pool){.options = *options,
                                 .thread_limit = thread_limit(),
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .has_work = PTHREAD_COND_INITIALIZER,
                                 .has_done = PTHREAD_COND_INITIALIZER};
    array_push(&pool->threads, own_thread_start(OWN_THREAD_PREFIX "unwind", run, pool));
    return pool;
}

static void grow(struct unwind_pool *pool)
{
    pthread_t thread;
    if (thread_start(&thread, run, pool)) {
        pool->thread_limit = pool->threads.count;
        return;
    }
    pthread_setname_np(thread, OWN_THREAD_PREFIX "unwind");
    array_push(&pool->threads, thread);
}

void unwind_pool_put(struct unwind_pool *pool, struct observations *batch)
{
    bool has_work = batch->stacks.count;
    struct queued_batch *queued = memory_zeroed(1, sizeof *queued);
    *queued = (struct queued_batch){.observations = *batch, .put_ns = monotonic_ns(), .is_done = !has_work};
    *batch = (struct observations){0};
    if (!has_work)
        array_swap(&batch->bytes, &queued->observations.bytes);
    size_t earlier_bytes = atomic_fetch_add(&pool->waiting_bytes, queued->observations.bytes.count);

    pthread_mutex_lock(&pool->lock);
    *(pool->oldest ? &pool->newest->next : &pool->oldest) = queued;
    pool->newest = queued;
    if (has_work && !pool->untaken)
        pool->untaken = queued;
    if (has_work && pool->spare_buffers.count)
        batch->bytes = pool->spare_buffers.items[--pool->spare_buffers.count];
    pthread_mutex_unlock(&pool->lock);
    if (has_work)
        pthread_cond_signal(&pool->has_work);
    if (earlier_bytes > pool->threads.count * GROWTH_BYTES && pool->threads.count < pool->thread_limit)
        grow(pool);
}

bool unwind_pool_is_full(const struct unwind_pool *pool)
{
    return pool->waiting_bytes > MAX_WAITING_BYTES;
}

bool unwind_pool_take(struct unwind_pool *pool, struct observations *batch, int64_t overdue_ns)
{
    pthread_mutex_lock(&pool->lock);
    while (pool->oldest && !pool->oldest->is_done && pool->oldest->put_ns <= overdue_ns)
        pthread_cond_wait(&pool->has_done, &pool->lock);
    struct queued_batch *taken = pool->oldest && pool->oldest->is_done ? pool->oldest : NULL;
    if (taken)
        pool->oldest = taken->next;
    pthread_mutex_unlock(&pool->lock);
    if (!taken)
        return false;
    *batch = taken->observations;
    free(taken);
    return true;
}

void unwind_pool_free(struct unwind_pool *pool)
{
    if (!pool)
        return;
    for (struct observations batch; unwind_pool_take(pool, &batch, INT64_MAX);)
        observations_free(&batch);
    pthread_mutex_lock(&pool->lock);
    pool->is_ending = true;
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    array_each (thread, &pool->threads)
        pthread_join(*thread, NULL);
    array_free(&pool->threads);
    array_each (buffer, &pool->spare_buffers)
        array_free(buffer);
    array_free(&pool->spare_buffers);
    free(pool);
}
