/* Where the time of a few frames went, on every track: by zone, and by stack. */
#ifndef JUDDER_ANALYSIS_WHY_FRAME_PROFILE_H
#define JUDDER_ANALYSIS_WHY_FRAME_PROFILE_H

#include "analysis/frames/frames.h"
#include "analysis/why/profile_paths.h"
#include "base/intervals.h"

/* How long one path of zones was innermost. */
struct zone_cell {
    uint32_t track, path;
    uint64_t count;
    int64_t ns;
    /* Of its stretches, which may end after the frame does. */
    int64_t longest_ns, longest_end_ns, last_end_ns;
};

/* A sample or a wait. A few from just after a slow frame are there too, with no weight. */
struct slice {
    uint32_t track, other_track;
    uint32_t path, zone;
    uint32_t label, release_path;
    enum time_state state : 8;
    enum cause_kind kind : 8;
    bool is_caller_guessed : 1;
    bool is_lock_wait : 1;      /* that --locks recorded */
    bool stands_for_others : 1; /* of which no stack was caught */
    bool is_in_graphics_call : 1;
    bool prepares_upload : 1; /* it allocates, and an upload comes next */
    float count;
    int64_t start_ns, end_ns; /* these may lie outside the frame */
    double ns;
};
typedef ARRAY(struct slice) slice_array;

/* The allocations of one stack in one zone. */
struct allocation_cell {
    struct slice place;
    uint32_t stack;
    uint64_t count;
    int64_t bytes;
};

/* The pauses of a collector within a frame. */
struct pauses {
    interval_array times;
    int64_t ns;
    uint32_t track, zone; /* of the longest */
    int64_t longest_ns;
    uint32_t trigger; /* the path at which the frame's thread asked for one or ran out of memory, or 0 */
};

/* Each takes in those before it. */
enum profile_depth {
    DEPTH_SAMPLES, /* of all threads, and the waits of its own */
    DEPTH_WAITS,
    DEPTH_CELLS, /* of both kinds */
    DEPTH_SLOW,
};

struct frame_profile {
    const struct frame *frame;
    enum profile_depth depth;
    ARRAY(struct zone_cell) cells;
    ARRAY(struct allocation_cell) allocations;
    struct map index, allocation_index;
    slice_array slices; /* by track, then by time */
    slice_array graphics_calls;
    struct pauses pauses;
};

/* Whether it proves that the frame ran its functions. A wait that is timed by polling may leak across an
 * edge, and some stacks are borrowed from an earlier sample. */
static inline bool frame_profile_holds_whole(const struct frame_profile *profile, const struct slice *slice)
{
    return slice->ns > 0 && slice->state != TIME_PREEMPTED && !slice->is_caller_guessed &&
           (slice->ns * 2 > (double)(slice->end_ns - slice->start_ns) ||
            slice->ns * 2 > (double)profile->frame->duration_ns);
}

static inline bool track_is_fiber(const struct capture *capture, uint32_t track)
{
    return track && capture->tracks.items[track].is.kind == TRACK_FIBER;
}

/* Whether a collector on that track stops the frame's thread, and the other way round. */
static inline bool frame_shares_process(const struct capture *capture, const struct frame *frame,
                                        uint32_t track)
{
    return !frame->track ||
           capture->tracks.items[frame->track].is.process == capture->tracks.items[track].is.process;
}

/* Each profile comes with its first two fields set. */
void frame_profiles_fill(struct frame_profile *profiles, size_t count, struct capture *capture,
                         struct profile_paths *paths);
/* Keeps a little room for the next frame. */
void frame_profile_empty(struct frame_profile *profile);
void frame_profile_free(struct frame_profile *profile);

#endif
