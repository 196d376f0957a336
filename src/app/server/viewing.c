#include "app/server/viewing.h"

#include "app/server/explainer.h"
#include "base/error.h"
#include "base/units.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

#define POLL_NS (10 * MILLISECOND_NS)
#define IDLE_POLL_NS (250 * MILLISECOND_NS)
#define YIELD_NS (200 * MICROSECOND_NS) /* lets requests take the lock in the midst of a backlog */
#define STILLNESS_NS SECOND_NS

/* Each is a few milliseconds' work. */
enum {
    UPDATE_BLOCKS = 256,
    UPDATE_BYTES = 512 * 1024,
};

/* Calling a common zone a frame could otherwise fill the memory. */
enum {
    MAX_ZONE_FRAMES = 4000000
};

bool viewing_is_full(const struct viewing *viewing)
{
    const struct frames *frames = &viewing->navigator.frames;
    return frames->all.count >= MAX_ZONE_FRAMES && !frames->progress.threads;
}

void viewing_announce(struct viewing *viewing)
{
    viewing->version++;
    pthread_cond_broadcast(&viewing->has_changed);
}

bool viewing_wait(struct viewing *viewing, int64_t until_ns)
{
    struct timespec until = {until_ns / SECOND_NS, until_ns % SECOND_NS};
    return !viewing->is_closing &&
           !pthread_cond_clockwait(&viewing->has_changed, &viewing->lock, CLOCK_MONOTONIC, &until);
}

struct snapshot *viewing_share_frames(struct viewing *viewing)
{
    if (!viewing->snapshot) {
        viewing->snapshot = memory_zeroed(1, sizeof *viewing->snapshot);
        viewing->snapshot->holders = 1;
        frames_copy(&viewing->snapshot->frames, &viewing->navigator.frames, viewing->navigator.capture);
    }
    viewing->snapshot->holders++;
    return viewing->snapshot;
}

void snapshot_release(struct snapshot *snapshot)
{
    if (!snapshot || --snapshot->holders)
        return;
    frames_free(&snapshot->frames);
    free(snapshot);
}

/* A recorder holds a lock on its file. Any other writer shows only by writing. */
static enum source_state find_source_state(const struct viewing *viewing)
{
    const struct capture *capture = viewing->navigator.capture;
    if (viewing->failure || viewing_is_full(viewing))
        return SOURCE_CUT;
    if (viewing->navigator.frames.has_backlog)
        return SOURCE_LOADING;
    if (capture->is_complete || capture->has_ended)
        return capture->is_complete ? SOURCE_COMPLETE : SOURCE_CUT;
    if (capture->feed || monotonic_ns() - viewing->grew_ns < STILLNESS_NS ||
        flock(capture->fd, LOCK_SH | LOCK_NB))
        return SOURCE_GROWING;
    flock(capture->fd, LOCK_UN);
    return SOURCE_CUT;
}

static void take_stock(struct viewing *viewing, bool has_new_data)
{
    enum source_state source = find_source_state(viewing);
    if (viewing->wants_worst && source != SOURCE_LOADING)
        navigator_go_to_worst(&viewing->navigator);
    viewing->wants_worst &= source == SOURCE_LOADING;
    if (has_new_data) {
        viewing->data_version++;
        snapshot_release(viewing->snapshot);
        viewing->snapshot = NULL;
    }
    if (has_new_data || source != viewing->source)
        viewing_announce(viewing);
    viewing->source = source;
}

/* A new recording to the same name empties the file, and starts it with other properties. */
int viewing_check_file(struct viewing *viewing)
{
    const struct capture *capture = viewing->navigator.capture;
    uint8_t head[sizeof viewing->head];
    viewing->head_bytes = viewing->edition == capture->edition ? viewing->head_bytes : 0;
    viewing->edition = capture->edition;
    ssize_t got = pread(capture->fd, head, sizeof head, 0);
    viewing->is_overwritten |=
        got < (ssize_t)viewing->head_bytes || memcmp(head, viewing->head, viewing->head_bytes) != 0;
    if (viewing->is_overwritten)
        return fail(-ESTALE, "%s has been overwritten; view it anew", capture->path);
    memcpy(viewing->head, head, viewing->head_bytes = (size_t)got);
    return 0;
}

/* Returns a positive number if there was anything new. */
static int update(struct viewing *viewing)
{
    bool has_backlog = viewing->navigator.frames.has_backlog;
    int rc = viewing_check_file(viewing);
    rc = rc < 0 ? rc : navigator_update(&viewing->navigator, UPDATE_BLOCKS, UPDATE_BYTES);
    viewing->grew_ns = rc > 0 ? monotonic_ns() : viewing->grew_ns;
    return rc ? rc : has_backlog;
}

static void *follow(void *context)
{
    struct viewing *viewing = context;
    pthread_mutex_lock(&viewing->lock);
    while (!viewing->is_closing) {
        int rc = viewing->failure || viewing_is_full(viewing) ? 0 : update(viewing);
        if (rc < 0)
            viewing->failure = string_copy(error_message());
        take_stock(viewing, rc != 0);
        viewing_wait(viewing, monotonic_ns() + (rc > 0                              ? YIELD_NS
                                                : viewing->source == SOURCE_GROWING ? POLL_NS
                                                                                    : IDLE_POLL_NS));
    }
    pthread_mutex_unlock(&viewing->lock);
    return NULL;
}

static void settings_free(struct settings *settings)
{
    if (!settings)
        return;
    query_free(&settings->query);
    array_each (word, &settings->words)
        free(*word);
    array_free(&settings->words);
    free(settings);
}

int viewing_set(struct viewing *viewing, const parameter_array *parameters)
{
    struct settings *settings = memory_zeroed(1, sizeof *settings);
    int rc = viewing_check_file(viewing);
    array_each (parameter, parameters) {
        if (rc < 0 || !option_is_setting(parameter->name))
            continue;
        rc = query_set(&settings->query, parameter->name, parameter->value);
        array_push(&settings->words, string_copy(parameter->name));
        array_push(&settings->words, string_copy(parameter->value));
    }
    rc = rc < 0 ? rc : navigator_set_query(&viewing->navigator, &settings->query, UPDATE_BYTES);
    if (rc >= 0) {
        array_swap(&settings, &viewing->settings);
        map_free(&viewing->spike_kinds);
        viewing->settings_version++;
        take_stock(viewing, true);
    }
    settings_free(settings);
    return rc;
}

int viewing_open(struct viewing *viewing, struct capture *capture, struct capture *old_capture,
                 const parameter_array *settings, bool is_recording)
{
    *viewing = (struct viewing){.lock = PTHREAD_MUTEX_INITIALIZER,
                                .has_changed = PTHREAD_COND_INITIALIZER,
                                .navigator.capture = capture,
                                .old_capture = old_capture,
                                .wants_worst = capture->is_complete,
                                .grew_ns = monotonic_ns(),
                                .is_recording = is_recording};
    int rc = viewing_set(viewing, settings);
    if (rc >= 0 && ((errno = pthread_create(&viewing->follower, NULL, follow, viewing)) ||
                    (errno = pthread_create(&viewing->explainer, NULL, explainer_run, viewing))))
        rc = fail(-errno, "cannot start the viewer: %s", strerror(errno));
    return rc;
}

void viewing_stop(struct viewing *viewing)
{
    pthread_mutex_lock(&viewing->lock);
    viewing->is_closing = true;
    viewing_announce(viewing);
    pthread_mutex_unlock(&viewing->lock);
}

void viewing_close(struct viewing *viewing)
{
    if (viewing->follower)
        pthread_join(viewing->follower, NULL);
    if (viewing->explainer)
        pthread_join(viewing->explainer, NULL);
    navigator_free(&viewing->navigator);
    capture_close(viewing->navigator.capture);
    capture_close(viewing->old_capture);
    settings_free(viewing->settings);
    snapshot_release(viewing->snapshot);
    tiles_free(&viewing->tiles);
    map_free(&viewing->spike_kinds);
    free(viewing->failure);
}
