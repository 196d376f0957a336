#include "output/report/hangs.h"

#include "analysis/frames/other_loops.h"
#include "analysis/query/tracks.h"
#include "base/units.h"

#include <inttypes.h>

enum {
    SHOWN_LOOPS = 3
};

void report_hang(struct report *report, const struct hang *hang)
{
    report_line(report,
                hang->goes_on ? "Frame %zu hangs: it has not ended after %s."
                : hang->is_stuck
                    ? "Frame %zu never ended: it hung for %s, until its thread or the recording stopped."
                    : "Frame %zu never ended: its thread went on for %s, in a hang or a slow shutdown.",
                hang->number, spell_duration(hang->frame.duration_ns).text);
}

static void write_json(struct report *report, const other_loop_array *loops)
{
    struct json *json = report_json(report);
    json_open_array(json, "other_loops");
    array_each (loop, loops) {
        json_open_object(json, NULL);
        json_string(json, "thread", track_name(report->capture, loop->track));
        json_integer(json, "tid", report->capture->tracks.items[loop->track].is.tid);
        json_integer(json, "frames", (int64_t)loop->frames);
        json_integer(json, "spikes", (int64_t)loop->spikes);
        json_integer(json, "max_ns", loop->worst_ns);
        json_integer(json, "hang_ns", loop->hang.frame.duration_ns);
        json_bool(json, "stuck", loop->hang.is_stuck);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_loop(struct report *report, const struct other_loop *loop)
{
    const struct hang *hang = &loop->hang;
    char ending[96] = "";
    if (hang->frame.track)
        snprintf(ending, sizeof ending,
                 hang->is_stuck ? ", then a hang of %s" : ", then %s of a hang or a slow shutdown",
                 spell_duration(hang->frame.duration_ns).text);
    report_line(report, "   %s (%" PRId64 "): %s spike%s in %s frame%s of up to %s%s",
                track_name(report->capture, loop->track), report->capture->tracks.items[loop->track].is.tid,
                loop->spikes ? spell_count(loop->spikes).text : "no", plural(loop->spikes),
                spell_count(loop->frames).text, plural(loop->frames), spell_duration(loop->worst_ns).text,
                ending);
}

static void write_text(struct report *report, const other_loop_array *loops, const char *command)
{
    const struct capture_track *tracks = report->capture->tracks.items;
    uint32_t own = report->selection.frames.opening.track;
    int64_t tid = tracks[loops->items->track].is.tid;
    report_line(report, "This covers the frames of %s (%" PRId64 "). The same loop ran on %s other thread%s:",
                track_name(report->capture, own), tracks[own].is.tid, spell_count(loops->count).text,
                plural(loops->count));
    size_t shown = report_row_limit(report, loops->count, SHOWN_LOOPS);
    for (size_t i = 0; i < shown; i++)
        write_loop(report, &loops->items[i]);
    report_rest(report, shown, loops->count, "thread");
    /* A thread keeps its id across exec. */
    bool is_ambiguous = tid == tracks[own].is.tid || tid == NO_NUMBER;
    char option[48] = "--frame-thread all";
    if (!is_ambiguous)
        snprintf(option, sizeof option, "--frame-thread %" PRId64, tid);
    report_suggest(report, is_ambiguous ? "For all together" : "To choose one", command, option);
    report_line(report, "%s", "");
}

void report_other_loops(struct report *report, const char *command)
{
    other_loop_array loops = {0};
    other_loops_find(&report->selection, &loops);
    if (loops.count && report_is(report, FORMAT_JSON))
        write_json(report, &loops);
    else if (loops.count && report_is(report, FORMAT_TEXT))
        write_text(report, &loops, command);
    else if (loops.count)
        report_warn(report, "the same loop ran on %s other thread%s, which --frame-thread chooses",
                    spell_count(loops.count).text, plural(loops.count));
    array_free(&loops);
}
