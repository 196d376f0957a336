/* A runtime goes through an unwound stack, and makes another with its script's functions in it. */
#ifndef JUDDER_RECORD_SCRIPTS_WEAVING_H
#define JUDDER_RECORD_SCRIPTS_WEAVING_H

#include "capture/model/model.h"
#include "native/modules/script_places.h"
#include "native/unwind/unwinder.h"

struct woven_frame {
    struct module_location place;
    const struct unwind_state *state; /* NULL where no registers are known */
};

typedef ARRAY(struct woven_frame) woven_frames;

enum weave_result {
    WEAVE_NO_SCRIPT, /* the thread was running none */
    WEAVE_FOUND,
    WEAVE_MISSED,
};

struct weaving {
    pid_t tid;
    int64_t time_ns;
    const struct address_space *space;
    woven_frames in, out; /* both start at the root */
    bool is_whole;        /* `in` starts where the thread did. A runtime that finds the rest may set it. */
    bool is_after_system_call; /* so the sample may stand for time in the kernel */

    /* For the functions below. */
    const struct module *scripts;
    uint32_t missed_place;
    bool keeps_interpreter;
};

static inline void weave_native(struct weaving *weaving, const struct woven_frame *frame)
{
    array_push(&weaving->out, *frame);
}

/* A function of the runtime itself folds away, unless it starts the thread. */
static inline void weave_interpreter(struct weaving *weaving, const struct woven_frame *frame)
{
    if (weaving->keeps_interpreter || (frame == weaving->in.items && weaving->is_whole))
        weave_native(weaving, frame);
}

/* Stands for script functions that are unknown, as "[Python]" does. */
static inline void weave_missed(struct weaving *weaving)
{
    struct module_location place = {weaving->missed_place, weaving->scripts->id};
    const struct module_location *last = weaving->out.count ? &array_last(&weaving->out)->place : NULL;
    if (!last || last->module != place.module || last->address != place.address)
        array_push(&weaving->out, (struct woven_frame){.place = place});
}

/* `place` is a number from script_places_add(). */
static inline void weave_script(struct weaving *weaving, uint32_t place)
{
    if (place)
        array_push(&weaving->out, (struct woven_frame){.place = {place, weaving->scripts->id}});
    else
        weave_missed(weaving);
}

/* For the function by which a runtime's collector was entered. */
static inline uint32_t script_collector_place(struct script_places *places)
{
    return script_places_add(places, (struct script_place){SCRIPT_COLLECTOR, "", .is_system = true});
}

#endif
