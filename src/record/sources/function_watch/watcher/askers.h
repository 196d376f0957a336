/* Answers the launched programs that ask where to write their jumps (wire/watcher.h). */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_ASKERS_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_ASKERS_H

#include <stdbool.h>
#include <sys/types.h>

/* Leaves the value of WATCHER_VARIABLE in error_message(), unless it fails. */
int askers_listen(void);

/* Readable when someone wants an answer. */
int askers_fd(void);
void askers_answer(void);

/* Call it now and then. */
void askers_tend(void);

/* Whether judder's library in a process would get through to us. */
bool askers_can_reach_us(pid_t pid);

/* Hangs up on all, now and in future. */
void askers_close(void);

#endif
