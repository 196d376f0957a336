/* A loop may present to several windows in each turn. This picks one present of each turn. */
#ifndef JUDDER_TARGET_GRAPHICS_TURNS_H
#define JUDDER_TARGET_GRAPHICS_TURNS_H

#include <stdbool.h>
#include <stdint.h>

enum {
    MAX_WINDOWS = 8
};

/* Of one thread. Zeroed, it has seen no present. */
struct turns {
    uint64_t present_count;
    uint64_t leader_number; /* of the latest present to the leading window, counting from 1 */
    struct turn_window {
        uint64_t handle, number;
    } windows[MAX_WINDOWS];
};

/* Returns whether this present ends a frame. */
bool turns_take_present(struct turns *turns, uint64_t handle);

#endif
