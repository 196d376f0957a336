/* Runs the sampler on the own process, from a thread of its own. */
#include "base/units.h"
#include "kit/options.h"
#include "kit/profile.h"
#include "record/permissions.h"
#include "record/recording.h"
#include "sampling/own_thread.h"

#include <unistd.h>

#define COLLECTING_PERIOD_NS (100 * MILLISECOND_NS)

struct judder_profiler {
    struct judder_profile_options options;
    pid_t left_out_tid;
    pthread_t thread;
    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t changed;
    bool has_started, is_cancelled;
    int failure; /* the errno of perf events, if nothing can be sampled */
    struct judder_profile *profile;
};

static void collect(struct sampler *sampler, struct profile_builder *builder)
{
    struct findings findings = {0};
    sampler_take(sampler, &findings, false);
    profile_builder_add(builder, &findings);
    findings_free(&findings);
}

/* Returns whether the profile goes on. */
static bool rest(struct judder_profiler *profiler, int64_t start_ns)
{
    int64_t duration_ns = profiler->options.duration_ns ? profiler->options.duration_ns : INT64_MAX,
            now_ns = monotonic_ns();
    pthread_mutex_lock(&profiler->lock);
    if (!profiler->is_cancelled)
        wait_until_ns(&profiler->changed, &profiler->lock,
                      now_ns + MIN(duration_ns - (now_ns - start_ns), COLLECTING_PERIOD_NS));
    bool goes_on = !profiler->is_cancelled && monotonic_ns() - start_ns < duration_ns;
    pthread_mutex_unlock(&profiler->lock);
    return goes_on;
}

static void announce(struct judder_profiler *profiler, int failure, struct judder_profile *profile)
{
    pthread_mutex_lock(&profiler->lock);
    profiler->has_started = true;
    profiler->failure = failure;
    profiler->profile = profile;
    pthread_cond_broadcast(&profiler->changed);
    pthread_mutex_unlock(&profiler->lock);
}

static void *run(void *argument)
{
    struct judder_profiler *profiler = argument;
    const struct judder_profile_options *options = &profiler->options;
    struct sampler_options asked = {TARGET_SELF, options->hz ? options->hz : DEFAULT_HZ,
                                    options->states != JUDDER_STATE_BLOCKED,
                                    .wants_blocked = options->states != JUDDER_STATE_RUNNING};
    struct sampler *sampler = sampler_new(&asked);
    struct sampler_reach reach;
    sampler_start(sampler, getpid(), &reach);
    struct profile_builder builder = {monotonic_ns(), reach.hz ? reach.hz : asked.hz,
                                      .left_out_tid = profiler->left_out_tid};
    int failure = reach.hz || !asked.wants_running ? 0 : reach.perf_errno;
    announce(profiler, failure, NULL);
    while (!failure && rest(profiler, builder.start_ns))
        collect(sampler, &builder);
    int64_t end_ns = monotonic_ns();
    sampler_stop(sampler);
    sampler_finish_names(sampler);
    collect(sampler, &builder);
    struct judder_profile *profile = profile_builder_finish(&builder, end_ns);
    sampler_free(sampler);
    announce(profiler, failure, profile);
    return NULL;
}

static int start(struct judder_profiler **out, const struct judder_profile_options *given, bool is_blocking)
{
    struct judder_profile_options options = {0};
    int rc = options_copy(&options, sizeof options, given, offsetof(struct judder_profile_options, hz));
    if (rc < 0)
        return rc;
    if (options.duration_ns < 0 || (is_blocking && !options.duration_ns))
        return fail(-EINVAL, "a profile needs a positive duration, unless it runs in the background");
    if ((rc = check_sampling_options(options.hz, options.states)) < 0)
        return rc;
    struct judder_profiler *profiler = memory_zeroed(1, sizeof *profiler);
    *profiler =
        (struct judder_profiler){options, is_blocking ? gettid() : 0, .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .changed = PTHREAD_COND_INITIALIZER};
    pthread_mutex_lock(&profiler->lock);
    profiler->thread = own_thread_start(OWN_THREAD_PREFIX "profile", run, profiler);
    while (!profiler->has_started)
        pthread_cond_wait(&profiler->changed, &profiler->lock);
    int failure = profiler->failure;
    pthread_mutex_unlock(&profiler->lock);
    if (!failure) {
        *out = profiler;
        return 0;
    }
    judder_profile_free(judder_profiler_wait(profiler));
    return fail(-EBUSY,
                "perf events are denied (%s), and another profile has the CPU timers; wait for that, or %s",
                strerror(failure), perf_remedy(failure));
}

int judder_profiler_start(struct judder_profiler **out, const struct judder_profile_options *options)
{
    return start(out, options, false);
}

int judder_profiler_poll(struct judder_profiler *profiler)
{
    pthread_mutex_lock(&profiler->lock);
    bool is_done = profiler->profile;
    pthread_mutex_unlock(&profiler->lock);
    return is_done;
}

void judder_profiler_cancel(struct judder_profiler *profiler)
{
    pthread_mutex_lock(&profiler->lock);
    profiler->is_cancelled = true;
    pthread_cond_broadcast(&profiler->changed);
    pthread_mutex_unlock(&profiler->lock);
}

struct judder_profile *judder_profiler_wait(struct judder_profiler *profiler)
{
    pthread_join(profiler->thread, NULL);
    struct judder_profile *profile = profiler->profile;
    free(profiler);
    return profile;
}

int judder_profile_self(struct judder_profile **out, const struct judder_profile_options *options)
{
    struct judder_profiler *profiler;
    int rc = start(&profiler, options, true);
    if (rc >= 0)
        *out = judder_profiler_wait(profiler);
    return rc;
}
