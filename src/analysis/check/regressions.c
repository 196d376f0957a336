#include "analysis/check/regressions.h"

#include "analysis/check/suspects.h"
#include "capture/read/series_reader.h"

#include <math.h>

enum {
    MIN_FRAMES = 10,
    FRAMES_IN_BATCH = 6,
    MAX_DOUBTS = 5,
};

struct comparing {
    const struct check *check;
    const struct selection *selections;
    size_t count, batch_count;
    finding_array *findings;
};

static struct finding_of_check *describe(const struct comparing *comparing, const struct suspect *suspect,
                                         const char *name, const char *what)
{
    const struct growth *growth = &suspect->growth;
    struct finding_of_check *finding =
        finding_add(comparing->findings, suspect->verdict, BASELINE_RULE, name, "%s%s %s a frame, ", what,
                    suspect->measure == MEASURE_BEST ? "at best" : "on average",
                    spell_duration(llround(growth->new_ns)).text);
    finding->unit = IN_NS;
    finding->value = round(growth->new_ns);
    finding->baseline = round(growth->old_ns);
    if (!growth->old_ns) {
        finding_append(finding, "and new");
        return finding;
    }
    finding->percent = round(1000 * growth->ns / growth->old_ns) / 10;
    finding_append(finding, "was %s: %+.0f%% ± %.0f%%%s", spell_duration(llround(growth->old_ns)).text,
                   (double)llround(finding->percent) /* never "-0" */,
                   200 * growth->error_ns / growth->old_ns,
                   suspect->has_references ? " at equal machine speed" : "");
    if (suspect->verdict == VERDICT_INCONCLUSIVE && growth->drift_ns > growth->error_ns &&
        growth->ns > 2 * growth->error_ns)
        finding_append(finding, ", which may be the machine; more baselines or a lower --drift would tell");
    else if (suspect->verdict == VERDICT_INCONCLUSIVE && suspect->is_wait)
        finding_append(
            finding,
            ", mostly waiting; if it or another wait sets the pace of the frames, --ignore that one");
    else if (suspect->verdict == VERDICT_INCONCLUSIVE)
        finding_append(finding, ", which is too uncertain; record longer or add baselines");
    return finding;
}

struct comparison_of_runs {
    struct run_set runs;
    struct judgement judgement;
};

static enum verdict worst_suspect(const struct judgement *judgement)
{
    return judgement->suspects.count ? judgement->suspects.items[0].verdict : VERDICT_PASS;
}

static void add_suspects(const struct comparing *comparing, const struct comparison_of_runs *comparison,
                         bool with_unnamed)
{
    const struct judgement *judgement = &comparison->judgement;
    const char *unnamed = comparison->runs.current.of_samples ? "(system)" : "(outside zones)";
    size_t count = judgement->suspects.count,
           shown = worst_suspect(judgement) == VERDICT_FAIL ? count : MIN(count, MAX_DOUBTS);
    for (const struct suspect *suspect = judgement->suspects.items;
         shown && suspect < judgement->suspects.items + shown; suspect++) {
        uint32_t name = suspect->row.id;
        if (name || with_unnamed)
            describe(comparing, suspect, name ? intern_text(&comparison->runs.tree.names, name) : unnamed,
                     suspect->row.kind == ROW_SELF && name ? "its own code takes " : "takes ");
    }
    if (shown < count)
        finding_add(comparing->findings, VERDICT_INCONCLUSIVE, BASELINE_RULE, "", "%zu more are as uncertain",
                    count - shown);
}

static void add_whole(const struct comparing *comparing, const struct comparison_of_runs *comparison)
{
    const struct judgement *judgement = &comparison->judgement;
    struct finding_of_check *whole =
        describe(comparing, &judgement->whole, "",
                 judgement->whole.row.kind == ROW_WORK ? "all work takes " : "the program takes ");
    if (!judgement->suspects.count && !whole->verdict && judgement->judged)
        finding_append(whole, "; no regression in %zu %s%s", judgement->judged,
                       comparison->runs.current.of_samples ? "function" : "zone", plural(judgement->judged));
}

static struct comparison_of_runs compare(const struct comparing *comparing, bool of_samples)
{
    struct comparison_of_runs comparison = {
        .runs = {.tree.ignored = &comparing->check->ignored, .drift = comparing->check->drift}};
    struct run_set *runs = &comparison.runs;
    array_extend(&runs->baselines, comparing->count - 1);
    for (size_t i = 0; i < comparing->count; i++) {
        struct batched_run *run = i ? &runs->baselines.items[i - 1] : &runs->current;
        *run = (struct batched_run){.batch_count = comparing->batch_count, .of_samples = of_samples};
        batched_run_make(run, &runs->tree, &comparing->selections[i]);
    }
    run_set_prepare(runs);
    suspects_find(&comparison.judgement, runs, comparing->check->tolerance);
    return comparison;
}

/* Whether functions may tell more: because time outside zones grew, or because one zone or none holds most.
 */
static bool are_zones_too_coarse(const struct comparison_of_runs *zones)
{
    const struct run_set *runs = &zones->runs;
    if (zones->judgement.suspects.count && !zones->judgement.suspects.items[0].row.id)
        return true;
    double all_ns = batched_ns(&runs->current, (struct row){ROW_TOTAL, 0}, MEASURE_MEAN) *
                    (1 - waiting_share(runs, (struct row){ROW_TOTAL, 0}));
    for (struct row row = {ROW_SELF, 0}; row.id < intern_count(&runs->tree.names); row.id++)
        if (batched_ns(&runs->current, row, MEASURE_MEAN) * (1 - waiting_share(runs, row)) > all_ns * 2 / 3)
            return true;
    return false;
}

static void report_comparison(const struct comparing *comparing, bool of_samples, bool may_add_functions)
{
    struct comparison_of_runs both[2] = {compare(comparing, of_samples)}, *first = &both[0],
                              *functions = &both[1];
    const struct suspect *suspects = first->judgement.suspects.items;
    bool has_failed = worst_suspect(&first->judgement) == VERDICT_FAIL;
    if (may_add_functions && !(has_failed && suspects[0].row.id && suspects[0].has_references) &&
        are_zones_too_coarse(first))
        *functions = compare(comparing, true);
    bool names_functions = worst_suspect(&functions->judgement) == VERDICT_FAIL;
    if (names_functions)
        add_suspects(comparing, functions, true);
    /* Beside a culprit, doubts would only repeat it. */
    if (has_failed || !names_functions)
        add_suspects(comparing, first, !names_functions);
    if (first->judgement.whole.verdict == VERDICT_FAIL || !(has_failed || names_functions))
        add_whole(comparing, first);
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        array_free(&both[i].judgement.suspects);
        run_set_free(&both[i].runs);
    }
}

static bool has_zones(const struct selection *selection)
{
    const struct capture *capture = selection->capture;
    for (uint32_t track = 1; track < capture->tracks.count; track++)
        if (capture->tracks.items[track].zone_blocks.count && selection_has_track(selection, track))
            return true;
    return capture->span_blocks.count;
}

static bool has_samples(const struct selection *selection)
{
    const struct capture_series *samples = capture_find_series(selection->capture, "samples");
    return samples && samples->count;
}

/* Returns the path of the first capture that lacks it, or NULL. */
static const char *first_without(const struct comparing *comparing, bool (*has)(const struct selection *))
{
    for (size_t i = 0; i < comparing->count; i++)
        if (!has(&comparing->selections[i]))
            return comparing->selections[i].capture->path;
    return NULL;
}

void regressions_find(const struct check *check, const struct selection *selections, size_t count,
                      finding_array *findings)
{
    struct comparing comparing = {check, selections, count, MAX_BATCHES, findings};
    bool any_has_zones = false, any_has_samples = false, only_collections = true;
    for (const struct selection *selection = selections; selection < selections + count; selection++) {
        size_t frames = selection->numbers.count;
        if (frames < MIN_FRAMES) {
            finding_add(findings, VERDICT_INCONCLUSIVE, BASELINE_RULE, "",
                        "%s has %zu frame%s to compare, and that takes %d or more", selection->capture->path,
                        frames, plural(frames), MIN_FRAMES);
            return;
        }
        comparing.batch_count =
            MIN(comparing.batch_count, MAX(frames / FRAMES_IN_BATCH, MIN(frames / 2, MAX_STRETCHES)));
        any_has_zones |= has_zones(selection);
        only_collections &= !has_zones(selection) || capture_has_only_added_zones(selection->capture);
        any_has_samples |= has_samples(selection);
    }
    const char *lacks_zones = first_without(&comparing, has_zones),
               *lacks_samples = first_without(&comparing, has_samples);
    bool of_samples = check->series ? check->series == CHECK_SAMPLES
                                    : (lacks_zones || only_collections) &&
                                          (!lacks_samples || (!any_has_zones && any_has_samples));
    const char *lacking = of_samples ? lacks_samples : check->series || any_has_zones ? lacks_zones : NULL;
    if (lacking)
        finding_add(findings, VERDICT_INCONCLUSIVE, BASELINE_RULE, "", "%s has no %s to compare", lacking,
                    of_samples ? "samples" : "zones");
    else
        report_comparison(&comparing, of_samples, !of_samples && !check->series && !lacks_samples);
}
