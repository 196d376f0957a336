/* Writes a capture with exact times to standard output, from the lines that tests/e2e/script.py makes:
 * a verb, a track, a time and a text. With the arguments PATH SLOW_NS MAX_BYTES it thins the capture as the
 * recorder does, and standard output must be that file. */
#include "base/memory.h"
#include "capture/series_writer.h"
#include "night/keeper.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static void add_zone_event(struct writer *writer, uint32_t track, uint32_t operation, int64_t time_ns)
{
    writer_zones(writer, track, &operation, &time_ns, 1);
}

/* Names are "NAME" or "NAME|CATEGORY", and their line is their length. */
static uint32_t site_of(struct writer *writer, char *text)
{
    uint32_t line = (uint32_t)strlen(text), name = writer_text(writer, strsep(&text, "|"));
    return writer_site(
        writer, text ? (struct site){name, writer_text(writer, "script.c"), writer_text(writer, text), line}
                     : (struct site){.name = name});
}

/* Functions of the system start with an underscore. */
static uint32_t location_of(struct series_writer *series, char *name)
{
    struct located_function function = {.is_system = *name == '_', .site = site_of(series->writer, name)};
    series_writer_name_location(series, function.site, &function, 1);
    return function.site;
}

/* Functions are separated by semicolons. */
static uint32_t stack_of(struct series_writer *series, char *functions)
{
    uint32_t stack = 0;
    for (char *name; (name = strsep(&functions, ";")) && *name;)
        stack = series_writer_add_stack(series, (struct stack){stack, location_of(series, name)});
    return stack;
}

static uint32_t series_of(struct series_writer *series, uint32_t *id, const char *name, const char *unit,
                          struct series kind)
{
    kind.name = writer_text(series->writer, name);
    kind.unit = writer_text(series->writer, unit);
    return *id ? *id : (*id = series_writer_add_series(series, kind));
}

/* A sample is one at 100 Hz, and its text is its stack. The text of a lock wait or an allocation is a weight,
 * a holder, a label and a stack. That of a free is the number of the allocation. */
static void add_entry(struct series_writer *series, const char *verb, struct entry entry, char *text)
{
    static uint32_t samples, locks, allocs, block_count;
    static struct {
        struct entry entry;
        uint64_t serial;
    } blocks[1 << 12];
    if (!strcmp(verb, "free")) {
        size_t number = strtoul(text, NULL, 10);
        struct entry *block = &blocks[number].entry;
        block->other_track = entry.track;
        block->time_ns = entry.time_ns;
        block->state = STATE_FREED;
        series_writer_free_block(series, allocs, block, blocks[number].serial);
        return;
    }
    if (strcmp(verb, "sample") != 0) {
        entry.weight = strtoll(strsep(&text, " "), NULL, 10);
        entry.other_track = (uint32_t)strtoul(strsep(&text, " "), NULL, 10);
        entry.label = location_of(series, strsep(&text, " "));
    }
    entry.stack = stack_of(series, text);
    if (!strcmp(verb, "allocate")) {
        entry.born_ns = entry.time_ns;
        blocks[block_count].entry = entry;
        blocks[block_count++].serial = series_writer_allocate(
            series, series_of(series, &allocs, "allocs", "bytes", (struct series){.is_heap = true}), &entry);
    } else if (!strcmp(verb, "wait")) {
        entry.state = STATE_LOCK;
        series_writer_add_entry(
            series, series_of(series, &locks, "locks", "ns", (struct series){.weights_last = true}), &entry);
    } else {
        series_writer_add_entry(series, series_of(series, &samples, "samples", "ns", (struct series){0}),
                                &entry);
    }
}

/* A thread is blocked for as many nanoseconds as the text says. */
static void add_sleep(struct series_writer *series, uint32_t track, int64_t time_ns, const char *text)
{
    static uint32_t waits;
    series_writer_add_entry(
        series, series_of(series, &waits, "waits", "ns", (struct series){.weights_last = true}),
        &(struct entry){time_ns, strtoll(text, NULL, 10), track, .count = 1, .state = STATE_BLOCKED});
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
        add_zone_event(writer, track, site_of(writer, text), time_ns);
    } else if (!strcmp(verb, "end")) {
        add_zone_event(writer, track, ZONE_END, time_ns);
    } else if (strstr("sample wait allocate free", verb)) {
        add_entry(series, verb, (struct entry){time_ns, 10000000, track, .count = 1}, text);
    } else if (!strcmp(verb, "sleep")) {
        add_sleep(series, track, time_ns, text);
    } else if (!strcmp(verb, "span")) {
        static uint32_t spans;
        spans = spans ? spans
                      : writer_add_track(writer, (struct track){.kind = TRACK_SPANS,
                                                                .name = writer_text(writer, "spans"),
                                                                .pid = NO_NUMBER,
                                                                .tid = NO_NUMBER});
        int64_t duration_ns = strtoll(strsep(&text, " "), NULL, 10);
        writer_event(writer, &(struct event){EVENT_SPAN, spans, time_ns, duration_ns,
                                             .subject = site_of(writer, text)});
    } else if (!strcmp(verb, "save")) {
        writer_event(writer, &(struct event){EVENT_SAVE, track, .time_ns = time_ns});
    } else if (!strcmp(verb, PROPERTY_CUT_OFF) || !strcmp(verb, PROPERTY_COLLECTIONS)) {
        writer_property(writer, verb, text);
    } else if (!strcmp(verb, "round")) {
        series_writer_flush(series);
        writer_flush(writer, time_ns);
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

int main(int argc, char **argv)
{
    struct keeper *keeper = NULL;
    struct writer *writer = argc == 4 ? NULL : writer_open(STDOUT_FILENO, "standard output", 1);
    int64_t slow_ns = writer ? 0 : strtoll(argv[2], NULL, 10);
    if (!writer &&
        keeper_open(&keeper, &writer,
                    &(struct keeper_options){STDOUT_FILENO, argv[1], !slow_ns, MAX(slow_ns, 0),
                                             .max_bytes = strtoull(argv[3], NULL, 10), .is_lossless = true},
                    1) < 0)
        return 1;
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
    int rc = writer_close(writer, end_ns);
    return (keeper && keeper_close(keeper, &(uint64_t){0}) < 0) || rc < 0;
}
