/* The reading commands: each turns a selection into text, CSV or JSON. */
#ifndef JUDDER_OUTPUT_REPORT_REPORT_H
#define JUDDER_OUTPUT_REPORT_REPORT_H

#include "analysis/query/selection.h"
#include "base/json.h"

#include <stdio.h>

struct report {
    struct capture *capture;
    struct capture *old_capture; /* for a report that compares; it may be `capture` */
    const struct query *query;
    struct selection selection;
    struct selection old_selection; /* which that report leaves here */
    FILE *results, *warnings;
    struct json *json;    /* opened by report_json() */
    enum covered covers;  /* set by the report */
    bool has_told_frames; /* what they are */
    bool is_export;       /* its results have no room for notes */
};

struct report_kind {
    const char *name, *purpose;
    unsigned option_groups;
    bool needs_frames;
    /* Fails before it writes anything, or not at all. A positive result is an exit status. */
    int (*write)(struct report *report);
};

extern const struct report_kind info_report, frames_report, why_report, stats_report, diff_report,
    heap_report, log_report, check_report;
extern const struct report_kind *const report_kinds[]; /* ends with NULL */

/* Fails, with a list, for an unknown name. */
int report_find(const char *name, const struct report_kind **out);
int report_run(const struct report_kind *kind, struct capture *capture, const struct query *query,
               FILE *results, FILE *warnings);

/* The same, for a report whose captures, query and files are set. */
int report_write(const struct report_kind *kind, struct report *report);

/* For the reports themselves. */

/* Ends the JSON, if there is any, and tells whether the results could be written. */
int report_finish(struct report *report);

static inline bool report_is(const struct report *report, enum output_format format)
{
    return report->query->format == format;
}

struct json *report_json(struct report *report);

/* One line for people, in the text format only. Users' text in it is escaped. */
__attribute__((format(printf, 2, 3))) void report_line(struct report *report, const char *format, ...);
__attribute__((format(printf, 2, 3))) void report_warn(struct report *report, const char *format, ...);

/* How many of `count` rows to show. Unless the user set a limit, only text has one. */
size_t report_row_limit(const struct report *report, size_t count, size_t text_limit);

/* Says in text that `count - shown` rows were left out, and how to get them. */
void report_rest(struct report *report, size_t shown, size_t count, const char *noun);

/* Suggests in text another command on the same capture, with the same frame options. */
void report_suggest(struct report *report, const char *purpose, const char *command, const char *options);

/* Says in text that there are no frames, and how to get some. */
void report_no_frames(struct report *report);

#endif
