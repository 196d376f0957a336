/* Feeds the parser that JUDDER_FUZZ_FORMAT names, or with "any" whichever the content calls for. Without that
 * variable it lists the formats. An import must either name its file in a refusal or give a sound capture. */
#include "analysis/walk.h"
#include "base/error.h"
#include "capture/event_order.h"
#include "capture/series_reader.h"
#include "formats/import.h"
#include "formats/importers.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *format;
static int fd;
static char path[32];

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    (void)argc, (void)argv;
    if (!(format = getenv("JUDDER_FUZZ_FORMAT"))) {
        char *names = importer_names();
        puts(names);
        free(names);
        exit(0);
    }
    format = strcmp(format, "any") ? format : NULL;
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd = memfd_create("input", 0));
    return 0;
}

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "%s; the latest message is: %s\n", what, error_message());
    abort();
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

static void check_import(struct capture *capture)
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
    require(!capture->damaged_blocks, "the import wrote a block that the reader refuses");
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    require(!ftruncate(fd, 0) && pwrite(fd, bytes, length, 0) == (ssize_t)length, "cannot keep the input");
    struct capture *capture;
    if (import_open(&capture, &(struct judder_open_options){.paths = (const char *[]){path, NULL}, format}) <
        0) {
        require(strstr(error_message(), path), "the refusal does not name the file");
        return 0;
    }
    if (capture->format)
        check_import(capture);
    capture_close(capture);
    return 0;
}
