#include "report/why_text.h"

#include "analysis/tracks.h"
#include "base/units.h"
#include "report/table.h"

#include <math.h>

enum {
    SHOWN_GROUPS = 10,
    SHOWN_FRAMES = 8,
    SHOWN_CAUSES = 3,
    SHOWN_CHANGES = 3,
    SHOWN_PATH_NAMES = 6,
};

const char *culprit_name(const struct why *why, const struct culprit *culprit)
{
    if (why->paths.all.items[culprit->path].depth)
        return paths_name(&why->paths, culprit->path);
    return why->paths.all.count > 1 ? "(outside any zone)" : "(unknown)";
}

static struct spelled spell_times(double count)
{
    struct spelled times = {"once"};
    if (count < 0.95 || count >= 1.05)
        snprintf(times.text, sizeof times.text, "%.*f times", count < 10 && fabs(count - round(count)) > 0.05,
                 count);
    return times;
}

static char *describe_manner(const struct why *why, const struct culprit *culprit)
{
    const char *name = culprit_name(why, culprit);
    struct spelled total = spell_duration(culprit->total_ns), typical = spell_duration(culprit->typical_ns);
    struct spelled times = spell_times((double)culprit->count), usually = spell_times(culprit->typical_count);
    switch (culprit->manner) {
    case MANNER_NEW:
        return string_format("%s ran %s for %s; typical frames do not run it", name, times.text, total.text);
    case MANNER_MORE_OFTEN:
        return string_format("%s ran more often: %s, not %s, for %s in all", name, times.text, usually.text,
                             total.text);
    case MANNER_SLOWER:
        return string_format("%s ran more slowly: %s, not %s", name, total.text, typical.text);
    case MANNER_BOTH:
        return string_format("%s ran more often and more slowly: %s for %s, not %s for %s", name, times.text,
                             total.text, usually.text, typical.text);
    default:
        return string_format("%s more went by %s", spell_duration(culprit->excess_ns).text,
                             why->paths.all.count > 1 ? "outside any zone"
                                                      : "than usual, and nothing recorded tells where");
    }
}

static void write_place(struct report *report, const struct why *why, const struct culprit *culprit)
{
    const struct path *path = &why->paths.all.items[culprit->path];
    if (!path->depth)
        return;
    name_array names = {0};
    paths_names(&why->paths, culprit->path, &names);
    size_t hidden = names.count - MIN(names.count, SHOWN_PATH_NAMES);
    char *joined = names_join(&(name_array){names.items + hidden, names.count - hidden, 0});
    struct site site = capture_site(report->capture, path->site);
    const char *file = capture_text(report->capture, site.file), *slash = strrchr(file, '/');
    char *source =
        site.line ? string_format(" (%s:%u)", slash ? slash + 1 : file, site.line) : string_copy("");
    report_line(report, "     on %s, in %s%s%s", track_name(report->capture, culprit->track),
                hidden ? "... > " : "", joined, source);
    free(source);
    free(joined);
    array_free(&names);
}

static void write_culprit(struct report *report, const struct why *why, const char *lead,
                          const struct culprit *culprit)
{
    char *manner = describe_manner(why, culprit);
    report_line(report, "   %s%s.", lead, manner);
    free(manner);
    write_place(report, why, culprit);
}

static void write_causes(struct report *report, const struct why *why, const struct spike *spike,
                         size_t limit)
{
    array_each (cause, &spike->causes) {
        if (!limit--)
            break;
        write_culprit(report, why, cause == spike->causes.items ? "" : "Besides, ", &cause->culprit);
        if (cause->behind.track)
            write_culprit(report, why, "By the timing, it waited while ", &cause->behind);
    }
    if (spike->lacks_events)
        report_line(report, "   Events of this frame were lost, so the cause may be another.");
    if (spike->has_stall)
        report_line(report, "   During this frame a thread waited for the lossless recorder.");
}

static void write_group(struct report *report, const struct why *why, const struct spike_group *group)
{
    const struct spike *worst = group->spikes.items[0];
    size_t count = group->spikes.count;
    char frames[SHOWN_FRAMES * 24], *end = frames;
    for (size_t i = 0; i < MIN(count, SHOWN_FRAMES); i++)
        end += sprintf(end, "%s%zu", i ? ", " : "", group->spikes.items[i]->frame);
    report_line(report, "%s", "");
    report_line(report, "%td. %s cost %s in %s spike%s: frame%s %s%s", group - why->groups.items + 1,
                culprit_name(why, &worst->causes.items[0].culprit), spell_duration(group->excess_ns).text,
                spell_count(count).text, plural(count), plural(count), frames,
                count > SHOWN_FRAMES ? ", ..." : "");
    report_line(report, "   Frame %zu took %s, not %s.", worst->frame,
                spell_duration(worst->duration_ns).text, spell_duration(worst->typical_ns).text);
    write_causes(report, why, worst, SHOWN_CAUSES);
}

static void write_level_changes(struct report *report, const struct why *why)
{
    size_t count = why->level_changes.count;
    if (count)
        report_line(report, "%s", "");
    for (const struct level_change *change = why->level_changes.items;
         count && change < why->level_changes.items + MIN(count, SHOWN_CHANGES); change++)
        report_line(report, "At frame %zu the level changes from %s to %s.", change->frame,
                    spell_duration(change->from_ns).text, spell_duration(change->to_ns).text);
    if (count > SHOWN_CHANGES)
        report_line(report, "It changes %s more time%s.", spell_count(count - SHOWN_CHANGES).text,
                    plural(count - SHOWN_CHANGES));
}

static void write_one_frame(struct report *report, const struct why *why, const struct spike *spike)
{
    report_line(report, "Frame %zu took %s; typical frames near it take %s.%s", spike->frame,
                spell_duration(spike->duration_ns).text, spell_duration(spike->typical_ns).text,
                spike->duration_ns > spike->threshold_ns ? "" : " It is no spike.");
    write_causes(report, why, spike, SIZE_MAX);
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
    if (report->query->budget_ns && why->typical_ns > report->query->budget_ns)
        report_suggest(report, "Typical frames are over it too; for where their time goes", "stats", "");
}

void why_write_text(struct report *report, const struct why *why)
{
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
    write_level_changes(report, why);
    if (!why->spikes.count)
        return;
    char option[32];
    snprintf(option, sizeof option, "--frame %zu", why->spikes.items[0].frame);
    report_line(report, "%s", "");
    report_suggest(report, "For one frame", "why", option);
}
