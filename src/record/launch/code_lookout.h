/* Looks through a process and its descendants now and then for those that have new code. */
#ifndef JUDDER_RECORD_LAUNCH_CODE_LOOKOUT_H
#define JUDDER_RECORD_LAUNCH_CODE_LOOKOUT_H

#include "base/ordered_map.h"
#include "record/launch/launch.h"

/* Zeroed, it is ready. */
struct code_lookout {
    struct ordered_map known; /* by pid */
    int64_t first_look_ns, next_look_ns;
};

/* Visits each of the program's processes that is new, has called exec or has loaded a library, and once more
 * at the next look, by when its constructors have run. Call it as often as you like: in the long run it takes
 * half a thousandth of a processor. */
void code_lookout_look(struct code_lookout *lookout, const struct launch *launch,
                       void (*visit)(void *context, pid_t pid), void *context);
void code_lookout_free(struct code_lookout *lookout);

#endif
