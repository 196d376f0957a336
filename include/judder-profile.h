/* The part of judder-kit through which a program records itself; docs/reference/self-profile.md tells more.
 *
 * Any thread may use any profile at any time until it is freed, but not from a signal handler. Whatever a
 * thread did before a call is in or out of the profile by the state before the call, exactly. */
#ifndef JUDDER_PROFILE_H
#define JUDDER_PROFILE_H

#include "judder-kit.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Frame marks and pauses are always recorded. */
enum {
    JUDDER_PROFILE_ZONES = 1 << 0, /* and spans */
    JUDDER_PROFILE_NOTES = 1 << 1, /* values, messages, and what is attached to zones */
    JUDDER_PROFILE_SAMPLES = 1 << 2,
    JUDDER_PROFILE_WAITS = 1 << 3,
    JUDDER_PROFILE_FAULTS = 1 << 4,
    JUDDER_PROFILE_ALLOCS = 1 << 5, /* the blocks that JUDDER_ALLOC reports */
};

struct judder_profile_options {
    size_t size;
    int64_t duration_ns; /* it stops by itself this long after its start; 0: never */
    uint32_t hz;         /* up to 10,000; 0: 1,000 */
    uint32_t states;     /* JUDDER_STATE_RUNNING takes waits out of the series, _BLOCKED samples and faults */
    uint64_t series;     /* 0: zones and notes */
    const char *const *categories; /* of zones, then NULL; "" stands for none. NULL: all. They are copied. */
};

struct judder_profile;
struct judder_stats;

/* The new profile is empty and not active. `title` and `options` may be NULL. */
JUDDER_KIT_API int judder_profile_new(struct judder_profile **out, const char *title,
                                      const struct judder_profile_options *options);

/* Stops it first. Takes NULL. */
JUDDER_KIT_API void judder_profile_free(struct judder_profile *profile);

/* From 1, and never used twice in a process. */
JUDDER_KIT_API uint64_t judder_profile_id(const struct judder_profile *profile);

/* As it was set, or "". The text lasts as long as the profile. */
JUDDER_KIT_API const char *judder_profile_title(struct judder_profile *profile);
JUDDER_KIT_API int judder_profile_set_title(struct judder_profile *profile, const char *title);

/* One line of UTF-8 that is never blank, steers no terminal and fits `columns` (0: any). Free it. */
JUDDER_KIT_API char *judder_profile_display_title(struct judder_profile *profile, size_t columns);

/* Fills in as much as the `size` of `options` allows. The categories last until the options are next set. */
JUDDER_KIT_API int judder_profile_get_options(struct judder_profile *profile,
                                              struct judder_profile_options *options);
JUDDER_KIT_API int judder_profile_set_options(struct judder_profile *profile,
                                              const struct judder_profile_options *options);

/* Recording. A call that finds the profile in the state that it leads to does nothing. */

/* Adds to what the profile holds. Fails with -EBUSY if it needs the probe and `judder record` has that. */
JUDDER_KIT_API int judder_profile_start(struct judder_profile *profile);

/* These two fail with -EINVAL unless the profile is active. */
JUDDER_KIT_API int judder_profile_pause(struct judder_profile *profile);
JUDDER_KIT_API int judder_profile_resume(struct judder_profile *profile);
JUDDER_KIT_API int judder_profile_stop(struct judder_profile *profile);

/* Waits until its duration is over or another thread stops it. */
JUDDER_KIT_API int judder_profile_wait(struct judder_profile *profile);

/* Empties it. Its title, options and state stay. */
JUDDER_KIT_API int judder_profile_clear(struct judder_profile *profile);

/* Active is started and not stopped; recording is active and not paused. */
JUDDER_KIT_API int judder_profile_is_active(struct judder_profile *profile);
JUDDER_KIT_API int judder_profile_is_recording(struct judder_profile *profile);

/* Sampling in one call. For these two, series of 0 stand for samples and waits. Where perf events are denied,
 * samples come from CPU timers, which leave an alternate signal stack in each thread that has none. */

/* Records every other thread for the duration, and returns the stopped profile. */
JUDDER_KIT_API int judder_profile_self(struct judder_profile **out,
                                       const struct judder_profile_options *options);

/* Returns the active profile at once, to poll with _is_active, to _wait for, or to cancel with _stop. */
JUDDER_KIT_API int judder_profile_self_start(struct judder_profile **out,
                                             const struct judder_profile_options *options);

/* Copies and files. These take all that the profile holds at the call, and leave it running. */

/* The copy has a new id and is not active. */
JUDDER_KIT_API int judder_profile_copy(struct judder_profile **out, struct judder_profile *profile);

/* The file is an ordinary capture, and any capture can be loaded. Saving keeps an earlier capture as
 * PATH.old, and fails with -EEXIST if another kind of file is there. */
JUDDER_KIT_API int judder_profile_save(struct judder_profile *profile, const char *path);
JUDDER_KIT_API int judder_profile_load(struct judder_profile **out, const char *path);

/* The program's own events */

enum {
    JUDDER_SUPPLY_BOTH = 0,
    JUDDER_SUPPLY_LOG_ONLY = 1,
    JUDDER_SUPPLY_STATS_ONLY = 2,
};

struct judder_supplied_event {
    size_t size;
    const char *name;
    int64_t duration_ns;
    uint32_t destination;
    uint32_t reserved;
    const char *category; /* or NULL */
    const char *track;    /* NULL: "supplied" */
    uint64_t start_ns;    /* on the clock of judder_now_ns(); 0: now */
};

/* Gives the event to the profile, or with NULL to all, if they are recording its kind and category. Returns
 * how many took it. */
JUDDER_KIT_API int judder_profile_supply(struct judder_profile *profile,
                                         const struct judder_supplied_event *event);

/* Reading */

/* Returns how many frames there are, or that the query selects, and sets the numbers of the first and last,
 * or SIZE_MAX. Any but `profile` may be NULL. */
JUDDER_KIT_API ptrdiff_t judder_profile_frames(struct judder_profile *profile,
                                               const struct judder_query *query, size_t *first, size_t *last);

/* The statistics as they are now, for the functions of judder-stats.h. They may outlive the profile. */
JUDDER_KIT_API int judder_profile_stats(struct judder_stats **out, struct judder_profile *profile,
                                        const struct judder_query *query);

/* The two above answer with a copy of these, from judder_stats_new(), until the profile is cleared or this is
 * called with NULL. */
JUDDER_KIT_API int judder_profile_set_stats(struct judder_profile *profile, const struct judder_stats *stats);

/* Opens the profile for every function that reads a capture. judder_capture_update() follows it, some 40 ms
 * behind, until it is stopped or cleared. The capture may outlive the profile. */
JUDDER_KIT_API int judder_profile_capture(struct judder_capture **out, struct judder_profile *profile);

/* Makes all that has happened so far ready for the next judder_capture_update(). */
JUDDER_KIT_API int judder_profile_flush(struct judder_profile *profile);

/* With its pauses, but without the time for which it was stopped. */
JUDDER_KIT_API int64_t judder_profile_duration_ns(struct judder_profile *profile);

/* The rate of its samples, which may be less than was asked; 0 if it never sampled. */
JUDDER_KIT_API uint32_t judder_profile_hz(struct judder_profile *profile);

/* Samples and waits, counted by stack. A blocked thread counts at the same rate as a running one. */
struct judder_stacks;

JUDDER_KIT_API int judder_profile_stacks(struct judder_stacks **out, struct judder_profile *profile);
JUDDER_KIT_API uint64_t judder_stacks_taken(const struct judder_stacks *stacks);
JUDDER_KIT_API uint64_t judder_stacks_missed(const struct judder_stacks *stacks);

/* Stacks are numbered from 0, the most samples first. */
JUDDER_KIT_API size_t judder_stacks_count(const struct judder_stacks *stacks);
JUDDER_KIT_API uint64_t judder_stacks_samples(const struct judder_stacks *stacks, size_t stack);
JUDDER_KIT_API int64_t judder_stacks_ns(const struct judder_stacks *stacks, size_t stack);
JUDDER_KIT_API uint32_t judder_stacks_state(const struct judder_stacks *stacks, size_t stack);
JUDDER_KIT_API size_t judder_stacks_depth(const struct judder_stacks *stacks, size_t stack);

/* Level 0 is the root. The name lasts as long as `stacks`; past the leaf it is NULL. */
JUDDER_KIT_API const char *judder_stacks_function(const struct judder_stacks *stacks, size_t stack,
                                                  size_t level);
JUDDER_KIT_API void judder_stacks_free(struct judder_stacks *stacks);

#ifdef __cplusplus
}
#endif

#endif
