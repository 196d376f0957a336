#include "profile/feed.h"

#include "capture/excerpt.h"
#include "profile/memory_file.h"
#include "record/timebase.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

int feed_open(struct feed *feed)
{
    *feed = (struct feed){.fd = memory_file_new()};
    if (feed->fd < 0)
        return feed->fd;
    feed->writer = writer_open(feed->fd, MEMORY_FILE_NAME, STEP_NS);
    int rc = writer_flush(feed->writer, 0);
    if (rc >= 0)
        rc = capture_open_fd(&feed->capture, feed->fd, MEMORY_FILE_NAME);
    if (rc < 0)
        feed_close(feed);
    return rc;
}

int feed_turn_over(struct feed *feed, int64_t watermark_ns)
{
    capture_forget_data(feed->capture);
    fallocate(feed->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)feed->capture->next_offset);
    int rc = writer_flush(feed->writer, watermark_ns);
    return rc < 0 ? rc : capture_update(feed->capture, INT_MAX);
}

void feed_close(struct feed *feed)
{
    if (!feed->writer)
        return;
    capture_close(feed->capture);
    writer_free(feed->writer);
    close(feed->fd);
    *feed = (struct feed){0};
}
