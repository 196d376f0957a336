/* Gives threads and fibers their streams, and takes them back for reuse. */
#ifndef JUDDER_TARGET_PROBE_THREADS_H
#define JUDDER_TARGET_PROBE_THREADS_H

#include "target/probe/stream.h"

/* Initial-exec, because the other models may call malloc() on a thread's first access. */
#define PROBE_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec"), visibility("hidden")))

/* Where this thread's zones go: its own stream or a fiber's. NULL before its first event. */
extern PROBE_THREAD_LOCAL struct stream *judder_zone_stream;
extern PROBE_THREAD_LOCAL struct stream *judder_own_stream;

void judder_threads_start(void);
void judder_threads_stop(void);
void judder_threads_restart_in_child(void);

struct stream *judder_threads_make_stream(void);

/* The calling thread's own stream, or NULL when out of memory. */
static inline struct stream *judder_thread_stream(void)
{
    return judder_own_stream ? judder_own_stream : judder_threads_make_stream();
}

/* For a free. A thread frees after its last destructor too, when a stream of its own would never be taken
 * back. So one without a stream borrows one, until it has freed too often to be exiting. Give it back after
 * one event. */
struct stream *judder_threads_borrow_stream(void);

static inline void judder_threads_give_back(struct stream *stream)
{
    if (stream->is_shared)
        atomic_store_explicit(&stream->is_borrowed, false, memory_order_release);
}

/* Whether the calling thread's stream has been taken back. */
bool judder_thread_is_exiting(void);

void judder_threads_set_name(const char *name);
void judder_threads_set_paused(uint32_t paused);
struct judder_fiber *judder_threads_create_fiber(const char *name);
void judder_threads_switch_fiber(struct judder_fiber *fiber);
void judder_threads_destroy_fiber(struct judder_fiber *fiber);

#endif
