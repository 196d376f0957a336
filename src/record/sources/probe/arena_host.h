/* Makes the arena that probes write to, and shows them that its recorder is alive. */
#ifndef JUDDER_RECORD_SOURCES_PROBE_ARENA_HOST_H
#define JUDDER_RECORD_SOURCES_PROBE_ARENA_HOST_H

#include "os/shared_memory.h"
#include "record/sources/probe/control_page.h"

struct arena_settings {
    bool use_counter, lossless;
    struct wire_wishes record_flags;
    uint32_t graphics; /* enum wire_graphics_flag */
};

/* Must not move, and must be opened and closed by one thread, which locks no robust mutex in between. */
struct arena_host {
    struct wire_arena *arena;
    int fd;                             /* for the program to inherit, or -1 */
    char locator[SHARED_LOCATOR_BYTES]; /* the value of WIRE_ARENA_VARIABLE */
    struct shared_memory memory;        /* of a launched program, unless `ulimit -f` forbids it */
    struct control_page control;        /* of a program that ran already */
    struct wire_control *segment_page;  /* beside a System V arena */
    struct arena_settings settings;
    uint32_t tid;
    struct robust_list_head held;
    struct robust_list entry;
    struct arena_host *first; /* whose list holds this one's futex too; or NULL */
    struct robust_list_head *callers_list;
};

int arena_host_open(struct arena_host *host, struct arena_settings settings);

/* Instead, inside a running process. Fails with -ENOENT if that has no probe. */
int arena_host_attach(struct arena_host *host, pid_t pid, struct arena_settings settings);

/* Inside a further process, of which it asks only for zones, marks and notes. `first` has attached too. Close
 * them in reverse order. */
int arena_host_attach_another(struct arena_host *host, pid_t pid, struct arena_host *first);

/* Restores the fixed part of the header, and returns whether a program had overwritten it. */
bool arena_host_repair(struct arena_host *host);

/* Returns true, once, if a probe has no memory to join with. */
bool arena_host_take_refusal(struct arena_host *host);

/* Sends every probe back to idle, and frees the memory although they still map it. */
void arena_host_close(struct arena_host *host);

#endif
