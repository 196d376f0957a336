/* Finds the piece of generated code that an address lies in. Safe in a signal handler. */
#ifndef JUDDER_TARGET_JVM_AGENT_CODE_CACHE_H
#define JUDDER_TARGET_JVM_AGENT_CODE_CACHE_H

#include <stdbool.h>
#include <stdint.h>

enum code_kind {
    CODE_NONE,
    CODE_METHOD,
    CODE_INTERPRETER,
    CODE_DISPATCH,  /* of a virtual or an interface call; it has no frame */
    CODE_INTRINSIC, /* routines written by hand, as for copying arrays, hashes and mathematics */
    CODE_STUB,
};

struct code {
    enum code_kind kind;
    uintptr_t start;       /* of its instructions */
    uintptr_t framed_at;   /* where a method's prologue ends */
    uintptr_t frame_bytes; /* with the return address; 0 if unknown */
};

/* `library` is the handle of libjvm.so. If its layout is not as expected, nothing is ever found. */
void code_cache_start(void *library);

/* Any address may be given, and a few bytes to either side of one that is found can be read. The answer lasts
 * only for code that the calling thread is at or returns to, since other code could be freed meanwhile. */
struct code code_at(uintptr_t address);

#endif
