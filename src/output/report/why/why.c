#include "analysis/query/tracks.h"
#include "analysis/query/wait_objects.h"
#include "analysis/query/wall_time.h"
#include "output/report/hangs.h"
#include "output/report/loops.h"
#include "output/report/requests.h"
#include "output/report/table.h"
#include "output/report/why/names.h"
#include "output/report/why/text.h"
#include "output/report/why/vocabulary.h"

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

/* NULL where the object has no name. */
static const char *object_name_of(const struct why *why, const struct culprit *culprit)
{
    const struct capture *capture = why->paths.zones.capture;
    uint32_t name = wait_object_of(capture, culprit->object.label).name;
    return name ? capture_text(capture, name) : NULL;
}

static const char *lock_of(const struct why *why, const struct culprit *culprit)
{
    return culprit->kind == CAUSE_LOCK ? object_name_of(why, culprit) : NULL;
}

static void json_object_of(struct json *json, const struct why *why, const struct culprit *culprit)
{
    const struct capture *capture = why->paths.zones.capture;
    struct wait_object object = wait_object_of(capture, culprit->object.label);
    if (!culprit->object.type) {
        json_null(json, "object");
        return;
    }
    json_open_object(json, "object");
    json_string(json, "type", object_type_name(culprit->object.type));
    json_string(json, "name", object_name_of(why, culprit));
    if (object.peer_pid) {
        json_string(json, "peer", capture_text(capture, object.peer));
        json_integer(json, "pid", object.peer_pid);
    }
    json_close_object(json);
}

static void json_culprit(struct json *json, const struct why *why, const struct culprit *culprit,
                         const struct activity_words *activity)
{
    const struct capture *capture = why->paths.zones.capture;
    const struct track *track = culprit->track ? &capture->tracks.items[culprit->track].is : NULL;
    name_array names = {0};
    culprit_path(why, culprit, &names);
    json_string(json, "kind", cause_kind_names[culprit->kind]);
    json_string(json, "name", culprit_name(why, culprit));
    json_names(json, "path", &names);
    json_string(json, "zone", zone_of(why, culprit));
    json_string(json, "thread", thread_of(why, culprit));
    json_number_or_null(json, "pid", track ? track->pid : 0, track && track->pid != NO_NUMBER);
    json_number_or_null(json, "tid", track ? track->tid : 0, track && track->tid != NO_NUMBER);
    json_integer(json, "excess_ns", culprit->excess_ns);
    json_string(json, "how", manner_of(culprit));
    json_string(json, "activity", activity ? activity->key : NULL);
    json_object_of(json, why, culprit);
    if (culprit->object.waits)
        json_integer(json, "waits", culprit->object.waits);
    if (culprit->zone.manner) {
        json_integer(json, "count", (int64_t)culprit->zone.count);
        json_real(json, "typical_count", culprit->zone.typical_count);
    }
    if (lock_of(why, culprit))
        json_string(json, "lock", lock_of(why, culprit));
    if (culprit->allocations.count)
        json_allocations(json, capture, &culprit->allocations);
    if (culprit->function.path) {
        paths_names(&why->paths.functions, culprit->leaf, &names);
        json_names(json, "stack", &names);
    }
    array_free(&names);
}

static void json_chain(struct json *json, const struct why *why, const struct cause *cause)
{
    name_array names = {0};
    for (size_t position = 0; position < cause->link_count; position++) {
        const struct link *link = cause_link(why, cause, position);
        json_open_object(json, "behind");
        json_culprit(json, why, &link->culprit, activity_of(&link->culprit));
        json_bool(json, "inferred", link->is_inferred);
        if (link->closes_cycle)
            json_bool(json, "deadlock", true);
        paths_names(&why->paths.functions, link->release_path, &names);
        if (names.count)
            json_names(json, "released_in", &names);
    }
    for (size_t position = 0; position < cause->link_count; position++)
        json_close_object(json);
    array_free(&names);
}

static void json_words(struct json *json, const struct why *why, const struct cause *cause)
{
    char *title = cause_title(why, cause);
    json_string(json, "title", title);
    json_string(json, "remedy", remedy_for(why, cause));
    free(title);
}

static void json_causes(struct json *json, const struct why *why, const struct spike *spike)
{
    json_open_array(json, "causes");
    array_each (cause, &spike->causes) {
        json_open_object(json, NULL);
        json_culprit(json, why, &cause->culprit, activity_of_cause(why, cause));
        json_words(json, why, cause);
        if (cause->shortage)
            json_string(json, "shortage", object_type_name(cause->shortage));
        if (cause->is_gpu_as_usual || (cause->link_count && cause_link(why, cause, 0)->kind == LINK_GPU))
            json_string(json, "bound", cause->is_gpu_as_usual ? "display" : "gpu");
        if (cause->is_wait_of_request)
            json_bool(json, "between_turns", true);
        json_chain(json, why, cause);
        json_close_object(json);
    }
    json_close_array(json);
}

static void json_spike(struct report *report, const char *key, const struct why *why,
                       const struct spike *spike)
{
    struct json *json = report->json;
    struct wall_time wall = wall_time_at(report->capture, spike_start_ns(&report->selection, spike));
    json_open_object(json, key);
    json_integer(json, "frame", (int64_t)spike->frame);
    json_string(json, "time", *wall.full ? wall.full : NULL);
    json_integer(json, "duration_ns", spike->duration_ns);
    json_integer(json, "typical_ns", spike->typical_ns);
    json_integer(json, "threshold_ns", spike->threshold_ns);
    json_integer(json, "pacing_ns", spike->pacing_ns);
    json_bool(json, "in_pattern", spike->is_in_pattern);
    json_bool(json, "lacks_events", spike->lacks_events);
    json_bool(json, "lacks_detail", spike->lacks_detail);
    json_integer(json, "explained_ns", spike->seen.duration_ns);
    if (spike == &why->hang) {
        json_integer(json, "start_ns", why->hang_is.frame.start_ns);
        json_bool(json, "stuck", why->hang_is.is_stuck);
    }
    if (report->selection.frames.rule.deadline_ns && !spike->lacks_detail) {
        struct turn_parts parts = turn_parts_of(report->capture, &spike->seen);
        json_integer(json, "timer_ns", parts.timer_ns);
        json_integer(json, "run_queue_ns", parts.queue_ns);
        json_integer(json, "work_ns", parts.work_ns);
    }
    json_causes(json, why, spike);
    json_close_object(json);
}

static void json_rhythm(struct json *json, const struct spike_group *group)
{
    const struct rhythm *rhythm = &group->rhythm;
    json_open_object(json, "rhythm");
    json_number_or_null(json, "period_ns", rhythm->period_ns, rhythm->period_ns);
    json_number_or_null(json, "period_frames", (int64_t)rhythm->period_frames, rhythm->period_frames);
    json_number_or_null(json, "burst_frames", (int64_t)rhythm->burst_frames, rhythm->bursts);
    json_number_or_null(json, "missed_refreshes", (int64_t)group->missed_beats, group_keeps_beat(group));
    json_close_object(json);
}

static void json_group(struct json *json, const struct why *why, const struct spike_group *group)
{
    json_open_object(json, NULL);
    json_string(json, "kind", cause_kind_names[group->cause->culprit.kind]);
    json_string(json, "name", culprit_name(why, &group->cause->culprit));
    json_words(json, why, group->cause);
    json_open_array(json, "frames");
    array_each (frame, &group->frames)
        json_integer(json, NULL, (int64_t)*frame);
    json_close_array(json);
    json_integer(json, "excess_ns", group->excess_ns);
    if (group->unseen_ns)
        json_integer(json, "unexplained_ns", group->unseen_ns);
    json_rhythm(json, group);
    json_bool(json, "start_up", group->is_start_up);
    json_close_object(json);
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
        json_spike(report, NULL, why, &why->spikes.items[i]);
    json_close_array(json);
    if (why->has_hang)
        json_spike(report, "hang", why, &why->hang);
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
                        const char *time, const struct cause *cause)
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
    const struct culprit *behind = cause->link_count ? &cause_link(why, cause, 0)->culprit : NULL;
    const struct activity_words *activity = activity_of_cause(why, cause);
    cell_text(table, behind ? culprit_name(why, behind) : NULL);
    cell_text(table, behind ? thread_of(why, behind) : NULL);
    cell_text(table, lock_of(why, &cause->culprit));
    cell_text(table, time);
    cell_text(table, activity ? activity->key : NULL);
    cell_text(table, object_type_name(cause->culprit.object.type));
    cell_text(table, object_name_of(why, &cause->culprit));
    array_free(&names);
}

static void write_csv(struct report *report, const struct why *why)
{
    static const char *const keys[] = {"frame",       "duration_ns",   "typical_ns", "kind",      "name",
                                       "path",        "zone",          "thread",     "excess_ns", "how",
                                       "behind",      "behind_thread", "lock",       "time",      "activity",
                                       "object_type", "object"};
    struct table table = table_begin(report, NULL);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        table_column(&table, keys[i], NULL);
    for (size_t i = 0; i < why->has_hang + report_row_limit(report, why->spikes.count, 0); i++) {
        const struct spike *spike = i < why->has_hang ? &why->hang : &why->spikes.items[i - why->has_hang];
        struct wall_time wall = wall_time_at(report->capture, spike_start_ns(&report->selection, spike));
        array_each (cause, &spike->causes)
            add_csv_row(&table, why, spike, wall.full, cause);
        if (!spike->causes.count)
            add_csv_row(&table, why, spike, wall.full, &(struct cause){0});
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
    if (report_is(report, FORMAT_JSON))
        json_string(report_json(report), "source", report->selection.frames.origin);
    report_loops_json(report);
    report_requests(report);
    why_free(&why);
    return 0;
}

const struct report_kind why_report = {"why", "find the spikes and name their causes",
                                       OPTIONS_SHARED | OPTIONS_WHY | OPTIONS_LIMIT, true, write_why};
