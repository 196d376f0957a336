#include "record/sources/probe/shard_pool.h"

#include "base/thread.h"
#include "record/sources/sampler/sample_batch.h"

#include <sys/resource.h>

/* Processors are no limit: where they are scarce, the scheduler shares them out by thread, and one thread of
 * ours would get too little against sixteen of the program's. */
enum {
    MAX_THREADS = 64
};

/* A thread's stack and heap take some 72 MB of addresses. Under `ulimit -v`, most must stay for the rest. */
#define ADDRESSES_FOR_EACH_THREAD (UINT64_C(512) << 20)

struct shard_pool {
    struct writer *writer;
    pthread_t threads[MAX_THREADS];
    size_t thread_count, thread_limit;

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t has_jobs, is_done;
    shard_job *job;
    void *context;
    size_t count, taken, finished;
    uint64_t run; /* counts the calls of shard_pool_run() */
    /* The most jobs that one thread takes in a run. One that did more than its share would be preempted in
     * the middle of a job, and the run would last until the scheduler had paid all other threads back. */
    size_t quota;
    bool is_closing;
};

static void *work(void *argument)
{
    struct shard_pool *pool = argument;
    pthread_setname_np(pthread_self(), OWN_THREAD_PREFIX "drain");
    struct writer_shard *shard = writer_shard_new(pool->writer);
    pthread_mutex_lock(&pool->lock);
    for (uint64_t run = 0, done = 0; !pool->is_closing;) {
        done = run == pool->run ? done : 0;
        run = pool->run;
        if (pool->taken == pool->count || done == pool->quota) {
            pthread_cond_wait(&pool->has_jobs, &pool->lock);
            continue;
        }
        size_t index = pool->taken++;
        done++;
        pthread_mutex_unlock(&pool->lock);
        pool->job(pool->context, index, shard);
        pthread_mutex_lock(&pool->lock);
        if (++pool->finished == pool->count)
            pthread_cond_signal(&pool->is_done);
    }
    pthread_mutex_unlock(&pool->lock);
    writer_shard_free(shard);
    return NULL;
}

struct shard_pool *shard_pool_new(struct writer *writer)
{
    struct shard_pool *pool = memory_zeroed(1, sizeof *pool);
    struct rlimit addresses = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &addresses);
    pool->writer = writer;
    pool->thread_limit = MIN(addresses.rlim_cur / ADDRESSES_FOR_EACH_THREAD, MAX_THREADS);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_jobs, NULL);
    pthread_cond_init(&pool->is_done, NULL);
    return pool;
}

void shard_pool_free(struct shard_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->is_closing = true;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->has_jobs);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_mutex_destroy(&pool->lock);
    pthread_cond_destroy(&pool->has_jobs);
    pthread_cond_destroy(&pool->is_done);
    free(pool);
}

static void start_threads(struct shard_pool *pool, size_t wanted)
{
    while (pool->thread_count < MIN(wanted, pool->thread_limit)) {
        if (thread_start(&pool->threads[pool->thread_count], work, pool))
            pool->thread_limit = pool->thread_count;
        else
            pool->thread_count++;
    }
}

void shard_pool_run(struct shard_pool *pool, size_t threads, shard_job *job, void *context, size_t count)
{
    start_threads(pool, threads);
    threads = MIN(threads, pool->thread_count);
    if (!threads) {
        for (size_t index = 0; index < count; index++)
            job(context, index, writer_own_shard(pool->writer));
        return;
    }
    pthread_mutex_lock(&pool->lock);
    pool->job = job;
    pool->context = context;
    pool->count = count;
    pool->run++;
    pool->quota = (count + threads - 1) / threads;
    pool->taken = pool->finished = 0;
    /* Under the lock, or a thread that has done its quota could wait again in time to use up a signal. */
    for (size_t i = 0; threads < pool->thread_count && i < threads; i++)
        pthread_cond_signal(&pool->has_jobs);
    pthread_mutex_unlock(&pool->lock);
    /* One call wakes them all before any of them can take this thread's processor. */
    if (threads == pool->thread_count)
        pthread_cond_broadcast(&pool->has_jobs);
    pthread_mutex_lock(&pool->lock);
    while (pool->finished < pool->count)
        pthread_cond_wait(&pool->is_done, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}
