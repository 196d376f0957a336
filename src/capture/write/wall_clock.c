#include "capture/write/wall_clock.h"

#include "base/units.h"

#include <inttypes.h>
#include <time.h>

#define READING_NS (100 * MICROSECOND_NS)

enum {
    MAX_TIES_BYTES = 8192
};

void wall_clock_note(struct wall_clock *clock, struct writer *writer, int64_t origin_ns)
{
    struct timespec now;
    int64_t time_ns;
    /* The two clocks are only as close as their readings. */
    do {
        time_ns = monotonic_ns();
        clock_gettime(CLOCK_REALTIME, &now);
    } while (monotonic_ns() - time_ns > READING_NS && !clock->ties);
    if (clock->ties && (monotonic_ns() - time_ns > READING_NS || strlen(clock->ties) > MAX_TIES_BYTES))
        return;
    time_ns -= origin_ns;
    int64_t origin_unix_ns = now.tv_sec * SECOND_NS + now.tv_nsec - time_ns;
    struct tm local = {0};
    localtime_r(&now.tv_sec, &local);
    if (clock->ties && llabs(origin_unix_ns - clock->origin_unix_ns) < MILLISECOND_NS &&
        local.tm_gmtoff == clock->offset_s)
        return;
    char *ties = string_format("%s%" PRId64 " %" PRId64 " %ld;", clock->ties ?: "", clock->ties ? time_ns : 0,
                               origin_unix_ns, local.tm_gmtoff);
    free(clock->ties);
    *clock = (struct wall_clock){ties, origin_unix_ns, local.tm_gmtoff};
    if (strlen(ties) > MAX_TIES_BYTES) /* which makes the time unknown from here on */
        ties[strlen(ties) - 1] = '?';
    writer_property(writer, PROPERTY_WALL_CLOCK, ties);
}

void wall_clock_free(struct wall_clock *clock)
{
    free(clock->ties);
    clock->ties = NULL;
}
