#include "output/report/why/text.h"

#include "analysis/query/wall_time.h"
#include "base/units.h"
#include "output/report/hangs.h"
#include "output/report/loops.h"
#include "output/report/why/causes.h"
#include "output/report/why/names.h"

enum {
    SHOWN_GROUPS = 10,
    SHOWN_FRAMES = 8,
    SHOWN_CAUSES = 3,
    SHOWN_CHANGES = 3,
    SHOWN_LEVEL_CAUSES = 1,
};

/* ", at 14:02:07.312," */
static struct spelled spell_start(const struct report *report, const struct spike *spike)
{
    struct spelled start = {0};
    struct wall_time wall = wall_time_at(report->capture, spike_start_ns(&report->selection, spike));
    if (*wall.of_day)
        snprintf(start.text, sizeof start.text, ", at %s,", wall.of_day);
    return start;
}

static void put_rhythm(FILE *to, const struct spike_group *group)
{
    const struct rhythm *rhythm = &group->rhythm;
    bool recurs = rhythm->period_ns || rhythm->period_frames;
    if (rhythm->bursts)
        fprintf(to, " They come in %s burst%s of %s frames%s", spell_count(rhythm->bursts).text,
                plural(rhythm->bursts), spell_count(rhythm->burst_frames).text, recurs ? ", one" : ".");
    else if (rhythm->period_frames == 2)
        fputs(" Slow and fast frames alternate: it recurs", to);
    else if (recurs)
        fputs(" It recurs", to);
    if (rhythm->period_frames == 2)
        fputs(" in every second frame", to);
    else if (rhythm->period_frames)
        fprintf(to, " every %s frames", spell_count(rhythm->period_frames).text);
    if (rhythm->period_ns && rhythm->period_frames != 2)
        fprintf(to, "%s every %s", rhythm->period_frames ? ", or" : "",
                spell_duration(rhythm->period_ns).text);
    fputs(recurs ? "." : "", to);
    if (group_keeps_beat(group))
        fprintf(to, " Together the spikes missed %s refreshes of %s.", spell_count(group->missed_beats).text,
                spell_duration(group->example->typical_ns).text);
    if (group->is_start_up)
        fputs(" That was at start-up.", to);
}

static void write_group(struct report *report, const struct why *why, const struct spike_group *group)
{
    const struct spike *example = group->example;
    size_t count = group->spikes.count, length;
    char frames[SHOWN_FRAMES * 24], *end = frames, *title = cause_title(why, group->cause), *rhythm;
    /* A rhythm shows only in the order of time. */
    bool shows_worst = count > SHOWN_FRAMES && !group->rhythm.bursts && !group->rhythm.period_frames;
    for (size_t i = 0; i < MIN(count, SHOWN_FRAMES); i++)
        end += sprintf(end, "%s%zu", i ? ", " : "",
                       shows_worst ? group->spikes.items[i]->frame : group->frames.items[i]);
    report_line(report, "%s", "");
    report_line(report, "%td. %s cost %s%s in %s spike%s: frame%s %s%s", group - why->groups.items + 1, title,
                group->unseen_ns > group->excess_ns / 16 ? "at least " : "",
                spell_duration(group->excess_ns).text, spell_count(count).text, plural(count), plural(count),
                frames, count > SHOWN_FRAMES ? ", ..." : "");
    FILE *to = memory_stream(&rhythm, &length);
    put_rhythm(to, group);
    fclose(to);
    report_line(report, "   Frame %zu%s took %s, not %s.%s", example->frame,
                spell_start(report, example).text, spell_duration(example->duration_ns).text,
                spell_duration(example->typical_ns).text, rhythm);
    report_miss(report, &example->seen);
    write_causes(report, why, example, group->cause, SHOWN_CAUSES);
    free(rhythm);
    free(title);
}

static void write_level_changes(struct report *report, const struct why *why)
{
    size_t count = why->level_changes.count;
    for (size_t i = 0; i < MIN(count, SHOWN_CHANGES); i++) {
        const struct level_change *change = &why->level_changes.items[i];
        report_line(report, "%s", "");
        report_line(report, "At frame %zu the level changes from %s to %s. A slow one is frame %zu%s",
                    change->frame, spell_duration(change->from_ns).text, spell_duration(change->to_ns).text,
                    change->slow_frame,
                    why->slow_levels.items[i].causes.count || why->slow_levels.items[i].lacks_detail
                        ? ":"
                        : ", where no single cause stands out.");
        write_causes(report, why, &why->slow_levels.items[i], NULL, SHOWN_LEVEL_CAUSES);
    }
    if (count <= SHOWN_CHANGES)
        return;
    report_line(report, "%s", "");
    report_line(report, "The level changes %s more time%s.", spell_count(count - SHOWN_CHANGES).text,
                plural(count - SHOWN_CHANGES));
}

static void write_one_frame(struct report *report, const struct why *why, const struct spike *spike)
{
    report_line(report, "Frame %zu%s took %s; typical frames near it take %s.%s", spike->frame,
                spell_start(report, spike).text, spell_duration(spike->duration_ns).text,
                spell_duration(spike->typical_ns).text,
                spike->duration_ns > spike->threshold_ns ? "" : " It is no spike.");
    report_miss(report, &spike->seen);
    write_causes(report, why, spike, NULL, SIZE_MAX);
    if (spike->lacks_detail)
        return;
    char range[64];
    snprintf(range, sizeof range, "--frames %zu-%zu --view tree", spike->frame, spike->frame);
    report_line(report, "%s", "");
    report_suggest(report, "For all that it did", "stats", range);
}

static void write_headline(struct report *report, const struct why *why)
{
    size_t frames = report->selection.numbers.count, spikes = why->spikes.count;
    struct spelled typical = spell_duration(why->typical_ns), threshold = spell_duration(why->threshold_ns);
    if (report->query->budget_ns)
        report_line(report, "%s of %s frame%s went over the budget of %s. A typical frame takes %s.",
                    spikes ? spell_count(spikes).text : "None", spell_count(frames).text, plural(frames),
                    threshold.text, typical.text);
    else if (spikes)
        report_line(report, "%s spike%s in %s frames. A typical frame takes %s.", spell_count(spikes).text,
                    plural(spikes), spell_count(frames).text, typical.text);
    else
        report_line(report,
                    "No spikes in %s frame%s. A typical frame takes %s, and a spike would take over %s.",
                    spell_count(frames).text, plural(frames), typical.text, threshold.text);
    report_frames_origin(report);
    report_pace(report);
    if (report->query->budget_ns && why->typical_ns > report->query->budget_ns)
        report_suggest(report, "Typical frames are over it too; for where their time goes", "stats", "");
}

static void write_hang(struct report *report, const struct why *why)
{
    report_hang(report, &why->hang_is);
    write_causes(report, why, &why->hang, NULL, report->query->has_frame ? SIZE_MAX : SHOWN_CAUSES);
}

/* Returns the worst spike that has detail, or NULL. */
static const struct spike *write_spikes_without_detail(struct report *report, const struct why *why)
{
    const struct spike *worst[2] = {0};
    size_t count = 0;
    array_each (spike, &why->spikes) {
        worst[spike->lacks_detail] = worst[spike->lacks_detail] ? worst[spike->lacks_detail] : spike;
        count += spike->lacks_detail;
    }
    if (count) {
        report_line(report, "%s", "");
        report_line(report,
                    "Detail was left out of %s spike%s, so no cause is known. The worst is frame %zu, at %s.",
                    spell_count(count).text, plural(count), worst[1]->frame,
                    spell_duration(worst[1]->duration_ns).text);
    }
    return worst[0];
}

void why_write_text(struct report *report, const struct why *why)
{
    if (why->has_hang && (report->query->has_frame || !report->selection.numbers.count)) {
        report_other_loops(report, "why");
        write_hang(report, why);
        return;
    }
    if (why->hang_is.is_stuck) {
        write_hang(report, why);
        report_line(report, "%s", "");
    }
    report_other_loops(report, "why");
    if (!report->selection.numbers.count) {
        report_no_frames(report);
        return;
    }
    if (report->query->has_frame) {
        write_one_frame(report, why, &why->spikes.items[0]);
        return;
    }
    write_headline(report, why);
    size_t shown = report_row_limit(report, why->groups.count, SHOWN_GROUPS);
    for (size_t i = 0; i < shown; i++)
        write_group(report, why, &why->groups.items[i]);
    if (shown < why->groups.count)
        report_line(report, "%s", "");
    report_rest(report, shown, why->groups.count, "cause");
    const struct spike *worst = write_spikes_without_detail(report, why);
    write_level_changes(report, why);
    if (why->has_hang && !why->hang_is.is_stuck) {
        report_line(report, "%s", "");
        write_hang(report, why);
    }
    const struct selection *selection = &report->selection;
    worst = why->hang_is.is_stuck ? &why->hang : worst;
    char option[32];
    snprintf(option, sizeof option, "--frame %zu",
             worst ? worst->frame : selection->numbers.items[selection_worst(selection)]);
    report_line(report, "%s", "");
    report_found_loops(report, "why");
    report_suggest(report, worst ? "For one frame" : "For the worst frame", "why", option);
}
