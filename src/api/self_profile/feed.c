#include "api/self_profile/feed.h"

#include "api/self_profile/memory_file.h"
#include "capture/filter/excerpt.h"
#include "record/timebase.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

int feed_open(struct feed *feed)
{
    *feed = (struct feed){.fd = memory_file_new()};
    if (feed->fd < 0)
        return feed->fd;
    feed->pipeline.writer = writer_open(feed->fd, MEMORY_FILE_NAME, STEP_NS);
    int rc = pipeline_flush(&feed->pipeline, 0);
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
    int rc = pipeline_flush(&feed->pipeline, watermark_ns);
    return rc < 0 ? rc : capture_update(feed->capture, INT_MAX);
}

void feed_close(struct feed *feed)
{
    if (!feed->pipeline.writer)
        return;
    capture_close(feed->capture);
    pipeline_free(&feed->pipeline);
    close(feed->fd);
    *feed = (struct feed){0};
}
