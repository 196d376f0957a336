#include "target/probe/threads.h"

#include "target/probe/names.h"
#include "target/probe/pages.h"
#include "target/probe/process.h"
#include "wire/clock.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>

PROBE_THREAD_LOCAL struct stream *judder_zone_stream;
PROBE_THREAD_LOCAL struct stream *judder_own_stream;
static _Thread_local __attribute__((tls_model("initial-exec"))) unsigned borrowings;
static _Thread_local __attribute__((tls_model("initial-exec"))) bool is_exiting;

enum {
    SHARED_STREAMS = 64,
    MAX_BORROWINGS = 64,
};
static struct stream *_Atomic shared_streams[SHARED_STREAMS];

static struct stream *_Atomic made_streams; /* only grows, so it can be walked without a lock */
static struct stream *unused_streams;
static pthread_mutex_t unused_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t pause_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t exit_key;
static _Atomic bool has_exit_key USED_AT_START;
static _Atomic uint64_t fiber_count;

static struct stream *take_stream(uint64_t fiber_serial)
{
    struct stream *stream = NULL;
    /* Making another is better than waiting. */
    if (!pthread_mutex_trylock(&unused_lock)) {
        stream = unused_streams;
        unused_streams = stream ? stream->next_unused : NULL;
        pthread_mutex_unlock(&unused_lock);
    }
    if (!stream) {
        stream = judder_pages_map(sizeof *stream);
        if (!stream)
            return NULL;
        while (!atomic_compare_exchange_weak(&made_streams, &stream->next_made, stream))
            continue;
    }
    stream->fiber_serial = fiber_serial;
    stream->exit_rounds = 0;
    stream->given_name[0] = '\0';
    return stream;
}

static void retire_stream(struct stream *stream)
{
    judder_stream_close(stream);
    pthread_mutex_lock(&unused_lock);
    stream->next_unused = unused_streams;
    unused_streams = stream;
    pthread_mutex_unlock(&unused_lock);
}

/* The program's own key destructors may hold zones, so this one asks to be called again after them.
 * The very last round is left to sanitizers, which end the thread in it. */
static void on_thread_exit(void *argument)
{
    struct stream *stream = argument;
    if (++stream->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1 && !pthread_setspecific(exit_key, stream))
        return;
    judder_own_stream = judder_zone_stream = NULL;
    is_exiting = true;
    retire_stream(stream);
}

void judder_threads_start(void)
{
    has_exit_key = !pthread_key_create(&exit_key, on_thread_exit);
}

void judder_threads_stop(void)
{
    if (atomic_exchange(&has_exit_key, false))
        pthread_key_delete(exit_key);
    if (judder_own_stream && judder_stream_sync(judder_own_stream))
        judder_stream_publish_names(judder_own_stream);
}

void judder_threads_restart_in_child(void)
{
    pthread_mutex_init(&unused_lock, NULL);
    pthread_mutex_init(&pause_lock, NULL);
    unused_streams = NULL; /* another thread may have been changing it */
}

struct stream *judder_threads_make_stream(void)
{
    judder_own_stream = take_stream(0);
    if (!judder_own_stream)
        judder_process_count_loss();
    if (!judder_zone_stream)
        judder_zone_stream = judder_own_stream;
    int callers_errno = errno;
    if (judder_own_stream && has_exit_key)
        pthread_setspecific(exit_key, judder_own_stream);
    errno = callers_errno;
    return judder_own_stream;
}

static struct stream *shared_stream(size_t index)
{
    struct stream *fresh = shared_streams[index] ? NULL : take_stream(0);
    if (fresh) {
        fresh->is_shared = true;
        /* Two threads seldom race here, and the loser's stream costs a page. */
        atomic_compare_exchange_strong(&shared_streams[index], &(struct stream *){NULL}, fresh);
    }
    return shared_streams[index];
}

struct stream *judder_threads_borrow_stream(void)
{
    if (!is_exiting && ++borrowings > MAX_BORROWINGS)
        return judder_thread_stream();
    struct stream *stream;
    for (size_t index = 0; index < SHARED_STREAMS && (stream = shared_stream(index)); index++)
        if (!atomic_exchange_explicit(&stream->is_borrowed, true, memory_order_acquire))
            return stream;
    return judder_thread_stream();
}

bool judder_thread_is_exiting(void)
{
    return is_exiting;
}

static void give_name(struct stream *stream, const char *name)
{
    uint32_t length = judder_text_length(name, sizeof stream->given_name - 1);
    if (length)
        memcpy(stream->given_name, name, length);
    stream->given_name[length] = '\0';
}

void judder_threads_set_name(const char *name)
{
    struct stream *stream = judder_thread_stream();
    if (!stream)
        return;
    give_name(stream, name);
    judder_stream_sync(stream);
    if (stream->session)
        judder_stream_publish_names(stream);
}

static void change_pause(struct stream *own, uint32_t paused)
{
    judder_stream_sync(own);
    uint64_t ticks = wire_ticks(own->use_counter);
    judder_control->paused = paused;
    for (struct stream *stream = paused ? made_streams : NULL; stream; stream = stream->next_made)
        atomic_compare_exchange_strong(&stream->pause_ticks, &(uint64_t){0}, ticks);
    judder_process_announce_change();
    if (own->session)
        judder_stream_write(own, paused ? WIRE_PAUSE : WIRE_RESUME, 0, ticks, NULL, 0, NULL, 0);
}

void judder_threads_set_paused(uint32_t paused)
{
    struct stream *own = judder_thread_stream();
    pthread_mutex_lock(&pause_lock);
    if (own && judder_control->paused != paused)
        change_pause(own, paused);
    pthread_mutex_unlock(&pause_lock);
}

struct judder_fiber *judder_threads_create_fiber(const char *name)
{
    struct stream *stream = take_stream(++fiber_count);
    if (stream)
        give_name(stream, name);
    else
        judder_process_count_loss();
    return (struct judder_fiber *)stream;
}

void judder_threads_switch_fiber(struct judder_fiber *fiber)
{
    judder_zone_stream = fiber ? (struct stream *)fiber : judder_own_stream;
    struct stream *own = judder_control->gate ? judder_thread_stream() : NULL;
    if (!own || !judder_stream_sync(own))
        return;
    uint64_t serial = fiber ? judder_zone_stream->fiber_serial : 0;
    judder_stream_write(own, WIRE_FIBER, 0, wire_ticks(own->use_counter), &serial, sizeof serial, NULL, 0);
}

void judder_threads_destroy_fiber(struct judder_fiber *fiber)
{
    if (!fiber)
        return;
    if (judder_zone_stream == (struct stream *)fiber)
        judder_threads_switch_fiber(NULL);
    retire_stream((struct stream *)fiber);
}
