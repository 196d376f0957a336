/* Lists the threads that belong to a recording, from /proc. */
#ifndef JUDDER_SAMPLING_FAMILY_H
#define JUDDER_SAMPLING_FAMILY_H

#include "sampling/scene.h"

struct member {
    pid_t pid, tid;
};
typedef ARRAY(struct member) member_array;

/* Adds the threads of `pid` and, but for TARGET_SELF, of the processes in the scene and of all their
 * descendants. */
void family_list(const struct scene *scene, pid_t pid, member_array *members);

#endif
