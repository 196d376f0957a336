/* A slow frame beside the mean of typical ones. */
#ifndef JUDDER_ANALYSIS_WHY_COMPARISON_H
#define JUDDER_ANALYSIS_WHY_COMPARISON_H

#include "analysis/why/frame_profile.h"

enum {
    MIN_SHARE_DIVISOR = 10, /* a cause holds a tenth of the frame's excess */
    BULK_PERCENT = 75,
};

/* Which part of a profile is compared: one track, or as below. */
#define OWN_TRACK UINT32_MAX
#define OTHER_TRACKS (UINT32_MAX - 1)

/* What a typical frame has of one path on one track. */
struct usual {
    uint32_t track, path;
    bool is_own;
    enum time_state state;
    enum cause_kind kind;
    double amount, count; /* nanoseconds or bytes; zones, slices or blocks */
    double seen_ns;       /* of that time, which proves that the frames ran its functions */
};
typedef ARRAY(struct usual) usual_array;

struct typical_profile {
    size_t frame_count, sampled_count;
    int64_t duration_ns, paused_ns;
    usual_array zones, allocations;
    usual_array times[2];      /* of other threads, and of the frames' own */
    struct map waiting_shares; /* by path: the thousandths of a frame that other threads are blocked there */
};

struct profile_list {
    const struct frame_profile *const *items;
    size_t count;
};

/* Samples are sparse, so they are taken from more frames, which need only `sampled_depth`. */
void typical_profile_make(struct typical_profile *typical, struct profile_list frames,
                          struct profile_list sampled, enum profile_depth sampled_depth);
void typical_profile_free(struct typical_profile *typical);

struct comparison {
    const struct profile_paths *paths;
    const struct frame_profile *slow;
    const struct typical_profile *typical;
    const bool *chosen; /* by track: where to look. NULL: on the frame's own thread. */
    link_array *links;  /* which the chains of its causes are added to */
};

static inline bool takes_track(uint32_t tracks, uint32_t track, bool is_own)
{
    return tracks == OWN_TRACK || tracks == OTHER_TRACKS ? is_own == (tracks == OWN_TRACK) : track == tracks;
}

static inline bool frame_profile_takes(const struct frame_profile *profile, uint32_t track, uint32_t tracks)
{
    return takes_track(tracks, track, track == profile->frame->track);
}

static inline bool usual_is_of(const struct usual *usual, uint32_t tracks)
{
    return takes_track(tracks, usual->track, usual->is_own);
}

/* Declares `usual` as each of a typical frame's times on those tracks. */
#define each_usual_time(usual, comparison, tracks)              \
    for (int own_ = (tracks) == OWN_TRACK; own_ < 2; own_++)    \
        array_each (usual, &(comparison)->typical->times[own_]) \
            if (usual_is_of(usual, tracks))

static inline int64_t comparison_excess_ns(const struct comparison *comparison)
{
    return comparison->slow->frame->duration_ns - comparison->typical->duration_ns;
}

/* The parts of the slow frame in which to look for causes. There are none unless it is slower. */
void comparison_list_tracks(const struct comparison *comparison, u32_array *parts);

/* Whether the capture leaves room for the frame's thread to have been blocked for about that long. */
bool comparison_allows_wait(const struct comparison *comparison, int64_t ns);

#endif
