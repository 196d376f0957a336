#include "output/report/stops.h"

#include "analysis/query/gaps.h"
#include "base/units.h"

static void write_json(struct json *json, const interval_array *stops)
{
    json_open_array(json, "stops");
    array_each (stop, stops) {
        json_open_object(json, NULL);
        json_integer(json, "start_ns", stop->start_ns);
        json_integer(json, "duration_ns", stop->end_ns - stop->start_ns);
        json_close_object(json);
    }
    json_close_array(json);
}

static void tell(struct report *report, const interval_array *stops)
{
    int64_t total_ns = 0;
    array_each (stop, stops)
        total_ns += stop->end_ns - stop->start_ns;
    char *when = stops->count > 1 ? string_format("%s times, first", spell_count(stops->count).text)
                                  : string_copy("once,");
    report_warn(report, "the program was stopped %s at %s, for %s%s; frames that this spoils are left out",
                when, spell_duration(stops->items[0].start_ns).text, spell_duration(total_ns).text,
                stops->count > 1 ? " in all" : "");
    free(when);
}

void report_stops(struct report *report)
{
    const struct query *query = report->query;
    interval_array all = {0}, stops = {0};
    gaps_add_stopped(report->selection.capture, report->selection.chosen, &all);
    intervals_merge(&all);
    struct interval time = {MAX(query->skip_ns, query->start_ns), query->end_ns ? query->end_ns : INT64_MAX};
    intervals_intersect(&all, &(interval_array){&time, 1, 0}, &stops);
    if (stops.count && report->json)
        write_json(report->json, &stops);
    if (stops.count)
        tell(report, &stops);
    array_free(&all);
    array_free(&stops);
}
