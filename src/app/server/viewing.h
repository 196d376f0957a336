/* What all requests share: the navigator, which a thread of its own keeps up with the capture. */
#ifndef JUDDER_APP_SERVER_VIEWING_H
#define JUDDER_APP_SERVER_VIEWING_H

#include "analysis/navigator/navigator.h"
#include "app/server/request.h"
#include "output/view_model/timeline.h"

#include <pthread.h>

enum source_state {
    SOURCE_COMPLETE,
    SOURCE_GROWING,
    SOURCE_LOADING,
    SOURCE_CUT,
};

struct settings {
    struct query query;
    string_array words; /* names and values in turn */
};

/* The frames at one data version, for use without the lock. */
struct snapshot {
    _Atomic size_t holders;
    struct frames frames;
};

/* Takes NULL. */
void snapshot_release(struct snapshot *snapshot);

/* All is under the lock, which nobody holds for more than a few milliseconds' work. */
struct viewing {
    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    uint64_t version, data_version, settings_version;
    bool is_closing;

    struct navigator navigator;
    struct capture *old_capture; /* or NULL */
    struct settings *settings;
    struct snapshot *snapshot; /* NULL until it is wanted */
    struct tiles tiles;
    struct map spike_kinds; /* by a frame's end: its main cause's kind plus 1 */
    enum source_state source;
    char *failure;     /* why the capture is followed no further */
    uint8_t head[256]; /* of its file */
    size_t head_bytes;
    uint32_t edition; /* of the capture, when that was read */
    bool is_overwritten;
    bool wants_worst; /* once all frames are found */
    int64_t grew_ns;
    size_t watchers;    /* requests that wait for a change */
    int64_t watched_ns; /* when the latest of them ended, or 0 */

    bool is_recording;
    _Atomic bool is_paused; /* the recorder reads it without the lock */
    pthread_t follower, explainer;
};

/* Takes over the captures, even if it fails. */
int viewing_open(struct viewing *viewing, struct capture *capture, struct capture *old_capture,
                 const parameter_array *settings, bool is_recording);

/* Ends every wait. Requests may still use it until it is closed. */
void viewing_stop(struct viewing *viewing);
void viewing_close(struct viewing *viewing);

/* The rest need the lock. */

/* Takes the settings among the parameters. A failure changes nothing. */
int viewing_set(struct viewing *viewing, const parameter_array *parameters);
void viewing_announce(struct viewing *viewing);

/* For the caller to release. */
struct snapshot *viewing_share_frames(struct viewing *viewing);

/* Whether so many zones are frames that no more are sought. */
bool viewing_is_full(const struct viewing *viewing);

/* Fails once the file holds another capture. */
int viewing_check_file(struct viewing *viewing);

/* Waits for an announcement or that moment of monotonic_ns(). Returns false after it, or when closing. */
bool viewing_wait(struct viewing *viewing, int64_t until_ns);

#endif
