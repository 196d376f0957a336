/* Where to look for separate debug files. Zeroed, it asks for the defaults. */
#ifndef JUDDER_SYMBOLS_DEBUG_OPTIONS_H
#define JUDDER_SYMBOLS_DEBUG_OPTIONS_H

#include <stdbool.h>

struct debug_options {
    const char *folder; /* searched before /usr/lib/debug, and kept by reference */
    bool debuginfod;    /* ask the servers in DEBUGINFOD_URLS for what is not found locally */
};

/* Fails, saying what to do, if debuginfod is asked for and cannot work. */
int debug_options_check(const struct debug_options *options);

#endif
