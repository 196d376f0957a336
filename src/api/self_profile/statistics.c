/* A profile's statistics: those of its capture, or the numbers that the program gave it instead. */
#include "api/kit/query.h"
#include "api/self_profile/consumer.h"
#include "api/self_profile/numbers.h"
#include "base/error.h"

#include <errno.h>

int judder_profile_set_stats(struct judder_profile *profile, const struct judder_stats *stats)
{
    byte_array numbers = {0};
    int rc = stats ? numbers_encode(&numbers, stats) : 0;
    if (rc >= 0) {
        consumer_lock();
        array_swap(&numbers, &profile->numbers);
        consumer_unlock();
    }
    array_free(&numbers);
    return rc;
}

/* Returns 0 if the profile has none. */
static int read_numbers(struct judder_stats **out, struct judder_profile *profile,
                        const struct judder_query *query)
{
    byte_array numbers = {0};
    consumer_lock();
    bytes_append(&numbers, profile->numbers.items, profile->numbers.count);
    consumer_unlock();
    const struct query *asked = query_or_defaults(query);
    int rc = numbers.count > 0;
    if (rc && (asked->has_frame_range || asked->threads.count))
        rc = fail(-EINVAL, "the program's own numbers cannot be split by frame or thread");
    if (rc > 0)
        rc = numbers_decode(out, &numbers, query) < 0 ? -EINVAL : 1;
    array_free(&numbers);
    return rc;
}

int judder_profile_stats(struct judder_stats **out, struct judder_profile *profile,
                         const struct judder_query *query)
{
    struct judder_capture *capture;
    struct judder_stats *following;
    int rc = read_numbers(out, profile, query);
    if (rc || (rc = judder_profile_capture(&capture, profile)) < 0)
        return MIN(rc, 0);
    if ((rc = judder_stats_compute(&following, capture, query)) >= 0) {
        *out = judder_stats_copy(following);
        judder_stats_free(following);
    }
    judder_capture_close(capture);
    return rc;
}

static ptrdiff_t find_frames(struct judder_profile *profile, const struct judder_query *query, size_t *first,
                             size_t *last)
{
    struct judder_capture *capture;
    struct judder_frames *frames;
    ptrdiff_t count = judder_profile_capture(&capture, profile);
    if (count < 0)
        return count;
    if ((count = judder_frames_find(&frames, capture, query)) >= 0) {
        count = (ptrdiff_t)judder_frames_count(frames);
        *first = judder_frames_index(frames, 0);
        *last = judder_frames_index(frames, (size_t)count - 1);
        judder_frames_free(frames);
    }
    judder_capture_close(capture);
    return count;
}

ptrdiff_t judder_profile_frames(struct judder_profile *profile, const struct judder_query *query,
                                size_t *first, size_t *last)
{
    struct judder_stats *stats;
    size_t unused;
    int rc = read_numbers(&stats, profile, query);
    if (rc <= 0)
        return rc ? rc : find_frames(profile, query, first ? first : &unused, last ? last : &unused);
    size_t count = judder_stats_frames(stats, first, last);
    judder_stats_free(stats);
    return (ptrdiff_t)MIN(count, PTRDIFF_MAX);
}
