/* Takes the calls that programs report through their jumps (wire/call_ring.h). */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_JUMP_CALLS_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_JUMP_CALLS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Makes the ring when it is first asked for. Returns -1 if it cannot. */
int jump_calls_fd(void);

/* The number by which a process is to say whose ids it reports. */
uint16_t jump_calls_namespace(pid_t pid);

void jump_calls_take(void);

/* Whether calls come so fast that the next jump_calls_take() should be soon. */
bool jump_calls_are_pressing(void);

/* From now on the jumps report nothing. */
void jump_calls_close(void);

#endif
