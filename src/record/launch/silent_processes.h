/* Looks through the launched processes now and then for those whose events do not arrive. */
#ifndef JUDDER_RECORD_LAUNCH_SILENT_PROCESSES_H
#define JUDDER_RECORD_LAUNCH_SILENT_PROCESSES_H

#include "base/ordered_map.h"
#include "os/procfs.h"
#include "record/launch/launch.h"
#include "record/launch/silence.h"

/* All that were silent for one cause. It is named after one that lost zones, if any did. */
struct silent_group {
    size_t count;
    pid_t pid;
    struct task_name name;
    unsigned missing;
};

/* Zeroed, it is ready. */
struct silent_processes {
    struct ordered_map watched; /* by pid */
    int64_t first_look_ns, next_look_ns;
    bool is_hurried;
    struct silent_group groups[SILENCE_CAUSES];
};

/* Call it as often as you like. In the long run it takes half a thousandth of a processor. `watcher` is a
 * child to leave out, or 0, and `wanted` a set of enum missing_kind. */
void silent_processes_look(struct silent_processes *silent, const struct launch *launch, pid_t watcher,
                           unsigned wanted);

/* Completes the groups, and frees the rest. */
void silent_processes_finish(struct silent_processes *silent);

#endif
