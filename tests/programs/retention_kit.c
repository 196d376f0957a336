/* retention_kit follow FILE: follows a capture to its end with a navigator that holds frame 30.
 * retention_kit record COMMAND...: records that to capture.judder, and tells what was kept of frames 150 and
 * 250.
 */
#include "scenarios.h"

#include <judder-navigator.h>
#include <judder-stats.h>

static void record(const char *const *command)
{
    struct judder_record_options options = {.size = sizeof options,
                                            .output = "capture.judder",
                                            .command = command,
                                            .keep_slow_ns = 70000000,
                                            .max_bytes = 1 << 20};
    struct judder_capture *capture;
    struct judder_frames *frames;
    struct judder_stats *whole, *part;
    struct judder_query *query = judder_query_new();
    REQUIRE(judder_record(&options, NULL) >= 0 && judder_capture_open(&capture, options.output) >= 0);
    REQUIRE(judder_frames_find(&frames, capture, NULL) >= 0 &&
            judder_query_set(query, "frames", "0-300") >= 0);
    REQUIRE(judder_stats_compute(&whole, capture, NULL) >= 0 &&
            judder_stats_compute(&part, capture, query) >= 0);
    printf("%zu %d %d %d %d\n", judder_frames_count(frames), judder_frames_has_detail(frames, 150),
           judder_frames_has_detail(frames, 250), judder_stats_is_partial(whole),
           judder_stats_is_partial(part));
    judder_stats_free(whole);
    judder_stats_free(part);
    judder_query_free(query);
    judder_frames_free(frames);
    judder_capture_close(capture);
}

static void follow(const char *path)
{
    struct judder_navigator *navigator;
    REQUIRE(judder_navigator_open(&navigator, path, NULL) >= 0);
    judder_navigator_go(navigator, 30);
    puts("following");
    fflush(stdout);
    for (; !judder_capture_has_ended(judder_navigator_capture(navigator)); usleep(5000))
        REQUIRE(judder_navigator_update(navigator) >= 0);
    printf("%zu %zu %d\n", judder_navigator_count(navigator), judder_navigator_index(navigator),
           judder_navigator_has_detail(navigator, 30));
    judder_navigator_free(navigator);
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 2);
    if (!strcmp(argv[1], "follow"))
        follow(argv[2]);
    else
        record((const char *const *)argv + 2);
    return 0;
}
