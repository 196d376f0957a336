#include "output/report/report.h"

#include "analysis/frames/loop_guess.h"
#include "analysis/query/gaps.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/read/follower.h"
#include "capture/read/series_reader.h"
#include "output/report/left_out.h"
#include "output/report/loops.h"
#include "output/report/overview.h"
#include "output/report/stops.h"

#include <errno.h>
#include <stdarg.h>

const struct report_kind *const report_kinds[] = {&info_report,  &frames_report, &why_report,
                                                  &stats_report, &diff_report,   &heap_report,
                                                  &log_report,   &check_report,  NULL};

int report_find(const char *name, const struct report_kind **out)
{
    for (size_t i = 0; report_kinds[i]; i++)
        if (!strcmp(report_kinds[i]->name, name)) {
            *out = report_kinds[i];
            return 0;
        }
    error_set("there is no report called '%s'; there are", name);
    for (size_t i = 0; report_kinds[i]; i++)
        error_list(i, report_kinds[i]->name);
    return -EINVAL;
}

struct json *report_json(struct report *report)
{
    if (!report->json)
        report->json = json_begin(report->results);
    return report->json;
}

__attribute__((format(printf, 3, 0))) static void print_escaped(FILE *to, const char *prefix,
                                                                const char *format, va_list arguments)
{
    char *line = string_format_list(format, arguments);
    char *escaped = text_escape(line);
    fprintf(to, "%s%s\n", prefix, escaped);
    free(escaped);
    free(line);
}

void report_line(struct report *report, const char *format, ...)
{
    if (!report_is(report, FORMAT_TEXT))
        return;
    va_list arguments;
    va_start(arguments, format);
    print_escaped(report->results, "", format, arguments);
    va_end(arguments);
}

void report_warn(struct report *report, const char *format, ...)
{
    if (!report->warnings)
        return;
    fflush(report->results); /* both may be one terminal or pipe */
    va_list arguments;
    va_start(arguments, format);
    print_escaped(report->warnings, "judder: warning: ", format, arguments);
    va_end(arguments);
}

size_t report_row_limit(const struct report *report, size_t count, size_t text_limit)
{
    if (report->query->limit)
        return MIN(count, report->query->limit);
    return report_is(report, FORMAT_TEXT) ? MIN(count, text_limit) : count;
}

void report_rest(struct report *report, size_t shown, size_t count, const char *noun)
{
    if (shown < count)
        report_line(report, "... and %s more %s%s; --limit %zu shows all.", spell_count(count - shown).text,
                    noun, plural(count - shown), count);
}

void report_suggest(struct report *report, const char *purpose, const char *command, const char *options)
{
    const char *path = report->capture->path;
    char *unambiguous = string_format("%s%s", path[0] == '-' ? "./" : "", path);
    char *file = text_shell_word(report->capture->is_standard_input ? "-" : unambiguous);
    char *frame_options = query_spell_frame_options(report->query);
    report_line(report, "%s: judder %s %s%s%s%s", purpose, command, file, frame_options, *options ? " " : "",
                options);
    free(frame_options);
    free(file);
    free(unambiguous);
}

static void tell_how_to_get_frames(struct report *report)
{
    const char *watched = capture_property(report->capture, PROPERTY_FRAME_FUNCTION);
    if (watched)
        report_line(report, "No frames: no call of %s was recorded.", watched);
    else
        report_line(report,
                    "No frames%s. Record with --frame-on FUNCTION, mark them with JUDDER_FRAME(), or "
                    "name a zone with --frame-zone.",
                    capture_find_series(report->capture, "waits")
                        ? ": no thread has a loop of eight turns or more with waits between them"
                        : "");
    if (watched && capture_find_series(report->capture, "waits"))
        report_suggest(report, "If the program is stuck, to see where", "stats", "--of waits --view stacks");
    char *functions = loop_guess(report->capture);
    if (functions)
        report_line(report, "For --frame-on, try what a loop calls again and again: %s.", functions);
    free(functions);
    if (!watched)
        report_overview(report);
}

void report_no_frames(struct report *report)
{
    const struct frames *frames = &report->selection.frames;
    if (frames->all.count)
        report_line(report, "None of the %s frames is selected.", spell_count(frames->all.count).text);
    else if (frames->origin)
        report_line(report, "No whole frame lies between %s.", frames->origin);
    else
        tell_how_to_get_frames(report);
}

static void warn_of_losses(struct report *report, const struct capture *capture, const struct losses *lost)
{
    if (!capture->is_complete && capture->has_ended)
        report_warn(report, "%s was cut short; this covers all its whole records", capture->path);
    else if (!capture->is_complete)
        report_warn(report, "%s is still growing or was cut short; this covers its first %s", capture->path,
                    spell_duration(capture->duration_ns).text);
    if (capture_property(capture, PROPERTY_UNHOOKED))
        report_warn(report, "%s", UNHOOKED_WARNING);
    if (capture->damaged_blocks)
        report_warn(report, "skipped %s damaged block%s of %s", spell_count(capture->damaged_blocks).text,
                    plural(capture->damaged_blocks), capture->path);
    if (lost->events)
        report_warn(report,
                    "%s event%s dropped because the recorder fell behind (--lossless waits instead), zones "
                    "nested over 16,000 deep, or the program could map no more memory",
                    spell_count(lost->events).text, lost->events == 1 ? " was" : "s were");
    if (lost->samples)
        report_warn(report,
                    "%s sample%s missed: a thread had no timer, the recorder fell behind, or the kernel held "
                    "the rate down",
                    spell_count(lost->samples).text, lost->samples == 1 ? " was" : "s were");
    if (lost->garbled)
        report_warn(report,
                    "the program overwrote judder's shared memory; %s garbled run%s of events left out",
                    spell_count(lost->garbled).text, plural(lost->garbled));
    if (lost->stray_ends)
        report_warn(report, "%s end%s without a begin", spell_count(lost->stray_ends).text,
                    plural(lost->stray_ends));
    if (lost->unknown_frees)
        report_warn(report, "%s free%s of blocks whose allocation was not recorded",
                    spell_count(lost->unknown_frees).text, plural(lost->unknown_frees));
    if (lost->bad_spans)
        report_warn(report, "%s span%s with impossible times left out", spell_count(lost->bad_spans).text,
                    plural(lost->bad_spans));
    if (lost->stalled_ns)
        report_warn(report, "threads waited %s for the lossless recorder, which is part of their times",
                    spell_duration(lost->stalled_ns).text);
}

static void write_losses(struct json *json, const char *key, const struct capture *capture,
                         const struct losses *lost)
{
    json_open_object(json, key);
    json_integer(json, "events", (int64_t)lost->events);
    json_integer(json, "samples", (int64_t)lost->samples);
    json_integer(json, "damaged_blocks", (int64_t)capture->damaged_blocks);
    json_integer(json, "garbled_runs", (int64_t)lost->garbled);
    json_integer(json, "stray_ends", (int64_t)lost->stray_ends);
    json_integer(json, "bad_spans", (int64_t)lost->bad_spans);
    json_integer(json, "unknown_frees", (int64_t)lost->unknown_frees);
    json_integer(json, "stalled_ns", lost->stalled_ns);
    json_close_object(json);
}

int report_finish(struct report *report)
{
    if (report->json)
        json_finish(report->json);
    report->json = NULL;
    return fflush(report->results) || ferror(report->results)
               ? fail(-EIO, "cannot write the result: %s", strerror(errno))
               : 0;
}

/* A capture that is followed may not have the chosen thread, category or frame yet. */
static int await_selection(struct report *report, bool needs_frames)
{
    if (report->query->follows && !report->capture->is_complete)
        capture_look_for_recorder(report->capture);
    for (bool has_warned = false;; has_warned = true) {
        int rc = selection_make(&report->selection, report->capture, report->query, needs_frames);
        if ((rc != -ENOENT && rc != -ERANGE) || !report->query->follows || report->capture->is_complete)
            return rc;
        if (!has_warned)
            report_warn(report, "waiting, since so far %s", error_message());
        int taken = capture_await(report->capture, 100 * MILLISECOND_NS);
        if (taken <= 0)
            return taken ? taken : rc;
    }
}

/* `heap` says so in its own words. */
static void warn_of_estimates(struct report *report, const struct report_kind *kind)
{
    uint64_t interval = capture_alloc_interval(report->capture);
    const struct capture_series *series =
        report->query->series ? capture_find_series(report->capture, report->query->series) : NULL;
    if (!interval ||
        !(series ? series->is.is_heap || series->view : kind == &why_report || kind == &check_report))
        return;
    if (report->json)
        json_integer(report->json, "interval_bytes", (int64_t)interval);
    report_warn(report, "the figures of allocations are estimates, from one in every %s",
                spell_size(interval).text);
}

/* The new side, or the only one, comes first. */
static void find_left_out(struct report *report, struct left_out left_out[2])
{
    struct capture *captures[] = {report->capture, report->old_capture};
    for (size_t side = 0; side < 2; side++) {
        const struct frame_choice *range = &report->query->side_frames[!side];
        struct query query = *report->query;
        struct selection own;
        query.has_frame_range = true;
        query.first_frame = range->first;
        query.last_frame = range->last;
        bool is_own = range->is_given || (side && captures[side] != captures[0]);
        left_out[side] = is_own || side ? (struct left_out){0} : left_out_of(&report->selection);
        if (is_own && captures[side] && capture_property(captures[side], PROPERTY_THINNED) &&
            selection_make(&own, captures[side], range->is_given ? &query : report->query, false) >= 0) {
            left_out[side] = left_out_of(&own);
            selection_free(&own);
        }
    }
}

int report_write(const struct report_kind *kind, struct report *report)
{
    int rc = await_selection(report, kind->needs_frames);
    if (rc < 0) {
        warn_of_losses(report, report->capture,
                       &(struct losses){0}); /* damage may be why something is missing */
        return rc;
    }
    struct left_out left_out[2];
    find_left_out(report, left_out);
    rc = kind->write(report);
    if (rc >= 0) {
        warn_of_estimates(report, kind);
        report_frames_note(report);
        report_stops(report);
    }
    struct selection *sides[] = {&report->selection, &report->old_selection};
    size_t side_count = report->old_selection.capture ? 2 : 1;
    struct losses lost[COUNT_OF(sides)];
    for (size_t side = 0; side < side_count; side++) {
        lost[side] = gaps_sum(sides[side]->capture, &sides[side]->windows, sides[side]->chosen);
        if (report->json)
            write_losses(report->json, side ? "old_lost" : "lost", sides[side]->capture, &lost[side]);
    }
    for (size_t side = 0; side < COUNT_OF(left_out); side++) {
        left_out_write_json(report, side ? "old_detail" : "detail", &left_out[side]);
        if (rc >= 0)
            left_out_tell(report, &left_out[side]);
        array_free(&left_out[side].coverage.kept);
    }
    rc = rc < 0 || report_finish(report) >= 0 ? rc : -EIO;
    for (size_t side = 0; side < side_count; side++) {
        warn_of_losses(report, sides[side]->capture, &lost[side]);
        selection_free(sides[side]);
    }
    return rc;
}

int report_run(const struct report_kind *kind, struct capture *capture, const struct query *query,
               FILE *results, FILE *warnings)
{
    return report_write(kind,
                        &(struct report){capture, capture, query, .results = results, .warnings = warnings});
}
