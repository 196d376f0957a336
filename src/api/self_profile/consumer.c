#include "api/self_profile/consumer.h"

#include "api/self_profile/profile_dispatcher.h"
#include "api/self_profile/profile_sink.h"
#include "base/error.h"
#include "base/units.h"
#include "record/sources/sampler/own_thread.h"

/* The probe can never unmap an arena, so each attachment costs address space for good. The consumer stays
 * this much longer each time, which keeps their number small however often profiles start and stop. */
#define LINGERING_NS (100 * MILLISECOND_NS)

static pthread_mutex_t entrance = PTHREAD_MUTEX_INITIALIZER, lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t asked = PTHREAD_COND_INITIALIZER, answered = PTHREAD_COND_INITIALIZER;
static struct profile_dispatcher *consumer;
static ARRAY(struct profile_dispatcher *) abandoned; /* by fork; kept so that no leak checker reports them */
static int64_t lingering_ns;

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
    do {
        int64_t rest_ns = profile_dispatcher_round(consumer);
        pthread_cond_broadcast(&answered);
        wait_until_ns(&asked, &lock, monotonic_ns() + rest_ns);
    } while (!may_end());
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
            profile_sink_close(*profile);
        array_push(&abandoned, consumer);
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
        lingering_ns += LINGERING_NS;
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
    profile_dispatcher_set_gate(consumer);
    if (!profile_dispatcher_has_right_sampler(consumer))
        consumer_catch_up();
}

void consumer_await_names(struct judder_profile *profile)
{
    profile_sink_await_names(profile);
    if (profile_sink_awaits_names(profile))
        pthread_cond_signal(&asked);
    while (profile_sink_awaits_names(profile))
        pthread_cond_wait(&answered, &lock);
}

void consumer_add(struct judder_profile *profile)
{
    array_push(&consumer->profiles, profile);
    pthread_cond_signal(&asked); /* its duration may be shorter than a rest */
}
