#include "fuzz.h"

#include "analysis/query/walk.h"
#include "base/error.h"
#include "capture/read/event_order.h"
#include "capture/read/series_reader.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static int fd;
static char path[32];

void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "%s; the latest message is: %s\n", what, error_message());
    abort();
}

int file_with(const void *bytes, size_t length)
{
    if (!fd)
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd = memfd_create("input", 0));
    require(!ftruncate(fd, 0) && !lseek(fd, 0, SEEK_SET) && pwrite(fd, bytes, length, 0) == (ssize_t)length,
            "cannot keep the input");
    return fd;
}

const char *file_path(void)
{
    return path;
}

static void check_zone(void *capture, const struct whole_zone *zone)
{
    require(zone->start_ns >= 0 && zone->start_ns <= zone->end_ns &&
                zone->end_ns <= ((struct capture *)capture)->duration_ns,
            "a zone lies outside the capture");
}

static void check_note(void *capture, const struct event *note)
{
    require(note->time_ns <= ((struct capture *)capture)->duration_ns, "a note lies outside the capture");
}

void require_sound(struct capture *capture)
{
    interval_array always = {.items = &(struct interval){0, INT64_MAX}, .count = 1};
    struct walk walk = {.capture = capture, .windows = &always, .on_zone = check_zone, .context = capture};
    walk_zones(&walk);
    walk_spans(&walk);
    capture_visit_notes(capture, 0, INT64_MAX, check_note, capture);
    entry_array entries = {0};
    array_each (series, &capture->series)
        array_each (block, &series->blocks)
            capture_load_entries(capture, block, &entries);
    array_free(&entries);
    require(!capture->damaged_blocks, "judder wrote a block that the reader refuses");
}
