/* The commands' reports and the plots, which are worked out by a worker. */
#include "analysis/query/coverage.h"
#include "analysis/why/why.h"
#include "app/server/query_workers.h"
#include "base/error.h"
#include "base/units.h"
#include "output/report/report.h"
#include "output/view_model/plot.h"

#include <errno.h>

struct kept_reply {
    char *bytes;
    size_t length;
    uint64_t data_version;
};

static void free_reply(void *kept)
{
    free(((struct kept_reply *)kept)->bytes);
    free(kept);
}

/* JSON is bounded by its limit, so it is kept until the data changes. */
static int answer_once(struct request *request, struct query_worker *worker,
                       int (*write)(struct request *request, struct query_worker *worker, FILE *to))
{
    if (request->query.format != FORMAT_JSON)
        return write(request, worker, request->reply);
    struct kept_reply *kept = worker->kept;
    if (!kept || kept->data_version != worker->data_version) {
        query_worker_keep(worker, kept = memory_zeroed(1, sizeof *kept), free_reply);
        FILE *to = memory_stream(&kept->bytes, &kept->length);
        int rc = write(request, worker, to);
        fclose(to);
        if (rc < 0)
            return rc;
        kept->data_version = worker->data_version;
    }
    fwrite(kept->bytes, 1, kept->length, request->reply);
    return 0;
}

static int write_why_with_places(struct report *report)
{
    struct why why;
    int rc = why_report.write(report);
    if (rc < 0 || !report->json || !report->query->has_frame ||
        (rc = why_compute(&why, &report->selection)) < 0)
        return rc;
    json_open_array(report->json, "places");
    array_each (spike, &why.spikes)
        array_each (cause, &spike->causes) {
            const struct frame *frame = &spike->seen;
            int64_t end_ns = cause->culprit.end_ns ? cause->culprit.end_ns : frame_end_ns(frame);
            json_open_object(report->json, NULL);
            json_integer(report->json, "track", cause->culprit.track);
            json_integer(report->json, "time_ns", MAX(MIN(end_ns, frame_end_ns(frame)) - 1, frame->start_ns));
            json_close_object(report->json);
        }
    json_close_array(report->json);
    why_free(&why);
    return 0;
}

/* Up to one more than `limit`. */
static uint64_t count_entries_since(struct query_worker *worker, struct query query, int64_t start_ns)
{
    char *text;
    size_t length;
    uint64_t lines = 0;
    FILE *to = memory_stream(&text, &length);
    query.format = FORMAT_CSV;
    query.start_ns = start_ns;
    query.limit++;
    report_run(&log_report, worker->capture, &query, to, NULL);
    fclose(to);
    for (size_t at = 0; at < length; at++)
        lines += text[at] == '\n';
    free(text);
    return lines - (lines > 0);
}

/* Moves the start to where no more than `limit` entries are left: back from the end in growing steps until
 * there are more, and then by bisection. */
static void keep_to_last_entries(struct query_worker *worker, struct query *query)
{
    int64_t too_early_ns = query->start_ns,
            start_ns = query->end_ns ? MIN(query->end_ns, worker->capture->duration_ns + 1)
                                     : worker->capture->duration_ns + 1;
    if (count_entries_since(worker, *query, query->start_ns) <= query->limit)
        return;
    for (int64_t step_ns = MILLISECOND_NS; too_early_ns + 1 < start_ns;) {
        step_ns = MIN(4 * step_ns, MIN((start_ns - too_early_ns) / 2, TIME_LIMIT_NS / 4));
        uint64_t count = count_entries_since(worker, *query, start_ns - step_ns);
        *(count > query->limit ? &too_early_ns : &start_ns) = start_ns - step_ns;
        if (count == query->limit)
            break;
    }
    query->start_ns = MAX(start_ns, query->start_ns);
}

static int write_report(struct request *request, struct query_worker *worker, FILE *to)
{
    const struct report_kind *known;
    int rc = report_find(request->route->name, &known);
    if (rc < 0)
        return rc;
    if (request_value(request, "last") && request->query.limit)
        keep_to_last_entries(worker, &request->query);
    struct report_kind kind = *known;
    kind.write = known == &why_report ? write_why_with_places : kind.write;
    return report_run(&kind, worker->capture, &request->query, to, NULL);
}

static int report_on_worker(struct request *request, struct query_worker *worker)
{
    return answer_once(request, worker, write_report);
}

static int answer_report(struct request *request)
{
    return query_workers_answer(request, request_key(request, request->route->name, ""), report_on_worker);
}

enum plot_kind {
    PLOT_VALUES,
    PLOT_HEAP,
    PLOT_ZONE,
    PLOT_DURATIONS,
};

static int kind_of_plot(const struct request *request)
{
    const char *of = request_value(request, "of");
    int kind = 0;
    if (parse_choice(of ? of : "", (const char *const[]){"values", "heap", "zone", "durations", NULL},
                     &kind) < 0)
        return fail(-EINVAL, "of: %s", error_message());
    return kind == PLOT_ZONE && !request->query.names.count ? fail(-EINVAL, "name a zone") : kind;
}

static int write_plot(struct request *request, struct query_worker *worker, FILE *to)
{
    int kind = kind_of_plot(request);
    if (kind < 0)
        return kind;
    struct selection sides[2] = {0};
    struct lines lines = {.width = request->width};
    size_t side_count = kind == PLOT_DURATIONS && worker->old_capture != worker->capture ? 2 : 1;
    int rc = 0;
    for (size_t side = 0; rc >= 0 && side < side_count; side++)
        rc = selection_make(&sides[side], side ? worker->old_capture : worker->capture, &request->query,
                            kind >= PLOT_ZONE);
    if (rc >= 0 && kind == PLOT_HEAP)
        rc = plot_heap(&lines, sides);
    if (rc >= 0 && kind == PLOT_VALUES)
        plot_values(&lines, sides);
    if (rc >= 0 && kind == PLOT_ZONE) {
        selection_keep_to_detail(sides);
        plot_zone(&lines, sides, worker->kept);
    }
    if (rc >= 0 && kind == PLOT_DURATIONS)
        plot_durations(&lines, sides, side_count);
    if (rc >= 0) {
        struct json *json = json_begin(to);
        json_string(json, "unit",
                    kind == PLOT_HEAP        ? "bytes"
                    : kind == PLOT_ZONE      ? "ns"
                    : kind == PLOT_DURATIONS ? "count"
                                             : "");
        lines_write(&lines, json, "lines", false);
        json_finish(json);
    }
    lines_free(&lines);
    for (size_t side = 0; side < side_count; side++)
        selection_free(&sides[side]);
    return rc;
}

static void free_zone_times(void *kept)
{
    zone_times_free(kept);
    free(kept);
}

static int plot_on_worker(struct request *request, struct query_worker *worker)
{
    if (kind_of_plot(request) != PLOT_ZONE)
        return answer_once(request, worker, write_plot);
    if (!worker->kept)
        query_worker_keep(worker, memory_zeroed(1, sizeof(struct zone_times)), free_zone_times);
    worker->can_follow = true;
    return write_plot(request, worker, request->reply);
}

static int answer_plot(struct request *request)
{
    const char *ignored = kind_of_plot(request) == PLOT_ZONE ? "frames time width" : "";
    return query_workers_answer(request, request_key(request, "plot", ignored), plot_on_worker);
}

#define OF_ANY_REPORT (OPTIONS_SHARED | OPTIONS_LIMIT)

const struct route report_routes[] = {
    {"GET", "info", answer_report, .option_groups = OF_ANY_REPORT},
    {"GET", "frames", answer_report, .option_groups = OF_ANY_REPORT},
    {"GET", "why", answer_report, .option_groups = OF_ANY_REPORT | OPTIONS_WHY},
    {"GET", "heap", answer_report, .option_groups = OF_ANY_REPORT | OPTIONS_HEAP},
    {"GET", "log", answer_report, OF_ANY_REPORT | OPTIONS_FILTER | OPTIONS_LOG, "", "last"},
    {"GET", "plot", answer_plot, 0, "name time frames thread type", "of width"},
    {0},
};
