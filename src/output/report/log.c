#include "analysis/query/ordered_walk.h"
#include "analysis/query/tracks.h"
#include "analysis/stats/order.h"
#include "base/error.h"
#include "base/units.h"
#include "capture/read/follower.h"
#include "output/report/log_filter.h"
#include "output/report/table.h"

enum {
    MAX_INDENTS = 16,
    MAX_FRAMES_AT_ONCE = 256,
};

static const int64_t FRAME_PATIENCE_NS = 500 * MILLISECOND_NS;

struct log {
    struct report *report;
    struct table table;
    size_t rows_left;
    int64_t listed_ns; /* the latest time so far */
    size_t overtaken;  /* entries that were filled in before that */
    struct paths paths;
    struct log_filter filter;
    name_array names;
};

/* Frames are in the order of their ends. Of those that overlap, the thread's own is the one. */
static void cell_frame(struct log *log, const struct ordered_moment *moment)
{
    const struct frames *frames = &log->report->selection.frames;
    size_t low = 0, found = SIZE_MAX;
    for (size_t high = frames->all.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (frame_end_ns(&frames->all.items[middle]) > moment->time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    for (size_t at = low; at < MIN(frames->all.count, low + MAX_FRAMES_AT_ONCE); at++) {
        const struct frame *frame = &frames->all.items[at];
        bool is_own = frame->track == moment->track || !frame->track;
        if (frame->start_ns <= moment->time_ns && (is_own || found == SIZE_MAX))
            found = at;
        if (is_own)
            break;
    }
    if (found == SIZE_MAX)
        cell_null(&log->table);
    else
        cell_integer(&log->table, (int64_t)found);
}

static enum log_kind kind_of(const struct ordered_moment *moment)
{
    if (!moment->note)
        return LOG_ZONE;
    return moment->note->kind == EVENT_MESSAGE ? LOG_MESSAGE
           : moment->note->kind <= EVENT_REAL  ? LOG_VALUE
                                               : LOG_ANNOTATION;
}

static const char *kind_name(const struct ordered_moment *moment)
{
    static const char *const levels[] = {"info", "warning", "error"};
    if (kind_of(moment) == LOG_MESSAGE)
        return levels[MIN(moment->note->value, COUNT_OF(levels) - 1)];
    return moment->kind == MOMENT_END ? "end" : log_kind_names[kind_of(moment)];
}

static const char *name_of(const struct log *log, const struct ordered_moment *moment)
{
    const struct capture *capture = log->report->capture;
    switch (kind_of(moment)) {
    case LOG_ZONE:
        return paths_name(&log->paths, moment->path);
    case LOG_VALUE:
        return capture_text(capture, capture_text_of_string(capture, moment->note->subject));
    case LOG_ANNOTATION:
        return capture_text(capture, capture_site(capture, moment->note->subject).name);
    default:
        return NULL;
    }
}

static void cell_of_value(struct table *table, const struct ordered_moment *moment)
{
    const struct event *note = moment->note;
    double real;
    if (!note)
        cell_text(table, !report_is(table->report, FORMAT_TEXT) ? NULL
                         : moment->kind == MOMENT_OPEN_ZONE     ? "(still open)"
                         : moment->is_unfinished                ? "(unfinished)"
                                                                : NULL);
    else if (note->kind == EVENT_INTEGER || note->kind == EVENT_ZONE_INTEGER)
        cell_integer(table, (int64_t)note->value);
    else if (note->kind == EVENT_REAL || note->kind == EVENT_ZONE_REAL)
        cell_real(table, *(double *)memcpy(&real, &note->value, sizeof real));
    else
        cell_text(table, note->text ? note->text : "");
}

static bool wants(const struct query *query, enum log_kind kind)
{
    return !query->log_kinds || query->log_kinds >> kind & 1;
}

static bool add_row(void *context, const struct ordered_moment *moment)
{
    struct log *log = context;
    struct report *report = log->report;
    struct table *table = &log->table;
    const char *name = name_of(log, moment);
    struct filtered_path filtered = log_filter_path(&log->filter, moment->path);
    if (!wants(report->query, kind_of(moment)) ||
        !(moment->note ? filtered.shows_notes : filtered.shows_zone) ||
        (report->query->names.count && !(name && names_match(&report->query->names, name))))
        return true;
    /* A save or a slow frame makes the recorder fill in earlier detail, which must not turn time back. */
    if (moment->is_filled_in && moment->time_ns < log->listed_ns) {
        log->overtaken++;
        return true;
    }
    log->listed_ns = MAX(log->listed_ns, moment->time_ns);
    cell_time(table, moment->time_ns);
    cell_frame(log, moment);
    cell_text(table, track_name(report->capture, moment->track));
    cell_text(table, kind_name(moment));
    if ((moment->note && !moment->duration_ns) || moment->kind == MOMENT_OPEN_ZONE)
        cell_null(table);
    else
        cell_duration(table, moment->duration_ns);
    cell_bool(table, moment->is_unfinished);
    bool is_text = report_is(report, FORMAT_TEXT);
    int indents = (int)MIN(filtered.depth - !moment->note, MAX_INDENTS);
    char *indented = is_text && name && wants(report->query, LOG_ZONE)
                         ? string_format("%*s%s", 2 * indents, "", name)
                         : NULL;
    cell_text(table, indented ? indented : name);
    free(indented);
    paths_names(&log->paths, is_text ? ROOT_PATH : moment->path, &log->names);
    cell_path(table, &log->names);
    cell_of_value(table, moment);
    if (report->query->follows && report_is(report, FORMAT_JSON))
        fputc('\n', report->results);
    return --log->rows_left && !ferror(report->results);
}

/* Up to when a growing capture can be listed. An entry waits for its frame to end, which gives it its number.
 */
static int64_t settled_ns(const struct selection *selection)
{
    const struct capture *capture = selection->capture;
    const struct frames *frames = &selection->frames;
    int64_t framed_ns =
        MIN(frames->all.count ? frame_end_ns(array_last(&frames->all)) : 0, capture->watermark_ns);
    if (query_picks_frames(selection->query))
        return framed_ns;
    return frames->origin ? MAX(framed_ns, capture->watermark_ns - FRAME_PATIENCE_NS) : capture->watermark_ns;
}

static bool is_past_selection(const struct selection *selection)
{
    const struct query *query = selection->query;
    return (query->end_ns && settled_ns(selection) >= query->end_ns) ||
           (query->has_frame_range && selection->frames.all.count > query->last_frame &&
            settled_ns(selection) >= frame_end_ns(&selection->frames.all.items[query->last_frame]));
}

static void follow(struct log *log, struct ordered_walk *walk)
{
    struct report *report = log->report;
    for (int64_t cost_ns = 0; !report->capture->is_complete && !is_past_selection(&report->selection);) {
        ordered_walk_advance(walk, settled_ns(&report->selection));
        table_flush(&log->table);
        walk->is_stopped |= fflush(report->results) != 0;
        /* Frames are found anew each time, which must stay a small part of the work as the capture grows. */
        int rc = walk->is_stopped ? 0 : capture_await(report->capture, 10 * cost_ns);
        if (!rc)
            return;
        int64_t start_ns = monotonic_ns();
        struct selection grown;
        if (rc < 0 || selection_make(&grown, report->capture, report->query, true) < 0) {
            report_warn(report, "stopped following: %s", error_message());
            walk->is_stopped = true;
            return;
        }
        selection_free(&report->selection);
        report->selection = grown;
        cost_ns = monotonic_ns() - start_ns;
    }
}

static void write_entries(struct log *log)
{
    static const char *const columns[][2] = {
        {"time_ns", "Time"},         {"frame", "Frame"},   {"thread", "Thread"}, {"kind", "Kind"},
        {"duration_ns", "Duration"}, {"unfinished", NULL}, {"name", "Name"},     {"path", NULL},
        {"value", "Value"}};
    struct report *report = log->report;
    log->table = table_begin(report, "entries");
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        table_column(&log->table, columns[i][0], columns[i][1]);
    struct ordered_walk walk = {&report->selection,
                                &log->paths,
                                wants(report->query, LOG_ZONE),
                                report->query->log_kinds != 1 << LOG_ZONE,
                                add_row,
                                .context = log};
    if (report->query->follows)
        follow(log, &walk);
    if (!walk.is_stopped)
        ordered_walk_advance(&walk, INT64_MAX);
    ordered_walk_free(&walk);
    if (!log->table.has_started)
        report_line(report, "Nothing to list here. A program makes entries with JUDDER_ZONE(), "
                            "JUDDER_VALUE() and JUDDER_MESSAGE().");
    table_end(&log->table);
    if (log->overtaken)
        report_warn(report,
                    "entries that were saved after later ones had been listed are left out (%zu); list the "
                    "capture again to see them",
                    log->overtaken);
}

static int write_log(struct report *report)
{
    struct log log = {.report = report, .rows_left = report_row_limit(report, SIZE_MAX, SIZE_MAX)};
    paths_start(&log.paths, report->capture);
    log.filter = (struct log_filter){&report->selection, .paths = &log.paths};
    bool may_grow = report->query->follows && !report->capture->is_complete;
    int rc = may_grow ? 0 : log_filter_check_path(&log.filter);
    if (rc >= 0)
        write_entries(&log);
    paths_free(&log.paths);
    array_free(&log.filter.known);
    array_free(&log.names);
    return rc;
}

const struct report_kind log_report = {"log", "list zones, values and messages in the order of time",
                                       OPTIONS_SHARED | OPTIONS_FILTER | OPTIONS_LIMIT | OPTIONS_LOG, true,
                                       write_log};
