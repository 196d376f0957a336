/* Gives threads and fibers their streams, and takes them back for reuse. */
#ifndef JUDDER_PROBE_THREADS_H
#define JUDDER_PROBE_THREADS_H

#include "probe/stream.h"

/* Initial-exec, because the other models may call malloc() on a thread's first access. */
#define PROBE_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec"), visibility("hidden")))

/* Where this thread's zones go: its own stream or a fiber's. NULL before its first event. */
extern PROBE_THREAD_LOCAL struct stream *judder_zone_stream;

void judder_threads_start(void);
void judder_threads_stop(void);
void judder_threads_restart_in_child(void);

/* The calling thread's own stream, or NULL when out of memory. */
struct stream *judder_thread_stream(void);

void judder_threads_set_name(const char *name);
void judder_threads_set_paused(uint32_t paused);
struct judder_fiber *judder_threads_create_fiber(const char *name);
void judder_threads_switch_fiber(struct judder_fiber *fiber);
void judder_threads_destroy_fiber(struct judder_fiber *fiber);

#endif
