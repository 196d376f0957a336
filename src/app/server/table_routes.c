/* Statistics, diffs and their flame graphs. A worker keeps each table, and only adds the new data to it. */
#include "analysis/stats/diff.h"
#include "app/server/query_workers.h"
#include "base/error.h"
#include "output/report/stats.h"
#include "output/view_model/flame.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>

/* These leave the table as it is. */
#define SHOWING "format limit sort reverse unit since width root diff"

struct kept_table {
    struct query query;
    struct measure *measure;
    struct diff diff;
    bool is_diff;
    uint32_t serial;
    uint64_t data_version;
};

struct tabling {
    struct report report;
    struct request *request;
    struct query_worker *worker;
};

static void free_table(void *kept)
{
    struct kept_table *table = kept;
    measure_free(table->measure);
    diff_free(&table->diff);
    query_free(&table->query);
    free(table);
}

static struct stats *stats_of(struct kept_table *table)
{
    return table->is_diff ? &table->diff.stats : measure_stats(table->measure);
}

static bool is_flame(const struct request *request)
{
    return !strcmp(request->route->name, "flame");
}

static bool wants_diff(const struct request *request)
{
    return !strcmp(request->route->name, "diff") || request_value(request, "diff");
}

static int start_table(struct tabling *tabling)
{
    static _Atomic uint32_t serials;
    struct query_worker *worker = tabling->worker;
    struct kept_table *table = memory_zeroed(1, sizeof *table);
    query_worker_keep(worker, table, free_table);
    worker->can_follow = true;
    /* The table takes over the query, of which the request goes on to use a shallow copy. */
    table->query = tabling->request->query;
    tabling->request->is_query_borrowed = true;
    table->serial = ++serials;
    table->is_diff = wants_diff(tabling->request);
    if (table->is_diff)
        return diff_start(&table->diff, worker->old_capture, worker->capture, &table->query);
    int rc = measure_start(&table->measure, worker->capture, &table->query, (struct measure_options){0});
    rc = rc < 0 ? rc : measure_update(table->measure, &tabling->report.selection);
    return rc < 0 ? rc : measure_check_names(table->measure);
}

static int update_table(struct tabling *tabling)
{
    struct kept_table *table = tabling->worker->kept;
    const char *sort = tabling->request->query.sort;
    int rc = 0;
    if (!table || !table->data_version ||
        (sort && strcmp(sort, "name") != 0 && stats_column(stats_of(table), sort) < 0))
        rc = start_table(tabling);
    else if (table->data_version != tabling->worker->data_version)
        rc = table->is_diff ? diff_update(&table->diff)
                            : measure_update(table->measure, &tabling->report.selection);
    table = tabling->worker->kept;
    table->data_version = rc < 0 ? 0 : tabling->worker->data_version;
    return rc;
}

/* A cursor is a table's serial and its version. */
static int write_rows(struct tabling *tabling, struct kept_table *table)
{
    struct report *report = &tabling->report;
    struct stats *stats = stats_of(table);
    bool as_tree = stats_has_paths(stats) && stats->view != VIEW_STACKS;
    u32_array order = {0}, levels = {0}, changed = {0};
    uint64_t since = 0;
    int rc = request_number(tabling->request, "since", 0, UINT64_MAX, &since);
    if (rc < 0 || (rc = stats_order(stats, report->query, ROWS_MAIN, as_tree, &order)) < 0)
        return rc;
    size_t row_count = order.count;
    if (as_tree)
        stats_order_as_tree(stats, &order, report->query->limit, &levels);
    order.count = MIN(order.count, report->query->limit);
    bool is_reset = since >> 32 != table->serial;
    array_each (id, &order)
        if (is_reset || stats->rows.items[*id].version > (uint32_t)since)
            array_push(&changed, *id);
    if ((rc = stats_write(report, stats, &changed)) >= 0) {
        char *cursor = string_format("%" PRIu64, map_key(table->serial, stats->version++));
        json_open_array(report->json, "order");
        array_each (id, &order)
            json_integer(report->json, NULL, *id);
        json_close_array(report->json);
        json_integer(report->json, "row_count", (int64_t)row_count);
        json_string(report->json, "cursor", cursor);
        json_bool(report->json, "reset", is_reset);
        free(cursor);
    }
    array_free(&order);
    array_free(&levels);
    array_free(&changed);
    return rc;
}

static int write_table(struct report *report)
{
    struct tabling *tabling = (struct tabling *)report;
    uint64_t root = 0;
    int rc = request_number(tabling->request, "root", 0, UINT64_MAX, &root);
    if (rc < 0 || (rc = update_table(tabling)) < 0)
        return rc;
    struct kept_table *table = tabling->worker->kept;
    report->covers = stats_of(table)->covers;
    if (is_flame(tabling->request))
        flame_write(stats_of(table), root, tabling->request->width, report_json(report));
    else if (report_is(report, FORMAT_JSON))
        rc = write_rows(tabling, table);
    else
        rc = stats_write(report, stats_of(table), NULL);
    return rc;
}

static int table_on_worker(struct request *request, struct query_worker *worker)
{
    struct tabling tabling = {
        {worker->capture, worker->old_capture, &request->query, .results = request->reply}, request, worker};
    return report_write(&(struct report_kind){.write = write_table}, &tabling.report);
}

static int answer_table(struct request *request)
{
    struct query *query = &request->query;
    if (is_flame(request) && query->format != FORMAT_JSON)
        return fail(-EINVAL, "a flame graph comes only as JSON");
    if (is_flame(request)) {
        query->view = query->view == VIEW_BOTTOM_UP || query->view == VIEW_OBJECTS ? query->view : VIEW_TREE;
    } else if (query->format == FORMAT_JSON) {
        query_set(query, "columns", "+id,parent");
    }
    char *prefix = string_format("%s %d", view_names[query->view], wants_diff(request));
    char *key =
        request_key(request, prefix, query->view == VIEW_CALLERS ? SHOWING " view" : SHOWING " view name");
    free(prefix);
    return query_workers_answer(request, key, table_on_worker);
}

#define OF_TABLES (OPTIONS_SHARED | OPTIONS_FILTER | OPTIONS_STATS | OPTIONS_LIMIT)

const struct route table_routes[] = {
    {"GET", "stats", answer_table, OF_TABLES, "", "since"},
    {"GET", "diff", answer_table, OF_TABLES | OPTIONS_DIFF, "", "since"},
    {"GET", "flame", answer_table, OF_TABLES | OPTIONS_DIFF, "", "width root diff"},
    {0},
};
