/* Finds out from /proc whether a launched process has something to give that cannot reach the recorder, and
 * why. The process itself has no way to tell. */
#ifndef JUDDER_RECORD_LAUNCH_SILENCE_H
#define JUDDER_RECORD_LAUNCH_SILENCE_H

#include <stdbool.h>
#include <sys/types.h>

enum missing_kind {
    MISSING_ZONES = 1 << 0,
    MISSING_SAMPLES = 1 << 1, /* of the CPU timers */
    MISSING_BLOCKS = 1 << 2,
    MISSING_LOCKS = 1 << 3,
    MISSING_CALLS = 1 << 4,
    MISSING_PRESENTS = 1 << 5,
};

enum silence_cause {
    SILENT_WITHOUT_VARIABLES,
    SILENT_WITHOUT_PRELOAD,
    SILENT_STATIC,
    SILENT_32_BITS,
    SILENT_OTHER_USER,
    SILENT_OTHER_NETWORK,
    SILENT_UNDER_FILTER,
    SILENT_UNEXPLAINED,
    SILENCE_CAUSES
};

struct silence {
    bool is_heard;    /* for as long as it runs this program */
    unsigned missing; /* enum missing_kind; 0 unless something is known to be lost */
    enum silence_cause cause;
};

/* `wanted` is a set of enum missing_kind. Returns false if the process cannot be read. A program that is just
 * starting may look silent. */
bool silence_examine(pid_t pid, unsigned wanted, struct silence *out);

/* The end of a sentence, after "because". */
const char *silence_reason(enum silence_cause cause);

#endif
