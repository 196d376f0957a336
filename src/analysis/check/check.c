#include "analysis/check/check.h"

#include "analysis/check/regressions.h"
#include "analysis/frames/other_loops.h"
#include "analysis/query/coverage.h"
#include "analysis/query/gaps.h"
#include "base/error.h"
#include "capture/read/series_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

static int set_budget(void *target, const char *value)
{
    struct check *check = target;
    return budgets_add(&check->budgets, value);
}

static int set_budget_file(void *target, const char *value)
{
    struct check *check = target;
    return budgets_add_file(&check->budgets, value);
}

static int set_tolerance(void *target, const char *value)
{
    struct check *check = target;
    double tolerance = 0;
    int rc = parse_percentage(value, &tolerance);
    if (rc >= 0 && !tolerance)
        return fail(-ERANGE, "it must be above 0%%, since no measurement rules out every change");
    check->tolerance = rc < 0 ? check->tolerance : tolerance;
    return rc;
}

static int set_drift(void *target, const char *value)
{
    struct check *check = target;
    return parse_percentage(value, &check->drift);
}

static int set_ignore(void *target, const char *value)
{
    struct check *check = target;
    return intern_string(&check->ignored, value) ? 0 : fail(-EINVAL, "the name is empty");
}

static const char *const series_names[] = {"zones", "samples", NULL};

static int set_series(void *target, const char *value)
{
    struct check *check = target;
    int choice = (int)check->series - CHECK_ZONES;
    int rc = parse_choice(value, series_names, &choice);
    check->series = (enum check_series)(choice + CHECK_ZONES);
    return rc;
}

const struct option_spec check_options[] = {
    {"budget", "RULE", "such as 'p99<=16.7ms' or 'mix:allocs<=0'; may be repeated", .set = set_budget},
    {"budget-file", "FILE", "budgets, one a line; may be repeated", .set = set_budget_file},
    {"baseline", "OLD", "a capture to compare with; may be repeated", STORE_LIST(check, baselines)},
    {"tolerance", "PERCENT", "how much slower a zone or function may get (10%)", .set = set_tolerance},
    {"drift", "PERCENT", "how much the machine may slow a whole run (50%)", .set = set_drift},
    {"ignore", "NAME", "leave this zone or function out of the comparison; may be repeated",
     .set = set_ignore},
    {"of", "zones|samples", "what to compare; by default zones, if there are any", .set = set_series,
     .choices = series_names},
    {0},
};

struct check check_with_defaults(void)
{
    return (struct check){.tolerance = 0.1, .drift = 0.5};
}

int check_set(struct check *check, const char *name, const char *value)
{
    const struct option_spec *option = option_find(check_options, name);
    if (!option)
        return fail(-EINVAL, "a check has no option --%s", name);
    if (option->value && !value)
        return fail(-EINVAL, "--%s: it needs a value", name);
    return option_set(option, check, value);
}

/* Call it after the walks, which find damage too. Returns NULL if nothing is missing. */
static const char *what_was_lost(const struct selection *selection)
{
    const struct capture *capture = selection->capture;
    const struct capture_series *samples = capture_find_series(capture, "samples");
    struct losses lost = gaps_sum(capture, &selection->windows, selection->chosen);
    if (!capture->is_complete)
        return "was cut short or is still growing";
    if (capture->damaged_blocks)
        return "is damaged";
    if (capture_property(capture, PROPERTY_UNHOOKED))
        return "lacks the allocations of a program that is linked statically or lost LD_PRELOAD";
    if (lost.events)
        return "lacks events that were dropped; record with --lossless";
    if (lost.garbled || lost.bad_spans)
        return "lacks events that were garbled or had impossible times";
    /* Samples are a selection anyway, so a few less change nothing. */
    return lost.samples > (samples ? samples->count / 20 : 0)
               ? "lacks over 5% of its samples; record with a lower --hz"
               : NULL;
}

/* What is missing may hold the breach, so nothing passes. A breach that is there stays one, unless it is a
 * matter of having too little, or of a comparison. */
static void doubt_if_lossy(struct check *check, const struct selection *selection, size_t first_affected)
{
    const char *loss = what_was_lost(selection);
    for (size_t i = first_affected; loss && i < check->findings.count; i++) {
        struct finding_of_check *finding = &check->findings.items[i];
        bool stands = i < check->budgets.count && !check->budgets.items[i].is_lower_bound;
        if (finding->verdict == VERDICT_FAIL && stands)
            continue;
        finding->verdict = VERDICT_INCONCLUSIVE;
        finding_append(finding, "; but %s %s", selection->capture->path, loss);
    }
}

/* Times of whole frames are all there. Anything else is known of the kept frames, which are no fair sample:
 * only a breach of a maximum or a total stands. */
static int judge_thinned(const struct budget *budget, const struct selection *selection,
                         finding_array *findings)
{
    struct selection kept;
    struct coverage coverage = coverage_of(selection);
    array_free(&coverage.kept);
    bool is_of_frames =
        !*budget->name && budget->quantity != QUANTITY_ALLOCS && budget->quantity != QUANTITY_BYTES;
    int rc = selection_make(&kept, selection->capture, selection->query, true);
    if (rc < 0)
        return rc;
    selection_keep_to_detail(&kept);
    rc = budget_judge(budget, is_of_frames ? selection : &kept, findings);
    selection_free(&kept);
    if (rc < 0)
        return rc;
    struct finding_of_check *finding = array_last(findings);
    bool is_ranked = budget->statistic == STATISTIC_PERCENTILE && budget->quantity != QUANTITY_FRAMES,
         is_maximum = is_ranked && budget->rank == RANK_OF_MAXIMUM;
    if (is_of_frames
            ? !coverage.averaged_frames || !is_ranked || is_maximum
            : !coverage.left_out_ns || (finding->verdict == VERDICT_FAIL && !budget->is_lower_bound &&
                                        (is_maximum || budget->statistic == STATISTIC_TOTAL)))
        return 0;
    finding->verdict = VERDICT_INCONCLUSIVE;
    finding_append(finding, is_of_frames ? "; but some frames have only their mean time"
                                         : "; but that is only where detail was kept");
    return 0;
}

static bool is_exceeded(const struct budget *budget, const struct hang *hang)
{
    return hang->is_stuck && (budget->quantity == QUANTITY_TIME || budget->quantity == QUANTITY_SELF) &&
           !budget->is_lower_bound && (double)hang->frame.duration_ns > budget->limit;
}

/* A frame that is stuck breaks a maximum. Of anything else, it holds back the frames that would tell. */
static void count_hangs(struct check *check, const struct selection *selection)
{
    const struct capture_track *tracks = selection->capture->tracks.items;
    struct hang hang = hang_find(selection, 0), of_other_run = {0};
    other_loop_array others = {0};
    other_loops_find(selection, &others);
    /* Another thread of the same process may just have run out of work. */
    array_each (other, &others)
        if (other->hang.is_stuck && other->hang.frame.duration_ns > of_other_run.frame.duration_ns &&
            tracks[other->track].is.process != tracks[selection->frames.opening.track].is.process)
            of_other_run = other->hang;
    array_free(&others);
    array_each (budget, &check->budgets) {
        struct finding_of_check *finding = &check->findings.items[budget - check->budgets.items];
        if (is_exceeded(budget, &hang)) {
            finding_append(finding, "; %s frame %zu hung for %s and never ended",
                           finding->verdict == VERDICT_FAIL ? "and" : "but", hang.number,
                           spell_duration(hang.frame.duration_ns).text);
            finding->verdict = MAX(finding->verdict, VERDICT_INCONCLUSIVE);
            if (*budget->name || budget->statistic != STATISTIC_PERCENTILE || budget->rank != RANK_OF_MAXIMUM)
                continue;
            finding->verdict = VERDICT_FAIL;
            finding->value = fmax(finding->value, (double)hang.frame.duration_ns);
            finding->frame = finding->value > (double)hang.frame.duration_ns ? finding->frame : hang.number;
        } else if (is_exceeded(budget, &of_other_run) && finding->verdict == VERDICT_PASS) {
            finding->verdict = VERDICT_INCONCLUSIVE;
            finding_append(finding, "; but another process hung for %s, on thread %" PRId64,
                           spell_duration(of_other_run.frame.duration_ns).text,
                           tracks[of_other_run.frame.track].is.tid);
        }
    }
}

static void compare_with_baselines(struct check *check, const struct selection *runs, size_t count)
{
    const struct selection *thinned = NULL;
    for (size_t i = count; i--;)
        thinned = runs[i].is_thinned ? &runs[i] : thinned;
    if (thinned)
        finding_add(&check->findings, VERDICT_INCONCLUSIVE, BASELINE_RULE, "",
                    "%s has detail mostly of slow frames; "
                    "compare its totals with `judder diff`, or record without --keep-slow and --max-size",
                    thinned->capture->path);
    else
        regressions_find(check, runs, count, &check->findings);
    for (size_t i = 1; i < count; i++)
        doubt_if_lossy(check, &runs[i], check->budgets.count);
}

int check_run(struct check *check, const struct selection *runs)
{
    const struct selection *selection = &runs[0];
    findings_free(&check->findings);
    if (!check->budgets.count && !check->baselines.count)
        return fail(-EINVAL, "there is nothing to check; give a --budget such as 'p99<=16.7ms', a "
                             "--budget-file or a --baseline");
    int rc = 0;
    for (size_t i = 0; rc >= 0 && i < check->budgets.count; i++)
        rc = (selection->is_thinned ? judge_thinned : budget_judge)(&check->budgets.items[i], selection,
                                                                    &check->findings);
    if (rc >= 0 && check->budgets.count)
        count_hangs(check, selection);
    if (rc >= 0 && check->baselines.count)
        compare_with_baselines(check, runs, 1 + check->baselines.count);
    if (rc < 0)
        findings_free(&check->findings);
    doubt_if_lossy(check, selection, 0);
    return rc;
}

void check_free(struct check *check)
{
    budgets_drop(&check->budgets, 0);
    array_free(&check->budgets);
    array_each (path, &check->baselines)
        free(*path);
    array_free(&check->baselines);
    intern_free(&check->ignored);
    findings_free(&check->findings);
}
