#include "analysis/why/groups.h"

#include "analysis/query/wait_objects.h"
#include "analysis/why/culprit_naming.h"

enum {
    START_UP_FRAMES = 3,
    MAX_MERGED_GROUPS = 256, /* each is held against each */
};

/* The first, unless the thread was preempted inside work that would have made a spike by itself, or unless it
 * is the kernel's part of calls that also waited. */
static const struct cause *main_cause(const struct spike *spike)
{
    const struct cause *first = &spike->causes.items[0];
    array_each (cause, &spike->causes)
        if (first->culprit.kind == CAUSE_KERNEL && first->culprit.object.label &&
            cause->culprit.state == TIME_BLOCKED &&
            cause->culprit.object.label == first->culprit.object.label)
            return cause;
    if (first->culprit.kind != CAUSE_PREEMPTED || spike->causes.count < 2)
        return first;
    const struct culprit *work = &first[1].culprit;
    bool is_inside = work->function.path && work->function.path == first->culprit.function.path;
    return is_inside && work->kind != CAUSE_PREEMPTED && work->excess_ns >= first->culprit.excess_ns / 3 &&
                   spike->typical_ns + work->excess_ns > spike->threshold_ns
               ? first + 1
               : first;
}

/* What tells one culprit from another. It has no padding. */
struct identity {
    uint32_t state, name, activity, object_type, object;
};

static bool has_own_name(const struct profile_paths *paths, const struct culprit *culprit)
{
    uint32_t path = culprit->function.path;
    return facts_of(paths, path)->is_named && !paths->functions.all.items[path].is_system;
}

/* One function that loads many files is one thing to fix. Without such a name, the object is all there is. */
static struct identity identity_of(const struct profile_paths *paths, const struct culprit *culprit)
{
    const struct capture *capture = paths->zones.capture;
    enum object_type type = culprit->object.type;
    uint32_t object = wait_object_of(capture, culprit->object.label).name;
    /* The scheduler is one cause, whatever it interrupted. */
    if (culprit->state == TIME_PREEMPTED || culprit->state == TIME_LATE)
        return (struct identity){culprit->state, .object_type = type, .object = object};
    bool is_named = has_own_name(paths, culprit), is_peer = type == OBJECT_SOCKET || type == OBJECT_PROCESS;
    bool is_by_zone = !culprit->function.path || (!is_named && culprit->zone.manner == MANNER_NEW);
    uint32_t name = is_by_zone ? paths->zones.all.items[culprit->zone.path].name
                               : paths->functions.all.items[culprit->departure].name;
    enum role activity = culprit->activity_role;
    bool is_told_by_object = culprit->state == TIME_BLOCKED &&
                             (is_peer || (!is_named && type != OBJECT_LOCK && type != OBJECT_CONDITION &&
                                          !object_is_of_graphics(type)));
    return (struct identity){
        culprit->kind == CAUSE_GC || culprit->kind == CAUSE_GPU ? TIME_UNKNOWN + culprit->kind
                                                                : culprit->state,
        name, activity, culprit->state == TIME_BLOCKED ? type : 0, is_told_by_object ? object : 0};
}

struct group_key {
    struct identity own, last; /* of the cause, and of the end of its chain */
    uint32_t is_stolen;
};

static struct group_key key_of(const struct why *why, const struct cause *cause)
{
    if (cause->shortage == OBJECT_HYPERVISOR)
        return (struct group_key){.is_stolen = true};
    struct group_key key = {.own = identity_of(&why->paths, &cause->culprit)};
    const struct culprit *last = cause_last_culprit(why, cause);
    if (cause->link_count && last->state != TIME_PREEMPTED && last->function.path + last->zone.path)
        key.last = identity_of(&why->paths, last);
    return key;
}

/* What the function of a spike's main cause took in all, in whatever ways. */
static int64_t cost_of(const struct spike *spike, const struct cause *main)
{
    const struct culprit *own = &main->culprit;
    int64_t cost_ns = 0;
    array_each (cause, &spike->causes) {
        const struct culprit *other = &cause->culprit;
        bool is_alike = own->function.path && other->track == own->track &&
                        other->departure == own->departure &&
                        (other->state == TIME_RUNNING || other->state == TIME_BLOCKED) &&
                        (own->state == TIME_RUNNING || own->state == TIME_BLOCKED);
        cost_ns += cause == main || is_alike ? other->excess_ns : 0;
    }
    return cost_ns;
}

static void add_to_group(struct spike_group *group, const struct spike *spike)
{
    const struct cause *cause = main_cause(spike);
    group->cause = group->spikes.count ? group->cause : cause;
    array_push(&group->spikes, spike);
    group->excess_ns += cost_of(spike, cause);
    group->unseen_ns += spike->duration_ns - spike->seen.duration_ns;
    group->missed_beats += spike->beats.missed;
    group->sure_beats += spike->beats.is_sure;
    group->spikes_on_beat += spike->beats.missed > 0;
}

static bool passes_through(const struct paths *functions, const struct culprit *culprit, uint32_t other)
{
    for (uint32_t path = culprit->leaf; path; path = functions->all.items[path].parent)
        if (functions->all.items[path].name == functions->all.items[other].name)
            return true;
    return false;
}

static bool is_same_identity(const struct profile_paths *paths, const struct culprit *a,
                             const struct culprit *b)
{
    struct identity first = identity_of(paths, a), second = identity_of(paths, b);
    /* Samples may put the departure higher or lower on one and the same stack. */
    if (a->function.path && b->function.path && passes_through(&paths->functions, a, b->departure) &&
        passes_through(&paths->functions, b, a->departure))
        first.name = second.name;
    /* The activity may be all that a stack shows. */
    if (first.activity && (paths->functions.all.items[a->activity].depth == 1 ||
                           paths->functions.all.items[b->activity].depth == 1))
        first.name = second.name;
    /* A function may be just over the share that makes an activity in one spike, and just under in another.
     */
    if ((has_own_name(paths, a) && has_own_name(paths, b)) && (!first.activity || !second.activity))
        first.activity = second.activity;
    /* A look may have come too late to catch the object. */
    if (!a->object.type || !b->object.type)
        first.object_type = second.object_type;
    if (!first.object || !second.object)
        first.object = second.object;
    return !memcmp(&first, &second, sizeof first);
}

/* A chain that was not found does not make another cause. */
static bool is_same_cause(const struct why *why, const struct cause *a, const struct cause *b)
{
    struct identity ends[] = {key_of(why, a).last, key_of(why, b).last}, none = {0};
    bool lacks_end = !memcmp(&ends[0], &none, sizeof none) || !memcmp(&ends[1], &none, sizeof none);
    return !a->is_wait_of_request && !b->is_wait_of_request && a->shortage != OBJECT_HYPERVISOR &&
           b->shortage != OBJECT_HYPERVISOR && is_same_identity(&why->paths, &a->culprit, &b->culprit) &&
           (lacks_end
                ? a->culprit.state != TIME_PREEMPTED
                : is_same_identity(&why->paths, cause_last_culprit(why, a), cause_last_culprit(why, b)));
}

/* Two causes that come together may take turns at being the larger. */
static bool shows_cause(const struct why *why, const struct spike_group *group, const struct cause *sought)
{
    array_each (cause, &group->spikes.items[0]->causes)
        if ((cause == group->cause || (cause->culprit.state != TIME_PREEMPTED &&
                                       cause->culprit.excess_ns >= group->cause->culprit.excess_ns / 3)) &&
            is_same_cause(why, cause, sought))
            return true;
    return false;
}

static bool are_one_group(const struct why *why, const struct spike_group *a, const struct spike_group *b)
{
    return shows_cause(why, a, b->cause) && shows_cause(why, b, a->cause);
}

static int compare_addresses(const void *a, const void *b)
{
    return COMPARE(*(const struct spike *const *)a, *(const struct spike *const *)b);
}

/* The larger group keeps its cause and its example. */
static void absorb(struct spike_group *group, struct spike_group *other)
{
    array_each (spike, &other->spikes)
        add_to_group(group, *spike);
    array_free(&other->spikes);
}

/* A group that fits two others cannot be told to be either. */
static void merge_groups(struct why *why)
{
    size_t kept = 0;
    array_each (group, &why->groups) {
        struct spike_group *match = NULL;
        size_t matches = 0;
        for (size_t i = 0; i < kept && group - why->groups.items < MAX_MERGED_GROUPS; i++) {
            if (are_one_group(why, &why->groups.items[i], group)) {
                match = &why->groups.items[i];
                matches++;
            }
        }
        if (matches == 1)
            absorb(match, group);
        else
            why->groups.items[kept++] = *group;
    }
    why->groups.count = kept;
}

static int compare_groups(const void *first, const void *second)
{
    const struct spike_group *a = first, *b = second;
    int order = COMPARE(b->excess_ns + b->unseen_ns, a->excess_ns + a->unseen_ns);
    return order ? order : COMPARE(a->spikes.items[0], b->spikes.items[0]);
}

/* Those that found a chain come first, so that the others join them. */
static int compare_for_merging(const void *first, const void *second)
{
    const struct spike_group *a = first, *b = second;
    int order = COMPARE(!a->cause->link_count, !b->cause->link_count);
    return order ? order : compare_groups(a, b);
}

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const size_t *)a, *(const size_t *)b);
}

static void finish_group(struct spike_group *group, const struct frames *frames)
{
    group->example = group->spikes.items[0];
    array_sort(&group->spikes, compare_addresses);
    array_each (spike, &group->spikes)
        array_push(&group->frames, (*spike)->frame);
    array_sort(&group->frames, compare_numbers);
    group->rhythm = rhythm_of(frames, group->frames.items, group->frames.count);
    group->is_start_up = *array_last(&group->frames) < START_UP_FRAMES;
}

/* What happens once, as the program starts, matters less than any hitch that recurs. */
static void demote_start_up(struct why *why)
{
    struct spike_group *groups = why->groups.items;
    size_t end = why->groups.count;
    while (end && (groups[end - 1].is_start_up || groups[end - 1].spikes.count < 2))
        end--;
    for (size_t at = end; at--;) {
        struct spike_group group = groups[at];
        if (!group.is_start_up)
            continue;
        memmove(groups + at, groups + at + 1, (--end - at) * sizeof group);
        groups[end] = group;
    }
}

void group_spikes(struct why *why, const struct frames *frames)
{
    struct intern keys = {0};
    array_each (spike, &why->spikes) {
        if (!spike->causes.count)
            continue;
        struct group_key key = key_of(why, main_cause(spike));
        uint32_t number = intern_bytes(&keys, &key, sizeof key);
        array_extend(&why->groups, number);
        add_to_group(&why->groups.items[number - 1], spike);
    }
    intern_free(&keys);
    array_sort(&why->groups, compare_for_merging);
    merge_groups(why);
    array_each (group, &why->groups)
        finish_group(group, frames);
    array_sort(&why->groups, compare_groups);
    demote_start_up(why);
}
