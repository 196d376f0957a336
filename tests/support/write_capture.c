/* Writes a capture with exact times to standard output, from the lines that tests/support/script.py makes:
 * a verb, a track, a time and a text. With the arguments PATH SLOW_NS MAX_BYTES it thins the capture as the
 * recorder does, and standard output must be that file. */
#include "base/map.h"
#include "base/memory.h"
#include "capture/model/request_model.h"
#include "capture/write/series_writer.h"
#include "record/retention/retention_thread.h"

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
    struct located_function function = {.is_system = *name == '_' || *name == '[',
                                        .site = site_of(series->writer, name)};
    static struct map named;
    if (!map_get(&named, function.site))
        series_writer_name_location(series, function.site, &function, 1);
    map_put(&named, function.site, 1);
    return function.site;
}

/* Functions are separated by semicolons. */
static uint32_t stack_of(struct series_writer *series, char *functions)
{
    static struct map known;
    uint32_t stack = 0;
    for (char *name; (name = strsep(&functions, ";")) && *name;) {
        struct stack next = {stack, location_of(series, name)};
        uint64_t key = map_key(next.parent, next.location);
        map_put(&known, key, stack = map_get(&known, key) ?: series_writer_add_stack(series, next));
    }
    return stack;
}

static uint32_t series_of(struct series_writer *series, uint32_t *id, const char *name, const char *unit,
                          struct series kind)
{
    kind.name = writer_text(series->writer, name);
    kind.unit = writer_text(series->writer, unit);
    return *id ? *id : (*id = series_writer_add_series(series, kind));
}

/* Adds a sample or a wait, as its state says. A fault with an object is a wait. */
static void add_time(struct series_writer *series, const struct entry *entry)
{
    static uint32_t samples, waits;
    series_writer_add_entry(
        series,
        entry->state < STATE_BLOCKED && !entry->label
            ? series_of(series, &samples, "samples", "ns", (struct series){0})
            : series_of(series, &waits, "waits", "ns", (struct series){.weights_last = true}),
        entry);
}

/* The text is "TYPE|NAME|PEER|PID". */
static uint32_t object_of(struct series_writer *series, char *text)
{
    struct site site = {.category = writer_text(series->writer, strsep(&text, "|"))};
    const char *name = strsep(&text, "|");
    site.name = *name ? writer_text(series->writer, name) : site.category;
    site.file = writer_text(series->writer, strsep(&text, "|"));
    site.line = (uint32_t)strtoul(text, NULL, 10);
    struct located_function function = {.is_system = true, .site = writer_site(series->writer, site)};
    series_writer_name_location(series, function.site, &function, 1);
    return function.site;
}

/* The text is a state's number, after a plus if the wait timed out, a weight, the track that is behind it or
 * 0, a stack, and after a tab an object. */
static void spend(struct series_writer *series, struct entry entry, char *text)
{
    entry.has_timed_out = *text == '+';
    entry.state = (enum entry_state)strtoul(strsep(&text, " "), NULL, 10);
    entry.weight = strtoll(strsep(&text, " "), NULL, 10);
    entry.other_track = (uint32_t)strtoul(strsep(&text, " "), NULL, 10);
    entry.stack = stack_of(series, strsep(&text, "\t"));
    entry.label = text ? object_of(series, text) : 0;
    add_time(series, &entry);
}

/* A sample is one at 100 Hz, and its text is its stack. The text of a lock wait or an allocation is a weight,
 * a holder, a label and a stack, and after a tab the stack of the release. That of a free is the number of
 * the allocation. */
static void add_entry(struct series_writer *series, const char *verb, struct entry entry, char *text)
{
    static uint32_t locks, allocs, block_count;
    static struct {
        struct entry entry;
        uint64_t serial;
    } blocks[1 << 15];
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
    entry.stack = stack_of(series, strsep(&text, "\t"));
    entry.other_stack = stack_of(series, text);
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
        add_time(series, &entry);
    }
}

/* The text is a duration, and perhaps how long it waited for a peer and that object. */
static void add_request(struct series_writer *series, struct event mark, char *text)
{
    static uint32_t peers;
    mark.duration_ns = strtoll(strsep(&text, " "), NULL, 10);
    writer_event(series->writer, &mark);
    if (!text)
        return;
    struct entry entry = {request_peer_time_ns(&mark), strtoll(strsep(&text, " "), NULL, 10), mark.track,
                          .count = 1, .state = STATE_BLOCKED};
    entry.label = object_of(series, text);
    series_writer_add_entry(series, series_of(series, &peers, SERIES_PEERS, "ns", (struct series){0}),
                            &entry);
}

/* The text is a duration, a stack, and after a tab an object. */
static void add_graphics_call(struct series_writer *series, struct entry entry, char *text)
{
    static uint32_t calls;
    entry.weight = strtoll(strsep(&text, " "), NULL, 10);
    entry.stack = stack_of(series, strsep(&text, "\t"));
    entry.label = text ? object_of(series, text) : 0;
    series_writer_add_entry(
        series, series_of(series, &calls, GRAPHICS_SERIES, "ns", (struct series){.weights_last = true}),
        &entry);
}

/* The text is the time of its submission, a duration and the name of its one pass. */
static void add_gpu_work(struct series_writer *series, uint32_t track, int64_t time_ns, char *text)
{
    static uint32_t work;
    struct entry entry = {strtoll(text, &text, 10), .track = track, .count = 1};
    entry.weight = strtoll(text, &text, 10);
    writer_event(series->writer, &(struct event){EVENT_SPAN, track, time_ns, entry.weight,
                                                 .subject = site_of(series->writer, text + 1)});
    entry.stack = stack_of(series, text + 1);
    series_writer_add_entry(series, series_of(series, &work, GPU_SERIES, "ns", (struct series){0}), &entry);
}

static void follow(struct series_writer *series, const char *verb, uint32_t track, int64_t time_ns,
                   char *text)
{
    struct writer *writer = series->writer;
    uint32_t name = *text ? writer_text(writer, text) : 0;
    struct event event = {.kind = EVENT_MARK, .track = track, .time_ns = time_ns, .subject = name};
    if (!strcmp(verb, "thread")) {
        uint32_t process = (uint32_t)time_ns; /* which is the number of its first thread */
        writer_add_track(writer,
                         (struct track){TRACK_THREAD, process, 99 + process, 99 + track + (process == 1),
                                        name, .process_name = process == 1 ? 0 : name});
    } else if (!strcmp(verb, "task")) {
        writer_add_track(writer,
                         (struct track){TRACK_THREAD, 1, 100, 100 + track, name, .start_ns = time_ns});
    } else if (!strcmp(verb, "exit")) {
        writer_end_track(writer, track, time_ns);
    } else if (!strcmp(verb, "fiber")) {
        writer_add_track(writer, (struct track){TRACK_FIBER, 1, 100, NO_NUMBER, .name = name});
    } else if (!strcmp(verb, "queue")) {
        writer_property(writer, PROPERTY_GPU_TIME, "1");
        writer_add_track(writer, (struct track){TRACK_SPANS, 1, 100, NO_NUMBER, .name = name});
    } else if (!strcmp(verb, GPU_SERIES)) {
        add_gpu_work(series, track, time_ns, text);
    } else if (!strcmp(verb, GRAPHICS_SERIES)) {
        add_graphics_call(series, (struct entry){time_ns, .track = track, .count = 1}, text);
    } else if (!strcmp(verb, "host")) {
        writer_event(writer,
                     &(struct event){EVENT_FIBER, track, time_ns,
                                     .subject = (uint32_t)strtoul(text, NULL, 10), .value = FIBER_SEEN});
    } else if (!strcmp(verb, "shortage")) {
        event = (struct event){EVENT_SHORTAGE, .time_ns = time_ns,
                               .subject = writer_text(writer, strsep(&text, " "))};
        event.duration_ns = strtoll(text, &text, 10);
        event.value = strtoull(text, NULL, 10);
        writer_event(writer, &event);
    } else if (!strcmp(verb, "begin")) {
        add_zone_event(writer, track, site_of(writer, text), time_ns);
    } else if (!strcmp(verb, "end")) {
        add_zone_event(writer, track, ZONE_END, time_ns);
    } else if (strstr("sample wait allocate free", verb)) {
        add_entry(series, verb, (struct entry){time_ns, 10000000, track, .count = 1}, text);
    } else if (!strcmp(verb, "spend")) {
        spend(series, (struct entry){time_ns, .track = track, .count = 1}, text);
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
    } else if (!strcmp(verb, "request")) {
        add_request(series,
                    (struct event){EVENT_MARK, track, time_ns, .subject = writer_text(writer, "1500 1500"),
                                   .value = MARK_REQUEST},
                    text);
    } else if (!strcmp(verb, "stop")) {
        writer_event(writer,
                     &(struct event){EVENT_STOP, track, time_ns, .duration_ns = strtoll(text, NULL, 10)});
    } else if (!strcmp(verb, "save")) {
        writer_event(writer, &(struct event){EVENT_SAVE, track, .time_ns = time_ns});
    } else if (!strcmp(verb, PROPERTY_CUT_OFF) || !strcmp(verb, PROPERTY_COLLECTIONS) ||
               !strcmp(verb, PROPERTY_WALL_CLOCK) || !strcmp(verb, PROPERTY_REQUEST_PERIOD)) {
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
    struct retention_thread *retention = NULL;
    struct writer *writer = argc == 4 ? NULL : writer_open(STDOUT_FILENO, "standard output", 1);
    int64_t slow_ns = writer ? 0 : strtoll(argv[2], NULL, 10);
    if (!writer && retention_thread_open(&retention, &writer,
                                         &(struct retention_options){
                                             STDOUT_FILENO, argv[1], !slow_ns, MAX(slow_ns, 0),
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
        end_ns = strcmp(verb, "thread") ? MAX(end_ns, time_ns) : end_ns;
    }
    series_writer_flush(&series);
    series_writer_free(&series);
    int rc = writer_close(writer, end_ns);
    return (retention && retention_thread_close(retention, &(uint64_t){0}) < 0) || rc < 0;
}
