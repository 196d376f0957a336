#include "analysis/tracks.h"
#include "report/hangs.h"
#include "report/table.h"
#include "report/why_causes.h"
#include "report/why_text.h"

static const char *const manner_names[] = {NULL, "new", "more_often", "slower", "both"};

static const char *thread_of(const struct why *why, const struct culprit *culprit)
{
    return culprit->track ? track_name(why->paths.zones.capture, culprit->track) : NULL;
}

static const char *zone_of(const struct why *why, const struct culprit *culprit)
{
    return culprit->zone.path ? paths_name(&why->paths.zones, culprit->zone.path) : NULL;
}

static const char *manner_of(const struct culprit *culprit)
{
    return manner_names[culprit->zone.manner ? culprit->zone.manner : culprit->function.manner];
}

static void json_allocations(struct json *json, const struct capture *capture,
                             const struct allocation_finding *found)
{
    struct site site = capture_site(capture, found->site);
    json_open_object(json, "allocations");
    json_integer(json, "count", (int64_t)found->count);
    json_integer(json, "bytes", found->bytes);
    json_real(json, "typical_count", found->typical_count);
    json_real(json, "typical_bytes", found->typical_bytes);
    json_string(json, "site", capture_text(capture, site.name));
    json_string(json, "file", site.file ? capture_text(capture, site.file) : NULL);
    json_integer(json, "line", site.line);
    json_close_object(json);
}

static const char *lock_of(const struct why *why, const struct culprit *culprit)
{
    return culprit->lock ? capture_text(why->paths.zones.capture, culprit->lock) : NULL;
}

static void json_culprit(struct json *json, const struct why *why, const struct culprit *culprit)
{
    name_array names = {0};
    culprit_path(why, culprit, &names);
    json_string(json, "kind", cause_kind_names[culprit->kind]);
    json_string(json, "name", culprit_name(why, culprit));
    json_names(json, "path", &names);
    json_string(json, "zone", zone_of(why, culprit));
    json_string(json, "thread", thread_of(why, culprit));
    json_integer(json, "excess_ns", culprit->excess_ns);
    json_string(json, "how", manner_of(culprit));
    if (culprit->zone.manner) {
        json_integer(json, "count", (int64_t)culprit->zone.count);
        json_real(json, "typical_count", culprit->zone.typical_count);
    }
    if (culprit->lock)
        json_string(json, "lock", lock_of(why, culprit));
    if (culprit->allocations.count)
        json_allocations(json, why->paths.zones.capture, &culprit->allocations);
    if (culprit->function.path) {
        paths_names(&why->paths.functions, culprit->leaf, &names);
        json_names(json, "stack", &names);
    }
    array_free(&names);
}

static void json_causes(struct json *json, const struct why *why, const struct spike *spike)
{
    json_open_array(json, "causes");
    array_each (cause, &spike->causes) {
        json_open_object(json, NULL);
        json_culprit(json, why, &cause->culprit);
        if (cause->behind.track) {
            json_open_object(json, "behind");
            json_culprit(json, why, &cause->behind);
            json_bool(json, "inferred", cause->is_behind_inferred);
            name_array names = {0};
            paths_names(&why->paths.functions, cause->release_path, &names);
            if (names.count)
                json_names(json, "released_in", &names);
            array_free(&names);
            json_close_object(json);
        }
        json_close_object(json);
    }
    json_close_array(json);
}

static void json_spike(struct json *json, const char *key, const struct why *why, const struct spike *spike)
{
    json_open_object(json, key);
    json_integer(json, "frame", (int64_t)spike->frame);
    json_integer(json, "duration_ns", spike->duration_ns);
    json_integer(json, "typical_ns", spike->typical_ns);
    json_integer(json, "threshold_ns", spike->threshold_ns);
    json_integer(json, "pacing_ns", spike->pacing_ns);
    json_bool(json, "lacks_events", spike->lacks_events);
    json_bool(json, "lacks_detail", spike->lacks_detail);
    json_integer(json, "explained_ns", spike->seen.duration_ns);
    if (spike == &why->hang) {
        json_integer(json, "start_ns", why->hang_is.frame.start_ns);
        json_bool(json, "stuck", why->hang_is.is_stuck);
    }
    json_causes(json, why, spike);
    json_close_object(json);
}

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const size_t *)a, *(const size_t *)b);
}

static void json_group(struct json *json, const struct why *why, const struct spike_group *group)
{
    ARRAY(size_t) frames = {0};
    array_each (spike, &group->spikes)
        array_push(&frames, (*spike)->frame);
    array_sort(&frames, compare_numbers);
    json_open_object(json, NULL);
    json_string(json, "kind", cause_kind_names[group->culprit->kind]);
    json_string(json, "name", culprit_name(why, group->culprit));
    json_open_array(json, "frames");
    array_each (frame, &frames)
        json_integer(json, NULL, (int64_t)*frame);
    json_close_array(json);
    json_integer(json, "excess_ns", group->excess_ns);
    if (group->unseen_ns)
        json_integer(json, "unexplained_ns", group->unseen_ns);
    json_close_object(json);
    array_free(&frames);
}

static void write_json(struct report *report, const struct why *why)
{
    struct json *json = report_json(report);
    if (report->selection.numbers.count) {
        json_integer(json, "typical_ns", why->typical_ns);
        json_integer(json, "threshold_ns", why->threshold_ns);
    } else {
        json_null(json, "typical_ns");
        json_null(json, "threshold_ns");
    }
    json_open_array(json, "spikes");
    for (size_t i = 0; i < report_row_limit(report, why->spikes.count, 0); i++)
        json_spike(json, NULL, why, &why->spikes.items[i]);
    json_close_array(json);
    if (why->has_hang)
        json_spike(json, "hang", why, &why->hang);
    json_open_array(json, "groups");
    for (size_t i = 0; i < report_row_limit(report, why->groups.count, 0); i++)
        json_group(json, why, &why->groups.items[i]);
    json_close_array(json);
    json_open_array(json, "level_changes");
    array_each (change, &why->level_changes) {
        json_open_object(json, NULL);
        json_integer(json, "frame", (int64_t)change->frame);
        json_integer(json, "from_ns", change->from_ns);
        json_integer(json, "to_ns", change->to_ns);
        json_causes(json, why, &why->slow_levels.items[change - why->level_changes.items]);
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_csv_row(struct table *table, const struct why *why, const struct spike *spike,
                        const struct cause *cause)
{
    name_array names = {0};
    culprit_path(why, &cause->culprit, &names);
    cell_integer(table, (int64_t)spike->frame);
    cell_duration(table, spike->duration_ns);
    cell_duration(table, spike->typical_ns);
    cell_text(table, cause_kind_names[cause->culprit.kind]);
    cell_text(table, culprit_name(why, &cause->culprit));
    cell_path(table, &names);
    cell_text(table, zone_of(why, &cause->culprit));
    cell_text(table, thread_of(why, &cause->culprit));
    cell_duration(table, cause->culprit.excess_ns);
    cell_text(table, manner_of(&cause->culprit));
    cell_text(table, cause->behind.track ? culprit_name(why, &cause->behind) : NULL);
    cell_text(table, thread_of(why, &cause->behind));
    cell_text(table, lock_of(why, &cause->culprit));
    array_free(&names);
}

static void write_csv(struct report *report, const struct why *why)
{
    static const char *const keys[] = {"frame",  "duration_ns",   "typical_ns", "kind",      "name",
                                       "path",   "zone",          "thread",     "excess_ns", "how",
                                       "behind", "behind_thread", "lock"};
    struct table table = table_begin(report, NULL);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        table_column(&table, keys[i], NULL);
    for (size_t i = 0; i < why->has_hang + report_row_limit(report, why->spikes.count, 0); i++) {
        const struct spike *spike = i < why->has_hang ? &why->hang : &why->spikes.items[i - why->has_hang];
        array_each (cause, &spike->causes)
            add_csv_row(&table, why, spike, cause);
        if (!spike->causes.count)
            add_csv_row(&table, why, spike, &(struct cause){0});
    }
    table_end(&table);
}

static int write_why(struct report *report)
{
    struct why why;
    int rc = why_compute(&why, &report->selection);
    if (rc < 0)
        return rc;
    report->covers = COVERS_FRAMES;
    (report_is(report, FORMAT_JSON)  ? write_json
     : report_is(report, FORMAT_CSV) ? write_csv
                                     : why_write_text)(report, &why);
    if (!report_is(report, FORMAT_TEXT))
        report_other_loops(report, "why");
    why_free(&why);
    return 0;
}

const struct report_kind why_report = {"why", "find the spikes and name their causes",
                                       OPTIONS_SHARED | OPTIONS_WHY | OPTIONS_LIMIT, true, write_why};
