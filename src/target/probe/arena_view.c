#include "target/probe/arena_view.h"

#include "target/probe/pages.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <unistd.h>

#define WINDOW_OF(part) ((offsetof(struct wire_arena, part) - VIEW_HEAD_BYTES) / VIEW_WINDOW_BYTES)

enum {
    CHUNK_WINDOWS = WINDOW_OF(slots),
    USERS = VIEW_HEAD_BYTES - 1, /* the bits that a window's address leaves free */
    SMALLEST_PAGE_BYTES = 4096,
    LONGEST_HOP_BYTES = 4 * VIEW_WINDOW_BYTES,
    STEADY_WINDOWS = 4,     /* of each part: enough unless there is a burst */
    SHARE_OF_ADDRESSES = 4, /* under `ulimit -v`, chunks take at most one part in so many */
};

static const uint32_t first_windows[VIEW_PARTS] = {
    WINDOW_OF(small_chunks), WINDOW_OF(large_chunks), WINDOW_OF(slots),      WINDOW_OF(name_buckets),
    WINDOW_OF(names),        WINDOW_OF(name_text),    WINDOW_OF(is_unwanted)};

static size_t page_bytes(void)
{
    return (size_t)getpagesize();
}

/* From the start of a window's mapping to the window. It is 0 where pages have 4 KiB. */
static size_t lead_bytes(void)
{
    return VIEW_HEAD_BYTES % page_bytes();
}

/* A mapping takes in the page at which the next window starts, so no name is ever split. */
static size_t mapping_bytes(void)
{
    return VIEW_WINDOW_BYTES + page_bytes();
}

static size_t offset_of_mapping(size_t window)
{
    return VIEW_HEAD_BYTES + window * VIEW_WINDOW_BYTES - lead_bytes();
}

static size_t part_of(size_t window)
{
    size_t part = VIEW_PARTS - 1;
    while (first_windows[part] > window)
        part--;
    return part;
}

static bool is_steady(size_t window)
{
    return window - first_windows[part_of(window)] < STEADY_WINDOWS;
}

/* Returns the window's address if it is mapped, which it then stays until it is let go. */
static char *hold(struct arena_view *view, size_t window)
{
    uintptr_t word = view->windows[window];
    while (window < CHUNK_WINDOWS && word && (word & USERS) != USERS &&
           !atomic_compare_exchange_weak(&view->windows[window], &word, word + 1))
        continue;
    return (word & USERS) == USERS ? NULL : (char *)(word & ~(uintptr_t)USERS);
}

static void let_go(struct arena_view *view, size_t window)
{
    if (window < CHUNK_WINDOWS)
        view->windows[window]--;
}

/* Maps the window that lies `distance` past a mapped page. All that lies between is mapped for a moment, so
 * the way is made in hops. */
static char *map_past(char *page, size_t distance)
{
    char *reached = NULL;
    do {
        size_t hop = distance < LONGEST_HOP_BYTES ? distance : LONGEST_HOP_BYTES;
        char *stretch = mremap(reached ? reached : page, 0, hop + mapping_bytes(), MREMAP_MAYMOVE);
        judder_pages_unmap(reached, mapping_bytes());
        if (stretch == MAP_FAILED)
            return NULL;
        if (hop)
            munmap(stretch, hop);
        reached = stretch + hop;
        distance -= hop;
    } while (distance);
    return reached;
}

/* A copy of a locked mapping would be locked too. */
static char *map_from_nearest(struct arena_view *view, size_t window)
{
    size_t part = part_of(window), next = window;
    char *older = NULL;
    while (next > first_windows[part] && !(older = hold(view, next - 1)))
        next--;
    char *start = older ? older - lead_bytes() : view->anchors[part];
    size_t bytes = older ? mapping_bytes() : page_bytes();
    char *mapping = judder_pages_unlock(start, bytes)
                        ? map_past(start + bytes - page_bytes(), (window - next) * VIEW_WINDOW_BYTES)
                        : NULL;
    if (older)
        let_go(view, next - 1);
    return mapping;
}

static char *map_and_hold(struct arena_view *view, size_t window)
{
    bool has_chunks = window < CHUNK_WINDOWS;
    if (!judder_pages_may(LATE_MREMAP | LATE_MUNMAP) ||
        (has_chunks && view->chunk_windows >= view->chunk_window_limit))
        return NULL;
    int callers_errno = errno;
    char *mapping = map_from_nearest(view, window);
    errno = callers_errno;
    if (mapping && atomic_compare_exchange_strong(&view->windows[window], &(uintptr_t){0},
                                                  (uintptr_t)mapping + lead_bytes() + has_chunks)) {
        view->chunk_windows += has_chunks;
        return mapping + lead_bytes();
    }
    judder_pages_unmap(mapping, mapping_bytes());
    return hold(view, window);
}

char *judder_view_map(struct arena_view *view, size_t window)
{
    char *start = hold(view, window);
    return start ? start : map_and_hold(view, window);
}

/* The fault of a read maps the pages around it too, and that of a write only its own. Other processes write
 * here meanwhile. */
__attribute__((no_sanitize("thread"))) static void fault_in(const volatile char *start)
{
    for (size_t at = 0; at < VIEW_WINDOW_BYTES; at += SMALLEST_PAGE_BYTES)
        (void)start[at];
}

static size_t place_of_chunk(uint32_t number)
{
    return number <= WIRE_SMALL_CHUNKS
               ? (size_t)(number - 1) * WIRE_SMALL_BYTES
               : (WINDOW_OF(large_chunks) + number - 1 - WIRE_SMALL_CHUNKS) * VIEW_WINDOW_BYTES;
}

struct wire_chunk *judder_view_hold_chunk(struct arena_view *view, uint32_t number, bool may_map)
{
    size_t place = place_of_chunk(number), window = place / VIEW_WINDOW_BYTES;
    char *start = hold(view, window);
    if (!start && may_map && (start = map_and_hold(view, window)))
        fault_in(start);
    return start ? (struct wire_chunk *)(start + place % VIEW_WINDOW_BYTES) : NULL;
}

void judder_view_let_go_chunk(struct arena_view *view, uint32_t number)
{
    let_go(view, place_of_chunk(number) / VIEW_WINDOW_BYTES);
}

void judder_view_prepare(struct arena_view *view)
{
    if (judder_view_hold_chunk(view, 1, true))
        judder_view_let_go_chunk(view, 1);
    judder_view_map(view, WINDOW_OF(name_buckets));
    judder_view_map(view, WINDOW_OF(names));
    judder_view_map(view, WINDOW_OF(name_text));
}

void judder_view_map_ahead(struct arena_view *view)
{
    bool is_recording = view->chunk_windows;
    judder_view_prepare(view);
    for (size_t window = 0; is_recording && window < VIEW_WINDOWS; window++)
        if (is_steady(window) && judder_view_map(view, window))
            let_go(view, window);
    /* Large ones first, in case the limit does not allow all. */
    for (size_t turn = 0; is_recording && turn < CHUNK_WINDOWS; turn++) {
        size_t window = (WINDOW_OF(large_chunks) + turn) % CHUNK_WINDOWS;
        if (judder_view_map(view, window))
            let_go(view, window);
    }
}

void judder_view_shrink(struct arena_view *view)
{
    for (size_t window = 0; window < CHUNK_WINDOWS && !view->is_whole; window++) {
        uintptr_t word = view->windows[window];
        if (word && !(word & USERS) && !is_steady(window) && judder_pages_may(LATE_MUNMAP) &&
            atomic_compare_exchange_strong(&view->windows[window], &word, 0)) {
            view->chunk_windows--;
            judder_pages_unmap((char *)word - lead_bytes(), mapping_bytes());
        }
    }
}

void judder_view_unlock(struct arena_view *view)
{
    for (size_t part = 0; part < VIEW_PARTS && !view->is_whole; part++)
        judder_pages_unlock(view->anchors[part], page_bytes());
    for (size_t window = 0; window < VIEW_WINDOWS; window++) {
        char *start = hold(view, window);
        if (start) {
            judder_pages_unlock(start - lead_bytes(), mapping_bytes());
            let_go(view, window);
        }
    }
}

/* Takes the place of `over`, unless that is NULL. Copies of the mapping stay out of core dumps too. */
static void *map_file(struct arena_source source, size_t offset, size_t bytes, void *over)
{
    void *start = mmap(over, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | (over ? MAP_FIXED : 0), source.fd,
                       (off_t)(source.offset + offset));
    if (start == MAP_FAILED)
        return NULL;
    madvise(start, bytes, MADV_DONTDUMP);
    return start;
}

/* Only a file can be mapped in parts. */
static char *map_whole(struct arena_source source)
{
    if (source.fd >= 0)
        return map_file(source, 0, sizeof(struct wire_arena), NULL);
    char *whole = source.head ? mremap(source.head, 0, sizeof(struct wire_arena), MREMAP_MAYMOVE)
                              : shmat(source.segment, NULL, 0);
    if (whole == MAP_FAILED)
        return NULL;
    if (!source.head)
        madvise(whole, sizeof(struct wire_arena), MADV_DONTDUMP);
    return whole;
}

static void *copy_page(void *page)
{
    void *copy = mremap(page, 0, page_bytes(), MREMAP_MAYMOVE);
    return copy == MAP_FAILED ? NULL : copy;
}

static void unmap_anchors(struct arena_view *view)
{
    judder_pages_unmap(view->head, page_bytes());
    for (size_t part = 0; part < VIEW_PARTS; part++)
        judder_pages_unmap(view->anchors[part], page_bytes());
}

static bool map_anchors(struct arena_view *view, struct arena_source source)
{
    char *whole = source.fd < 0 ? map_whole(source) : NULL;
    if (source.fd < 0 && !whole)
        return false;
    view->head = whole ? copy_page(whole) : map_file(source, 0, page_bytes(), NULL);
    void *latest = view->head;
    for (size_t part = 0; latest && part < VIEW_PARTS; part++) {
        size_t offset = offset_of_mapping(first_windows[part]);
        latest = view->anchors[part] =
            whole ? copy_page(whole + offset) : map_file(source, offset, page_bytes(), NULL);
    }
    void *trial = latest ? copy_page(latest) : NULL;
    judder_pages_unmap(trial, page_bytes());
    judder_pages_unmap(whole, sizeof(struct wire_arena));
    return trial;
}

/* For where mremap() makes no copies, as under Valgrind and QEMU. */
static bool show_whole(struct arena_view *view, struct arena_source source)
{
    char *whole = map_whole(source);
    view->head = (struct wire_arena *)whole;
    for (size_t window = 0; whole && window < VIEW_WINDOWS; window++)
        view->windows[window] = (uintptr_t)whole + VIEW_HEAD_BYTES + window * VIEW_WINDOW_BYTES;
    return view->is_whole = whole;
}

struct arena_view *judder_view_open(struct arena_source source)
{
    struct arena_view *view = judder_pages_map(sizeof *view);
    if (!view)
        return NULL;
    struct rlimit addresses = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &addresses);
    rlim_t limit = addresses.rlim_cur / SHARE_OF_ADDRESSES / mapping_bytes();
    view->chunk_window_limit = limit < CHUNK_WINDOWS ? (uint32_t)limit : UINT32_MAX;
    if (map_anchors(view, source))
        return view;
    unmap_anchors(view);
    if (show_whole(view, source))
        return view;
    judder_pages_unmap(view, sizeof *view);
    return NULL;
}

void judder_view_close(struct arena_view *view)
{
    if (view->is_whole)
        judder_pages_unmap(view->head, sizeof *view->head);
    else
        unmap_anchors(view);
    judder_pages_unmap(view, sizeof *view);
}

bool judder_view_replace(struct arena_view *view, struct arena_source source)
{
    if (view->is_whole)
        return map_file(source, 0, sizeof *view->head, view->head);
    bool is_done = map_file(source, 0, page_bytes(), view->head);
    for (size_t part = 0; is_done && part < VIEW_PARTS; part++)
        is_done = map_file(source, offset_of_mapping(first_windows[part]), page_bytes(), view->anchors[part]);
    for (size_t window = 0; is_done && window < VIEW_WINDOWS; window++) {
        char *start = hold(view, window);
        if (start) {
            is_done = map_file(source, offset_of_mapping(window), mapping_bytes(), start - lead_bytes());
            judder_pages_unlock(start - lead_bytes(), mapping_bytes());
            let_go(view, window);
        }
    }
    return is_done;
}
