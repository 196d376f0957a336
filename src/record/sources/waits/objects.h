/* Gives each object of a wait a number at once, and a description as soon as there is one. The reader adds
 * objects, a thread of their own examines descriptors, and the writer's thread makes locations of them. */
#ifndef JUDDER_RECORD_SOURCES_WAITS_OBJECTS_H
#define JUDDER_RECORD_SOURCES_WAITS_OBJECTS_H

#include "record/sources/waits/descriptors.h"
#include "record/stacks/stack_table.h"

enum {
    MAX_NAMED_DESCRIPTORS = 4 /* of one wait */
};

struct object_description {
    enum object_type type;
    const char *name; /* these two are copied, and may be NULL */
    const char *peer;
    pid_t peer_pid;
    struct module_location variable; /* whose name is better, if it has one */
};

struct objects;

struct objects *objects_new(void);

/* These two give like objects one number, and tell less or give 0 once there are too many. */
uint32_t objects_add(struct objects *objects, struct object_description description);

/* The fields up to `link` are set. */
uint32_t objects_add_descriptors(struct objects *objects, const struct descriptor *descriptors, size_t count);

/* The label for an object's entries. */
uint32_t objects_location(struct objects *objects, struct stack_table *stacks, uint32_t object);

/* Adds the locations whose descriptions are new or better. */
void objects_hand_over(struct objects *objects, struct sample_batch *batch);

/* Ends the examining. */
void objects_finish(struct objects *objects);
void objects_free(struct objects *objects);

#endif
