/* Takes what the agents in JVMs report, and writes it into the capture. It trusts none of it. */
#ifndef JUDDER_RECORD_JAVA_EVENTS_H
#define JUDDER_RECORD_JAVA_EVENTS_H

#include "judder-kit.h"
#include "record/arena_names.h"
#include "record/roster.h"
#include "record/timebase.h"
#include "wire/java.h"

struct java_events;

/* Adds the series that the wishes ask for. */
struct java_events *java_events_open(const struct judder_record_options *options,
                                     const struct java_wishes *wishes, struct sampled *sampled,
                                     const struct timebase *timebase);

/* Each of the rest takes NULL. */

/* Takes the body of a WIRE_JAVA record, which lies in shared memory. Returns false for garbage. */
bool java_events_take(struct java_events *java, struct arena_names *names, struct roster *roster,
                      struct process *process, const void *body, size_t body_bytes);

/* Call it when all streams have been read, and before any process ends. */
void java_events_apply(struct java_events *java);
void java_events_end_process(struct java_events *java, struct process *process);

/* Frees it. Fails if the frames were to come from a method that no JVM could watch. */
int java_events_close(struct java_events *java, struct writer *writer);

/* Whether the method that makes the frames was found, but no call of it seen. */
bool java_events_lack_calls(const struct java_events *java);

#endif
