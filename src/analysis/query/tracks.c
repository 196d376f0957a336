#include "analysis/query/tracks.h"

#include "base/error.h"
#include "base/units.h"

#include <errno.h>

static int fail_with_list(const struct capture *capture, const char *name_or_tid)
{
    error_set("%s has no thread '%s'%s", capture->path, name_or_tid,
              capture->tracks.count > 1 ? "; it has" : ", nor any other");
    struct map listed = {0};
    for (uint32_t track = 1; track < capture->tracks.count; track++) {
        uint32_t name = capture->tracks.items[track].is.name;
        if (!map_get(&listed, name))
            error_list(listed.count, capture_text(capture, name));
        map_put(&listed, name, 1);
    }
    map_free(&listed);
    return -ENOENT;
}

int tracks_choose(const struct capture *capture, const char *name_or_tid, bool *chosen)
{
    uint64_t tid = 0;
    bool is_number = parse_whole_number(name_or_tid, 0, INT64_MAX, &tid) >= 0;
    bool found = false;
    for (uint32_t track = 1; track < capture->tracks.count; track++) {
        if (!strcmp(track_name(capture, track), name_or_tid) ||
            (is_number && capture->tracks.items[track].is.tid == (int64_t)tid))
            found = chosen[track] = true;
    }
    return found ? 0 : fail_with_list(capture, name_or_tid);
}
