/* Turns what the program's own CPU timers deliver into samples. */
#ifndef JUDDER_SAMPLING_TIMER_SOURCE_H
#define JUDDER_SAMPLING_TIMER_SOURCE_H

#include "sampling/scene.h"

/* Zeroed, it is closed, and then does nothing. */
struct timer_source {
    struct scene *scene;
    struct timer_ring *ring;
    int fd;
    char locator[48];
    uint64_t missed;
};

int64_t timer_tick_ns(void);

/* Such timers fire only at the kernel's tick, which lowers the scene's rate. Only one profile of the own
 * process can have them at a time. */
bool timer_source_open(struct timer_source *source, struct scene *scene);

/* A launched program starts its timers by itself. */
void timer_source_add_thread(struct timer_source *source, struct seen_thread *thread);

/* `find_thread` gives the thread of a sample, or NULL. */
void timer_source_round(struct timer_source *source,
                        struct seen_thread *(*find_thread)(void *context, pid_t pid, pid_t tid,
                                                           int64_t time_ns),
                        void *context);
void timer_source_close(struct timer_source *source);

#endif
