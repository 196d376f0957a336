#include "output/report/why/sentences.h"

#include "analysis/query/wait_objects.h"
#include "analysis/why/culprit_naming.h"
#include "base/units.h"
#include "output/report/site_names.h"
#include "output/report/why/names.h"
#include "output/report/why/request_words.h"
#include "output/report/why/vocabulary.h"

#include <math.h>

enum {
    CALLEE_COLUMNS = 48,
    MANY_WAITS = 3,
};

static struct spelled spell_times(double count)
{
    struct spelled times = {"once"};
    if (count < 0.95 || count >= 1.05)
        snprintf(times.text, sizeof times.text, "%.*f times", count < 10 && fabs(count - round(count)) > 0.05,
                 count);
    return times;
}

void put_zone_manner(FILE *to, const struct finding *zone)
{
    struct spelled total = spell_duration(zone->total_ns), typical = spell_duration(zone->typical_ns);
    struct spelled times = spell_times((double)zone->count), usually = spell_times(zone->typical_count);
    if (zone->manner == MANNER_NEW)
        fprintf(to, " ran %s for %s; typical frames do not run it", times.text, total.text);
    else if (zone->manner == MANNER_MORE_OFTEN)
        fprintf(to, " ran more often: %s, not %s, for %s in all", times.text, usually.text, total.text);
    else if (zone->manner == MANNER_BOTH)
        fprintf(to, " ran more often and more slowly: %s for %s, not %s for %s", times.text, total.text,
                usually.text, typical.text);
    else
        fprintf(to, " ran more slowly: %s, not %s", total.text, typical.text);
}

struct sentence {
    FILE *to;
    const struct why *why;
    const struct culprit *culprit;
    struct spelled time;
    bool has_waker;
    bool is_link;
    const struct cause *cause; /* unless it is a link */
};

/* The deepest function with a telling name below the culprit's, and the first of the system's below that. */
struct callees {
    uint32_t telling, system;
};

static struct callees callees_of(const struct why *why, const struct culprit *culprit)
{
    const struct path *paths = why->paths.functions.all.items;
    struct callees callees = {0};
    bool has_own_code = !paths[culprit->function.path].is_system;
    for (uint32_t path = culprit->leaf; path && path >= culprit->function.path; path = paths[path].parent) {
        const struct path_facts *facts = facts_of(&why->paths, path);
        if (facts->role == ROLE_INTERPRETER)
            break;
        if (path_is_telling(&why->paths, path) && !(has_own_code && paths[path].is_system)) {
            callees.telling = path == culprit->function.path ? 0 : path;
            break;
        }
        if (paths[path].is_system && facts->is_named &&
            (path != culprit->function.path || !path_is_telling(&why->paths, path)))
            callees.system = path;
    }
    return callees;
}

/* The system call that a wait was in, without its brackets. */
static struct spelled call_of(const struct why *why, const struct culprit *culprit)
{
    struct spelled call = {0};
    const char *label = paths_name(&why->paths.functions, culprit->leaf);
    if (*label == '[' && culprit->state != TIME_RUNNING &&
        facts_of(&why->paths, culprit->leaf)->role != ROLE_PARKED)
        snprintf(call.text, sizeof call.text, "%.*s", (int)strcspn(label + 1, "]"), label + 1);
    return call;
}

static void put_callee(const struct sentence *sentence)
{
    const struct culprit *culprit = sentence->culprit;
    struct callees callees = callees_of(sentence->why, culprit);
    bool is_work =
        culprit->kind == CAUSE_CPU || (culprit->kind == CAUSE_FAULTS && culprit->state == TIME_RUNNING);
    uint32_t shown = culprit->kind == CAUSE_CPU ? callees.telling ?: callees.system : callees.system ?: callees.telling;
    struct spelled call = call_of(sentence->why, culprit);
    /* A tail call has taken the place of the function that the program called. */
    bool is_inside_libc = *call.text && shown == callees.system &&
                          !strncmp(paths_name(&sentence->why->paths.functions, shown), "__", 2);
    if (facts_of(&sentence->why->paths, culprit->leaf)->role == ROLE_NO_STACK) {
        fputs(", and no stack was caught of that", sentence->to);
    } else if (shown && !is_inside_libc) {
        fputs(is_work ? ", mostly in " : ", in ", sentence->to);
        put_function(sentence->to, sentence->why, shown, CALLEE_COLUMNS);
        if (shown == callees.telling && path_is_telling(&sentence->why->paths, callees.system)) {
            fputs(" > ", sentence->to);
            put_function(sentence->to, sentence->why, callees.system, CALLEE_COLUMNS);
        }
    } else if (*call.text && culprit->kind == CAUSE_BLOCKED) {
        fprintf(sentence->to, ", in %s", call.text);
    }
}

/* It counts waits, of which one call may have several. */
static void put_count(const struct sentence *sentence)
{
    const struct object_finding *found = &sentence->culprit->object;
    if (found->waits < MANY_WAITS)
        return;
    /* A thread that answers waits for each question too, and so briefly that those pass for its other waits.
     */
    if (found->is_count_estimated && sentence->is_link)
        fputs(", many times", sentence->to);
    else
        fprintf(sentence->to, ", %s%s times", found->is_count_estimated ? "about " : "",
                spell_count(found->waits).text);
}

static void put_own_object(const struct sentence *sentence)
{
    put_object(sentence->to, sentence->why->paths.zones.capture, &sentence->culprit->object, false);
}

static void put_wait_for_disk(const struct sentence *sentence)
{
    const struct culprit *culprit = sentence->culprit;
    struct spelled call = call_of(sentence->why, culprit);
    const char *noun = strstr(call.text, "read")    ? "read"
                       : strstr(call.text, "write") ? "write"
                       : *call.text                 ? call.text
                                                    : "call";
    fprintf(sentence->to, " waited %s for the disk", sentence->time.text);
    put_count(sentence);
    fprintf(sentence->to, ", in %s%s", noun, culprit->object.waits >= MANY_WAITS ? "s" : "");
    if (culprit->object.type) {
        fputs(" of ", sentence->to);
        put_own_object(sentence);
    }
}

static void put_wait(const struct sentence *sentence)
{
    const struct culprit *culprit = sentence->culprit;
    enum object_type type = culprit->object.type;
    if (type == OBJECT_FILE || culprit->kind == CAUSE_FAULTS) {
        put_wait_for_disk(sentence);
        return;
    }
    if (culprit_awaits_gil(sentence->why, culprit)) {
        fprintf(sentence->to, " waited %s for the GIL", sentence->time.text);
        return;
    }
    if (facts_of(&sentence->why->paths, culprit->leaf)->role == ROLE_WORLD_STOPPED) {
        fprintf(sentence->to,
                " was held for %s while the runtime stopped the world, as it does for the collector",
                sentence->time.text);
        return;
    }
    bool is_sleep = type == OBJECT_TIMER && path_has_role(&sentence->why->paths, culprit->leaf, ROLE_SLEEP);
    fprintf(sentence->to,
            is_sleep ? " slept for %s"
            : type   ? " waited %s for "
                     : " was blocked for %s",
            sentence->time.text);
    if (type == OBJECT_PROCESS && culprit->object.label)
        fputs("the child process ", sentence->to);
    if (type && !is_sleep)
        put_own_object(sentence);
    put_count(sentence);
    if (culprit->kind != CAUSE_LOCK || !culprit->object.label)
        put_callee(sentence);
}

static void put_preemption(const struct sentence *sentence)
{
    enum object_type type = sentence->culprit->object.type;
    if (facts_of(&sentence->why->paths, sentence->culprit->leaf)->role == ROLE_RUNNABLE) {
        fprintf(sentence->to, " was ready to run for %s %s", sentence->time.text,
                sentence->has_waker ? "while other goroutines had the processors"
                                    : "before Go's scheduler ran it");
        return;
    }
    fprintf(sentence->to, " was ready to run for %s while ", sentence->time.text);
    /* A wait has one rival, which may have shared the processor with lesser ones. */
    if (type != OBJECT_QUOTA)
        fputs(type                  ? "others had the processor, above all "
              : sentence->has_waker ? "another thread had the processor"
                                    : "other threads or processes had the processor",
              sentence->to);
    if (type)
        put_own_object(sentence);
    fputs(type == OBJECT_QUOTA ? " held it back" : "", sentence->to);
}

static void put_graphics_object(const struct sentence *sentence)
{
    if (!object_is_of_graphics(sentence->culprit->object.type))
        return;
    fputs(sentence->culprit->kind == CAUSE_GPU ? ", with " : ", for ", sentence->to);
    put_own_object(sentence);
}

static void put_activity(const struct sentence *sentence, const struct activity_words *activity)
{
    const struct profile_paths *paths = &sentence->why->paths;
    uint32_t path = sentence->culprit->activity;
    bool is_first_draw = !strcmp(paths_name(&paths->functions, path), LABEL_FIRST_DRAW);
    path = is_first_draw ? paths->functions.all.items[path].parent : path;
    fprintf(sentence->to, " spent %s %s", sentence->time.text, activity->doing);
    if (facts_of(paths, path)->is_named) {
        fputs(is_first_draw ? ", in the first " : ", in ", sentence->to);
        put_function(sentence->to, sentence->why, path, CALLEE_COLUMNS);
    }
    put_graphics_object(sentence);
}

static void put_work(const struct sentence *sentence)
{
    static const char *const phrases[CAUSE_KINDS][2] = {
        [CAUSE_CPU] = {"computed for", ""},
        [CAUSE_KERNEL] = {"spent", " in the kernel"},
        [CAUSE_FAULTS] = {"spent", " on page faults"},
        [CAUSE_ALLOC] = {"spent", " in the allocator"},
        [CAUSE_LOCK] = {"spent", " on a lock"},
        [CAUSE_GPU] = {"spent", " in a call to the GPU or the display"},
    };
    const struct culprit *culprit = sentence->culprit;
    const struct activity_words *activity = activity_of(culprit);
    if (culprit->kind == CAUSE_ALLOC && culprit->allocations.count) {
        fprintf(sentence->to, " spent %s on a storm of allocations", sentence->time.text);
    } else if (activity) {
        put_activity(sentence, activity);
    } else {
        bool spins = sentence->has_waker && culprit->kind == CAUSE_CPU;
        fprintf(sentence->to, " %s %s%s", spins ? "spun for" : phrases[culprit->kind][0] ?: "spent",
                sentence->time.text, phrases[culprit->kind][1] ?: "");
        put_callee(sentence);
        if (culprit->object.type) {
            fputs(object_is_of_graphics(culprit->object.type) ? ", with " : " of ", sentence->to);
            put_own_object(sentence);
        }
    }
}

static void put_trigger(const struct sentence *sentence)
{
    const struct path *paths = sentence->why->paths.functions.all.items;
    uint32_t own = sentence->culprit->leaf;
    while (own && (paths[own].is_system || !facts_of(&sentence->why->paths, own)->is_named))
        own = paths[own].parent;
    if (own) {
        fputs("; it was set off in ", sentence->to);
        put_function(sentence->to, sentence->why, own, CALLEE_COLUMNS);
    }
}

static void put_predicate(const struct sentence *sentence)
{
    const struct culprit *culprit = sentence->culprit;
    if (culprit->state == TIME_PAUSED) {
        fprintf(sentence->to, " stopped the program for %s", sentence->time.text);
        put_trigger(sentence);
    } else if (culprit->state == TIME_RUNNING || culprit->kind == CAUSE_ALLOC) {
        put_work(sentence);
    } else if (culprit->state == TIME_PREEMPTED) {
        put_preemption(sentence);
    } else if (culprit->state == TIME_LATE) {
        fprintf(sentence->to, " woke %s after the time that it had asked for, because its timer fired late",
                sentence->time.text);
    } else if (object_is_of_graphics(culprit->object.type) && activity_of(culprit)) {
        put_activity(sentence, activity_of(culprit));
    } else if (culprit->kind == CAUSE_GPU || culprit->kind == CAUSE_GC) {
        fprintf(sentence->to, " waited %s for %s", sentence->time.text,
                culprit->kind == CAUSE_GC ? "the garbage collector"
                                          : awaited_graphics(sentence->cause ?: &(struct cause){0}));
        put_callee(sentence);
        put_graphics_object(sentence);
    } else {
        put_wait(sentence);
    }
}

static const char *lacking_evidence(const struct profile_paths *paths)
{
    if (paths->period_ns)
        return paths->has_waits ? "too few samples tell where"
                                : "no sample tells where; waits were not recorded";
    return paths->has_waits
               ? "no wait tells where, so it was running; there are no CPU samples to tell in what"
               : "nothing recorded tells where";
}

void put_cause_sentence(FILE *to, const struct why *why, const struct cause *cause)
{
    const struct culprit *culprit = &cause->culprit;
    struct sentence sentence = {
        to, why, culprit, spell_duration(culprit->excess_ns), .has_waker = cause->link_count, .cause = cause};
    bool is_more = culprit->function.typical_ns > culprit->excess_ns / 50 &&
                   (culprit->state == TIME_RUNNING || culprit->state == TIME_BLOCKED);
    if (is_more)
        snprintf(sentence.time.text, sizeof sentence.time.text, "%.12s more than usual",
                 spell_duration(culprit->excess_ns).text);
    if (cause->shortage == OBJECT_HYPERVISOR) {
        fprintf(to, "the thread lost %s while the hypervisor withheld a processor (steal time)",
                sentence.time.text);
    } else if (cause->is_wait_of_request) {
        put_request_sentence(to, why, cause);
    } else if (culprit_is_tracer(why, culprit)) {
        fprintf(to,
                "A tracer held the thread for %s. judder's own does so for --frame-on and --frame-call; "
                "`judder doctor` tells more",
                spell_duration(culprit->excess_ns).text);
    } else if (culprit->kind) {
        put_subject(to, why, culprit, false);
        put_predicate(&sentence);
    } else if (culprit->zone.path) {
        put_subject(to, why, culprit, false);
        put_zone_manner(to, &culprit->zone);
    } else if (why->paths.zones.all.count > 1) {
        fprintf(to, "%s more went by outside any zone", sentence.time.text);
    } else {
        fprintf(to, "%s more went by, and %s", sentence.time.text, lacking_evidence(&why->paths));
    }
    if (cause->shortage == OBJECT_MEMORY)
        fputs("; memory was short at the time", to);
    else if (cause->is_gpu_as_usual)
        fputs("; the GPU had no more work than usual", to);
    else if (culprit->is_caller_guessed && !cause->shortage)
        fputs("; no system call was seen, so interrupts or a hypervisor may have taken the time", to);
    else if (culprit->function.manner == MANNER_NEW && !cause->shortage && culprit->state != TIME_LATE)
        fputs("; typical frames show no time in it", to);
    fputc('.', to);
}

void put_link_sentence(FILE *to, const struct why *why, const struct cause *cause, size_t position)
{
    static const char *const leads[][2] = {
        [LINK_HOLDER] = {"It was held by "},
        [LINK_JOINED] = {"It waited for the end of "},
        [LINK_RIVAL] = {"That was "},
        [LINK_PEER] = {"That was ", "Inferred from the timing: behind that was "},
        [LINK_WAKER] = {NULL, "Inferred from the timing: behind that was "},
        [LINK_GPU] = {"Behind that was "},
    };
    const struct link *link = cause_link(why, cause, position);
    const struct culprit *culprit = &link->culprit, *waiter = position ? &link[-1].culprit : &cause->culprit;
    bool is_holder_named =
        link->kind == LINK_HOLDER && wait_object_of(why->paths.zones.capture, waiter->object.label).peer_pid;
    fputs(waiter->kind ? leads[is_holder_named ? LINK_PEER : link->kind][link->is_inferred]
                       : "Inferred from the timing: it may have waited for ",
          to);
    put_thread(to, why->paths.zones.capture, culprit->track, waiter->track);
    if (!culprit->kind && !culprit->function.path && !culprit->zone.path) {
        fputs(", of which nothing was recorded meanwhile.", to);
        return;
    }
    fputs(", where ", to);
    put_subject(to, why, culprit, true);
    if (culprit->kind)
        put_predicate(&(struct sentence){to, why, culprit, spell_duration(culprit->excess_ns),
                                         position + 1 < cause->link_count, .is_link = true});
    else if (culprit->function.path)
        fputs(" released it", to);
    else
        put_zone_manner(to, &culprit->zone);
    fputs(link->closes_cycle ? ". That closes a circle of waits: a deadlock." : ".", to);
}
