/* The perf events that a thread gets to itself, when it turns out to need them.
 *
 * With any such event, the kernel no longer swaps the thread's timers with another's at a switch between
 * them. It stops and starts them, as at any other switch, which in a virtual machine takes microseconds. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_PERF_THREAD_EVENTS_H
#define JUDDER_RECORD_SOURCES_SAMPLER_PERF_THREAD_EVENTS_H

#include "record/sources/sampler/perf/sampler_events.h"
#include "record/sources/sampler/thread_table.h"

/* For a thread whose timers short threads take with them, so that it would never be sampled. */
void thread_events_keep_timers(struct sampler_events *events, struct seen_thread *thread);

/* For a lean set of events, on the thread's present processor. What is refused is not asked for again. */
void thread_events_sample_faults(struct sampler_events *events, struct seen_thread *thread);

/* Has the thread's next switch make the epoll descriptor `bells` readable. Returns whether it will. */
bool thread_events_arm_bell(struct sampler_events *events, struct seen_thread *thread, int bells);

/* A bell costs its thread an interrupt at each switch. */
void thread_events_silence_bell(struct seen_thread *thread);
void thread_events_close(struct sampler_events *events, struct seen_thread *thread);

#endif
