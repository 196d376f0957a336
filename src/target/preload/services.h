/* What libjudder-hooks.so offers to the libraries that are preloaded beside it on request. They all come from
 * one installation, so this is no promise. */
#ifndef JUDDER_TARGET_PRELOAD_SERVICES_H
#define JUDDER_TARGET_PRELOAD_SERVICES_H

#include "target/preload/exports.h"
#include "target/probe/table.h"
#include "wire/events.h"

#include <stdbool.h>

#define EXPORTED __attribute__((visibility("default")))

/* The other models may call malloc() on a thread's first access. */
#define HOOK_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

static inline void *next_function(void *_Atomic *known, const char *name)
{
    void *function = *known;
    if (__builtin_expect(!function, 0))
        *known = function = next_function_beside(name, name);
    return function;
}

/* The definition that ours hides, which libc must have. It is found at first use, since the loader and other
 * libraries call before any constructor of ours has run. */
#define NEXT(function)                                           \
    __extension__({                                              \
        static void *_Atomic known USED_AT_START;                \
        (__typeof__(&function))next_function(&known, #function); \
    })

/* A library whose wrappers can call other functions than the next ones exports this. It returns what to call
 * in place of `function` of `module`, or NULL. `is_next` tells whether that is the next one after all. */
#define DETOUR_MAKER "judder_make_detour"
typedef void *detour_function(const char *name, void *wrapper, void *function, const struct link_map *module,
                              bool is_next);

/* Joins the recording if that was put off. NULL until libc has started, and while the calling thread is
 * joining the recording. */
EXPORTED const struct probe_table *judder_hooks_table(void);

/* Writes one of the three events of a lock, and returns whether it did. Leaves errno alone. */
EXPORTED bool judder_hooks_lock_event(enum wire_operation operation, struct wire_lock lock,
                                      struct caller caller);

/* The two hooks of -finstrument-functions. `call_site` is where the function that holds the code will return,
 * and the rest is a `struct caller`, spread over registers. They leave errno alone. */
EXPORTED void judder_hooks_enter(uintptr_t function, uintptr_t call_site, uintptr_t return_address,
                                 uintptr_t stack_pointer, uintptr_t frame_pointer);
EXPORTED void judder_hooks_exit(uintptr_t function, uintptr_t call_site, uintptr_t return_address,
                                uintptr_t stack_pointer);

#endif
