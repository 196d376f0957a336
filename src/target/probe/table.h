/* How the copies of the probe in one process (linked, preloaded, in plugins) come to share one state.
 *
 * Each copy announces itself in an ELF note, which works also where no symbol is exported. One copy serves,
 * and all call it through this table. Copies of different releases meet here, so the note and the table are
 * ABI: the table grows only at its end. */
#ifndef JUDDER_TARGET_PROBE_TABLE_H
#define JUDDER_TARGET_PROBE_TABLE_H

#include <judder.h>

/* The registers from which a walk of the stack starts. */
struct caller {
    uintptr_t return_address, stack_pointer, frame_pointer;
};

/* For a variable that every launched process touches. The loader has written to this page already, and any
 * other would cost a fault or two. */
#define USED_AT_START __attribute__((section(".data")))

/* The caller of the function in which this stands. */
#define CALLER                                                                                 \
    ((struct caller){(uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(), \
                     *(uintptr_t *)__builtin_frame_address(0)})

struct probe_table {
    size_t size;
    const uint64_t *(*gate)(void);
    void (*zone_begin)(struct judder_site *site);
    void (*zone_end)(void);
    void (*zone_begin_named)(struct judder_site *site, const char *name);
    void (*mark)(uint32_t wire_mark_source, const char *name);
    void (*number)(uint32_t wire_operation, const char *name, uint64_t bits);
    void (*text)(uint32_t wire_operation, uint32_t level, const char *text);
    void (*span)(struct judder_site *site, const char *track, const char *name, uint64_t start_ns,
                 uint64_t end_ns);
    void (*async)(uint32_t wire_operation, struct judder_site *site, const char *name, uint64_t id);
    void (*set_paused)(uint32_t paused);
    void (*thread_name)(const char *name);
    struct judder_fiber *(*fiber_create)(const char *name);
    void (*fiber_switch)(struct judder_fiber *fiber);
    void (*fiber_destroy)(struct judder_fiber *fiber);
    /* Blocks without a type are malloc's. */
    void (*allocate)(const char *type, const void *block, size_t bytes, const struct caller *caller);
    void (*free)(const char *type, const void *block);
    void (*free_all)(const char *type);
    void *(*reallocate)(void *(*real_realloc)(void *, size_t), void *block, size_t bytes,
                        const struct caller *caller);
    /* See outlets.h. A copy of release 0.1 lacks these. */
    struct stream *(*outlet_open)(void);
    int (*outlet_is_read)(struct stream *outlet);
    uint32_t (*outlet_name)(struct stream *outlet, const char *text, uint32_t file, uint32_t line);
    void (*outlet_write)(struct stream *outlet, uint32_t wire_operation, const void *body, size_t body_bytes);
    void (*outlet_close)(struct stream *outlet);
    /* The id of the thread that last marked a frame, or 0. Releases up to 0.2 lack this. */
    int32_t (*marking_thread)(void);
};

/* This copy's own functions. */
extern const struct probe_table judder_own_table;

/* The table of the copy that serves this process. The first call settles which one that is. */
const struct probe_table *judder_serving_table(void);

/* Returns this copy's table if it serves, else NULL. */
const struct probe_table *judder_offer_table(int must_serve);

#endif
