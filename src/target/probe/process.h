/* What the serving copy keeps for the whole process: the control page and the current session. */
#ifndef JUDDER_PROBE_PROCESS_H
#define JUDDER_PROBE_PROCESS_H

#include "probe/session.h"

/* Keeps its address for good, also across fork. */
extern __attribute__((visibility("hidden"))) struct wire_control *judder_control;

/* Call once, before the rest. */
void judder_process_start(void);

/* Joins a recorder that has attached and leaves one that has gone. Returns NULL while idle. May change errno.
 */
struct session *judder_process_session(void);

/* Brings the gate, and every thread's next event, in line with the session and the pause flag. */
void judder_process_announce_change(void);

/* The gate, for a copy that the program itself calls: many events will follow, so chunks are mapped now. */
const uint64_t *judder_process_gate(void);

#endif
