/* Looks for the function in a process. Each module is read once, whichever process has it. */
#ifndef JUDDER_WATCH_SEARCH_H
#define JUDDER_WATCH_SEARCH_H

#include "symbols/function_finder.h"

enum {
    DEBUG_REGISTERS = 4 /* for each thread, shared between ptrace and perf events */
};

/* The count may exceed the capacity. */
struct addresses {
    uint64_t items[DEBUG_REGISTERS];
    size_t count;
};

struct sighting {
    struct addresses entries, exits;
    bool has_unknown_exits;
    bool can_be_unloaded;
    uint64_t loader_hook, loader_state; /* or 0 */
    bool has_loader, is_static;         /* neither, if the loader is of an unknown kind */
    uint64_t exit_function;
    bool has_leak_checker, has_sampling_timers;
    bool may_bring_code;
};

struct search {
    const char *function;
    bool wants_returns;
    struct module_set *modules;
    struct function_finder *finder;
    uint32_t first_home; /* the first module that had the function, or 0 */
    bool has_seen_ifunc;
};

void search_start(const char *function, bool wants_returns, const struct debug_options *debug);
const struct search *search_state(void);

/* Whether a module may hold the program's functions, as judder's own wrappers of them do not. */
bool search_covers(const struct module *module);

/* `task` is any live thread. `lasting` lists the modules that cannot be unloaded; with `is_startup` it is
 * filled with those that are there now. */
int search_process(pid_t task, u32_array *lasting, bool is_startup, struct sighting *out);

/* Adds the matches of the latest search to error_message(), from the one at `first` on. */
void search_list_matches(size_t first);

#endif
