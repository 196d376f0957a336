/* Exports frame 1 of a capture, and then its difference from frame 0. */
#include <judder-kit.h>

int main(int argc, char **argv)
{
    struct judder_capture *capture;
    struct judder_stats *flat, *diff;
    struct judder_query *query = judder_query_new();
    judder_query_set(query, "frames", "1-1");
    if (argc < 2 || judder_capture_open(&capture, argv[1]) < 0 ||
        judder_export(capture, "folded", query, stdout, NULL) < 0 ||
        judder_stats_compute(&flat, capture, query) < 0)
        return 1;
    if (judder_stats_export(flat, "folded", stdout, NULL) < 0)
        puts(judder_last_error());
    judder_query_set(query, "view", "tree");
    judder_query_set(query, "old-frames", "0-0");
    if (judder_stats_diff(&diff, capture, capture, query) < 0 ||
        judder_stats_export(diff, "folded", stdout, NULL) < 0)
        return 1;
    judder_stats_free(flat);
    judder_stats_free(diff);
    judder_query_free(query);
    judder_capture_close(capture);
    return 0;
}
