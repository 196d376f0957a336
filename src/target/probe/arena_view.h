/* The parts of an arena that this process has mapped.
 *
 * mlockall() and `ulimit -v` count every mapped byte, used or not, so the arena is mapped in windows as they
 * are needed. A new window is a copy by mremap() of the page at which an older one ends. That needs no
 * descriptor, path or privilege, all of which a program may give up. Nothing here waits for another thread.
 */
#ifndef JUDDER_TARGET_PROBE_ARENA_VIEW_H
#define JUDDER_TARGET_PROBE_ARENA_VIEW_H

#include "wire/arena.h"

enum {
    VIEW_HEAD_BYTES = offsetof(struct wire_arena, small_chunks),
    VIEW_WINDOW_BYTES = WIRE_LARGE_BYTES,
    VIEW_WINDOWS = (sizeof(struct wire_arena) - VIEW_HEAD_BYTES) / VIEW_WINDOW_BYTES + 1,
    VIEW_PARTS = 7,
};

struct arena_view {
    struct wire_arena *head;   /* only its first VIEW_HEAD_BYTES are mapped */
    char *anchors[VIEW_PARTS]; /* the page at which each part's first window starts */
    bool is_whole;
    uint32_t chunk_window_limit;
    _Atomic uint32_t chunk_windows;
    /* Each is an address or 0. A window of chunks has the count of its users in the low bits. */
    _Atomic uintptr_t windows[VIEW_WINDOWS];
};

/* If `fd` is negative: the arena whose first page is mapped at `head`, or without one a System V segment. */
struct arena_source {
    int fd, segment;
    uint64_t offset;
    void *head;
};

/* Returns NULL if there is too little memory. Only a view that nobody has used may be closed. */
struct arena_view *judder_view_open(struct arena_source source);
void judder_view_close(struct arena_view *view);

/* Shows another file's arena at the same addresses. After a failure, the view is fit only for another try. */
bool judder_view_replace(struct arena_view *view, struct arena_source source);

/* The rest leave errno alone, and return NULL for what cannot be mapped. */

char *judder_view_map(struct arena_view *view, size_t window);

static inline void *judder_view_at(struct arena_view *view, size_t offset, bool may_map)
{
    size_t window = (offset - VIEW_HEAD_BYTES) / VIEW_WINDOW_BYTES;
    /* Pairs with the exchange that publishes a window. */
    char *start = (char *)atomic_load_explicit(&view->windows[window], memory_order_acquire);
    if (__builtin_expect(!start, 0) && !(may_map && (start = judder_view_map(view, window))))
        return NULL;
    char *item = start + (offset - VIEW_HEAD_BYTES) % VIEW_WINDOW_BYTES;
    if (!item)
        __builtin_unreachable();
    return item;
}

/* The address of an item in one of the arena's arrays after the chunks. It holds for good, and for as many
 * bytes as a name may have. */
#define VIEW_ITEM(view, array, index) VIEW_LOOK_UP(view, array, index, true)
#define VIEW_MAPPED_ITEM(view, array, index) VIEW_LOOK_UP(view, array, index, false)
#define VIEW_LOOK_UP(view, array, index, may_map)                                                         \
    judder_view_at(view,                                                                                  \
                   offsetof(struct wire_arena, array) + (size_t)(index) * sizeof((view)->head->array[0]), \
                   may_map)

/* A chunk's address holds until it is let go. */
struct wire_chunk *judder_view_hold_chunk(struct arena_view *view, uint32_t number, bool may_map);
void judder_view_let_go_chunk(struct arena_view *view, uint32_t number);

/* Maps what the first events need. */
void judder_view_prepare(struct arena_view *view);

/* For a process that is about to lose the means: the same, and if it records, what a burst needs. */
void judder_view_map_ahead(struct arena_view *view);

/* Unmaps the chunks that only a burst has needed. */
void judder_view_shrink(struct arena_view *view);

/* Takes all windows off the program's allowance of locked memory. */
void judder_view_unlock(struct arena_view *view);

#endif
