#include "output/report/loops.h"

#include "analysis/frames/side_loops.h"
#include "analysis/query/percentile.h"
#include "base/text.h"
#include "base/units.h"

enum {
    SHOWN_LOOPS = 3
};

struct margins {
    int64_t typical_ns, tight_ns; /* that half of the turns leave, and all but one in a hundred */
    size_t misses;
};

void report_frames_origin(struct report *report)
{
    const struct frames *frames = &report->selection.frames;
    report->has_told_frames = true;
    report_line(report, "Frames %s %s.", frames->are_turns ? "are" : "come from", frames->origin);
}

void report_frames_note(struct report *report)
{
    const struct frames *frames = &report->selection.frames, *old = &report->old_selection.frames;
    if (report->has_told_frames || report->is_export || !frames->are_turns)
        return;
    if (report->json)
        json_string(report->json, "source", frames->origin);
    report_frames_origin(report);
    if (old->origin && strcmp(old->origin, frames->origin) != 0)
        report_line(report, "The old frames %s %s.", old->are_turns ? "are" : "come from", old->origin);
}

static struct margins margins_of(const struct selection *selection)
{
    int64_t period_ns = selection->frames.rule.deadline_ns;
    i64_array sorted = {0};
    selection_sorted_durations(selection, &sorted);
    struct margins margins = {period_ns - percentile_of_sorted(sorted.items, sorted.count, 50),
                              .tight_ns = period_ns - percentile_of_sorted(sorted.items, sorted.count, 99)};
    array_each (duration_ns, &sorted)
        margins.misses += *duration_ns > period_ns;
    array_free(&sorted);
    return margins;
}

void report_pace(struct report *report)
{
    const struct frames *frames = &report->selection.frames;
    if (frames->unparted_ns)
        report_line(
            report,
            "For %s the loop was too busy to wait between its turns. Of that time, only stalls are frames; "
            "--frame-call FUNCTION would time each turn.",
            spell_duration(frames->unparted_ns).text);
    if (!frames->rule.deadline_ns || !report->selection.numbers.count)
        return;
    struct margins margins = margins_of(&report->selection);
    char tight[64] = "";
    if (margins.tight_ns > 0)
        snprintf(tight, sizeof tight, ", and 99 %% of them at least %s",
                 spell_duration(margins.tight_ns).text);
    report_line(report,
                "The loop has a period of %s, which is its deadline: %s frame%s missed it. Typical ones "
                "leave a margin of %s%s.",
                spell_duration(frames->rule.deadline_ns).text,
                margins.misses ? spell_count(margins.misses).text : "no", plural(margins.misses ?: 1),
                spell_duration(MAX(margins.typical_ns, 0)).text, tight);
}

void report_miss(struct report *report, const struct frame *frame)
{
    int64_t period_ns = report->selection.frames.rule.deadline_ns;
    if (!period_ns || frame->duration_ns <= period_ns)
        return;
    struct turn_parts parts = turn_parts_of(report->capture, frame);
    report_line(report, "   It missed its deadline by %s: timer %s, run queue %s, work %s.",
                spell_duration(frame->duration_ns - period_ns).text,
                parts.timer_ns ? spell_duration(parts.timer_ns).text : "0",
                parts.queue_ns ? spell_duration(parts.queue_ns).text : "0",
                spell_duration(parts.work_ns).text);
}

static void write_side_loop(struct report *report, const struct side_loop *loop)
{
    char pace[64] = "", hang[64] = "";
    size_t count = loop->period_ns ? loop->misses : loop->spikes;
    if (loop->period_ns)
        snprintf(pace, sizeof pace, ", every %s,", spell_duration(loop->period_ns).text);
    if (loop->hang_ns)
        snprintf(hang, sizeof hang, ", then a hang of %s", spell_duration(loop->hang_ns).text);
    report_line(report, "Another loop, %s%s had %s %s%s in %s frame%s of up to %s%s.", loop->name,
                *pace ? pace : ",", count ? spell_count(count).text : "no",
                loop->period_ns ? "missed deadline" : "spike", plural(count), spell_count(loop->frames).text,
                plural(loop->frames), spell_duration(loop->worst_ns).text, hang);
}

static void suggest_loop(struct report *report, const char *command, const struct side_loop *loop)
{
    const struct query *query = report->query;
    char *name = text_shell_word(loop->name),
         *options = string_format("--frame-source loop --frame-name %s", name);
    report->query = &(struct query){.from = query->from};
    report_suggest(report, "To choose it", command, options);
    report->query = query;
    free(options);
    free(name);
}

void report_found_loops(struct report *report, const char *command)
{
    side_loop_array loops = {0};
    side_loops_find(&report->selection, &loops);
    size_t count = 0, limit = report_row_limit(report, SIZE_MAX, SHOWN_LOOPS);
    array_each (loop, &loops) {
        if (!loop->is_notable || count++ >= limit)
            continue;
        write_side_loop(report, loop);
        suggest_loop(report, command, loop);
    }
    report_rest(report, MIN(count, limit), count, "loop");
    side_loops_free(&loops);
}

static void json_side_loops(struct report *report)
{
    struct json *json = report_json(report);
    side_loop_array loops = {0};
    side_loops_find(&report->selection, &loops);
    if (loops.count)
        json_open_array(json, "side_loops");
    array_each (loop, &loops) {
        json_open_object(json, NULL);
        json_string(json, "name", loop->name);
        json_number_or_null(json, "period_ns", loop->period_ns, loop->period_ns);
        json_integer(json, "frames", (int64_t)loop->frames);
        json_integer(json, "spikes", (int64_t)loop->spikes);
        json_integer(json, "misses", (int64_t)loop->misses);
        json_integer(json, "typical_ns", loop->typical_ns);
        json_integer(json, "max_ns", loop->worst_ns);
        json_integer(json, "hang_ns", loop->hang_ns);
        json_close_object(json);
    }
    if (loops.count)
        json_close_array(json);
    side_loops_free(&loops);
}

void report_loops_json(struct report *report)
{
    const struct frames *frames = &report->selection.frames;
    if (!report_is(report, FORMAT_JSON))
        return;
    struct json *json = report_json(report);
    report->has_told_frames = true;
    if (frames->are_turns) {
        bool is_periodic = frames->rule.deadline_ns && report->selection.numbers.count;
        struct margins margins = is_periodic ? margins_of(&report->selection) : (struct margins){0};
        json_open_object(json, "loop");
        json_number_or_null(json, "period_ns", frames->rule.deadline_ns, is_periodic);
        json_number_or_null(json, "misses", (int64_t)margins.misses, is_periodic);
        json_number_or_null(json, "margin_ns", margins.typical_ns, is_periodic);
        json_integer(json, "full_load_ns", frames->unparted_ns);
        json_close_object(json);
    }
    json_side_loops(report);
}
