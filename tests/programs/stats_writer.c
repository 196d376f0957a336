/* Takes CAPTURE HOW and pairs of options. It makes statistics without them, and writes them with them. */
#include <judder-kit.h>

#include <stdbool.h>
#include <string.h>

int main(int argc, char **argv)
{
    struct judder_capture *capture = NULL;
    struct judder_stats *stats = NULL;
    struct judder_query *query = judder_query_new();
    const char *how = argv[2];
    int rc = judder_capture_open(&capture, argv[1]);
    for (int i = 3; rc >= 0 && i < argc; i += 2)
        rc = judder_query_set(query, argv[i] + strlen("--"), argv[i + 1]);
    if (rc >= 0)
        rc = strcmp(how, "diff") ? judder_stats_compute(&stats, capture, strcmp(how, "both") ? NULL : query)
                                 : judder_stats_diff(&stats, capture, capture, NULL);
    struct judder_stats *copy = rc < 0 ? NULL : judder_stats_copy(stats);
    bool takes_copy = !strcmp(how, "copy") || !strcmp(how, "both");
    if (rc >= 0 && !strcmp(how, "rows"))
        rc = judder_stats_rows(stats, query, &(const uint32_t *){NULL}, &(size_t){0});
    else if (rc >= 0)
        rc = judder_stats_write(takes_copy ? copy : stats, query, strcmp(how, "ids") ? NULL : &(uint32_t){1},
                                1, stdout);
    if (rc < 0)
        fputs(judder_last_error(), stderr);
    judder_stats_free(copy);
    judder_stats_free(stats);
    judder_query_free(query);
    judder_capture_close(capture);
    return rc < 0;
}
