#include "record/sources/probe/doorbell.h"

#include "base/thread.h"
#include "capture/write/draft.h"

#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *pass_rings_on(void *argument)
{
    struct doorbell *bell = argument;
    /* The count is read first, so a ring after that either changes it or finds us waiting. */
    for (uint32_t rings; rings = bell->header->rings, !bell->is_closing;) {
        eventfd_write(bell->fd, 1);
        syscall(SYS_futex, &bell->header->rings, FUTEX_WAIT, rings, NULL);
    }
    return NULL;
}

static bool start(struct doorbell *bell, struct wire_header *header)
{
    int fd = above_standard_error(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (fd < 0)
        return false;
    *bell = (struct doorbell){header, .fd = fd};
    if (!thread_start(&bell->thread, pass_rings_on, bell)) {
        pthread_setname_np(bell->thread, "judder:doorbell");
        return true;
    }
    close(fd);
    *bell = (struct doorbell){0};
    return false;
}

bool doorbell_arm(struct doorbell *bell, struct wire_header *header)
{
    if (header->ringing_images != header->image_count || (!bell->header && !start(bell, header)))
        return false;
    if (!bell->is_armed)
        header->wants_ring = bell->is_armed = true;
    return true;
}

bool doorbell_has_rung(struct doorbell *bell)
{
    if (!bell->is_armed)
        return false;
    bell->is_armed = bell->header->wants_ring;
    return !bell->is_armed;
}

void doorbell_disarm(struct doorbell *bell)
{
    if (bell->is_armed)
        bell->header->wants_ring = bell->is_armed = false;
}

void doorbell_close(struct doorbell *bell)
{
    if (!bell->header)
        return;
    doorbell_disarm(bell);
    bell->is_closing = true;
    /* The program can undo a ring by writing to the count, so this rings until the thread has heard. */
    for (bool has_ended = false; !has_ended;) {
        bell->header->rings++;
        syscall(SYS_futex, &bell->header->rings, FUTEX_WAKE, INT32_MAX);
        has_ended = !pthread_timedjoin_np(bell->thread, NULL, &(struct timespec){.tv_sec = time(NULL) + 2});
    }
    close(bell->fd);
    *bell = (struct doorbell){0};
}
