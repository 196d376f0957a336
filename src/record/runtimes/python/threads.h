/* Finds the interpreter's state of each thread in one process, and the locks that they share. */
#ifndef JUDDER_RECORD_RUNTIMES_PYTHON_THREADS_H
#define JUDDER_RECORD_RUNTIMES_PYTHON_THREADS_H

#include "base/map.h"
#include "base/time_budget.h"
#include "record/runtimes/python/objects.h"

struct known_state {
    uint64_t address, pthread;
};

/* Zeroed but for the first two fields, it is ready. */
struct python_threads {
    uint64_t runtime;
    struct time_budget searches;
    struct map numbers; /* by the thread's id: a position in `states`, plus 1 */
    ARRAY(struct known_state) states;
    address_array gils; /* one for each interpreter */
};

/* The thread's state, or 0 if it runs no Python code. */
uint64_t python_threads_find(struct python_threads *threads, struct python_memory memory, pid_t inner_tid);

/* 0 if there is none. */
uint64_t python_innermost_frame(struct python_memory memory, uint64_t state);

/* The GIL that has this futex in it, or 0. */
uint64_t python_threads_gil_at(const struct python_threads *threads, uint64_t futex);

/* An inner id, or 0. */
pid_t python_gil_holder(struct python_memory memory, uint64_t gil);

void python_threads_free(struct python_threads *threads);

#endif
