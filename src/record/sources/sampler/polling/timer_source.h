/* Turns what the program's own CPU timers deliver into samples. */
#ifndef JUDDER_RECORD_SOURCES_SAMPLER_POLLING_TIMER_SOURCE_H
#define JUDDER_RECORD_SOURCES_SAMPLER_POLLING_TIMER_SOURCE_H

#include "os/shared_memory.h"
#include "record/sources/sampler/polling/thread_poll.h"
#include "wire/timer_ring.h"

/* Zeroed, it is closed, and then does nothing. */
struct timer_source {
    struct thread_table *table;
    struct timer_ring *ring;
    struct shared_memory memory;
    uint64_t missed;
    uint32_t last_losses;
};

/* Such timers fire only at the kernel's tick, which lowers the thread table's rate. Only one profile of the
 * own process can have them at a time. */
bool timer_source_open(struct timer_source *source, struct thread_table *table);

/* A launched program starts its timers by itself. */
void timer_source_add_thread(struct timer_source *source, struct seen_thread *thread);

/* In the own process, starts the timer of a thread that has none, if it can have one now. */
void timer_source_tend_thread(struct timer_source *source, struct seen_thread *thread);

/* Books the CPU time of a thread that turns out to have no timer, and counts what it misses. */
void timer_source_book_unsampled(const struct timer_source *source, struct thread_table *table,
                                 struct seen_thread *thread, int64_t now_ns);
void timer_source_end_thread(struct seen_thread *thread);

/* `find_thread` gives the thread of a sample, or NULL. */
void timer_source_round(struct timer_source *source, struct poller *poller,
                        struct seen_thread *(*find_thread)(void *context, const struct timer_sample *sample),
                        void *context);
void timer_source_close(struct timer_source *source);

/* After the close: a new string that says why the program gave up timers, or NULL. */
char *timer_source_losses(const struct timer_source *source);

#endif
