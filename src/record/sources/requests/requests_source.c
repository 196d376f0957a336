/* Times a server's requests from outside. Once a recorded process listens on a TCP port, a thread follows the
 * connections, and the rounds write what it has found. */
#include "base/intern.h"
#include "capture/model/object_model.h"
#include "capture/model/request_model.h"
#include "os/cpu_time.h"
#include "record/sources/requests/connections.h"
#include "record/sources/requests/listening.h"
#include "record/sources/sampler/own_thread.h"
#include "record/sources/source.h"

#include <inttypes.h>

enum {
    MOST_PEERS = 4096,
    ERROR_STEP_US = 250,
};

struct requests {
    struct recording *recording;
    struct listening listening;
    uint64_t activity;
    size_t known_threads;
    pid_array pids; /* that the thread has yet to hear of */

    struct connections *connections; /* the thread's, while that runs */
    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock; /* over the next four */
    pthread_cond_t wake;
    bool is_stopping;
    pid_array new_pids;
    exchange_array found;

    uint32_t series;
    struct intern peers;
    u32_array labels; /* by peer */
};

static void *follow_connections(void *argument)
{
    struct requests *requests = argument;
    exchange_array found = {0};
    pthread_mutex_lock(&requests->lock);
    for (bool is_last = false; !is_last;) {
        is_last = requests->is_stopping;
        pid_array pids = {0};
        array_swap(&pids, &requests->new_pids);
        pthread_mutex_unlock(&requests->lock);
        array_each (pid, &pids)
            connections_add_process(requests->connections, *pid);
        array_free(&pids);
        int64_t due_ns = connections_look(requests->connections, is_last, &found);
        pthread_mutex_lock(&requests->lock);
        array_each (request, &found)
            array_push(&requests->found, *request);
        found.count = 0;
        if (!requests->is_stopping)
            wait_until_ns(&requests->wake, &requests->lock, due_ns);
    }
    pthread_mutex_unlock(&requests->lock);
    array_free(&found);
    return NULL;
}

static void update_processes(struct requests *requests)
{
    const struct thread_tracks *threads = sampled_threads(requests->recording->pipeline.sampled);
    for (; requests->known_threads < threads->all.count; requests->known_threads++) {
        uint32_t track = threads->all.items[requests->known_threads].track;
        struct track is = track ? writer_track(threads->writer, track) : (struct track){0};
        if (!track && threads->newborns.count && requests->known_threads &&
            !threads->all.items[requests->known_threads].is_agent)
            break; /* it has yet to get its track */
        if (is.pid > 0 && !pids_include(&requests->pids, (pid_t)is.pid))
            array_push(&requests->pids, (pid_t)is.pid);
    }
}

static void forget_exited(pid_array *pids)
{
    size_t kept = 0;
    array_each (pid, pids)
        if (cpu_time_of_process(*pid) >= 0)
            pids->items[kept++] = *pid;
    pids->count = kept;
}

/* A program that has neither run nor begun a wait has not begun to listen. */
static void await_listener(struct requests *requests)
{
    uint64_t activity = sampled_activity(requests->recording->pipeline.sampled) + requests->known_threads;
    int64_t now_ns = monotonic_ns();
    if (activity == requests->activity || !listening_is_due(&requests->listening, now_ns))
        return;
    requests->activity = activity;
    forget_exited(&requests->pids);
    if (!listening_check(&requests->listening, requests->recording->launch.pid, &requests->pids, now_ns))
        return;
    requests->connections = connections_open(requests->recording->launch.pid);
    requests->has_thread = requests->connections;
    if (!requests->has_thread)
        return;
    requests->thread = own_thread_start(OWN_THREAD_PREFIX "requests", follow_connections, requests);
    writer_property(requests->recording->pipeline.writer, PROPERTY_REQUEST_PERIOD, "0");
}

/* A peer is the object of a wait like any other. */
static uint32_t label_of(struct requests *requests, const struct peer *peer)
{
    struct sampled *sampled = requests->recording->pipeline.sampled;
    struct writer *writer = requests->recording->pipeline.writer;
    char *key = string_format("%s %d", peer->address, peer->pid);
    uint32_t number = requests->labels.count < MOST_PEERS ? intern_string(&requests->peers, key)
                                                          : intern_find(&requests->peers, key);
    free(key);
    array_extend(&requests->labels, (size_t)number + 1);
    uint32_t *label = &requests->labels.items[number];
    if (number && !*label && (*label = sampler_add_location(sampled_sampler(sampled)))) {
        struct site site = {writer_text(writer, peer->address), writer_text(writer, peer->name.text),
                            writer_text(writer, object_type_name(OBJECT_SOCKET)), (uint32_t)peer->pid};
        series_writer_name_location(sampled_series_writer(sampled), *label,
                                    &(struct located_function){writer_site(writer, site), .is_system = true},
                                    1);
    }
    return *label;
}

/* Coarse steps keep the number of strings small. */
static uint32_t subject_of(struct writer *writer, struct request_errors errors)
{
    char text[48];
    snprintf(text, sizeof text, "%" PRId64 " %" PRId64,
             roundup(errors.start_ns / MICROSECOND_NS, ERROR_STEP_US),
             roundup(errors.end_ns / MICROSECOND_NS, ERROR_STEP_US));
    return writer_text(writer, text);
}

/* Sockets do not tell which thread serves them, so the mark goes to the process's first. */
static void write_request(struct requests *requests, const struct exchange *request)
{
    struct recording *recording = requests->recording;
    struct sampled *sampled = recording->pipeline.sampled;
    int64_t start_ns = request->time.start_ns - recording->timebase.origin_ns,
            end_ns = MIN(request->time.end_ns - recording->timebase.origin_ns,
                         timebase_limit_ns(&recording->timebase));
    uint32_t track = sampled_track(sampled, request->pid, MAX(end_ns, 0));
    if (start_ns < 0 || end_ns <= start_ns || !track ||
        writer_was_paused(recording->pipeline.writer, start_ns))
        return;
    struct event mark = {EVENT_MARK,
                         track,
                         start_ns,
                         end_ns - start_ns,
                         subject_of(recording->pipeline.writer, request->errors),
                         .value = MARK_REQUEST};
    writer_event(recording->pipeline.writer, &mark);
    uint32_t label = request->waited_ns ? label_of(requests, &request->peer) : 0;
    if (!label)
        return;
    requests->series =
        requests->series ?: sampled_add_series(sampled, SERIES_PEERS, "ns", (struct series){0});
    series_writer_add_entry(sampled_series_writer(sampled), requests->series,
                            &(struct entry){request_peer_time_ns(&mark), request->waited_ns, track,
                                            .count = 1, .state = STATE_BLOCKED, .label = label});
}

static void trade_with_thread(struct requests *requests)
{
    exchange_array found = {0};
    pthread_mutex_lock(&requests->lock);
    array_swap(&found, &requests->found);
    array_each (pid, &requests->pids)
        array_push(&requests->new_pids, *pid);
    if (requests->pids.count)
        pthread_cond_signal(&requests->wake);
    pthread_mutex_unlock(&requests->lock);
    requests->pids.count = 0;
    array_each (request, &found)
        write_request(requests, request);
    array_free(&found);
}

static int open_requests(struct recording *recording, void **self)
{
    if (recording->options->flags & JUDDER_RECORD_NO_SAMPLING)
        return 0;
    struct requests *requests = *self = memory_zeroed(1, sizeof *requests);
    *requests =
        (struct requests){recording, .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    return 0;
}

static int64_t take_requests(void *self)
{
    struct requests *requests = self;
    update_processes(requests);
    if (!requests->has_thread)
        await_listener(requests);
    if (requests->has_thread)
        trade_with_thread(requests);
    return LONGEST_REST_NS;
}

static void stop_requests(void *self)
{
    struct requests *requests = self;
    pthread_mutex_lock(&requests->lock);
    requests->is_stopping = true;
    pthread_cond_signal(&requests->wake);
    pthread_mutex_unlock(&requests->lock);
}

static void end_thread(struct requests *requests)
{
    stop_requests(requests);
    if (requests->has_thread)
        pthread_join(requests->thread, NULL);
    requests->has_thread = false;
}

static int finish_requests(void *self)
{
    struct requests *requests = self;
    if (!requests->has_thread)
        return 0;
    end_thread(requests);
    trade_with_thread(requests);
    char period[24];
    snprintf(period, sizeof period, "%" PRId64, connections_period_ns(requests->connections));
    writer_property(requests->recording->pipeline.writer, PROPERTY_REQUEST_PERIOD, period);
    return 0;
}

static void close_requests(void *self)
{
    struct requests *requests = self;
    end_thread(requests);
    if (requests->connections)
        connections_close(requests->connections);
    listening_free(&requests->listening);
    array_free(&requests->pids);
    array_free(&requests->new_pids);
    array_free(&requests->found);
    array_free(&requests->labels);
    intern_free(&requests->peers);
    free(requests);
}

const struct record_source requests_source = {
    .open = open_requests,
    .round = take_requests,
    .stop = stop_requests,
    .finish = finish_requests,
    .close = close_requests,
};
