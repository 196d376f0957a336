/* Tells which functions a frame of V8's generated code stands for. */
#ifndef JUDDER_RECORD_RUNTIMES_V8_FRAMES_H
#define JUDDER_RECORD_RUNTIMES_V8_FRAMES_H

#include "native/modules/address_space.h"
#include "native/unwind/unwind_state.h"
#include "record/runtimes/v8/code_cache.h"

struct v8_frame {
    const struct unwind_state *state; /* which knows the frame pointer */
    bool is_compiled;                 /* at run time, rather than built in */
    const struct address_space *space;
    const struct module *module; /* V8's */
    int64_t time_ns;
    const struct v8_new_closures *closures; /* may be NULL */
};

enum v8_verdict {
    V8_FRAME_READ,
    V8_FRAME_MISSED,
    V8_FRAME_FOREIGN, /* as WebAssembly's */
};

/* A stub stands for none. Code that has no frame yet, or no longer, stands for its caller too. */
struct v8_activations {
    enum v8_verdict verdict;
    size_t count;
    struct v8_activation {
        struct v8_known_code *known;
        struct v8_spot spot;
    } each[2];
};

struct v8_activations v8_frame_read(struct v8_code_cache *cache, const struct v8_frame *frame);

#endif
