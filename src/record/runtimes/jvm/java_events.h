/* Takes what the agents in JVMs report, and writes it into the capture. It trusts none of it. */
#ifndef JUDDER_RECORD_RUNTIMES_JVM_JAVA_EVENTS_H
#define JUDDER_RECORD_RUNTIMES_JVM_JAVA_EVENTS_H

#include "judder-kit.h"
#include "record/pipeline.h"
#include "wire/java.h"

struct java_events;

/* Adds the series that the settings ask for, and joins the pipeline as an agent's reader. */
struct java_events *java_events_open(const struct judder_record_options *options,
                                     const struct java_settings *settings, struct pipeline *pipeline,
                                     const struct timebase *timebase);

/* Follows the last drain. Fails if the frames were to come from a method that no JVM could watch. */
int java_events_finish(struct java_events *java, struct writer *writer);

/* Whether the method that makes the frames was found, but no call of it seen. */
bool java_events_lack_calls(const struct java_events *java);

/* Once the last samples are written. It takes NULL. */
void java_events_free(struct java_events *java);

#endif
