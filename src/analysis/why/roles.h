/* What a function is for. This is the one place where `why` looks at the spelling of names, so it serves
 * imports and old captures as well as new ones. */
#ifndef JUDDER_ANALYSIS_WHY_ROLES_H
#define JUDDER_ANALYSIS_WHY_ROLES_H

#include "capture/read/reader.h"

enum role {
    ROLE_NONE,
    ROLE_WAITER,       /* its name says that it waits, so running in it is spinning */
    ROLE_IMAGE_LOADER, /* by its messages, which are too weak a sign to make it an activity */

    /* None of the rest is the program's own code, even where the program brings its own copy. */
    ROLE_HELPER, /* of the C or C++ library, or as small */
    ROLE_INTERPRETER,
    ROLE_DRIVER, /* of graphics */
    ROLE_ALLOCATOR,
    ROLE_LOCK,
    ROLE_GIL,        /* Python's */
    ROLE_PRESENT,    /* waits for the GPU or the display */
    ROLE_HEAP_STALL, /* whoever waits in it waits for a collection */
    ROLE_SAFEPOINT,  /* waits until all other threads have stopped */
    ROLE_SLEEP,
    ROLE_FUTEX,
    ROLE_JAVA_WAIT,     /* which only Java code ends */
    ROLE_PARKED,        /* a goroutine, which only another goroutine, a timer or the network wakes */
    ROLE_RUNNABLE,      /* a goroutine that waits for one of the runtime's processors */
    ROLE_WORLD_STOPPED, /* likewise, while the runtime lets none run */
    ROLE_FILLER,        /* of a goroutine's track, which says nothing of what that did */
    ROLE_SCHEDULER,     /* of goroutines; it works for none of them */
    ROLE_DISK,
    ROLE_NO_STACK,
    ROLE_CUT,
    ROLE_TRACED,
    ROLE_LABEL, /* any other that stands for no function */

    /* Activities, which take in all that they call. */
    ROLE_COLLECTOR,
    ROLE_SHADER_COMPILER,
    ROLE_COMPILER,
    ROLE_UPLOAD,
    ROLE_READBACK,
    ROLE_GPU_ALLOCATOR,
    ROLE_IMAGE_DECODER,
    ROLE_IMAGE_ENCODER,
    ROLE_AUDIO_DECODER,
    ROLE_DECOMPRESSOR,
    ROLE_COMPRESSOR,
    ROLE_HASH,
    ROLE_REGEX,
    ROLE_FORK,
    ROLE_LINKER,
    ROLE_RESOLVER,
    ROLES,
    FIRST_ACTIVITY = ROLE_COLLECTOR
};

enum role role_of_site(const struct capture *capture, uint32_t id);

/* Where a stripped function tells its own name, that is it. */
const char *function_name(const struct capture *capture, uint32_t site);

/* Whether the name is a function's own, and not an address or a label. */
bool is_real_name(const char *name);

#endif
