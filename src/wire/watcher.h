/* How a launched program asks the function watcher where to write jumps.
 *
 * It connects to an abstract socket and sends a request: when it starts, after each change to its libraries,
 * and before an exec. The watcher answers with steps, a packet each. The program keeps all the state, so a
 * forked child needs no introduction. */
#ifndef JUDDER_WIRE_WATCHER_H
#define JUDDER_WIRE_WATCHER_H

#include "wire/jump_stub.h"
#include "wire/socket.h"

#include <stdint.h>

/* '@' and a `struct socket_locator`. */
#define WATCHER_VARIABLE "JUDDER_WATCHER"

enum {
    MAX_WATCHED_SITES = 16,
    LOADER_SITE = MAX_WATCHED_SITES,
    EXEC_SITE,
    SITE_COUNT,
    MAX_JUMP_BYTES = 20, /* the instructions that a jump of 5 bytes can touch */
};

/* Where a stub goes first. The wrappers call the function anew, with a copy of its stack arguments. */
enum jump_routine {
    ROUTINE_NOTICE,
    ROUTINE_SMALL_WRAPPER,
    ROUTINE_MEDIUM_WRAPPER,
    ROUTINE_LARGE_WRAPPER,
    ROUTINE_COUNT,
};

enum {
    SMALL_ARGUMENT_BYTES = 32,
    MEDIUM_ARGUMENT_BYTES = 160,
    LARGE_ARGUMENT_BYTES = 544,
};

enum site_state {
    SITE_FREE,
    SITE_ON,
    SITE_OFF,     /* it has a jump, which reports nothing */
    SITE_REFUSED, /* it has none, and threads may be running there by now */
};

enum occasion {
    OCCASION_START,
    OCCASION_LIBRARIES,
    OCCASION_EXEC, /* the file's path follows the request */
};

struct watcher_request {
    uint64_t secret;
    uint8_t occasion;
    uint8_t is_code_fresh; /* no thread can have run a function that the sites do not list */
    uint8_t may_have_shadow_stack;
    uint8_t keeps_environment; /* of an exec: the new program will be able to ask */
    uint8_t has_ring;
    uint8_t states[SITE_COUNT];
    uint64_t entries[SITE_COUNT];
    uint64_t routines[ROUTINE_COUNT];
};

enum step_kind {
    STEP_MAP_RING,     /* comes with its descriptor */
    STEP_WRITE_JUMP,   /* comes with the stub's descriptor */
    STEP_SET_STATE,    /* SITE_FREE unmaps the stub */
    STEP_ALLOW_TRACER, /* Yama lets the watcher trace only a process that names it */
    STEP_ASK_AGAIN,
    STEP_END,
};

struct watcher_step {
    uint64_t secret;
    uint8_t kind, site, state, length;
    uint16_t argument_bytes;
    uint16_t pid_namespace; /* the watcher's number for it */
    uint64_t entry;
    uint64_t place; /* of the jump, or of the vDSO's clock_gettime() */
    uint64_t stub, resume;
    uint64_t loader_state; /* of LOADER_SITE: _r_debug */
    uint8_t before[MAX_JUMP_BYTES], after[MAX_JUMP_BYTES];
};

#endif
