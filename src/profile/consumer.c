#include "profile/consumer.h"

#include "base/error.h"
#include "base/units.h"
#include "judder.h"
#include "profile/own_probe.h"
#include "profile/own_sampler.h"
#include "profile/tap.h"
#include "record/permissions.h"
#include "sampling/own_thread.h"

#include <errno.h>

#define DELIVERY_INTERVAL_NS (40 * MILLISECOND_NS)
#define QUIET_REST_NS (8 * MILLISECOND_NS)
#define BUSY_REST_NS MILLISECOND_NS
/* The probe can never unmap an arena, so each attachment costs address space for good. The consumer stays
 * this much longer each time, which keeps their number small however often profiles start and stop. */
#define LINGERING_NS (100 * MILLISECOND_NS)

enum {
    BUSY_WORDS = 25000
};

struct consumer {
    struct timebase timebase;
    struct own_probe probe;
    struct own_sampler sampler;
    profile_array profiles;
    const struct settings *coming; /* what a caller is about to need */
    bool is_asked;
    int failure; /* to serve `coming`, with its message */
    char *failure_message;
    int64_t delivered_ns, needed_ns;
    struct consumer *abandoned; /* by a fork before this one started */
};

static pthread_mutex_t entrance = PTHREAD_MUTEX_INITIALIZER, lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t asked = PTHREAD_COND_INITIALIZER, answered = PTHREAD_COND_INITIALIZER;
static struct consumer *consumer, *abandoned;
static int64_t lingering_ns;

static struct sampler_options needed_sampling(void)
{
    struct sampler_options needs = {.target = TARGET_SELF};
    array_each (profile, &consumer->profiles)
        settings_add_sampling(&(*profile)->settings, &needs);
    if (consumer->coming)
        settings_add_sampling(consumer->coming, &needs);
    return needs;
}

static bool has_right_sampler(void)
{
    struct sampler_options needs = needed_sampling(), has = consumer->sampler.options;
    return needs.hz == has.hz && needs.wants_running == has.wants_running &&
           needs.wants_blocked == has.wants_blocked;
}

/* Zones keep nesting however little is wanted, or the probe would lose count of them. */
static void set_gate(void)
{
    uint64_t gate = JUDDER_GATE_NESTING_ | (consumer->coming ? consumer->coming->gate : 0);
    array_each (profile, &consumer->profiles)
        gate |= tap_gate(*profile);
    own_probe_set_gate(&consumer->probe, gate);
}

static void hand_out(int rc, struct capture *feed, const struct sampler_reach *reach)
{
    array_each (profile, &consumer->profiles) {
        profile_note(*profile, rc);
        tap_copy(*profile, feed, reach);
    }
}

static uint64_t drain(void)
{
    if (consumer->probe.drain)
        return drain_round(consumer->probe.drain);
    timebase_advance(&consumer->timebase);
    return 0;
}

/* Follows a drain. */
static void deliver(bool ends_sampler)
{
    struct own_probe *probe = &consumer->probe;
    struct own_sampler *sampler = &consumer->sampler;
    int64_t time_ns = consumer->delivered_ns = timebase_limit_ns(&consumer->timebase);
    if (probe->drain) {
        hand_out(own_probe_turn_over(probe, time_ns), probe->feed.capture, NULL);
        array_each (gap, &probe->feed.capture->gaps)
            if (gap->kind == EVENT_PAUSE || gap->kind == EVENT_RESUME)
                own_sampler_set_paused(sampler, gap->kind == EVENT_PAUSE, gap->time_ns);
    }
    if (sampler->sampler)
        hand_out(own_sampler_turn_over(sampler, time_ns, ends_sampler), sampler->feed.capture,
                 &sampler->reach);
}

static void note_failure(int rc)
{
    if (rc >= 0 || consumer->failure)
        return;
    consumer->failure = rc;
    free(consumer->failure_message);
    consumer->failure_message = string_copy(error_message());
}

static void replace_sampler(void)
{
    struct own_sampler *sampler = &consumer->sampler;
    drain();
    deliver(true);
    array_each (profile, &consumer->profiles)
        tap_drop(*profile, FEED_SAMPLER);
    own_sampler_close(sampler);
    struct sampler_options needs = needed_sampling();
    int rc = needs.hz ? own_sampler_start(sampler, needs, consumer->timebase.origin_ns) : 0;
    if (rc < 0)
        sampler->options = needs; /* rather than try again in every round */
    note_failure(rc);
    own_sampler_set_paused(sampler, own_probe_is_paused(&consumer->probe), consumer->delivered_ns);
}

static void serve_coming(uint64_t series)
{
    if (!consumer->probe.drain) {
        int rc = own_probe_attach(&consumer->probe, &consumer->timebase);
        lingering_ns += rc < 0 ? 0 : LINGERING_NS;
        note_failure(series & SERIES_OF_PROBE ? rc : 0);
    }
    set_gate();
    if (!consumer->failure && !has_right_sampler())
        replace_sampler();
    const struct sampler_reach *reach = &consumer->sampler.reach;
    if (series & SERIES_OF_RUNNING && !reach->hz)
        note_failure(fail(-EACCES, "neither perf events nor CPU timers give samples here; %s",
                          perf_remedy(reach->perf_errno)));
}

static int64_t deadline_of(const struct judder_profile *profile)
{
    int64_t duration_ns = profile->settings.options.duration_ns;
    return duration_ns && profile->state != PROFILE_ENDING
               ? profile->tap.started_ns + MIN(duration_ns, TIME_LIMIT_NS)
               : TIME_LIMIT_NS;
}

static int64_t next_deadline_ns(void)
{
    int64_t deadline_ns = TIME_LIMIT_NS;
    array_each (profile, &consumer->profiles)
        deadline_ns = MIN(deadline_ns, deadline_of(*profile));
    return deadline_ns;
}

static void finish_ended(void)
{
    size_t kept = 0;
    array_each (each, &consumer->profiles) {
        struct judder_profile *profile = *each;
        if (profile->state == PROFILE_ENDING && !tap_awaits_names(profile)) {
            tap_close(profile);
            profile_write(profile, true);
        } else {
            consumer->profiles.items[kept++] = profile;
        }
    }
    consumer->profiles.count = kept;
    set_gate();
}

static bool awaits_names(void)
{
    bool awaits = false;
    array_each (profile, &consumer->profiles)
        awaits |= tap_awaits_names(*profile);
    return awaits;
}

/* Returns how long to rest. */
static int64_t run_round(void)
{
    if (consumer->is_asked && consumer->coming)
        serve_coming(consumer->coming->options.series);
    else if (!consumer->coming && !has_right_sampler())
        replace_sampler();
    int64_t now_ns = consumer_time_ns(monotonic_ns());
    bool is_boundary = consumer->is_asked || now_ns >= next_deadline_ns();
    if (is_boundary && consumer->sampler.sampler)
        sampler_settle(consumer->sampler.sampler);
    uint64_t words = drain();
    if (is_boundary || awaits_names() || now_ns >= consumer->delivered_ns + DELIVERY_INTERVAL_NS) {
        deliver(false);
        array_each (profile, &consumer->profiles) {
            if (now_ns >= deadline_of(*profile))
                tap_stop(*profile, consumer->delivered_ns);
            else if ((*profile)->state == PROFILE_RECORDING)
                tap_write(*profile, consumer->delivered_ns);
        }
    }
    finish_ended();
    consumer->is_asked = false;
    pthread_cond_broadcast(&answered);
    if (consumer->profiles.count || consumer->coming)
        consumer->needed_ns = now_ns;
    return MIN(words >= BUSY_WORDS || awaits_names() ? BUSY_REST_NS : QUIET_REST_NS,
               next_deadline_ns() - now_ns);
}

/* A thread that has entered counts on the consumer's staying. */
static bool may_end(void)
{
    return !consumer->profiles.count && !consumer->sampler.sampler &&
           consumer_time_ns(monotonic_ns()) > consumer->needed_ns + lingering_ns &&
           !pthread_mutex_trylock(&entrance);
}

static void *run(void *unused)
{
    pthread_mutex_lock(&lock);
    for (int64_t rest_ns = run_round(); !may_end(); rest_ns = run_round())
        wait_until_ns(&asked, &lock, monotonic_ns() + rest_ns);
    own_probe_detach(&consumer->probe);
    array_free(&consumer->profiles);
    free(consumer->failure_message);
    free(consumer);
    consumer = NULL;
    pthread_mutex_unlock(&lock);
    pthread_mutex_unlock(&entrance);
    return unused;
}

/* The child has none of the threads that could free the consumer. */
static void restart_in_child(void)
{
    if (consumer) {
        own_probe_abandon(&consumer->probe);
        array_each (profile, &consumer->profiles)
            tap_close(*profile);
        consumer->abandoned = abandoned;
        abandoned = consumer;
        consumer = NULL;
    }
    pthread_cond_init(&asked, NULL);
    pthread_cond_init(&answered, NULL);
    consumer_leave();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(consumer_enter, consumer_leave, restart_in_child);
}

/* A thread that is cancelled while it waits or writes would keep the locks. */
static _Thread_local int callers_cancel_state;

void consumer_lock(void)
{
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &callers_cancel_state);
    pthread_mutex_lock(&lock);
}

void consumer_unlock(void)
{
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(callers_cancel_state, NULL);
}

void consumer_enter(void)
{
    pthread_mutex_lock(&entrance);
    consumer_lock();
}

void consumer_leave(void)
{
    pthread_mutex_unlock(&entrance);
    consumer_unlock();
}

const profile_array *consumer_profiles(void)
{
    return consumer ? &consumer->profiles : NULL;
}

int64_t consumer_time_ns(int64_t monotonic_ns)
{
    return monotonic_ns - consumer->timebase.origin_ns;
}

void consumer_await_end(const struct judder_profile *profile)
{
    if (profile->state == PROFILE_ENDING)
        pthread_cond_signal(&asked);
    while (profile->state != PROFILE_IDLE)
        pthread_cond_wait(&answered, &lock);
}

int64_t consumer_catch_up(void)
{
    consumer->is_asked = true;
    pthread_cond_signal(&asked);
    while (consumer->is_asked)
        pthread_cond_wait(&answered, &lock);
    return consumer->delivered_ns;
}

int consumer_widen(const struct settings *settings, int64_t *time_ns)
{
    if (!consumer) {
        consumer = memory_zeroed(1, sizeof *consumer);
        timebase_start(&consumer->timebase, time_stamp_counter_is_trusted());
        pthread_detach(own_thread_start(OWN_THREAD_PREFIX "profiles", run, NULL));
    }
    consumer->coming = settings;
    consumer->failure = 0;
    *time_ns = consumer_catch_up();
    return consumer->failure ? fail(consumer->failure, "%s", consumer->failure_message) : 0;
}

void consumer_narrow(void)
{
    consumer->coming = NULL;
    set_gate();
    if (!has_right_sampler())
        consumer_catch_up();
}

void consumer_await_names(struct judder_profile *profile)
{
    tap_await_names(profile);
    if (tap_awaits_names(profile))
        pthread_cond_signal(&asked);
    while (tap_awaits_names(profile))
        pthread_cond_wait(&answered, &lock);
}

void consumer_add(struct judder_profile *profile)
{
    array_push(&consumer->profiles, profile);
    pthread_cond_signal(&asked); /* its duration may be shorter than a rest */
}
