/* Chooses where breakpoints see the calls of a Go function. A goroutine may return on another thread and with
 * its stack elsewhere, so a breakpoint on its return address would not do. Addresses are the module's. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_GO_SITES_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_GO_SITES_H

#include "record/sources/function_watch/watcher/exits.h"

/* The jump with which a function checks its room on the stack, or its start if it has none. A function begins
 * again after its stack has grown or it was preempted, and only that jump tells such a start from a call. */
uint64_t go_entry_site(const struct module *module, uint64_t start);

/* Where calls come back to their callers: for functions with more `ret` instructions than there are
 * breakpoints. Zeroed, it is not in use. */
struct go_returns {
    uint64_t panic; /* after which some other call may come back to the same place */
    address_array sites;
    size_t room;
};

/* Starts with the direct callers of all those functions, if there is room for them. */
struct go_returns go_returns_plan(const struct module *module, const address_array *starts,
                                  size_t breakpoints);

/* Returns whether it is among them now. */
bool go_returns_add(struct go_returns *returns, uint64_t site);

#endif
