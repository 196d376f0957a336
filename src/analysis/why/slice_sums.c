#include "analysis/why/slice_sums.h"

#include "analysis/query/wait_objects.h"
#include "analysis/why/comparison.h"

#include <math.h>

enum {
    MAX_SHARES = 256,
    ACTIVITY_PERCENT = 40, /* a stripped library shows only some of its time as what it is */
};

static void add_share(share_array *shares, uint32_t key, uint32_t example, double ns)
{
    array_each (share, shares) {
        if (share->key == key) {
            share->ns += ns;
            return;
        }
    }
    if (shares->count < MAX_SHARES)
        array_push(shares, (struct share_of){key, ns, example});
}

static struct share_of largest_share(const share_array *shares)
{
    struct share_of largest = {0};
    array_each (share, shares)
        largest = share->ns > largest.ns ? *share : largest;
    return largest;
}

void slice_sums_add(struct slice_sums *sums, const struct profile_paths *paths, const struct slice *slice,
                    double ns)
{
    sums->start_ns = sums->count++ ? MIN(sums->start_ns, slice->start_ns) : slice->start_ns;
    sums->end_ns = MAX(sums->end_ns, slice->end_ns);
    sums->ns += ns;
    sums->waits += slice->state == TIME_RUNNING ? 0 : slice->count;
    sums->is_count_estimated |= slice->stands_for_others;
    if (!sums->longest || slice->ns > sums->longest->ns)
        sums->longest = slice;
    uint32_t activity = facts_of(paths, slice->path)->activity;
    add_share(&sums->paths, slice->path, slice->path, ns);
    if (slice->zone)
        add_share(&sums->zones, slice->zone, slice->zone, ns);
    if (slice->label)
        add_share(&sums->objects, wait_object_of(paths->functions.capture, slice->label).name, slice->label,
                  ns);
    enum role role = slice->prepares_upload ? ROLE_UPLOAD : facts_of(paths, activity)->role;
    if (activity) {
        add_share(&sums->activities, role, activity, ns);
        add_share(&sums->activity_places, activity, role, ns);
    }
}

uint64_t slice_part(const struct profile_paths *paths, uint32_t path, enum time_state state,
                    enum cause_kind kind)
{
    bool is_told_by_call = kind == CAUSE_BLOCKED || !path || facts_of(paths, path)->role == ROLE_NO_STACK;
    return map_key(kind << 4 | state, is_told_by_call ? paths->functions.all.items[path].name + 1 : 0);
}

struct finding slice_sums_zone(const struct slice_sums *sums, const struct paths *zones,
                               const cause_array *by_zone)
{
    for (size_t i = 0; by_zone && i < by_zone->count; i++) {
        const struct finding *found = &by_zone->items[i].culprit.zone;
        double inside_ns = 0;
        array_each (zone, &sums->zones)
            inside_ns += path_lies_under(zones, zone->key, found->path) ? zone->ns : 0;
        if (found->path && 2 * inside_ns >= sums->ns)
            return *found;
    }
    double outside_ns = sums->ns;
    array_each (zone, &sums->zones)
        outside_ns -= zone->ns;
    struct share_of main = largest_share(&sums->zones);
    return (struct finding){.path = main.ns >= outside_ns ? main.key : ROOT_PATH};
}

/* A variable has no type of its own, and a capture from an import or from release 0.2.0 has no objects. */
static enum object_type type_by_roles(const struct profile_paths *paths, const struct slice *wait)
{
    if (wait->state == TIME_RUNNING || wait->state == TIME_PREEMPTED)
        return OBJECT_NONE;
    if (wait->kind == CAUSE_LOCK)
        return OBJECT_LOCK;
    if (wait->kind == CAUSE_LATE || path_has_role(paths, wait->path, ROLE_SLEEP))
        return OBJECT_TIMER;
    return wait->label ? OBJECT_CONDITION : OBJECT_NONE;
}

static struct object_finding find_object(const struct slice_sums *sums, const struct profile_paths *paths)
{
    struct share_of main = largest_share(&sums->objects);
    double labelled_ns = 0;
    array_each (object, &sums->objects)
        labelled_ns += object->ns;
    /* A fault's file is known only from the second on, and a long wait's object may be in its later parts. */
    uint32_t label = 3 * labelled_ns >= sums->ns ? main.example : 0;
    enum object_type type = wait_object_of(paths->functions.capture, label).type,
                     by_roles = type_by_roles(paths, sums->longest);
    bool is_overruled = by_roles == OBJECT_TIMER ||
                        (by_roles == OBJECT_LOCK && type != OBJECT_LOCK && !object_is_of_graphics(type));
    return (struct object_finding){
        type && !is_overruled ? type : by_roles, by_roles == OBJECT_TIMER && type != by_roles ? 0 : label,
        label && 100 * main.ns < BULK_PERCENT * labelled_ns ? (uint32_t)sums->objects.count - 1 : 0,
        (uint32_t)lround(MIN(sums->waits, UINT32_MAX)), sums->is_count_estimated};
}

/* The path at which that activity took longest. */
static uint32_t main_place_of(const struct slice_sums *sums, enum role role)
{
    struct share_of main = {0};
    array_each (place, &sums->activity_places)
        if (place->example == role && place->ns > main.ns)
            main = *place;
    return main.key;
}

void slice_sums_describe(const struct slice_sums *sums, const struct profile_paths *paths,
                         struct culprit *culprit)
{
    const struct slice *longest = sums->longest;
    struct share_of activity = largest_share(&sums->activities);
    culprit->leaf = largest_share(&sums->paths).key;
    culprit->track = longest->track;
    culprit->kind = longest->kind;
    culprit->state = longest->state;
    culprit->is_caller_guessed = longest->is_caller_guessed;
    culprit->end_ns = longest->state == TIME_RUNNING ? sums->end_ns : longest->end_ns;
    culprit->object = find_object(sums, paths);
    bool is_activity = 100 * activity.ns >= ACTIVITY_PERCENT * sums->ns && longest->state != TIME_PREEMPTED;
    culprit->activity_role = is_activity ? activity.key : ROLE_NONE;
    culprit->activity = is_activity ? main_place_of(sums, activity.key) ?: activity.example : 0;
}

void slice_sums_free(struct slice_sums *sums)
{
    array_free(&sums->paths);
    array_free(&sums->zones);
    array_free(&sums->objects);
    array_free(&sums->activities);
    array_free(&sums->activity_places);
}
