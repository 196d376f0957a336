/* Decides whether a jump can safely be written over the first instructions of a function. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_JUMP_SITE_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_JUMP_SITE_H

#include "native/names/module_reader.h"

enum {
    JUMP_BYTES = 5
};

/* Addresses are those of the module. */
struct jump_site {
    const char *obstacle; /* for the user; then the rest is void */
    uint64_t place;       /* the entry, or just after its endbr64 */
    size_t length;        /* of the displaced instructions; under JUMP_BYTES, padding takes the rest */
    bool displaces_call;
    bool wraps; /* the call's return is to be seen too */
    size_t argument_bytes;
};

struct jump_site jump_site_examine(struct module_reader *reader, uint64_t entry, bool wraps);

#endif
