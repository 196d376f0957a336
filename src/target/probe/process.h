/* What the serving copy keeps for the whole process: the control page and the current session. */
#ifndef JUDDER_TARGET_PROBE_PROCESS_H
#define JUDDER_TARGET_PROBE_PROCESS_H

#include "target/probe/session.h"

/* Keeps its address for good, also across fork. */
extern __attribute__((visibility("hidden"))) struct wire_control *judder_control;

/* Call once, before the rest. */
void judder_process_start(void);

/* Joins a recorder that has attached and leaves one that has gone. Returns NULL while idle. May change errno.
 */
struct session *judder_process_session(void);

/* The same without a system call: a recorder that has just come or gone is not noticed. */
const struct session *judder_process_current_session(void);

/* Counts an event that is lost for lack of memory, and has no stream to count it. */
void judder_process_count_loss(void);

/* Brings the gate, and every thread's next event, in line with the session and the pause flag. */
void judder_process_announce_change(void);

/* The gate, for a copy that the program itself calls: events will follow, so room is mapped now. */
const uint64_t *judder_process_gate(void);

#endif
