/* What statistics cost once a capture is open.
 *
 *     updates FILE PIECES [OPTION VALUE]...
 *
 * feeds the file to a reader in pieces, as a recorder would, and prints the nanoseconds that the statistics
 * took after each. */
#include <judder-kit.h>

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void check(int64_t rc)
{
    if (rc < 0) {
        fprintf(stderr, "updates: %s\n", *judder_last_error() ? judder_last_error() : "cannot copy the file");
        exit(1);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    int whole = open(argv[1], O_RDONLY), growing = memfd_create("growing", 0);
    off_t bytes = lseek(whole, 0, SEEK_END), pieces = strtol(argv[2], NULL, 10), copied = 0;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", growing);
    struct judder_query *query = judder_query_new();
    for (int i = 3; i + 1 < argc; i += 2)
        check(judder_query_set(query, argv[i], argv[i + 1]));

    struct judder_capture *capture = NULL;
    struct judder_stats *stats = NULL;
    for (off_t piece = 1; piece <= pieces; piece++) {
        check(sendfile(growing, whole, &copied, (size_t)(bytes * piece / pieces - copied)));
        check(capture ? judder_capture_update(capture) : judder_capture_open(&capture, path));
        int64_t start_ns = now_ns();
        check(stats ? judder_stats_update(stats) : judder_stats_compute(&stats, capture, query));
        printf("%lld\n", (long long)(now_ns() - start_ns));
    }
    judder_stats_free(stats);
    judder_capture_close(capture);
    judder_query_free(query);
    return 0;
}
