/* Looks for the function in a process. Each module is read once, whichever process has it. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_SEARCH_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_SEARCH_H

#include "native/modules/address_space.h"
#include "native/names/function_finder.h"
#include "record/sources/function_watch/watcher/jump_site.h"
#include "wire/watcher.h"

enum {
    DEBUG_REGISTERS = 4 /* for each thread, shared between ptrace and perf events */
};

struct addresses {
    uint64_t items[MAX_WATCHED_SITES];
    size_t count;
};

bool addresses_hold(const struct addresses *addresses, uint64_t address);

/* Addresses are 0 where they are not found. */
struct sighting {
    struct addresses entries, exits;
    size_t matches; /* there may be more than entries */
    bool has_unknown_exits;
    bool can_be_unloaded, is_in_system_library;
    bool has_jump; /* at any of the entries */
    uint64_t loader_hook, loader_state;
    bool is_static, is_go;
    uint64_t exit_function, exec_function, clock_function;
    bool has_leak_checker, has_sampling_timers, has_jumps_library;
    bool may_bring_code;
    struct {
        bool is_watched;               /* the function is Go code, and the entries are those of go_sites.h */
        struct addresses stack_checks; /* among them */
        uint64_t panic;                /* among the exits, of which the others then lie in callers; or 0 */
        uint32_t module;
        uint64_t bias;
    } go;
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

/* These two are about the process of the latest search. The second needs an address in its code. */
const struct code_region *search_region_at(uint64_t address);
const struct jump_site *search_jump_site(uint64_t entry, bool wraps);

/* A call of a Go function will come back there. Returns whether the next search has that among the exits. */
bool search_add_go_return(const struct sighting *sighting, uint64_t address);

enum file_prospect {
    FILE_MAY_ASK, /* or it is a script, or nothing that we could trace */
    FILE_LACKS_FUNCTION,
    FILE_HAS_FUNCTION,
};

/* Looks at a program that a process is about to run. */
enum file_prospect search_file(pid_t pid, const char *path, bool keeps_environment);

/* Adds the matches of the latest search to error_message(), from the one at `first` on. */
void search_list_matches(size_t first);

#endif
