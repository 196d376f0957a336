/* The stacks and entries of threads that are off the processor. No thread is woken or signalled for them. */
#ifndef JUDDER_SAMPLING_WAITS_H
#define JUDDER_SAMPLING_WAITS_H

#include "sampling/scene.h"

/* Sets the thread's `look` if it is blocked, and returns like procfs_system_call(). The caller makes sure
 * that the thread did not run until `look.time_ns`. */
int wait_take_look(struct scene *scene, struct seen_thread *thread);

/* Hands over the time from `since_ns` to `until_ns`, if the thread is blocked or ready, and moves `since_ns`.
 */
void wait_hand_over(struct scene *scene, struct seen_thread *thread, int64_t until_ns);

/* The same for a wait that has gone on so long that readers of a growing capture would miss it. */
void wait_hand_over_if_old(struct scene *scene, struct seen_thread *thread, int64_t now_ns);

/* Ends the wait, of which the thread spent the last `ready_ns` waiting for a processor. */
void wait_end(struct scene *scene, struct seen_thread *thread, int64_t end_ns, int64_t ready_ns);

#endif
