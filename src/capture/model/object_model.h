/* What a thread waited for. An object is the label of a wait: a location whose one site holds the type's name
 * as its category, the peer's name as its file and the peer's pid as its line. One without a name of its own
 * has its type's. So whatever copies, thins or sums entries takes their objects along. */
#ifndef JUDDER_CAPTURE_MODEL_OBJECT_MODEL_H
#define JUDDER_CAPTURE_MODEL_OBJECT_MODEL_H

#include <stdbool.h>

enum object_type {
    OBJECT_NONE,
    OBJECT_FILE, /* a regular one or a folder, so a wait for it is a wait for its disk */
    OBJECT_DEVICE,
    OBJECT_PIPE,
    OBJECT_SOCKET,
    OBJECT_DESCRIPTORS, /* any one of several, or one of no other type */
    OBJECT_LOCK,
    OBJECT_CONDITION,
    OBJECT_SEMAPHORE, /* or any other word that processes share */
    OBJECT_TIMER,
    OBJECT_FENCE,
    OBJECT_PROCESS, /* a child, or whoever had the processor; it is its own peer */
    OBJECT_QUOTA,   /* of CPU time, named after its cgroup */
    OBJECT_HYPERVISOR,
    OBJECT_MEMORY,
    OBJECT_CHANNEL, /* of Go, or any of those in a select */
    /* Of graphics calls, as a fence is too. An image or a buffer is named by its size. */
    OBJECT_SHADER,
    OBJECT_PIPELINE,
    OBJECT_IMAGE,
    OBJECT_BUFFER,
    OBJECT_TYPES
};

static inline bool object_is_of_graphics(enum object_type type)
{
    return type == OBJECT_FENCE || (type >= OBJECT_SHADER && type <= OBJECT_BUFFER);
}

static inline const char *object_type_name(enum object_type type)
{
    static const char *const names[OBJECT_TYPES] = {
        "",          "file",      "device", "pipe",     "socket",  "descriptors", "lock",
        "condition", "semaphore", "timer",  "fence",    "process", "quota",       "hypervisor",
        "memory",    "channel",   "shader", "pipeline", "image",   "buffer"};
    return names[type];
}

#endif
