/* The calls that change what a profile records. Each waits for the consumer, so that it draws an exact line.
 */
#include "api/kit/options.h"
#include "api/self_profile/consumer.h"
#include "api/self_profile/profile_sink.h"
#include "base/error.h"
#include "target/cpu_timers/own_process.h"

#include <unistd.h>

static bool is_live(const struct judder_profile *profile)
{
    return profile->state == PROFILE_RECORDING || profile->state == PROFILE_PAUSED;
}

/* Catches up if the profile is live. Returns whether it still is; if not, it is idle. */
static bool catch_up(struct judder_profile *profile, int64_t *time_ns)
{
    if (is_live(profile))
        *time_ns = consumer_catch_up();
    if (!is_live(profile))
        consumer_await_end(profile);
    return is_live(profile);
}

static int start(struct judder_profile *profile)
{
    if (is_live(profile))
        return 0;
    consumer_await_end(profile);
    int64_t time_ns = 0;
    int rc = consumer_widen(&profile->settings, &time_ns);
    if (rc >= 0 && !profile->contents.writer && (rc = profile_reopen(profile)) >= 0)
        time_ns = consumer_catch_up();
    if (rc >= 0) {
        profile_sink_open(profile, time_ns);
        profile->sink.started_ns = time_ns;
        consumer_add(profile);
    }
    consumer_narrow();
    return rc;
}

static int set_paused(struct judder_profile *profile, bool is_paused)
{
    int64_t time_ns = 0;
    if (profile->state == (is_paused ? PROFILE_PAUSED : PROFILE_RECORDING))
        return 0;
    if (!is_live(profile))
        return fail(-EINVAL, "the profile is not active; start it first");
    if (is_paused)
        time_ns = consumer_catch_up();
    int rc = is_paused ? 0 : consumer_widen(&profile->settings, &time_ns);
    if (rc >= 0 && is_live(profile)) {
        (is_paused ? profile_sink_pause : profile_sink_resume)(profile, time_ns);
        profile_sink_write(profile, time_ns);
    }
    consumer_narrow();
    return rc;
}

static int pause_profile(struct judder_profile *profile)
{
    return set_paused(profile, true);
}

static int resume_profile(struct judder_profile *profile)
{
    return set_paused(profile, false);
}

static int stop(struct judder_profile *profile)
{
    int64_t time_ns = 0;
    if (catch_up(profile, &time_ns)) {
        profile_sink_stop(profile, time_ns);
        consumer_await_end(profile);
        consumer_narrow();
    }
    return profile_health(profile);
}

static int clear(struct judder_profile *profile)
{
    int64_t time_ns = 0;
    bool was_live = catch_up(profile, &time_ns), was_paused = profile->state == PROFILE_PAUSED;
    if (was_live) {
        profile_sink_stop(profile, time_ns);
        profile_sink_close(profile);
    }
    int rc = profile_empty(profile);
    if (rc >= 0)
        array_free(&profile->numbers);
    if (was_live)
        profile_sink_open(profile, time_ns);
    if (was_paused)
        profile_sink_pause(profile, time_ns);
    return rc;
}

int profile_flush(struct judder_profile *profile)
{
    int64_t time_ns = 0;
    if (catch_up(profile, &time_ns))
        consumer_await_names(profile);
    if (profile->state == PROFILE_PAUSED) /* the consumer writes only those that record */
        profile_sink_write(profile, time_ns);
    if (!is_live(profile))
        consumer_await_end(profile);
    return profile_health(profile);
}

static int run(int (*change)(struct judder_profile *profile), struct judder_profile *profile)
{
    int rc = profile_enter(profile);
    return profile_leave(rc < 0 ? rc : change(profile));
}

int judder_profile_start(struct judder_profile *profile)
{
    int rc = run(start, profile);
    own_process_prepare_caller();
    return rc;
}

int judder_profile_pause(struct judder_profile *profile)
{
    return run(pause_profile, profile);
}

int judder_profile_resume(struct judder_profile *profile)
{
    return run(resume_profile, profile);
}

int judder_profile_stop(struct judder_profile *profile)
{
    return run(stop, profile);
}

int judder_profile_clear(struct judder_profile *profile)
{
    return run(clear, profile);
}

int judder_profile_flush(struct judder_profile *profile)
{
    return run(profile_flush, profile);
}

int judder_profile_wait(struct judder_profile *profile)
{
    consumer_lock();
    consumer_await_end(profile);
    consumer_unlock();
    return run(profile_flush, profile);
}

static enum profile_state state_of(struct judder_profile *profile)
{
    consumer_lock();
    enum profile_state state = profile->state;
    consumer_unlock();
    return state;
}

int judder_profile_is_active(struct judder_profile *profile)
{
    return state_of(profile) != PROFILE_IDLE;
}

int judder_profile_is_recording(struct judder_profile *profile)
{
    return state_of(profile) == PROFILE_RECORDING;
}

int judder_profile_get_options(struct judder_profile *profile, struct judder_profile_options *options)
{
    size_t size = options->size;
    if (size < offsetof(struct judder_profile_options, hz))
        return fail(-EINVAL, "set the options' size to sizeof their struct");
    memset(options, 0, size);
    consumer_lock();
    memcpy(options, &profile->settings.options, MIN(size, sizeof *options));
    consumer_unlock();
    options->size = size;
    return 0;
}

int judder_profile_set_options(struct judder_profile *profile, const struct judder_profile_options *options)
{
    struct settings settings;
    int rc = settings_make(&settings, options, DEFAULT_SERIES);
    if (rc < 0)
        return rc;
    rc = profile_enter(profile);
    bool was_live = is_live(profile);
    if (was_live)
        rc = consumer_widen(&settings, &(int64_t){0});
    if (rc >= 0)
        array_swap(&settings, &profile->settings);
    if (was_live)
        consumer_narrow();
    settings_free(&settings);
    return profile_leave(rc);
}

static int start_sampling(struct judder_profile **out, const struct judder_profile_options *options,
                          bool waits)
{
    struct judder_profile *profile;
    int rc = profile_new(&profile, NULL, options, JUDDER_PROFILE_SAMPLES | JUDDER_PROFILE_WAITS);
    if (rc < 0)
        return rc;
    profile->left_out_tid = waits ? gettid() : 0;
    if (waits && !profile->settings.options.duration_ns)
        rc = fail(-EINVAL, "a profile needs a duration, unless it runs in the background");
    if (rc >= 0)
        rc = judder_profile_start(profile);
    if (rc >= 0 && waits) {
        rc = judder_profile_wait(profile);
        profile->left_out_tid = 0;
    }
    if (rc < 0)
        judder_profile_free(profile);
    else
        *out = profile;
    return rc;
}

int judder_profile_self(struct judder_profile **out, const struct judder_profile_options *options)
{
    return start_sampling(out, options, true);
}

int judder_profile_self_start(struct judder_profile **out, const struct judder_profile_options *options)
{
    return start_sampling(out, options, false);
}
