/* The line that starts a sample in `perf script` text. Any of its fields may be missing:
 *
 *     COMM PID/TID [CPU] MISC TIME: PERIOD EVENT: TRACE IP SYMBOL+OFFSET (MODULE) */
#ifndef JUDDER_IMPORT_PERF_PERF_LINE_H
#define JUDDER_IMPORT_PERF_PERF_LINE_H

#include "import/core/chars.h"

enum {
    PERF_COMM_BYTES = 16
};

struct perf_line {
    struct chars comm, event;
    struct chars code; /* from the IP on */
    int64_t pid, tid, time_ns, period;
    bool has_tid, has_time, has_period;
};

struct perf_line perf_line_parse(struct chars line);

/* Takes the first word off the text. */
struct chars perf_take_word(struct chars *text);

#endif
