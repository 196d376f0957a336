/* Uses statistics through the kit, and prints what tests/analysis/test_stats.py expects. */
#include <judder-kit.h>

#include <stdlib.h>
#include <string.h>

#define MUST(call) \
    ((call) >= 0 ? (void)0 : (fprintf(stderr, "%s: %s\n", #call, judder_last_error()), exit(1)))

static struct judder_query *query;

static struct judder_query *with(const char *option, const char *value, const char *other,
                                 const char *other_value)
{
    judder_query_free(query);
    query = judder_query_new();
    MUST(judder_query_set(query, option, value));
    MUST(other ? judder_query_set(query, other, other_value) : 0);
    return query;
}

static void print_changes(struct judder_stats *stats, uint64_t *cursor)
{
    const uint32_t *ids;
    size_t count = judder_stats_changed(stats, cursor, &ids);
    for (size_t i = 0; i < count; i++) {
        struct judder_row row = {.size = sizeof row};
        MUST(judder_stats_row(stats, ids[i], &row));
        printf("%u|%s|%s|%u|%u|%u|%d|%lld\n", ids[i], row.kind, row.key, row.parent, row.group, row.overall,
               row.is_active,
               (long long)judder_stats_integer(stats, ids[i], judder_stats_find_column(stats, "total")));
    }
    puts("--");
    fflush(stdout);
}

/* Looks again whenever a line arrives. */
static void follow(struct judder_capture *capture)
{
    struct judder_stats *stats;
    uint64_t cursor = 0;
    MUST(judder_stats_compute(&stats, capture, with("view", "tree", "by", "thread")));
    for (print_changes(stats, &cursor); getchar() == '\n'; print_changes(stats, &cursor)) {
        MUST(judder_capture_update(capture));
        MUST(judder_stats_update(stats));
    }
    judder_stats_free(stats);
}

static void look_up(struct judder_capture *capture)
{
    struct judder_stats *stats, *diff;
    MUST(judder_stats_compute(&stats, capture, with("view", "tree", "frames", "1-2")));
    struct judder_stats *copy = judder_stats_copy(stats);
    judder_stats_free(stats);
    uint32_t id;
    size_t first, last, frames = judder_stats_frames(copy, &first, &last);
    int total = judder_stats_find_column(copy, "total");
    MUST(judder_stats_find_row(copy, "update/ai", &id));
    printf("%zu %zu-%zu %g %g %g\n", frames, first, last, judder_stats_value(copy, id, total),
           judder_stats_percent(copy, id, total), judder_stats_maximum(copy, total));
    char text[64], cut[6];
    ptrdiff_t length =
        judder_stats_print(copy, with("format", "csv", "columns", "count"), &id, 1, text, sizeof text);
    judder_stats_print(copy, query, &id, 1, cut, sizeof cut);
    printf("%s%d %s\n", text, length == (ptrdiff_t)strlen(text), cut);
    if (judder_stats_find_row(copy, "update/nope", &id) < 0 && judder_stats_set(copy, 1, 0, 1) < 0)
        puts(judder_last_error());
    judder_stats_free(copy);

    const char *old_title = "";
    MUST(judder_stats_diff(&diff, capture, capture, with("old-frames", "0-1", "new-frames", "2-3")));
    MUST(judder_stats_update(diff));
    MUST(judder_stats_find_row(diff, "ai", &id));
    int is_diff = judder_stats_is_diff(diff, &old_title, NULL);
    printf("%d %s %g\n", is_diff, old_title,
           judder_stats_value(diff, id, judder_stats_find_column(diff, "self")));
    judder_stats_free(diff);
    printf("%s %s %d\n", judder_column_at("memory", 1)->name, judder_column_find("frame_p99")->category,
           !judder_column_at("memory", 3));
}

static void supply(void)
{
    struct judder_stats *stats = judder_stats_new("Assets");
    int size = judder_stats_add_column(
        stats, &(struct judder_column){sizeof(struct judder_column), "size", "bytes", "disk", "as stored"});
    int cost = judder_stats_add_column(
        stats, &(struct judder_column){sizeof(struct judder_column), .name = "=cost"});
    const char *paths[][2] = {{"maps", "e1m1"}, {"maps", "e1m2"}, {"sound", "@boom"}};
    uint32_t id = 0;
    for (int i = 0; i < 3; i++) {
        MUST(judder_stats_add_row(stats, paths[i], 2, &id));
        MUST(judder_stats_set(stats, id, size, 1000 << i));
    }
    MUST(judder_stats_set(stats, id, cost, 0.25));
    MUST(judder_stats_set_frames(stats, 5, 9));
    MUST(judder_stats_write(stats, NULL, NULL, 0, stdout));
    MUST(judder_stats_write(stats, with("format", "csv", "path", "sound"), NULL, 0, stdout));
    printf("%.1f\n", judder_stats_percent(stats, id, size));
    judder_stats_free(stats);
}

int main(int argc, char **argv)
{
    struct judder_capture *capture = NULL;
    if (argc < 3) {
        supply();
    } else {
        MUST(judder_capture_open(&capture, argv[2]));
        (strcmp(argv[1], "follow") ? look_up : follow)(capture);
    }
    judder_capture_close(capture);
    judder_query_free(query);
    return 0;
}
