/* A profile is a capture in memory. While it is active, the consumer copies its share of the feeds into it.
 */
#ifndef JUDDER_API_SELF_PROFILE_PROFILE_H
#define JUDDER_API_SELF_PROFILE_PROFILE_H

#include "api/self_profile/settings.h"
#include "capture/filter/excerpt.h"

enum profile_state {
    PROFILE_IDLE,
    PROFILE_RECORDING,
    PROFILE_PAUSED,
    PROFILE_ENDING, /* it waits for the names of its last samples */
};

enum feed_kind {
    FEED_PROBE,
    FEED_SAMPLER,
    FEED_KINDS
};

/* What clearing replaces. */
struct contents {
    int fd;
    uint64_t bytes;
    struct writer *writer; /* NULL once the capture is finished, as is `excerpt` */
    struct excerpt *excerpt;
    int64_t duration_ns;
    uint32_t hz;
    bool has_numbers; /* from the file that it was loaded from */
    int failure;      /* the first, with its message */
    char *failure_message;
};

/* Times are the consumer's. */
struct sink {
    struct excerpt_source *sources[FEED_KINDS];
    int64_t shift_ns;         /* to the profile's time */
    int64_t start_ns, end_ns; /* of the latest stretch of recording */
    int64_t started_ns;
    bool has_blocks; /* so it needs their frees, whatever it records now */
};

/* All but `id` is under the consumer's lock. */
struct judder_profile {
    uint64_t id;
    pid_t pid; /* any other process has inherited it */
    pid_t left_out_tid;
    struct intern titles;
    const char *title;
    struct settings settings;
    enum profile_state state;
    struct contents contents;
    byte_array numbers; /* its own statistics, encoded; they reach the capture only when it is saved */
    struct sink sink;
};

typedef ARRAY(struct judder_profile *) profile_array;

/* Takes over the settings. The caller gives it contents. */
struct judder_profile *profile_make(const char *title, const struct settings *settings);
int profile_new(struct judder_profile **out, const char *title, const struct judder_profile_options *options,
                uint64_t default_series);

/* These bracket every call that may wait for the consumer, and make an inherited profile the child's own.
 * profile_leave() returns its `rc`. */
int profile_enter(struct judder_profile *profile);
int profile_leave(int rc);

/* What a capture and reports call the profile. The caller frees it. */
char *profile_name(const struct judder_profile *profile);

/* Swaps in an empty capture. The old one is finished, for those who follow it. */
int profile_empty(struct judder_profile *profile);

/* Makes a finished capture go on. */
int profile_reopen(struct judder_profile *profile);

/* Ends a round of writing at the profile's duration, or with `is_last` the capture. */
void profile_write(struct judder_profile *profile, bool is_last);

/* Keeps the first failure, which profile_health() then returns. */
void profile_note(struct judder_profile *profile, int rc);
int profile_health(const struct judder_profile *profile);

/* Brings the capture up to the present, names and all. */
int profile_flush(struct judder_profile *profile);

/* The capture as it is now. Call it without having entered. */
int profile_read(struct capture **out, struct judder_profile *profile);

/* 0 if it has none. */
uint32_t rate_of_capture(const struct capture *capture);

#endif
