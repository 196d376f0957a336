/* Writes a capture with exact times to standard output, from the lines that tests/e2e/script.py makes:
 * a verb, a track, a time and a text. */
#include "base/memory.h"
#include "capture/series_writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static void add_zone_event(struct writer *writer, uint32_t track, uint32_t operation, int64_t time_ns)
{
    writer_zones(writer, track, &operation, &time_ns, 1);
}

/* A sample at 100 Hz, whose functions are separated by semicolons. */
static void add_sample(struct series_writer *series, uint32_t track, int64_t time_ns, char *functions)
{
    struct writer *writer = series->writer;
    if (!series->series.count)
        series_writer_add_series(series, (struct series){.name = writer_text(writer, "samples"),
                                                         .unit = writer_text(writer, "ns")});
    struct entry entry = {.time_ns = time_ns, .weight = 10000000, .track = track, .count = 1};
    for (char *name; (name = strsep(&functions, ";"));) {
        uint32_t site = writer_site(writer, (struct site){.name = writer_text(writer, name)});
        series_writer_name_location(series, site, &(struct located_function){.site = site}, 1);
        entry.stack = series_writer_add_stack(series, (struct stack){entry.stack, site});
    }
    series_writer_add_entry(series, 1, &entry);
}

static void follow(struct series_writer *series, const char *verb, uint32_t track, int64_t time_ns,
                   char *text)
{
    struct writer *writer = series->writer;
    uint32_t name = *text ? writer_text(writer, text) : 0;
    struct event event = {.kind = EVENT_MARK, .track = track, .time_ns = time_ns, .subject = name};
    if (!strcmp(verb, "thread")) {
        writer_add_track(
            writer,
            (struct track){.kind = TRACK_THREAD, .process = 1, .pid = 100, .tid = 100 + track, .name = name});
    } else if (!strcmp(verb, "begin")) {
        add_zone_event(writer, track, writer_site(writer, (struct site){.name = name}), time_ns);
    } else if (!strcmp(verb, "end")) {
        add_zone_event(writer, track, ZONE_END, time_ns);
    } else if (!strcmp(verb, "sample")) {
        add_sample(series, track, time_ns, text);
    } else if (!strcmp(verb, "flush")) {
        writer_flush(writer, time_ns);
    } else if (!strcmp(verb, "value") || !strcmp(verb, "dropped")) {
        event.kind = !strcmp(verb, "value") ? EVENT_INTEGER : EVENT_DROPPED;
        event.value = 1;
        writer_event(writer, &event);
    } else {
        event.value = !strcmp(verb, "present") ? MARK_PRESENT : MARK_PROBE;
        event.kind = !strcmp(verb, "pause")    ? EVENT_PAUSE
                     : !strcmp(verb, "resume") ? EVENT_RESUME
                                               : EVENT_MARK;
        writer_event(writer, &event);
    }
}

int main(void)
{
    struct writer *writer = writer_open(STDOUT_FILENO, "standard output", 1);
    struct series_writer series = {.writer = writer};
    int64_t end_ns = 0;
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        char *rest, *verb = strtok_r(line, " ", &rest);
        uint32_t track = (uint32_t)strtoul(rest, &rest, 10);
        int64_t time_ns = strtoll(rest, &rest, 10);
        rest[strlen(rest) - 1] = 0;
        follow(&series, verb, track, time_ns, rest + 1);
        end_ns = MAX(end_ns, time_ns);
    }
    series_writer_flush(&series);
    series_writer_free(&series);
    return writer_close(writer, end_ns) < 0;
}
