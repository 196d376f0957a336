/* What a module's symbols say about the code that may join it later. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_LINKAGE_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_LINKAGE_H

#include "native/modules/module.h"

struct linkage {
    uint64_t loader_hook;  /* _dl_debug_state, which the loader calls around each change of its libraries */
    uint64_t loader_state; /* _r_debug */
    uint64_t exit_function, exec_function, clock_function;
    bool has_leak_checker, is_go;
    bool is_loader;      /* rather than a static program, which has a hook too */
    bool may_bring_code; /* it can load a library or start a program */
};

struct linkage linkage_read(const struct module *module);

#endif
