#include "app/server/query_workers.h"

#include "base/error.h"
#include "base/units.h"

#include <errno.h>
#include <limits.h>

#define OPENING_COST_NS (50 * MILLISECOND_NS)

void query_worker_keep(struct query_worker *worker, void *kept, void (*free_kept)(void *kept))
{
    if (worker->kept)
        worker->free_kept(worker->kept);
    worker->kept = kept;
    worker->can_follow = false;
    worker->free_kept = free_kept;
}

/* By descriptor, since the name may be that of a pipe, or by now of another file. */
static int open_captures(struct query_worker *worker, const struct viewing *viewing)
{
    const struct capture *capture = viewing->navigator.capture, *old = viewing->old_capture;
    int rc = worker->capture ? 0 : capture_open_fd(&worker->capture, capture->fd, capture->path);
    if (rc >= 0 && old && !worker->old_capture)
        rc = capture_open_fd(&worker->old_capture, old->fd, old->path);
    worker->old_capture = old ? worker->old_capture : worker->capture;
    return rc;
}

int query_worker_refresh(struct query_worker *worker, struct viewing *viewing, struct query *query)
{
    int rc = open_captures(worker, viewing);
    if (rc < 0)
        return rc;
    pthread_mutex_lock(&viewing->lock);
    while (viewing->source == SOURCE_LOADING && !viewing->is_closing)
        viewing_wait(viewing, monotonic_ns() + SECOND_NS);
    if (worker->settings_version != viewing->settings_version)
        query_worker_keep(worker, NULL, NULL);
    worker->snapshot = viewing_share_frames(viewing);
    worker->frames = worker->snapshot->frames;
    worker->frames.capture = worker->capture;
    worker->settings_version = viewing->settings_version;
    worker->data_version = viewing->data_version;
    const string_array *words = &viewing->settings->words;
    for (size_t at = 0; at < words->count; at += 2)
        query_set(query, words->items[at], words->items[at + 1]);
    query->known_frames = &worker->frames;

    /* A compacted file is shorter. */
    uint64_t offset =
        capture_property(worker->capture, PROPERTY_MAX_SIZE) ? 0 : viewing->navigator.capture->next_offset;
    rc = viewing_check_file(viewing);
    pthread_mutex_unlock(&viewing->lock);
    /* Afterwards, so that the reader has at least what the frames came from. */
    rc = rc < 0 ? rc : capture_update(worker->capture, INT_MAX);
    return rc >= 0 && worker->capture->next_offset < offset
               ? fail(-EIO, "cannot read %s", worker->capture->path)
               : MIN(rc, 0);
}

void query_worker_leave(struct query_worker *worker)
{
    snapshot_release(worker->snapshot);
    worker->snapshot = NULL;
}

void query_worker_free(struct query_worker *worker)
{
    query_worker_keep(worker, NULL, NULL);

    if (worker->old_capture != worker->capture)
        capture_close(worker->old_capture);
    capture_close(worker->capture);
    free(worker->key);
}

static int64_t worth_of(const struct query_workers *workers, const struct query_worker *worker)
{
    return worker->key ? worker->worth_ns : workers->base_worth_ns + OPENING_COST_NS;
}

/* The one with the key, else the free one whose result is worth least. That is what it cost, over a base that
 * rises with each result that is given up, so that many quick requests do not displace a slow one's. */
static struct query_worker *choose_worker(struct query_workers *workers, const char *key)
{
    struct query_worker *chosen = NULL;
    for (struct query_worker *worker = workers->all; worker < workers->all + QUERY_WORKERS; worker++) {
        if (worker->key && !strcmp(worker->key, key))
            return worker->is_taken ? NULL : worker;
        if (!worker->is_taken && (!chosen || worth_of(workers, worker) < worth_of(workers, chosen)))
            chosen = worker;
    }
    return chosen;
}

int query_workers_answer(struct request *request, char *key,
                         int (*work)(struct request *request, struct query_worker *worker))
{
    struct query_workers *workers = request->workers;
    struct query_worker *worker;
    pthread_mutex_lock(&workers->lock);
    while (!(worker = choose_worker(workers, key)))
        pthread_cond_wait(&workers->has_room, &workers->lock);
    bool is_abandoned = request_is_abandoned(request),
         is_other = !worker->key || strcmp(worker->key, key) != 0;
    if (!is_abandoned && is_other) {
        workers->base_worth_ns = MAX(workers->base_worth_ns, worker->worth_ns);
        array_swap(&worker->key, &key);
    }
    worker->is_taken = !is_abandoned;
    pthread_mutex_unlock(&workers->lock);
    free(key);
    if (is_abandoned)
        return fail(-ECANCELED, "the request was abandoned");

    if (is_other)
        query_worker_keep(worker, NULL, NULL);
    int rc = query_worker_refresh(worker, request->viewing, &request->query);
    int64_t start_ns = monotonic_ns();
    rc = rc < 0 ? rc : work(request, worker);
    query_worker_leave(worker);
    pthread_mutex_lock(&workers->lock);
    worker->cost_ns = MAX(is_other ? 0 : worker->cost_ns, monotonic_ns() - start_ns);
    worker->worth_ns = workers->base_worth_ns + (worker->kept ? worker->cost_ns : 0) +
                       worker->can_follow * 2 * OPENING_COST_NS;
    worker->is_taken = false;
    pthread_cond_broadcast(&workers->has_room);
    pthread_mutex_unlock(&workers->lock);
    return rc;
}
