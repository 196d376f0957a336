#include "analysis/tallies.h"

#include "analysis/stack_paths.h"
#include "analysis/walk.h"
#include "analysis/walk_entries.h"

struct summing {
    tally_array *tallies;
    struct paths *paths;
    const struct selection *selection;
    struct map roots; /* by group */

    const struct capture_series *series;
    struct stack_paths stacks;
    struct paths zones;
};

static struct tally *tally_of(struct summing *summing, uint32_t path)
{
    array_extend(summing->tallies, summing->paths->all.count);
    return &summing->tallies->items[path];
}

static uint32_t root_of_group(struct summing *summing, uint32_t group)
{
    if (group && !map_get(&summing->roots, group)) {
        uint32_t root = paths_add_root(summing->paths);
        map_put(&summing->roots, group, root);
        tally_of(summing, root)->group = group;
    }
    return group ? map_get(&summing->roots, group) : ROOT_PATH;
}

static void add_total(void *context, const struct path_total *total)
{
    struct tally *tally = tally_of(context, total->path);
    tally->self += total->self_ns;
    tally->count += total->count;
    tally->unfinished += total->unfinished;
}

static void add_slices_within(struct summing *summing, const struct slices *slices, struct interval window)
{
    struct tally *tallies = tally_of(summing, 0);
    for (size_t i = slices_first_reaching(slices, window.start_ns);
         i < slices->count && slices->times[i] < window.end_ns; i++) {
        struct tally *tally = &tallies[slices->paths[i]];
        tally->self += MIN(slices->times[i + 1], window.end_ns) - MAX(slices->times[i], window.start_ns);
        tally->count += slices->flags[i] & SLICE_BEGINS && slices->times[i] >= window.start_ns;
        tally->unfinished += slices->flags[i] & SLICE_IS_CUT && slices->times[i + 1] < window.end_ns;
    }
}

static void add_slices(void *context, const struct slices *slices)
{
    struct summing *summing = context;
    const interval_array *windows = &summing->selection->windows;
    for (size_t at = intervals_first_after(windows, slices->times[0]);
         at < windows->count && windows->items[at].start_ns <= slices->times[slices->count]; at++)
        add_slices_within(summing, slices, windows->items[at]);
}

void tally_zones(tally_array *tallies, struct paths *paths, const struct selection *selection)
{
    struct capture *capture = selection->capture;
    struct summing summing = {.tallies = tallies, .paths = paths, .selection = selection};
    uint32_t *roots = memory_zeroed(capture->tracks.count, sizeof *roots);
    for (uint32_t track = 1; track < capture->tracks.count; track++)
        roots[track] = selection_has_track(selection, track)
                           ? root_of_group(&summing, selection->query->by == BY_THREAD ? track : 0)
                           : SKIPPED_TRACK;
    struct walk walk = {capture,
                        paths,
                        roots,
                        &selection->windows,
                        .on_slices = add_slices,
                        .on_total = add_total,
                        .context = &summing};
    walk_zones(&walk);
    walk_spans(&walk);
    array_extend(tallies, paths->all.count);
    map_free(&summing.roots);
    free(roots);
}

static void add_entry(void *context, const struct entry *entry, uint32_t zone)
{
    struct summing *summing = context;
    const struct selection *selection = summing->selection;
    const interval_array *windows = &selection->windows;
    if (!selection_has_track(selection, entry->track))
        return;
    enum stats_grouping by = selection->query->by;
    uint32_t root = root_of_group(summing, by == BY_THREAD ? entry->track
                                           : by == BY_ZONE ? summing->zones.all.items[zone].name
                                                           : 0);
    struct tally *tally = tally_of(summing, stack_path(&summing->stacks, root, entry->stack));
    for (size_t at = intervals_first_after(windows, entry->time_ns);
         at < windows->count && windows->items[at].start_ns <= entry_end_ns(summing->series, entry); at++) {
        tally->self += entry_weight_within(summing->series, entry, windows->items[at]);
        tally->count += entry->time_ns >= windows->items[at].start_ns ? entry->count : 0;
    }
}

void tally_series(tally_array *tallies, struct paths *paths, const struct selection *selection,
                  const struct capture_series *series)
{
    struct summing summing = {tallies, paths, selection, .series = series, .stacks.paths = paths};
    paths_start(&summing.zones, selection->capture);
    walk_entries(&(struct entry_walk){selection->capture, series, &selection->windows,
                                      selection->query->by == BY_ZONE ? &summing.zones : NULL, add_entry,
                                      .context = &summing, .label = selection->query->label});
    array_extend(tallies, paths->all.count);
    paths_free(&summing.zones);
    stack_paths_free(&summing.stacks);
    map_free(&summing.roots);
}
