/* Supplies events that the program timed itself: to the statistics, to the log, or to both. */
#include "play.h"

static void supply(const char *name, int64_t duration_ns, uint32_t destination)
{
    struct judder_supplied_event event = {
        .size = sizeof event, .name = name, .duration_ns = duration_ns, .destination = destination};
    check(judder_profile_supply(NULL, &event));
}

int main(void)
{
    struct judder_profile *profile;
    check(judder_profile_new(&profile, "loading", NULL));
    check(judder_profile_start(profile));
    supply("read the map", 12000000, JUDDER_SUPPLY_BOTH);
    supply("connected", 30000000, JUDDER_SUPPLY_LOG_ONLY);
    for (int texture = 0; texture < 1000; texture++)
        supply("decode a texture", 40000, JUDDER_SUPPLY_STATS_ONLY);
    check(judder_profile_stop(profile));

    struct judder_capture *capture;
    check(judder_profile_capture(&capture, profile));
    check(judder_report(capture, "stats", NULL, stdout, stderr));
    puts("\nThe log:");
    check(judder_report(capture, "log", NULL, stdout, stderr));
    judder_capture_close(capture);
    judder_profile_free(profile);
}
