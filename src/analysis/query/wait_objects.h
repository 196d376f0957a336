/* Reads the object that a wait's label stands for. */
#ifndef JUDDER_ANALYSIS_QUERY_WAIT_OBJECTS_H
#define JUDDER_ANALYSIS_QUERY_WAIT_OBJECTS_H

#include "capture/model/object_model.h"
#include "capture/read/reader.h"

struct wait_object {
    enum object_type type; /* OBJECT_NONE too for a variable, which is a lock or a condition */
    uint32_t name, peer;   /* texts, or 0 */
    uint32_t peer_pid;
};

enum object_type object_type_named(const char *name);
struct wait_object wait_object_of(const struct capture *capture, uint32_t label);

#endif
