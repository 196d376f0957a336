/* The part of judder-kit that steps through frames, so that a front end or an overlay is a few button
 * handlers. Include judder-kit.h. docs/reference/navigator.md tells more. */
#ifndef JUDDER_NAVIGATOR_H
#define JUDDER_NAVIGATOR_H

#include "judder-kit.h"

#ifdef __cplusplus
extern "C" {
#endif

struct judder_navigator;

/* Each of these starts in the newest mode. The query, which is copied, says what a frame is and, with
 * "budget", what a spike is. */

/* Opens any file that judder reads, or follows a pipe without waiting for it. The path "-" is standard input.
 */
JUDDER_KIT_API int judder_navigator_open(struct judder_navigator **out, const char *path,
                                         const struct judder_query *query);

/* Follows a capture that outlives it, such as that of judder_profile_capture(). */
JUDDER_KIT_API int judder_navigator_new(struct judder_navigator **out, struct judder_capture *capture,
                                        const struct judder_query *query);

/* Takes NULL. */
JUDDER_KIT_API void judder_navigator_free(struct judder_navigator *navigator);

/* For reports and statistics. */
JUDDER_KIT_API struct judder_capture *judder_navigator_capture(struct judder_navigator *navigator);

/* Changes what a frame is. The manual mode stays at the same moment. It fails, and changes nothing, if a
 * capture that has ended has no such frames; a growing one may yet get them. */
JUDDER_KIT_API int judder_navigator_set_frames(struct judder_navigator *navigator,
                                               const struct judder_query *query);

/* Takes in new data, in either mode, and never waits for any. Returns how many blocks that was. */
JUDDER_KIT_API int judder_navigator_update(struct judder_navigator *navigator);

/* The most blocks that one update takes in. 0 stands for the default, which is 256. */
JUDDER_KIT_API void judder_navigator_set_block_limit(struct judder_navigator *navigator, uint32_t blocks);

/* Moving */

/* These two step in the manual mode, and stop at the ends. In the newest mode they only pause. */
JUDDER_KIT_API void judder_navigator_next(struct judder_navigator *navigator);
JUDDER_KIT_API void judder_navigator_previous(struct judder_navigator *navigator);

/* Holds the current frame in the manual mode. It does nothing in that mode. */
JUDDER_KIT_API void judder_navigator_pause(struct judder_navigator *navigator);

/* Follows the newest frame again. */
JUDDER_KIT_API void judder_navigator_resume(struct judder_navigator *navigator);

/* These four switch to the manual mode. An index past the end means the last frame, the worst is the longest
 * so far and the earliest of equals, and without a further spike the frame stays. */
JUDDER_KIT_API void judder_navigator_go(struct judder_navigator *navigator, size_t index);
JUDDER_KIT_API void judder_navigator_go_to_worst(struct judder_navigator *navigator);
JUDDER_KIT_API void judder_navigator_next_spike(struct judder_navigator *navigator);
JUDDER_KIT_API void judder_navigator_previous_spike(struct judder_navigator *navigator);

enum {
    JUDDER_MODE_NEWEST = 0,
    JUDDER_MODE_MANUAL = 1,
};

JUDDER_KIT_API int judder_navigator_mode(const struct judder_navigator *navigator);
JUDDER_KIT_API size_t judder_navigator_count(const struct judder_navigator *navigator);

/* SIZE_MAX without frames. */
JUDDER_KIT_API size_t judder_navigator_index(const struct judder_navigator *navigator);

/* Of any frame, as for a graph. -1 past the end. */
JUDDER_KIT_API int64_t judder_navigator_start_ns(const struct judder_navigator *navigator, size_t index);
JUDDER_KIT_API int64_t judder_navigator_duration_ns(const struct judder_navigator *navigator, size_t index);

/* 0 where --keep-slow or --max-size left the frame's detail out, and past the end. */
JUDDER_KIT_API int judder_navigator_has_detail(const struct judder_navigator *navigator, size_t index);

/* The current frame's view. Each function gives NULL past the end. What they give lasts until the navigator
 * is next updated or changed. */

struct judder_view_thread {
    size_t size;
    const char *name;
    int64_t pid, tid; /* -1 for a track that has none */
    size_t zone_count, value_count, message_count;
};

struct judder_view_zone {
    size_t size;
    const char *name, *category, *file; /* "" where there is none */
    uint32_t line;
    uint32_t depth;                /* the outermost is 1 */
    int64_t start_ns, duration_ns; /* of the whole zone */
    int64_t in_frame_ns;
    int is_unfinished;
};

struct judder_view_value {
    size_t size;
    const char *name;
    int64_t time_ns;
    double real;     /* set for both kinds */
    int64_t integer; /* exact, or 0 for a real number */
    int is_integer;
};

struct judder_view_message {
    size_t size;
    const char *text;
    int64_t time_ns;
    int level; /* an enum judder_level */
};

/* The threads and other tracks that have anything in the frame, in the order in which they were first seen.
 */
JUDDER_KIT_API const struct judder_view_thread *judder_navigator_thread(struct judder_navigator *navigator,
                                                                        size_t thread);

/* All three are in the order of time, so a zone comes before those inside it. */
JUDDER_KIT_API const struct judder_view_zone *judder_navigator_zone(struct judder_navigator *navigator,
                                                                    size_t thread, size_t position);
JUDDER_KIT_API const struct judder_view_value *judder_navigator_value(struct judder_navigator *navigator,
                                                                      size_t thread, size_t position);
JUDDER_KIT_API const struct judder_view_message *judder_navigator_message(struct judder_navigator *navigator,
                                                                          size_t thread, size_t position);

#ifdef __cplusplus
}
#endif

#endif
