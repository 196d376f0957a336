/* A log of the calls that start threads, which libjudder-hooks.so keeps in the program's own memory. A thread
 * may be too short for any sample, and the recorder reads its start function here. Both sides come from one
 * installation, so this layout is no promise. */
#ifndef JUDDER_WIRE_THREAD_STARTS_H
#define JUDDER_WIRE_THREAD_STARTS_H

#include <stdint.h>

#define THREAD_STARTS_LIBRARY "libjudder-hooks.so"
#define THREAD_STARTS_SYMBOL "judder_thread_starts"

enum {
    THREAD_STARTS = 512 /* and then the oldest is overwritten */
};

/* The kernel's record of the new thread has its creator, and a time between these two. */
struct thread_start {
    int64_t called_ns;
    int64_t returned_ns; /* 0: not yet */
    uint64_t function;
    int64_t creator; /* its id in its own pid namespace */
};

#endif
