/* The part of judder-kit through which a program records itself. Include judder-kit.h. */
#ifndef JUDDER_PROFILE_H
#define JUDDER_PROFILE_H

#include "judder-kit.h"

#ifdef __cplusplus
extern "C" {
#endif

struct judder_profile_options {
    size_t size;
    int64_t duration_ns; /* in the background, 0 stands for "until cancelled" */
    uint32_t hz;         /* up to 10,000; 0: 1,000 */
    uint32_t states;
};

struct judder_profile;
struct judder_profiler;

/* Samples every other thread for the duration. Where perf events are denied it uses CPU timers, which take
 * SIGURG for good, pass on those that are the program's, and miss threads that block it. */
JUDDER_KIT_API int judder_profile_self(struct judder_profile **out,
                                       const struct judder_profile_options *options);

/* The same in the background, and with the calling thread. Sampling has begun when it returns. */
JUDDER_KIT_API int judder_profiler_start(struct judder_profiler **out,
                                         const struct judder_profile_options *options);

/* Returns 1 when judder_profiler_wait() would return at once, else 0. */
JUDDER_KIT_API int judder_profiler_poll(struct judder_profiler *profiler);

/* Ends it early, keeping what it has. Any thread may call this until judder_profiler_wait() returns. */
JUDDER_KIT_API void judder_profiler_cancel(struct judder_profiler *profiler);

/* Waits for the end, and frees the handle. */
JUDDER_KIT_API struct judder_profile *judder_profiler_wait(struct judder_profiler *profiler);

JUDDER_KIT_API int64_t judder_profile_duration_ns(const struct judder_profile *profile);
JUDDER_KIT_API uint32_t
judder_profile_hz(const struct judder_profile *profile); /* may be less than was asked */
JUDDER_KIT_API uint64_t judder_profile_samples(const struct judder_profile *profile);
JUDDER_KIT_API uint64_t judder_profile_missed_samples(const struct judder_profile *profile);

/* Stacks are numbered from 0, the most samples first. A blocked thread counts at the same rate as a running
 * one. */
JUDDER_KIT_API size_t judder_profile_stack_count(const struct judder_profile *profile);
JUDDER_KIT_API uint64_t judder_profile_stack_samples(const struct judder_profile *profile, size_t stack);
JUDDER_KIT_API int64_t judder_profile_stack_ns(const struct judder_profile *profile, size_t stack);
JUDDER_KIT_API uint32_t judder_profile_stack_state(const struct judder_profile *profile, size_t stack);
JUDDER_KIT_API size_t judder_profile_stack_depth(const struct judder_profile *profile, size_t stack);

/* Level 0 is the root. The name lasts as long as the profile; past the leaf it is NULL. */
JUDDER_KIT_API const char *judder_profile_stack_function(const struct judder_profile *profile, size_t stack,
                                                         size_t level);
JUDDER_KIT_API void judder_profile_free(struct judder_profile *profile);

#ifdef __cplusplus
}
#endif

#endif
