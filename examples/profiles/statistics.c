/* Asks a running profile about one path, for a range of frames and a thread. */
#include "play.h"

int main(void)
{
    struct judder_profile *profile;
    judder_thread_name("game");
    check(judder_profile_new(&profile, "level", NULL));
    check(judder_profile_start(profile));
    play(20);
    size_t first = 0, last = 0;
    check(judder_profile_frames(profile, NULL, &first, &last));
    printf("frames %zu to %zu\n", first, last);

    struct judder_query *query = judder_query_new();
    struct judder_stats *stats;
    check(judder_query_set(query, "view", "tree"));
    check(judder_query_set(query, "frames", "5-14"));
    check(judder_query_set(query, "thread", "game"));
    check(judder_profile_stats(&stats, profile, query));
    judder_profile_free(profile);

    uint32_t move;
    int count = judder_stats_find_column(stats, "count");
    check(judder_stats_find_row(stats, "update/move", &move));
    printf("move: %.0f calls, %.0f %% of all; the most is %.0f\n", judder_stats_value(stats, move, count),
           judder_stats_percent(stats, move, count), judder_stats_maximum(stats, count));

    /* One row as CSV into a buffer, and all of them as text into a file. */
    struct judder_query *csv = judder_query_new();
    char buffer[256];
    check(judder_query_set(csv, "format", "csv"));
    check(judder_query_set(csv, "columns", "count"));
    check(judder_stats_print(stats, csv, &move, 1, buffer, sizeof buffer));
    fputs(buffer, stdout);
    check(judder_stats_write(stats, NULL, NULL, 0, stdout));

    judder_query_free(csv);
    judder_query_free(query);
    judder_stats_free(stats);
}
