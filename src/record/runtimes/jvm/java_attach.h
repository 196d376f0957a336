/* HotSpot's attach protocol, as `jcmd` speaks it. */
#ifndef JUDDER_RECORD_RUNTIMES_JVM_JAVA_ATTACH_H
#define JUDDER_RECORD_RUNTIMES_JVM_JAVA_ATTACH_H

#include <stdbool.h>
#include <sys/types.h>

bool java_is_loaded_in(pid_t pid);

/* Fails unless the process is a JVM of this user. It waits for one that is only just starting. */
int java_attach_check(pid_t pid);

/* Has the JVM load the agent with these options. The message of a failure speaks of the JVM as "it". */
int java_attach_load(pid_t pid, const char *path, const char *options);

#endif
