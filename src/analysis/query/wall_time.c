#include "analysis/query/wall_time.h"

#include "base/units.h"

#include <time.h>

enum {
    DAY_S = 24 * 3600
};

struct wall_time wall_time_at(const struct capture *capture, int64_t time_ns)
{
    struct wall_time wall = {0};
    int64_t origin_ns = -1, offset_s = 0;
    char *end;
    for (const char *tie = capture_property(capture, PROPERTY_WALL_CLOCK) ?: "";
         *tie && strtoll(tie, &end, 10) <= time_ns; tie = end + 1) {
        origin_ns = strtoll(end, &end, 10);
        offset_s = strtoll(end, &end, 10);
        if (*end != ';')
            return wall;
    }
    int64_t unix_ns;
    struct tm parts;
    if (origin_ns < 0 || offset_s <= -DAY_S || offset_s >= DAY_S ||
        __builtin_add_overflow(origin_ns, time_ns, &unix_ns) ||
        !gmtime_r(&(time_t){unix_ns / SECOND_NS + offset_s}, &parts))
        return wall;
    size_t length = strftime(wall.of_day, sizeof wall.of_day, "%T", &parts);
    snprintf(wall.of_day + length, sizeof wall.of_day - length, ".%03d",
             (int)(unix_ns / MILLISECOND_NS % 1000));
    length = strftime(wall.full, sizeof wall.full, "%FT", &parts);
    int minutes = abs((int)offset_s) / 60;
    snprintf(wall.full + length, sizeof wall.full - length, "%s%c%02d:%02d", wall.of_day,
             offset_s < 0 ? '-' : '+', minutes / 60, minutes % 60);
    return wall;
}
