/* Takes the events in one buffer of Mono's log profiler apart, by a table of their fields. */
#ifndef JUDDER_IMPORT_MONO_MLPD_EVENTS_H
#define JUDDER_IMPORT_MONO_MLPD_EVENTS_H

#include "import/mono/mono_profile.h"

/* The low four bits of a tag are its family. These have fields that judder uses. */
enum mlpd_tag {
    MLPD_ALLOCATION = 0x00,
    MLPD_TRACED_ALLOCATION = 0x10,
    MLPD_GC_PHASE = 0x11,
    MLPD_HEAP_RESIZE = 0x21,
    MLPD_NAMED = 0x02,
    MLPD_LOADED = 0x22,
    MLPD_LEAVE = 0x13,
    MLPD_ENTER = 0x23,
    MLPD_LEAVE_BY_EXCEPTION = 0x33,
    MLPD_COMPILED = 0x43,
    MLPD_MONITOR = 0x05,
    MLPD_TRACED_MONITOR = 0x85,
    MLPD_HEAP_SNAPSHOT = 0x06,
    MLPD_SAMPLE = 0x07,
    MLPD_NATIVE_SYMBOL = 0x17,
};

enum mlpd_metadata_kind {
    MLPD_CLASS = 1,
    MLPD_IMAGE,
    MLPD_ASSEMBLY,
    MLPD_DOMAIN,
    MLPD_THREAD,
    MLPD_CONTEXT,
    MLPD_VTABLE,
};

struct mlpd_buffer {
    struct cursor events;
    uint64_t time_ns, pointer_base, object_base, thread, method;
};

/* Zeroed, it is ready, and may be used again. */
struct mlpd_event {
    unsigned tag;
    uint64_t numbers[4]; /* its first fields that are neither text nor list */
    size_t number_count;
    struct chars text;     /* its first */
    uint64_t first_listed; /* of a sample's addresses, or 0 */
    ARRAY(uint64_t) methods;
};

/* Returns false for an unknown one, after which the buffer is of no use. A cut one breaks the cursor. */
bool mlpd_next_event(struct mlpd_buffer *buffer, struct mlpd_event *event);

#endif
