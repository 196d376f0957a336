/* Records its arguments through the kit, then prints the frame count, an error and the statistics. */
#include <judder-kit.h>

int main(int argc, char **argv)
{
    struct judder_record_options options = {
        .size = sizeof options, .output = "kit.judder", .command = (const char *const *)argv + 1};
    struct judder_capture *capture;
    struct judder_frames *frames;
    int status;
    if (argc < 2 || judder_record(&options, &status) < 0 ||
        judder_capture_open(&capture, options.output) < 0 || judder_frames_find(&frames, capture, NULL) < 0)
        return fputs(judder_last_error(), stderr), 1;
    printf("%d %zu\n", status, judder_frames_count(frames));
    judder_frames_free(frames);

    struct judder_query *query = judder_query_new();
    if (judder_query_set(query, "format", "yaml") < 0)
        puts(judder_last_error());
    judder_query_set(query, "format", "json");
    int rc = judder_report(capture, "stats", query, stdout, NULL);
    judder_query_free(query);
    judder_capture_close(capture);
    return rc < 0;
}
