/* Lists a capture's waits and shortages as they are stored, one to a line, with tabs between the fields. */
#include "base/error.h"
#include "capture/read/series_reader.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>

static struct site site_of(const struct capture *capture, uint32_t location)
{
    const struct located_function *function;
    return location && capture_location(capture, location, &function) ? capture_site(capture, function->site)
                                                                      : (struct site){0};
}

static const char *thread_name(const struct capture *capture, uint32_t track)
{
    return track ? capture_text(capture, capture->tracks.items[track].is.name) : "";
}

static void list_wait(const struct capture *capture, const struct entry *wait)
{
    static const char *const states[STATE_CODES] = {[STATE_FAULT] = "fault",
                                                    [STATE_BLOCKED] = "blocked",
                                                    [STATE_LOCK] = "lock",
                                                    [STATE_PREEMPTED] = "preempted",
                                                    [STATE_LATE] = "late"};
    struct site object = site_of(capture, wait->label);
    printf("wait\t%" PRId64 "\t%" PRId64 "\t%" PRIu64 "\t%u\t%u\t%s\t%s\t%s\t%s\t%s", wait->time_ns,
           wait->weight, wait->count, wait->track, object.line, thread_name(capture, wait->track),
           states[wait->state] ?: "", thread_name(capture, wait->other_track),
           capture_text(capture, object.category), capture_text(capture, object.name));
    for (uint32_t stack = wait->stack; stack; stack = capture->stacks.items[stack].parent)
        printf("\t%s", capture_text(capture, site_of(capture, capture->stacks.items[stack].location).name));
    putchar('\n');
}

int main(int argc, char **argv)
{
    struct capture *capture;
    if (argc != 2 || capture_open(&capture, argv[1]) < 0)
        errx(EXIT_FAILURE, "give one capture: %s", error_message());
    const struct capture_series *waits = capture_find_series(capture, "waits");
    entry_array entries = {0};
    for (size_t i = 0; waits && i < waits->blocks.count; i++) {
        capture_load_entries(capture, &waits->blocks.items[i], &entries);
        array_each (wait, &entries)
            list_wait(capture, wait);
    }
    array_each (gap, &capture->gaps)
        if (gap->kind == EVENT_SHORTAGE)
            printf("shortage\t%" PRId64 "\t%" PRId64 "\t%" PRIu64 "\t%s\n", gap->time_ns, gap->duration_ns,
                   gap->value, capture_text(capture, capture_text_of_string(capture, gap->subject)));
    array_free(&entries);
    capture_close(capture);
    return 0;
}
