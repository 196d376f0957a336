#include "record/unhooked.h"

#include "capture/model/model.h"

static unsigned wanted_kinds(const struct recording *recording)
{
    const struct wire_wishes *wishes = &recording->host.settings.record_flags;
    return MISSING_ZONES | MISSING_PRESENTS |
           (recording->reach.perf_errno && recording->reach.hz ? MISSING_SAMPLES : 0) |
           (wishes->blocks ? MISSING_BLOCKS : 0) | (wishes->locks ? MISSING_LOCKS : 0) |
           (wishes->call_depth ? MISSING_CALLS : 0);
}

/* As "a, b and c". */
static char *list_missing(unsigned kinds)
{
    static const char *const names[] = {"zones", "CPU samples", "allocations",
                                        "locks", "calls",       "frame marks from graphics calls"};
    char *list = NULL;
    const char *separator = " and ";
    for (size_t i = COUNT_OF(names); i--;) {
        if (!(kinds >> i & 1))
            continue;
        char *longer = list ? string_format("%s%s%s", names[i], separator, list) : string_copy(names[i]);
        separator = list ? ", " : separator;
        free(list);
        list = longer;
    }
    return list;
}

void unhooked_look(struct recording *recording)
{
    if (recording->options->process)
        return;
    const struct recording_plan *plan = &recording->plan;
    unsigned wanted = wanted_kinds(recording) & ~(plan->watcher_socket ? (unsigned)MISSING_PRESENTS : 0);
    if (!plan->timer_locator)
        wanted &= ~(unsigned)MISSING_SAMPLES;
    silent_processes_look(&recording->silent, &recording->launch, plan->tracer, wanted);
}

/* `told` are the kinds that another warning has accounted for. */
static void report_silence(const struct recording *recording, enum silence_cause cause, unsigned told)
{
    const struct silent_group *group = &recording->silent.groups[cause];
    if (recording->can_watch_presents &&
        (cause == SILENT_WITHOUT_VARIABLES || cause == SILENT_WITHOUT_PRELOAD))
        told |= MISSING_PRESENTS;
    char *missing = list_missing(group->missing & ~told);
    if (!missing)
        return;
    char *others = string_format(" (and %zu more like it)", group->count - 1);
    recording_warn(recording,
                   string_format("%s, process %d%s, ran but its %s did not arrive, most likely because %s",
                                 group->name.text, group->pid, group->count > 1 ? others : "", missing,
                                 silence_reason(cause)));
    free(others);
    free(missing);
}

/* Returns whether it has warned. */
static bool note_lack_of_hooks(const struct recording *recording, struct pipeline *pipeline,
                               bool is_explained)
{
    if (!(wanted_kinds(recording) & (MISSING_BLOCKS | MISSING_LOCKS)))
        return false;
    drain_round(pipeline->drain);
    if (!is_explained && !drain_lacks_hooks(pipeline->drain))
        return false;
    writer_property(pipeline->writer, PROPERTY_UNHOOKED, "yes");
    if (!is_explained)
        recording_warn(recording, string_copy(UNHOOKED_WARNING));
    return !is_explained;
}

void unhooked_report(struct recording *recording, struct pipeline *pipeline)
{
    if (recording->options->process)
        return;
    const char *on_musl = recording->sampler ? sampler_program_on_musl(recording->sampler) : NULL;
    bool was_out_of_reach = recording->host.arena->header.unhooked_programs > 0;
    char *missing =
        list_missing(wanted_kinds(recording) &
                     ~(unsigned)(MISSING_ZONES | (recording->has_watched_presents ? MISSING_PRESENTS : 0)));
    if (on_musl && missing)
        recording_warn(recording,
                       string_format("%s runs on musl, which cannot load judder's libraries, so its "
                                     "%s are missing",
                                     on_musl, missing));
    if (was_out_of_reach && missing)
        recording_warn(recording,
                       string_format("a program ran where judder's libraries cannot be read, as in a "
                                     "chroot, so its %s are missing",
                                     missing));
    free(missing);

    unsigned told = note_lack_of_hooks(recording, pipeline, on_musl || was_out_of_reach)
                        ? MISSING_BLOCKS | MISSING_LOCKS
                        : 0;
    silent_processes_finish(&recording->silent);
    for (enum silence_cause cause = 0; cause < SILENCE_CAUSES; cause++)
        if (cause != SILENT_WITHOUT_PRELOAD || !was_out_of_reach)
            report_silence(recording, cause, told);
}
