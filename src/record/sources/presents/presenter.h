/* Finds out by which function a thread presents, and turns its calls into marks.
 *
 * A thread has four breakpoints, and its process may have a dozen such functions. So the spare breakpoints
 * take the functions in turn, in *sweeps*. A function that is called keeps its breakpoint, and so does the
 * address that it returns to, which is where a mark belongs. */
#ifndef JUDDER_RECORD_SOURCES_PRESENTS_PRESENTER_H
#define JUDDER_RECORD_SOURCES_PRESENTS_PRESENTER_H

#include "record/sources/presents/breakpoints.h"
#include "record/sources/presents/functions.h"
#include "target/graphics/turns.h"

enum {
    HIGHEST_PRESENT_HZ = 3000 /* beyond which breakpoints would take over a tenth of a thread's time */
};

struct present_output {
    void (*mark)(void *context, pid_t tid, int64_t time_ns);
    void (*lose)(void *context, pid_t tid, int64_t start_ns, int64_t end_ns, uint64_t marks);
    void *context;
};

struct presenter {
    struct thread_breakpoints breakpoints;
    struct present_slot {
        enum slot_use {
            SLOT_FREE,
            SLOT_SWEEPING,
            SLOT_ENTRY,
            SLOT_RETURN,
        } use;
        uint64_t address;
        int64_t armed_ns, hit_ns;
    } slots[THREAD_BREAKPOINTS];
    enum presenter_stage {
        PRESENTER_UNKNOWN,
        PRESENTER_CHECKING, /* whether its function is only called by another */
        PRESENTER_CHECKED,
        PRESENTER_MARKING,
    } stage;
    size_t next_function; /* of the sweep or the check */
    struct present_call {
        struct present_function function;
        uint64_t stack_pointer, return_address, window;
        bool is_open; /* and its return will be seen */
    } call;           /* the latest outermost one */
    unsigned checked_calls;
    struct turns turns;
    int64_t marked_ns;
    bool has_marked_entry, marks_only_entries;
    unsigned burst_calls;
    int64_t burst_ns;      /* when the first of those was */
    int64_t rest_until_ns; /* its breakpoints are off, since it presents too often; or 0 */
    int credit;            /* for the trouble that breakpoints on return addresses make */
    int error;             /* the latest failure to set a breakpoint, as a negative errno */
};

/* Returns 0 or a negative errno. */
int presenter_open(struct presenter *presenter, pid_t tid);
void presenter_close(struct presenter *presenter);

/* Moves the spare breakpoints to the next functions. Returns false, and clears them, at the end of a sweep.
 */
bool presenter_sweep(struct presenter *presenter, const struct present_functions *functions);

/* Takes the hits up to `until_ns`. */
void presenter_take_hits(struct presenter *presenter, const struct present_functions *functions,
                         int64_t until_ns, const struct present_output *output);

/* Tells of the marks that a rest has cost, and ends it. */
void presenter_end_rest(struct presenter *presenter, int64_t time_ns, const struct present_output *output);

/* For one that is PRESENTER_CHECKED. */
void presenter_start_marking(struct presenter *presenter);

#endif
