/* Writes a capture with exact times to standard output, from the lines that tests/e2e/script.py makes:
 * a verb, a track, a time and a text. */
#include "base/memory.h"
#include "capture/writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static void add_zone_event(struct writer *writer, uint32_t track, uint32_t operation, int64_t time_ns)
{
    writer_zones(writer, track, &operation, &time_ns, 1);
}

static void follow(struct writer *writer, const char *verb, uint32_t track, int64_t time_ns, const char *text)
{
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
    } else if (!strcmp(verb, "flush")) {
        writer_flush(writer, 0);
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
    int64_t end_ns = 0;
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        char *rest, *verb = strtok_r(line, " ", &rest);
        uint32_t track = (uint32_t)strtoul(rest, &rest, 10);
        int64_t time_ns = strtoll(rest, &rest, 10);
        rest[strlen(rest) - 1] = 0;
        follow(writer, verb, track, time_ns, rest + 1);
        end_ns = MAX(end_ns, time_ns);
    }
    return writer_close(writer, end_ns) < 0;
}
