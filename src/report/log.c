#include "analysis/tracks.h"
#include "capture/event_order.h"
#include "report/table.h"

struct log {
    struct table table;
    size_t rows_left;
    size_t next_position; /* of the first selected frame that may hold the next note */
};

static const char *kind_name(const struct event *note)
{
    static const char *const levels[] = {"info", "warning", "error"};
    if (note->kind == EVENT_MESSAGE)
        return levels[MIN(note->value, COUNT_OF(levels) - 1)];
    return note->kind == EVENT_INTEGER || note->kind == EVENT_REAL ? "value" : "zone";
}

static void cell_frame_at(struct log *log, int64_t time_ns)
{
    const struct selection *selection = &log->table.report->selection;
    while (log->next_position < selection->numbers.count &&
           frame_end_ns(selected_frame(selection, log->next_position)) <= time_ns)
        log->next_position++;
    if (log->next_position < selection->numbers.count &&
        selected_frame(selection, log->next_position)->start_ns <= time_ns)
        cell_integer(&log->table, (int64_t)selection->numbers.items[log->next_position]);
    else
        cell_null(&log->table);
}

static const char *subject_name(const struct capture *capture, const struct event *note)
{
    if (note->kind == EVENT_MESSAGE)
        return NULL;
    bool is_value = note->kind == EVENT_INTEGER || note->kind == EVENT_REAL;
    return capture_text(capture, is_value ? capture_text_of_string(capture, note->subject)
                                          : capture_site(capture, note->subject).name);
}

static void add_note(void *context, const struct event *note)
{
    struct log *log = context;
    struct table *table = &log->table;
    const struct report *report = table->report;
    if (!log->rows_left || note->kind > EVENT_ZONE_TEXT ||
        !selection_has_track(&report->selection, note->track) ||
        !intervals_touch(&report->selection.windows, note->time_ns, note->time_ns))
        return;
    log->rows_left--;
    cell_time(table, note->time_ns);
    cell_frame_at(log, note->time_ns);
    cell_text(table, track_name(report->capture, note->track));
    cell_text(table, kind_name(note));
    cell_text(table, subject_name(report->capture, note));
    double real;
    memcpy(&real, &note->value, sizeof real);
    if (note->kind == EVENT_INTEGER || note->kind == EVENT_ZONE_INTEGER)
        cell_integer(table, (int64_t)note->value);
    else if (note->kind == EVENT_REAL || note->kind == EVENT_ZONE_REAL)
        cell_real(table, real);
    else
        cell_text(table, note->text ? note->text : "");
}

static int write_log(struct report *report)
{
    const interval_array *windows = &report->selection.windows;
    struct log log = {table_begin(report, "entries"), report_row_limit(report, SIZE_MAX, SIZE_MAX), 0};
    table_column(&log.table, "time_ns", "Time");
    table_column(&log.table, "frame", "Frame");
    table_column(&log.table, "thread", "Thread");
    table_column(&log.table, "kind", "Kind");
    table_column(&log.table, "name", "Name");
    table_column(&log.table, "value", "Value");
    if (windows->count)
        capture_visit_notes(report->capture, windows->items[0].start_ns, array_last(windows)->end_ns,
                            add_note, &log);
    if (!log.table.has_started)
        report_line(
            report,
            "No messages or values here. A program makes them with JUDDER_MESSAGE() and JUDDER_VALUE().");
    table_end(&log.table);
    return 0;
}

const struct report_kind log_report = {"log", "list messages and values in the order of time",
                                       OPTIONS_SHARED | OPTIONS_LIMIT, true, write_log};
