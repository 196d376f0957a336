/* Makes, updates and describes statistics. */
#include "api/kit/stats.h"

#include "base/error.h"
#include "base/text.h"

const struct judder_column *judder_column_at(const char *category, size_t position)
{
    for (enum column_id id = 0; id < COLUMN_IDS; id++)
        if ((!category || !strcmp(category, column_catalog[id].category)) && !position--)
            return &column_catalog[id];
    return NULL;
}

const struct judder_column *judder_column_find(const char *name)
{
    enum column_id id = column_find(name);
    if (id != COLUMN_OTHER)
        return &column_catalog[id];
    error_set("there is no column '%s'; there are", name);
    columns_list_in_error();
    return NULL;
}

static struct judder_stats *stats_new(const struct judder_query *query)
{
    struct judder_stats *stats = memory_zeroed(1, sizeof *stats);
    stats->table = &stats->own;
    stats->query = query_join(query, NULL);
    return stats;
}

static int hand_over(struct judder_stats **out, struct judder_stats *stats, int rc)
{
    if (rc < 0)
        judder_stats_free(stats);
    else
        *out = stats;
    return rc;
}

int judder_stats_compute(struct judder_stats **out, struct judder_capture *capture,
                         const struct judder_query *query)
{
    struct judder_stats *stats = stats_new(query);
    stats->capture = capture->capture;
    int rc =
        measure_start(&stats->measure, stats->capture, &stats->query->query, (struct measure_options){0});
    if (rc >= 0)
        stats->table = measure_stats(stats->measure);
    rc = rc < 0 ? rc : judder_stats_update(stats);
    return hand_over(out, stats, rc < 0 ? rc : measure_check_names(stats->measure));
}

int judder_stats_diff(struct judder_stats **out, struct judder_capture *old_capture,
                      struct judder_capture *new_capture, const struct judder_query *query)
{
    struct judder_stats *stats = stats_new(query);
    stats->diff = memory_zeroed(1, sizeof *stats->diff);
    stats->table = &stats->diff->stats;
    return hand_over(
        out, stats,
        diff_start(stats->diff, old_capture->capture, new_capture->capture, &stats->query->query));
}

int judder_stats_update(struct judder_stats *stats)
{
    if (!stats->measure)
        return stats->diff ? diff_update(stats->diff) : 0;
    struct selection selection;
    int rc = selection_make(&selection, stats->capture, &stats->query->query, false);
    rc = rc < 0 ? rc : measure_update(stats->measure, &selection);
    selection_free(&selection);
    return rc;
}

/* Unless the query needed them, frames are only found when somebody asks. */
static struct frame_range frames_of(struct judder_stats *stats)
{
    struct selection selection;
    if (stats->table->frames.count || !stats->measure ||
        selection_make(&selection, stats->capture, &stats->query->query, true) < 0)
        return stats->table->frames;
    struct frame_range frames = frame_range_of(&selection);
    selection_free(&selection);
    return frames;
}

struct judder_stats *judder_stats_copy(struct judder_stats *stats)
{
    struct judder_stats *copy = stats_new(stats->query);
    stats_copy(copy->table, stats->table);
    copy->table->frames = frames_of(stats);
    return copy;
}

void judder_stats_free(struct judder_stats *stats)
{
    if (!stats)
        return;
    if (stats->diff)
        diff_free(stats->diff);
    free(stats->diff);
    measure_free(stats->measure);
    stats_free(&stats->own);
    judder_query_free(stats->query);
    array_free(&stats->ids);
    free(stats->key);
    free(stats);
}

const char *judder_stats_title(const struct judder_stats *stats)
{
    return stats->table->title;
}

const char *judder_stats_series(const struct judder_stats *stats)
{
    return stats->table->series;
}

int judder_stats_is_partial(const struct judder_stats *stats)
{
    return stats->table->is_partial;
}

int judder_stats_is_diff(const struct judder_stats *stats, const char **old_title, const char **new_title)
{
    if (stats->table->is_diff && old_title)
        *old_title = stats->table->sides[SIDE_OLD].title;
    if (stats->table->is_diff && new_title)
        *new_title = stats->table->sides[SIDE_NEW].title;
    return stats->table->is_diff;
}

size_t judder_stats_frames(struct judder_stats *stats, size_t *first, size_t *last)
{
    struct frame_range frames = frames_of(stats);
    if (first)
        *first = frames.count ? frames.first : SIZE_MAX;
    if (last)
        *last = frames.count ? frames.last : SIZE_MAX;
    return frames.count;
}

const struct judder_column *judder_stats_column(const struct judder_stats *stats, int column)
{
    return (size_t)column < stats->table->columns.count ? stats->table->columns.items[column].is : NULL;
}

int judder_stats_find_column(const struct judder_stats *stats, const char *name)
{
    return stats_find_column(stats->table, name);
}

struct judder_stats *judder_stats_new(const char *title)
{
    struct judder_stats *stats = stats_new(NULL);
    char *text = text_from_bytes(title ? title : "", title ? strlen(title) : 0);
    stats_start(stats->table, text, "", "");
    free(text);
    stats->table->view = VIEW_TREE;
    stats->table->is_own = true;
    return stats;
}
