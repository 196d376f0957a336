/* Switches on the probe of a running process, through the page that wire/control.h describes. */
#ifndef JUDDER_RECORD_SOURCES_PROBE_CONTROL_PAGE_H
#define JUDDER_RECORD_SOURCES_PROBE_CONTROL_PAGE_H

#include "wire/arena.h"
#include "wire/control.h"

#include <stdbool.h>
#include <sys/types.h>

struct control_page {
    int fd;
    struct wire_control *control; /* NULL: closed */
    uint64_t arena_offset;
};

/* Returns room for an arena, after a page that is the caller's alone. Fails with -ENOENT if the process has
 * no probe. */
int control_page_open(struct control_page *page, pid_t pid, struct wire_arena **out);

/* Call it once the arena is set up. */
void control_page_switch_on(struct control_page *page);
void control_page_close(struct control_page *page);

/* Maps the page just to look at it. Returns NULL unless it can be had and is sound. */
const struct wire_control *control_page_watch(pid_t pid);
void control_page_unwatch(const struct wire_control *control); /* takes NULL */

static inline bool control_page_is_sound(const struct wire_control *control)
{
    return control->magic == WIRE_CONTROL_MAGIC && control->version == WIRE_VERSION;
}

#endif
