#include "analysis/query_stats.h"

#include "base/error.h"
#include "base/units.h"
#include "capture/model.h"

#include <errno.h>

const char *const view_names[] = {"flat", "tree", "bottom-up", "callers", "lines", "stacks", "objects", NULL};
const char *const grouping_names[] = {"",     "thread", "zone",   "category", "frame",
                                      "type", "lock",   "holder", NULL};
const char *const unit_names[] = {"auto", "percent", "ns", "us", "ms", "s", NULL};

int query_set_series(struct query *query, const char *value)
{
    return set_text(&query->series, value);
}

int query_set_label(struct query *query, const char *value)
{
    return set_text(&query->label, value);
}

int query_set_lock(struct query *query, const char *value)
{
    query->label_is_lock = true;
    return query_set_label(query, value);
}

int query_set_view(struct query *query, const char *value)
{
    int choice = (int)query->view;
    int rc = parse_choice(value, view_names, &choice);
    query->view = (enum stats_view)choice;
    return rc;
}

int query_set_by(struct query *query, const char *value)
{
    int choice = (int)query->by - BY_THREAD;
    int rc = parse_choice(value, grouping_names + BY_THREAD, &choice);
    query->by = (enum stats_grouping)(choice + BY_THREAD);
    return rc;
}

int query_set_depth(struct query *query, const char *value)
{
    return parse_whole_number(value, 1, DEPTH_LIMIT, &query->depth);
}

int query_set_hide(struct query *query, const char *value)
{
    array_push(&query->hidden, string_copy(value));
    return 0;
}

int query_set_fold_system(struct query *query, const char *value)
{
    (void)value;
    query->folds_system = true;
    return 0;
}

int query_set_name(struct query *query, const char *value)
{
    array_push(&query->names, string_copy(value));
    return 0;
}

int query_set_columns(struct query *query, const char *value)
{
    const char *at = value + strspn(value, "+, ");
    if (!*at)
        return fail(-EINVAL, "name some, as in count,p99 or +p99; `judder columns` lists them");
    query->keeps_default_columns = *value == '+' && (query->keeps_default_columns || !query->columns.count);
    if (*value != '+')
        strings_free(&query->columns);
    for (size_t length; (length = strcspn(at, ",")); at += length + strspn(at + length, "+, ")) {
        size_t kept = length;
        while (at[kept - 1] == ' ')
            kept--;
        array_push(&query->columns, string_format("%.*s", (int)kept, at));
    }
    return 0;
}

int query_set_sort(struct query *query, const char *value)
{
    return set_text(&query->sort, value);
}

int query_set_reverse(struct query *query, const char *value)
{
    (void)value;
    query->is_reversed = true;
    return 0;
}

int query_set_unit(struct query *query, const char *value)
{
    int choice = (int)query->unit;
    int rc = parse_choice(strcmp(value, "%") ? value : "percent", unit_names, &choice);
    query->unit = (enum value_unit)choice;
    return rc;
}

int query_set_compare(struct query *query, const char *value)
{
    return set_text(&query->compare, value);
}
