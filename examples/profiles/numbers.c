/* Replaces a profile's statistics with the program's own numbers, columns and frame range. */
#include "play.h"

static void add(struct judder_stats *stats, const char *object, int column, double value)
{
    uint32_t row;
    check(judder_stats_add_row(stats, (const char *[]){"scene", object}, object ? 2 : 1, &row));
    check(judder_stats_set(stats, row, column, value));
}

int main(void)
{
    struct judder_stats *stats = judder_stats_new("Geometry");
    struct judder_column column = {sizeof column, "triangles", "count", "geometry", "How many were drawn"};
    int triangles = judder_stats_add_column(stats, &column);
    add(stats, NULL, triangles, 4000);
    add(stats, "ship", triangles, 3000);
    add(stats, "sea", triangles, 1000);
    check(judder_stats_set_frames(stats, 100, 199));

    struct judder_profile *profile;
    check(judder_profile_new(&profile, "geometry", NULL));
    check(judder_profile_set_stats(profile, stats));
    check(judder_profile_save(profile, "geometry.judder"));
    judder_profile_free(profile);
    judder_stats_free(stats);

    uint32_t ship;
    check(judder_profile_load(&profile, "geometry.judder"));
    list(profile);
    check(judder_profile_stats(&stats, profile, NULL));
    check(judder_stats_find_row(stats, "scene/ship", &ship));
    printf("the ship has %.0f %%\n", judder_stats_percent(stats, ship, triangles));
    check(judder_stats_write(stats, NULL, NULL, 0, stdout));
    judder_stats_free(stats);
    judder_profile_free(profile);
}
