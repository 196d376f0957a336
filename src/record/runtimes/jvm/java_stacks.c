#include "record/runtimes/jvm/java_stacks.h"

#include "base/units.h"

/* By then the agent has looked, if it could. */
#define SURE_SNAPSHOT_NS (20 * MILLISECOND_NS)

struct java_progress {
    uint32_t process;
    int64_t time_ns;
};

struct java_track {
    uint32_t track;
    i64_array changes;                /* the agent follows it from each even one to the next */
    ARRAY(struct sighting) sightings; /* about in order */
    int64_t waited_until_ns;
    struct sighting snapshot; /* of the latest wait */
};

void java_stacks_progress(struct java_stacks *java, uint32_t process, int64_t time_ns)
{
    array_reserve(&java->agents, 1);
    struct java_progress *agent = java->agents.items, *end = agent + java->agents.count;
    while (agent < end && agent->process != process)
        agent++;
    if (agent < end)
        *agent = time_ns < INT64_MAX ? (struct java_progress){process, time_ns}
                                     : java->agents.items[--java->agents.count];
    else if (time_ns < INT64_MAX)
        array_push(&java->agents, (struct java_progress){process, time_ns});
}

bool java_stacks_are_known(const struct java_stacks *java, uint32_t process, int64_t time_ns)
{
    array_each (agent, &java->agents)
        if (agent->process == process)
            return agent->time_ns >= time_ns;
    return true;
}

static struct java_track *find(const struct java_stacks *java, uint32_t track)
{
    uint32_t number = map_get(&java->track_numbers, track);
    return number ? &java->tracks.items[number - 1] : NULL;
}

void java_stacks_follow(struct java_stacks *java, uint32_t track, bool is_followed, int64_t time_ns)
{
    if (!find(java, track)) {
        array_push(&java->tracks, (struct java_track){.track = track});
        map_put(&java->track_numbers, track, (uint32_t)java->tracks.count);
    }
    i64_array *changes = &find(java, track)->changes;
    if (changes->count % 2 != is_followed)
        array_push(changes, time_ns);
}

void java_stacks_add(struct java_stacks *java, uint32_t track, struct sighting sighting)
{
    struct java_track *thread = find(java, track);
    if (thread)
        array_push(&thread->sightings, sighting);
}

static bool is_followed_within(const struct java_track *thread, int64_t start_ns, int64_t end_ns)
{
    size_t count = thread ? thread->changes.count : 0;
    while (count && thread->changes.items[count - 1] > end_ns)
        count--;
    return count % 2 || (count && thread->changes.items[count - 1] > start_ns);
}

/* A snapshot must be later than the thread's latest wait. */
static struct sighting latest_sighting(const struct java_track *thread, int64_t time_ns,
                                       bool must_be_snapshot)
{
    for (size_t at = thread->sightings.count; at--;) {
        const struct sighting *sighting = &thread->sightings.items[at];
        if (must_be_snapshot && sighting->time_ns <= thread->waited_until_ns)
            break;
        if (sighting->time_ns <= time_ns && (sighting->snapshot_period_ns || !must_be_snapshot))
            return *sighting;
    }
    return (struct sighting){0};
}

/* A snapshot belongs to the first wait that ends after it, which holds even where waits are timed roughly. */
static bool join_wait(struct java_stacks *java, struct java_track *thread, int64_t end_ns,
                      struct entry *entry)
{
    static const char *const labels[JAVA_STATES] = {"[blocked]", "[BLOCKED]", "[WAITING]", "[TIMED_WAITING]"};
    struct sighting snapshot = latest_sighting(thread, end_ns, true);
    thread->snapshot = snapshot = snapshot.time_ns || entry_calls(entry) ? snapshot : thread->snapshot;
    thread->waited_until_ns = end_ns;
    if (entry->state == STATE_PREEMPTED) {
        entry->stack =
            sampler_add_leaf(java->sampler, latest_sighting(thread, end_ns, false).stack, LABEL_PREEMPTED);
        return !java->only_state;
    }
    if (snapshot.stack && snapshot.state == JAVA_HELD_BY_VM) {
        entry->stack =
            sampler_move_native_calls(java->sampler, snapshot.stack, entry->stack, labels[JAVA_RUNNABLE]);
    } else if (snapshot.stack) {
        entry->stack =
            snapshot.state == JAVA_RUNNABLE
                ? sampler_move_leaf(java->sampler, snapshot.stack, entry->stack, labels[snapshot.state])
                : sampler_add_leaf(java->sampler, snapshot.stack, labels[snapshot.state]);
        entry->state =
            snapshot.state == JAVA_BLOCKED && entry->state != STATE_LATE ? STATE_LOCK : entry->state;
    } else if (entry->weight < SURE_SNAPSHOT_NS && entry_calls(entry)) {
        entry->stack = sampler_add_leaf(java->sampler, 0, LABEL_NO_STACK);
    }
    /* A wait shorter than the time between snapshots also stands for those like it whose state nobody saw. */
    if (java->only_state && entry_calls(entry))
        entry->weight = MAX(entry->weight, snapshot.snapshot_period_ns);
    return !java->only_state || snapshot.state == java->only_state;
}

bool java_stacks_join(struct java_stacks *java, uint32_t track, enum sampled_series series, int64_t time_ns,
                      struct entry *entry)
{
    struct java_track *thread = find(java, track);
    int64_t end_ns = time_ns + (series == SERIES_WAITS ? entry->weight : 0);
    /* A wait may go on after the agent has left. */
    if (!(thread && !entry_calls(entry)) && !is_followed_within(thread, time_ns, end_ns))
        return !java->only_state;
    if (series == SERIES_WAITS)
        return join_wait(java, thread, end_ns, entry);
    uint32_t stack = latest_sighting(thread, time_ns, false).stack;
    entry->stack = stack ? stack : entry->stack;
    return series != SERIES_SAMPLES && !java->only_state;
}

static void free_track(struct java_track *thread)
{
    array_free(&thread->changes);
    array_free(&thread->sightings);
}

/* The latest of the old sightings may still be where the thread stands. */
static void trim_sightings(struct java_track *thread, int64_t time_ns)
{
    size_t kept = 0;
    array_each (sighting, &thread->sightings)
        if (sighting == array_last(&thread->sightings) || sighting[1].time_ns >= time_ns)
            thread->sightings.items[kept++] = *sighting;
    thread->sightings.count = kept;
}

void java_stacks_trim(struct java_stacks *java, int64_t time_ns)
{
    size_t kept = 0;
    map_free(&java->track_numbers);
    array_each (thread, &java->tracks) {
        i64_array *changes = &thread->changes;
        size_t old = 0;
        while (old + 1 < changes->count && changes->items[old + 1] < time_ns)
            old += 2;
        if (old == changes->count) {
            free_track(thread);
            continue;
        }
        memmove(changes->items, changes->items + old, (changes->count -= old) * sizeof *changes->items);
        trim_sightings(thread, time_ns);
        java->tracks.items[kept++] = *thread;
        map_put(&java->track_numbers, java->tracks.items[kept - 1].track, (uint32_t)kept);
    }
    java->tracks.count = kept;
}

void java_stacks_free(struct java_stacks *java)
{
    array_each (thread, &java->tracks)
        free_track(thread);
    array_free(&java->tracks);
    array_free(&java->agents);
    map_free(&java->track_numbers);
}
