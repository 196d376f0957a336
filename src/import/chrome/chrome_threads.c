#include "import/chrome/chrome_threads.h"

#include "import/core/numbers.h"

struct identity {
    int64_t number;
    uint32_t name;
};

struct tid_use {
    struct identity tid;
    uint32_t first_track;
};

static struct identity identify(struct chrome_threads *threads, const struct chrome_event *event,
                                enum chrome_field field)
{
    struct identity identity = {NO_NUMBER, 0};
    struct chars text = chrome_field(event, field);
    if (!number_whole(text, &identity.number))
        identity.name = builder_string(threads->builder, text);
    return identity;
}

/* Counts the distinct ones from 1. */
static uint32_t serial_of(struct map known[2], struct identity identity)
{
    struct map *map = &known[identity.name > 0];
    uint64_t key = identity.name ? identity.name : (uint64_t)identity.number;
    uint32_t serial = map_get(map, key);
    if (!serial)
        map_put(map, key, serial = (uint32_t)(known[0].count + known[1].count + 1));
    return serial;
}

static uint32_t find_process(struct chrome_threads *threads, struct identity pid)
{
    uint32_t process = serial_of(threads->processes, pid);
    if (process >= threads->process_names.count) {
        array_extend(&threads->process_names, process + 1);
        threads->process_names.items[process] = pid.name;
    }
    return process;
}

uint32_t chrome_threads_tid(struct chrome_threads *threads, const struct chrome_event *event)
{
    struct identity tid = identify(threads, event, FIELD_TID);
    uint32_t number = serial_of(threads->tids, tid);
    array_extend(&threads->tid_uses, number + 1);
    threads->tid_uses.items[number].tid = tid;
    return number;
}

static uint32_t find_track(struct chrome_threads *threads, struct identity pid, uint32_t tid_number)
{
    uint32_t process = find_process(threads, pid),
             track = map_get(&threads->tracks, map_key(process, tid_number));
    if (track)
        return track;
    struct tid_use *use = &threads->tid_uses.items[tid_number];
    track = builder_add_track(threads->builder, (struct track){TRACK_THREAD, process, pid.number,
                                                               use->tid.number, .name = use->tid.name});
    map_put(&threads->tracks, map_key(process, tid_number), track);
    use->first_track = use->first_track ? use->first_track : track;
    return track;
}

uint32_t chrome_threads_track(struct chrome_threads *threads, const struct chrome_event *event)
{
    return find_track(threads, identify(threads, event, FIELD_PID), chrome_threads_tid(threads, event));
}

uint32_t chrome_threads_track_of_tid(struct chrome_threads *threads, uint32_t tid_number)
{
    uint32_t track = threads->tid_uses.items[tid_number].first_track;
    return track ? track : find_track(threads, (struct identity){NO_NUMBER, 0}, tid_number);
}

void chrome_threads_take_metadata(struct chrome_threads *threads, const struct chrome_event *event)
{
    struct chars kind = chrome_field(event, FIELD_NAME), name = chrome_argument(event, "name");
    if (name.length && chars_are(kind, "thread_name")) {
        uint32_t track = chrome_threads_track(threads, event);
        builder_track(threads->builder, track)->name = builder_string(threads->builder, name);
    } else if (name.length && chars_are(kind, "process_name")) {
        uint32_t process = find_process(threads, identify(threads, event, FIELD_PID));
        threads->process_names.items[process] = builder_string(threads->builder, name);
    }
}

void chrome_threads_finish(struct chrome_threads *threads)
{
    for (uint32_t id = 1; id <= builder_track_count(threads->builder); id++) {
        struct track *track = builder_track(threads->builder, id);
        track->process_name = threads->process_names.items[track->process];
    }
    for (size_t i = 0; i < COUNT_OF(threads->tids); i++) {
        map_free(&threads->processes[i]);
        map_free(&threads->tids[i]);
    }
    array_free(&threads->process_names);
    array_free(&threads->tid_uses);
    map_free(&threads->tracks);
}
