/* Where to look for separate debug files. Zeroed, it asks for the defaults. */
#ifndef JUDDER_NATIVE_MODULES_DEBUG_OPTIONS_H
#define JUDDER_NATIVE_MODULES_DEBUG_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>

struct debug_options {
    const char *folder;       /* searched before /usr/lib/debug, and kept by reference */
    bool debuginfod;          /* ask the servers in DEBUGINFOD_URLS for what is not found locally */
    const char *const *files; /* tried before all else, and kept by reference */
    size_t file_count;
};

/* Fails, saying what to do, if debuginfod is asked for and cannot work. */
int debug_options_check(const struct debug_options *options);

#endif
