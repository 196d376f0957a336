/* Turns the methods and classes that the agent names into the sampler's locations and stacks. */
#ifndef JUDDER_RECORD_RUNTIMES_JVM_JAVA_NAMES_H
#define JUDDER_RECORD_RUNTIMES_JVM_JAVA_NAMES_H

#include "record/sources/probe/arena_names.h"
#include "record/sources/sampler/sampled.h"

/* Zeroed but for the first two fields, it is ready. */
struct java_names {
    struct arena_names *names;
    struct sampled *sampled;
    struct map locations;
};

uint32_t java_location(struct java_names *java, uint32_t name);

/* `places` may lie in shared memory. Without any, the stack is 0. */
uint32_t java_stack(struct java_names *java, const void *places, size_t count);

#endif
