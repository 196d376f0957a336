#include "target/graphics/turns.h"

/* The window that has this handle, or else the one that was presented to longest ago. */
static struct turn_window *find_window(struct turns *turns, uint64_t handle)
{
    struct turn_window *oldest = turns->windows;
    for (struct turn_window *window = turns->windows; window < turns->windows + MAX_WINDOWS; window++) {
        if (window->number && window->handle == handle)
            return window;
        oldest = window->number < oldest->number ? window : oldest;
    }
    return oldest;
}

/* The leader's presents end frames. A window that comes twice with none of those between takes the lead. */
bool turns_take_present(struct turns *turns, uint64_t handle)
{
    struct turn_window *window = find_window(turns, handle);
    uint64_t previous = window->handle == handle ? window->number : 0;
    *window = (struct turn_window){handle, ++turns->present_count};
    if (!turns->leader_number || previous >= turns->leader_number)
        turns->leader_number = turns->present_count;
    /* A new handle may replace the leader, as after a resize. Leaving its present out would make a spike. */
    return !previous || turns->leader_number == turns->present_count;
}
