#include "analysis/query/coverage.h"
#include "analysis/query/walk_entries.h"
#include "analysis/stats/measuring.h"
#include "analysis/stats/order.h"
#include "base/error.h"
#include "base/units.h"

#include <errno.h>

static const char *series_name(const struct capture *capture, const struct capture_series *series)
{
    return series ? capture_text(capture, series->is.name) : "zones";
}

const char *measure_series_name(const struct capture *capture, const struct query *query)
{
    if (query->series)
        return query->series;
    if (query->by == BY_LOCK || query->by == BY_HOLDER || query->label_is_lock)
        return "locks";
    if (query->by == BY_OBJECT)
        return "waits";
    if (query->by == BY_TYPE || query->label)
        return capture_heap(capture) ? series_name(capture, capture_heap(capture)) : "allocs";
    bool has_own_zones = capture_has_zones(capture) && !capture_has_only_added_zones(capture);
    return series_name(capture, (!has_own_zones || query->by == BY_ZONE) && capture->series.count
                                    ? capture->series.items
                                    : NULL);
}

static int fail_with_series(const struct capture *capture, const char *name)
{
    size_t listed = 0;
    error_set("%s has no series '%s'; it has%s", capture->path, name,
              capture_has_zones(capture) || capture->series.count ? "" : " none");
    if (capture_has_zones(capture))
        error_list(listed++, "zones");
    array_each (series, &capture->series)
        error_list(listed++, series_name(capture, series));
    for (enum heap_view view = HEAP_PEAK; capture_heap(capture) && view < HEAP_VIEWS; view++)
        error_list(listed++, series_name(capture, &capture->heap_views[view]));
    if (!strcmp(name, "allocs") || !strcmp(name, "locks") ||
        (!strcmp(name, GPU_SERIES) && !capture_property(capture, PROPERTY_GPU_TIME)))
        error_set("%s; record with --%s", error_message(), *name == 'a' ? "alloc" : name);
    return -ENOENT;
}

static int check_query(const struct query *query, const struct capture_series *series)
{
    if (!series && query->by == BY_ZONE)
        return fail(-EINVAL, "--by zone is for the series that have stacks; for zones, use --view tree");
    if (!series && query->by == BY_OBJECT)
        return fail(-EINVAL, "zones have no objects; use --of waits or --of graphics");
    if (!series && (query->by == BY_TYPE || query->by == BY_LOCK || query->by == BY_HOLDER || query->label))
        return fail(-EINVAL, "zones have no types, locks or holders; use --of allocs or --of locks");
    if (series && series->is.is_timeless &&
        (query->has_frame_range || query->only_spikes || query->slower_than_ns || query->skip_ns ||
         query->start_ns || query->end_ns || query->by == BY_FRAME || query->by == BY_ZONE))
        return fail(-EINVAL, "this series has no times, so it cannot be cut by time, frame or zone");
    if (query->view == VIEW_CALLERS && !query->names.count)
        return fail(-EINVAL, "--view callers needs a zone or function: add --name NAME");
    return 0;
}

int measure_start(struct measure **out, struct capture *capture, const struct query *query,
                  struct measure_options options)
{
    const char *name = options.series ? options.series : measure_series_name(capture, query),
               *title = capture_property(capture, "title");
    const struct capture_series *series = capture_find_series(capture, name);
    int rc = series || !strcmp(name, "zones") ? check_query(query, series) : fail_with_series(capture, name);
    if (rc < 0)
        return rc;
    struct measure *measure = *out = memory_zeroed(1, sizeof *measure);
    *measure = (struct measure){.capture = capture,
                                .query = query,
                                .options = options,
                                .series = series,
                                .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                                .nearest_rest = query->path};
    stats_start(&measure->stats, title ? title : capture->path, name,
                series ? capture_text(capture, series->is.unit) : "ns");
    measure->table = options.diff ? options.diff : &measure->stats;
    measure->stats.view = query->view;
    measure->stats.by = query->by;
    measure->stats.is_zones = !series;
    publish_columns(measure);
    return 0;
}

uint32_t measure_text(struct measure *measure, uint32_t text)
{
    array_extend(&measure->text_in_table, text + 1);
    if (text && !measure->text_in_table.items[text])
        measure->text_in_table.items[text] =
            intern_string(&measure->table->texts, capture_text(measure->capture, text));
    return measure->text_in_table.items[text];
}

bool measure_has_room(struct measure *measure)
{
    measure->is_too_large |=
        measure->table->rows.count > (measure->options.diff ? SIDES : 1) * (size_t)ROW_LIMIT;
    return !measure->is_too_large;
}

struct frame_range frame_range_of(const struct selection *selection)
{
    size_t count = selection->numbers.count;
    return count
               ? (struct frame_range){count, selection->numbers.items[0], selection->numbers.items[count - 1]}
               : (struct frame_range){0};
}

/* The totals of a thinned capture know nothing of frames, of percentiles or of the zones that entries fell
 * in. */
static void choose_coverage(struct measure *measure, struct selection *selection)
{
    measure->stats.covers = COVERS_KEPT;
    measure->stats.is_partial = false;
    if (!selection->is_thinned)
        return;
    const struct capture_series *series = capture_find_series(measure->capture, measure->stats.series);
    bool needs_detail = measure->wants_frame_distributions || measure->wants_distributions[OF_CALLS] ||
                        measure->query->by == BY_FRAME ||
                        (series && (measure_needs_zones(measure) || series->view == HEAP_PEAK));
    measure->stats.covers = !needs_detail && selection_has_totals(selection) ? COVERS_TOTALS : COVERS_KEPT;
    struct coverage coverage = coverage_of(selection);
    measure->stats.is_partial = measure->stats.covers == COVERS_KEPT && coverage.left_out_ns;
    array_free(&coverage.kept);
    (measure->stats.covers == COVERS_TOTALS ? selection_keep_to_totals : selection_keep_to_detail)(selection);
}

static int find_frames(struct measure *measure, struct selection *selection)
{
    measure->earliest_starts.count = 0;
    bool needs_frames = measure->wants_frame_distributions || measure->query->by == BY_FRAME;
    int rc = needs_frames ? selection_find_frames(selection) : 0;
    choose_coverage(measure, selection);
    if (!needs_frames)
        return 0;
    array_extend(&measure->earliest_starts, selection->numbers.count);
    int64_t earliest_ns = INT64_MAX;
    for (size_t position = selection->numbers.count; position--;)
        measure->earliest_starts.items[position] = earliest_ns =
            MIN(earliest_ns, selected_frame(selection, position)->start_ns);
    return rc;
}

int measure_update(struct measure *measure, struct selection *selection)
{
    struct stats *stats = &measure->stats;
    int rc = find_frames(measure, selection);
    if (rc < 0)
        return rc;
    measure->selection = selection;
    measure->series = stats->is_zones ? NULL : capture_find_series(measure->capture, stats->series);
    if (!measure->series && !stats->is_zones)
        return fail_with_series(measure->capture, stats->series);
    settle(measure);
    tallies_clear(&measure->provisional);
    measure->target = &measure->provisional;
    jobs_run(measure, (struct job){.time = {measure->settled.until_ns, INT64_MAX}});
    if (measure->is_too_large)
        return fail(-E2BIG,
                    "this view has more than %s rows; narrow it with --depth, --path, --name or --frames",
                    spell_count(ROW_LIMIT).text);
    size_t frames_before = stats->frames.count;
    stats->frames = frame_range_of(selection);
    publish_rows(measure, stats->frames.count != frames_before);
    return 0;
}

static int by_text(const void *a, const void *b, void *stats)
{
    return strcmp(stats_text(stats, *(const uint32_t *)a), stats_text(stats, *(const uint32_t *)b));
}

static int list_other_names(struct measure *measure)
{
    u32_array *names = &measure->other_names;
    if (names->count)
        qsort_r(names->items, names->count, sizeof *names->items, by_text, measure->table);
    array_each (name, names)
        error_list((size_t)(name - names->items), stats_text(measure->table, *name));
    return fail(-ENOENT, "%s%s", error_message(), names->count ? "" : " nothing");
}

static void note_label(void *context, const struct entry *entry, uint32_t zone)
{
    (void)zone;
    struct measure *measure = context;
    if (entry->label)
        measure_note_other_name(measure,
                                measure_text(measure, capture_label_text(measure->capture, entry->label)));
}

void measure_note_other_name(struct measure *measure, uint32_t name)
{
    if (!map_get(&measure->other_name_set, name))
        array_push(&measure->other_names, name);
    map_put(&measure->other_name_set, name, 1);
}

static int check_label(struct measure *measure)
{
    const struct capture_series *series =
        measure->series->view ? capture_heap(measure->capture) : measure->series;
    interval_array always = {.items = &(struct interval){0, INT64_MAX}, .count = 1};
    measure->other_names.count = 0;
    map_free(&measure->other_name_set);
    walk_entries(
        &(struct entry_walk){measure->capture, series, &always, NULL, note_label, .context = measure});
    if (map_get(&measure->other_name_set, intern_find(&measure->table->texts, measure->query->label)))
        return 0;
    error_set("%s has no %s '%s'; it has", measure->capture->path, series->is.is_heap ? "type" : "lock",
              measure->query->label);
    return list_other_names(measure);
}

int measure_check_names(struct measure *measure)
{
    const struct query *query = measure->query;
    if (query->label && !stats_get(&measure->stats, ALL_ROWS, COLUMN_COUNT))
        return check_label(measure);
    if (query->path && *measure->nearest_rest) {
        int matched = (int)(measure->nearest_rest - query->path);
        error_set("the selection has no path '%s'; %s%.*s%s it has", query->path,
                  matched ? "after '" : "at the top", matched, query->path, matched ? "'" : "");
        return list_other_names(measure);
    }
    if (query->view != VIEW_CALLERS)
        return 0;
    array_each (row, &measure->table->rows)
        if (row->label.kind == ROW_NAME)
            return 0;
    error_set("the selection has nothing named '%s'; it has", query->names.items[0]);
    return list_other_names(measure);
}

struct stats *measure_stats(struct measure *measure)
{
    return &measure->stats;
}

void measure_free(struct measure *measure)
{
    if (!measure)
        return;
    stats_free(&measure->stats);
    tallies_free(&measure->lasting);
    tallies_free(&measure->provisional);
    array_free(&measure->settled.used_sites);
    array_free(&measure->settled.used_locations);
    array_free(&measure->text_in_table);
    array_free(&measure->site_of_row);
    array_free(&measure->earliest_starts);
    array_free(&measure->other_names);
    map_free(&measure->other_name_set);
    free(measure);
}
