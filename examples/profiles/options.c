/* Runs two profiles at once, and changes what one of them records. */
#include "play.h"

static void finish(struct judder_profile *profile, const struct judder_query *query)
{
    struct judder_stats *stats;
    check(judder_profile_stats(&stats, profile, query));
    printf("%s\n", judder_profile_title(profile));
    check(judder_stats_write(stats, NULL, NULL, 0, stdout));
    judder_stats_free(stats);
    judder_profile_free(profile);
}

int main(void)
{
    struct judder_profile *everything, *narrow;
    struct judder_profile_options options = {.size = sizeof options,
                                             .series = JUDDER_PROFILE_ZONES,
                                             .categories = (const char *[]){"physics", NULL}};
    check(judder_profile_new(&everything, "everything", NULL));
    check(judder_profile_new(&narrow, "physics, then audio", &options));
    check(judder_profile_start(everything));
    check(judder_profile_start(narrow));
    play(10);
    options.categories = (const char *[]){"audio", NULL};
    check(judder_profile_set_options(narrow, &options));
    play(2);

    struct judder_query *query = judder_query_new();
    check(judder_query_set(query, "format", "csv"));
    check(judder_query_set(query, "columns", "count"));
    check(judder_query_set(query, "sort", "name"));
    finish(everything, query);
    finish(narrow, query);
    judder_query_free(query);
}
