/* What --jvm asks of the agent, and how that gets into a launched or a running JVM. */
#ifndef JUDDER_RECORD_JAVA_AGENT_H
#define JUDDER_RECORD_JAVA_AGENT_H

#include "judder-kit.h"
#include "record/arena_host.h"
#include "wire/java.h"

struct java_agent {
    char *path; /* NULL without --jvm */
    struct java_wishes wishes;
    bool is_missed, has_hinted;
};

/* Gives the agent's path in this installation, which the caller frees. */
int java_agent_find(char **out);

/* Checks what concerns JVMs, with or without --jvm. `pid` is 0 for a launch. */
int java_agent_open(struct java_agent *agent, const struct judder_record_options *options, pid_t pid);

/* Gives a message once, when a JVM turns out to be recorded without --jvm. The caller frees it. `arena` may
 * be NULL. */
char *java_agent_hint(struct java_agent *agent, const struct wire_arena *arena);

/* The options' states, with Java's own as JUDDER_STATE_BLOCKED. */
uint32_t java_agent_plain_states(const struct judder_record_options *options);

/* JAVA_RUNNABLE unless the options ask for one of Java's own states. */
enum java_state java_agent_only_state(const struct judder_record_options *options);

/* The option for a JVM that starts, which the caller frees, or NULL. */
char *java_agent_option(const struct java_agent *agent);

/* In place of arena_host_attach(). */
int java_agent_attach(struct java_agent *agent, struct arena_host *host, pid_t pid,
                      struct arena_settings settings);
void java_agent_free(struct java_agent *agent);

#endif
