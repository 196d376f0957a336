#include "server/desks.h"

#include "base/error.h"
#include "base/units.h"

#include <errno.h>
#include <limits.h>

#define OPENING_COST_NS (50 * MILLISECOND_NS)

void desk_keep(struct desk *desk, void *kept, void (*free_kept)(void *kept))
{
    if (desk->kept)
        desk->free_kept(desk->kept);
    desk->kept = kept;
    desk->can_follow = false;
    desk->free_kept = free_kept;
}

/* By descriptor, since the name may be that of a pipe, or by now of another file. */
static int open_captures(struct desk *desk, const struct viewing *viewing)
{
    const struct capture *capture = viewing->navigator.capture, *old = viewing->old_capture;
    int rc = desk->capture ? 0 : capture_open_fd(&desk->capture, capture->fd, capture->path);
    if (rc >= 0 && old && !desk->old_capture)
        rc = capture_open_fd(&desk->old_capture, old->fd, old->path);
    desk->old_capture = old ? desk->old_capture : desk->capture;
    return rc;
}

int desk_refresh(struct desk *desk, struct viewing *viewing, struct query *query)
{
    int rc = open_captures(desk, viewing);
    if (rc < 0)
        return rc;
    pthread_mutex_lock(&viewing->lock);
    while (viewing->source == SOURCE_LOADING && !viewing->is_closing)
        viewing_wait(viewing, monotonic_ns() + SECOND_NS);
    if (desk->settings_version != viewing->settings_version)
        desk_keep(desk, NULL, NULL);
    desk->snapshot = viewing_share_frames(viewing);
    desk->frames = desk->snapshot->frames;
    desk->frames.capture = desk->capture;
    desk->settings_version = viewing->settings_version;
    desk->data_version = viewing->data_version;
    const string_array *words = &viewing->settings->words;
    for (size_t at = 0; at < words->count; at += 2)
        query_set(query, words->items[at], words->items[at + 1]);
    query->known_frames = &desk->frames;

    /* A compacted file is shorter. */
    uint64_t offset =
        capture_property(desk->capture, PROPERTY_MAX_SIZE) ? 0 : viewing->navigator.capture->next_offset;
    rc = viewing_check_file(viewing);
    pthread_mutex_unlock(&viewing->lock);
    /* Afterwards, so that the reader has at least what the frames came from. */
    rc = rc < 0 ? rc : capture_update(desk->capture, INT_MAX);
    return rc >= 0 && desk->capture->next_offset < offset ? fail(-EIO, "cannot read %s", desk->capture->path)
                                                          : MIN(rc, 0);
}

void desk_leave(struct desk *desk)
{
    snapshot_release(desk->snapshot);
    desk->snapshot = NULL;
}

void desk_free(struct desk *desk)
{
    desk_keep(desk, NULL, NULL);

    if (desk->old_capture != desk->capture)
        capture_close(desk->old_capture);
    capture_close(desk->capture);
    free(desk->key);
}

static int64_t worth_of(const struct desks *desks, const struct desk *desk)
{
    return desk->key ? desk->worth_ns : desks->base_worth_ns + OPENING_COST_NS;
}

/* The one with the key, else the free one whose result is worth least. That is what it cost, over a base that
 * rises with each result that is given up, so that many quick requests do not displace a slow one's. */
static struct desk *choose_desk(struct desks *desks, const char *key)
{
    struct desk *chosen = NULL;
    for (struct desk *desk = desks->all; desk < desks->all + DESKS; desk++) {
        if (desk->key && !strcmp(desk->key, key))
            return desk->is_taken ? NULL : desk;
        if (!desk->is_taken && (!chosen || worth_of(desks, desk) < worth_of(desks, chosen)))
            chosen = desk;
    }
    return chosen;
}

int desks_answer(struct request *request, char *key, int (*work)(struct request *request, struct desk *desk))
{
    struct desks *desks = request->desks;
    struct desk *desk;
    pthread_mutex_lock(&desks->lock);
    while (!(desk = choose_desk(desks, key)))
        pthread_cond_wait(&desks->has_room, &desks->lock);
    bool is_abandoned = request_is_abandoned(request), is_other = !desk->key || strcmp(desk->key, key) != 0;
    if (!is_abandoned && is_other) {
        desks->base_worth_ns = MAX(desks->base_worth_ns, desk->worth_ns);
        array_swap(&desk->key, &key);
    }
    desk->is_taken = !is_abandoned;
    pthread_mutex_unlock(&desks->lock);
    free(key);
    if (is_abandoned)
        return fail(-ECANCELED, "the request was abandoned");

    if (is_other)
        desk_keep(desk, NULL, NULL);
    int rc = desk_refresh(desk, request->viewing, &request->query);
    int64_t start_ns = monotonic_ns();
    rc = rc < 0 ? rc : work(request, desk);
    desk_leave(desk);
    pthread_mutex_lock(&desks->lock);
    desk->cost_ns = MAX(is_other ? 0 : desk->cost_ns, monotonic_ns() - start_ns);
    desk->worth_ns =
        desks->base_worth_ns + (desk->kept ? desk->cost_ns : 0) + desk->can_follow * 2 * OPENING_COST_NS;
    desk->is_taken = false;
    pthread_cond_broadcast(&desks->has_room);
    pthread_mutex_unlock(&desks->lock);
    return rc;
}
