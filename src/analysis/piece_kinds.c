#include "analysis/piece_kinds.h"

#include <fnmatch.h>

static const char *const gpu_calls[] = {"vkQueuePresentKHR",
                                        "vkAcquireNextImage*",
                                        "vkWaitForFences",
                                        "vkWaitSemaphores*",
                                        "vkQueueWaitIdle",
                                        "vkDeviceWaitIdle",
                                        "glXSwapBuffers",
                                        "eglSwapBuffers*",
                                        "eglClientWaitSync*",
                                        "glFinish",
                                        "glClientWaitSync",
                                        "SDL_RenderPresent",
                                        "SDL_GL_SwapWindow",
                                        "SDL_GL_SwapBuffers",
                                        "SDL_Flip",
                                        "SDL_UpdateWindowSurface*",
                                        NULL};

static const char *const lock_calls[] = {"*pthread_mutex_*lock*",
                                         "*pthread_rwlock_*lock*",
                                         "*lll_lock_wait*",
                                         "mtx_*lock",
                                         "*Mutex*::lock_contended*",
                                         "*RwLock*::*_contended*",
                                         "parking_lot::*::lock_*slow",
                                         "?flock?",
                                         "java.util.concurrent.locks.*Lock.*[lL]ock*",
                                         NULL};

/* HotSpot's. Whoever waits in them waits for a collection. */
static const char *const collector_calls[] = {
    "MemAllocator::*allocate*", "*Heap::mem_allocate*", "ZPageAllocator::*", "GCLocker::*", "JVM_GC", NULL};

static const char *const allocator_calls[] = {
    "malloc",      "calloc",         "realloc",          "free",
    "cfree",       "posix_memalign", "aligned_alloc",    "__libc_malloc",
    "__libc_free", "_int_malloc",    "_int_free",        "reallocarray",
    "memalign",    "judder_alloc",   "judder_free",      "_Zn[wa]m*",
    "_Zd[la]Pv*",  "operator new*",  "operator delete*", NULL};

static bool matches_any(const char *name, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, name, 0))
        patterns++;
    return *patterns;
}

/* The user may have left out scopes, template arguments and parameters, or written some that the name lacks.
 */
static bool is_called(const char *name, const char *typed)
{
    size_t length = strcspn(typed += strspn(typed, ":"), "(");
    for (const char *at = name; length && (at = memmem(at, strlen(at), typed, length)); at++)
        if ((at == name || at[-1] == ':' || at[-1] == '.') &&
            (!at[length] || at[length] == '(' || at[length] == '<'))
            return true;
    return false;
}

/* The function that makes the frames runs in each, however few samples show it. */
static void note_frame_function(struct ledger_paths *paths, uint32_t path)
{
    if (paths->frame_function && is_called(paths_name(&paths->functions, path), paths->frame_function))
        for (; path; path = paths->functions.all.items[path].parent)
            paths->functions.all.items[path].always_runs = true;
}

/* The outermost telling name decides: a lock inside a present call is the driver's business. */
enum cause_kind note_function_names(struct ledger_paths *paths, uint32_t path)
{
    while (paths->kinds.count <= path) {
        uint32_t next = (uint32_t)paths->kinds.count;
        const char *name = paths_name(&paths->functions, next);
        enum cause_kind kind =
            next ? paths->kinds.items[paths->functions.all.items[next].parent] : CAUSE_UNKNOWN;
        if (!kind)
            kind = matches_any(name, gpu_calls)         ? CAUSE_GPU
                   : matches_any(name, lock_calls)      ? CAUSE_LOCK
                   : matches_any(name, collector_calls) ? CAUSE_GC
                   : matches_any(name, allocator_calls) ? CAUSE_ALLOC
                                                        : CAUSE_UNKNOWN;
        /* A program may bring its own copy of SDL or of an allocator, which is no more its own code for that.
         */
        paths->functions.all.items[next].is_system |= kind != CAUSE_UNKNOWN;
        note_frame_function(paths, next);
        array_push(&paths->kinds, (uint8_t)kind);
    }
    return paths->kinds.items[path];
}

enum cause_kind piece_kind(struct ledger_paths *paths, uint32_t path, enum entry_state state)
{
    enum cause_kind named = note_function_names(paths, path);
    if (state == STATE_PREEMPTED)
        return CAUSE_PREEMPTED;
    if (named == CAUSE_GPU || (named == CAUSE_GC && state == STATE_BLOCKED))
        return named;
    named = named == CAUSE_GC ? CAUSE_UNKNOWN : named;
    switch (state) {
    case STATE_USER:
        return named == CAUSE_ALLOC ? named : CAUSE_CPU;
    case STATE_KERNEL:
        return named ? named : CAUSE_KERNEL;
    case STATE_UNSEEN:
        return CAUSE_KERNEL;
    case STATE_FAULT:
        return CAUSE_FAULTS;
    case STATE_BLOCKED:
        return named ? CAUSE_LOCK : CAUSE_BLOCKED;
    case STATE_LOCK:
        return CAUSE_LOCK;
    default:
        return CAUSE_UNKNOWN;
    }
}
