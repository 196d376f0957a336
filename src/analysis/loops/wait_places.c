#include "analysis/loops/wait_places.h"

#include "analysis/query/wait_objects.h"
#include "analysis/why/roles.h"
#include "capture/read/series_reader.h"

#include <fnmatch.h>

enum trait {
    TRAIT_KNOWN = 1 << 0,
    TRAIT_WORK = 1 << 1,      /* whoever waits in it has work to do */
    TRAIT_PRESENTS = 1 << 2,  /* its waits are one, wherever they are inside it */
    TRAIT_SCHEDULES = 1 << 3, /* likewise */
    TRAIT_AUDIO = 1 << 4,
    TRAIT_HELPER = 1 << 5,
    TRAIT_LOCK = 1 << 6,
    TRAIT_READS_CLIENT = 1 << 7, /* so a connection that closed before it got its name is known too */
};

static const char *const calls[WAIT_KINDS] = {
    [WAIT_LOCK] = "?@(flock|fcntl|BLOCKED)?",
    [WAIT_EVENTS] = "?@(epoll_*wait*|io_uring_enter|io_*getevents)?",
    [WAIT_CLIENT] = "?accept*",
    [WAIT_INPUT] = "?@(read|readv|recv*|ioctl|poll|ppoll|select|pselect6|msgrcv|mq_timedreceive|splice)?",
    [WAIT_WAKE_UP] = "?@(futex*|sem*op|pause|rt_sigsuspend|rt_sigtimedwait|WAITING|TIMED_WAITING)?",
    [WAIT_SLEEP] = "?*nanosleep?",
};

/* The second has a Java stack that was seen at about that time. */
static const char unseen_calls[] = "?@(no stack|blocked)?";
static const char audio_modules[] = "lib@(jack|asound|pipewire|pulse|portaudio|openal|spa-)*";
static const char audio_functions[] = "@(SDL_RunAudio|*AudioThread|snd_pcm_*)";
/* A thread of Go's that has no goroutine to run waits in one of several ways. */
static const char schedulers[] = "runtime.schedule";
static const char housekeepers[] = "runtime.@(sysmon|templateThread)";

static bool matches(const char *pattern, const char *text)
{
    return !fnmatch(pattern, text, FNM_EXTMATCH);
}

static uint32_t traits_of(struct wait_places *places, uint32_t id)
{
    uint32_t traits = map_get(&places->site_traits, id);
    if (traits)
        return traits;
    const struct capture *capture = places->capture;
    const char *name = function_name(capture, id),
               *module = capture_text(capture, capture_site(capture, id).category);
    enum role role = role_of_site(capture, id);
    traits = TRAIT_KNOWN;
    if (role == ROLE_GIL || role == ROLE_ALLOCATOR || role == ROLE_HEAP_STALL || role == ROLE_SAFEPOINT ||
        role >= FIRST_ACTIVITY || matches(housekeepers, name))
        traits |= TRAIT_WORK;
    traits |= role == ROLE_LOCK ? TRAIT_LOCK : 0;
    traits |= role == ROLE_PRESENT ? TRAIT_PRESENTS : 0;
    traits |= role == ROLE_HELPER || role == ROLE_INTERPRETER || !is_real_name(name) ? TRAIT_HELPER : 0;
    traits |= strcmp(name, "net/http.(*connReader).Read") ? 0 : TRAIT_READS_CLIENT;
    traits |= matches(schedulers, name) ? TRAIT_SCHEDULES : 0;
    traits |= matches(audio_modules, module) || matches(audio_functions, name) ? TRAIT_AUDIO : 0;
    map_put(&places->site_traits, id, traits);
    return traits;
}

/* What read_stack() has found so far. */
struct reading {
    uint32_t traits;
    uint32_t library_function; /* which tells where it is if none of the program's own does */
    bool has_line;             /* in the innermost of those */
};

static void read_function(struct wait_places *places, uint32_t location,
                          const struct located_function *function, struct reading *reading,
                          struct wait_place *place)
{
    struct site site = capture_site(places->capture, function->site);
    uint32_t traits = traits_of(places, function->site);
    if (traits & (TRAIT_PRESENTS | TRAIT_SCHEDULES))
        places->sites.count = places->names.count = place->function = place->depth = 0;
    /* A sample and a wait stand at different places in the innermost function. A compiler may repeat a call,
     * so its line is better than its address. */
    uint32_t call = !places->sites.count ? site.name | ID_LIMIT
                    : site.line          ? function->site
                                         : location | 2 * ID_LIMIT;
    array_push(&places->sites, call);
    array_push(&places->names, site.name);
    reading->has_line = place->depth || function->is_system ? reading->has_line : site.line;
    place->depth += !function->is_system;
    bool is_telling = !(traits & TRAIT_HELPER);
    if (!place->function && (traits & TRAIT_PRESENTS || (is_telling && !function->is_system)))
        place->function = site.name;
    if (is_telling && !reading->library_function)
        reading->library_function = site.name;
    reading->traits |= traits;
}

/* Lists the stack's calls in `sites` and `names`, the innermost first, and describes them. Generated code is
 * left out, since its addresses change as it is compiled anew. It has no traits while a function has yet to
 * be named. */
static struct reading read_stack(struct wait_places *places, uint32_t stack, struct wait_place *place)
{
    const struct capture *capture = places->capture;
    struct reading reading = {.traits = TRAIT_KNOWN};
    places->sites.count = places->names.count = 0;
    for (; stack && !(reading.traits & TRAIT_SCHEDULES); stack = capture_stack(capture, stack).parent) {
        const struct located_function *functions;
        uint32_t location = capture_stack(capture, stack).location;
        size_t count = capture_location(capture, location, &functions);
        if (!count)
            return (struct reading){0};
        while (count--) {
            uint32_t name = capture_site(capture, functions[count].site).name;
            if (*capture_text(capture, name) != '[')
                read_function(places, location, &functions[count], &reading, place);
            else if (!places->sites.count && !place->call)
                place->call = name;
            place->is_cut |= !strcmp(capture_text(capture, name), LABEL_CUT);
        }
    }
    place->function = place->function ?: reading.library_function;
    return reading;
}

static uint32_t intern_path(struct wait_places *places, const u32_array *path)
{
    return path->count ? intern_bytes(&places->paths, path->items, path->count * sizeof *path->items) : 0;
}

uint32_t wait_places_path(struct wait_places *places, uint32_t stack)
{
    uint32_t known = map_get(&places->of_stack, stack);
    if (!known && read_stack(places, stack, &(struct wait_place){0}).traits)
        map_put(&places->of_stack, stack, known = intern_path(places, &places->sites) + 1);
    return known ? known - 1 : 0;
}

static enum wait_kind kind_of_call(const char *call)
{
    for (enum wait_kind kind = 0; kind < WAIT_KINDS; kind++)
        if (calls[kind] && matches(calls[kind], call))
            return kind;
    return WAIT_WORK;
}

static enum wait_kind kind_of_input(const char *call, enum object_type type, const char *name)
{
    if (type == OBJECT_TIMER)
        return WAIT_SLEEP;
    if (type == OBJECT_DEVICE && matches("/dev/@(snd/*|dsp*)", name))
        return WAIT_HARDWARE;
    if (type == OBJECT_SOCKET && matches("@(TCP port *|UDP port *|*, from *)", name))
        return WAIT_CLIENT;
    if (type == OBJECT_FILE || type == OBJECT_FENCE)
        return WAIT_WORK;
    bool is_of_set = matches("*@(poll|select)*", call) && (!type || type == OBJECT_DESCRIPTORS);
    return is_of_set ? WAIT_EVENTS : WAIT_INPUT;
}

static enum wait_kind kind_of_parking(enum object_type type, const char *name)
{
    return !type || type == OBJECT_CHANNEL || type == OBJECT_CONDITION ? WAIT_WAKE_UP
                                                                       : kind_of_input("", type, name);
}

static void find_kind(const struct capture *capture, const struct entry *wait, uint32_t traits,
                      struct wait_place *place)
{
    const char *call = capture_text(capture, place->call);
    struct wait_object object = wait_object_of(capture, wait->label);
    place->kind = kind_of_call(call);
    if (place->kind == WAIT_INPUT)
        place->kind = kind_of_input(call, object.type, capture_text(capture, object.name));
    if (!strcmp(call, "[parked]"))
        place->kind = traits & TRAIT_READS_CLIENT
                          ? WAIT_CLIENT
                          : kind_of_parking(object.type, capture_text(capture, object.name));
    place->is_filler = !strcmp(call, LABEL_NOT_SEEN) || !strcmp(call, LABEL_ENDED);
    if (place->is_filler)
        place->kind = strcmp(call, LABEL_ENDED) ? WAIT_UNSEEN : WAIT_EVENTS;
    place->is_of_scheduler = traits & TRAIT_SCHEDULES;
    place->is_audio = traits & TRAIT_AUDIO || place->kind == WAIT_HARDWARE;
    place->has_timer = place->kind == WAIT_EVENTS && strstr(capture_text(capture, object.name), "timerfd");
    if (traits & TRAIT_WORK) {
        place->kind = WAIT_WORK;
    } else if (traits & (TRAIT_PRESENTS | TRAIT_SCHEDULES)) {
        place->kind = traits & TRAIT_PRESENTS ? WAIT_HARDWARE : WAIT_EVENTS;
        place->call = 0;
    } else if (traits & TRAIT_LOCK || wait->state == STATE_LOCK) {
        place->kind = WAIT_LOCK;
    } else if (place->kind == WAIT_INPUT) {
        /* In a script, the object is all that tells one read from another. */
        place->name = object.name;
        place->peer = object.peer;
        place->is_socket = object.type == OBJECT_SOCKET;
    }
}

static uint32_t add_place(struct wait_places *places, const struct wait_place *place)
{
    const uint32_t key[] = {place->kind, place->path, place->call, place->name, place->peer, place->is_cut};
    uint32_t number = PLACE_WORK + intern_bytes(&places->keys, key, sizeof key);
    if (number == places->all.count)
        array_push(&places->all, *place);
    places->all.items[number].has_timer |=
        place->has_timer; /* only long waits have their descriptors listed */
    return number;
}

void wait_places_start(struct wait_places *places, const struct capture *capture)
{
    *places = (struct wait_places){.capture = capture};
    array_push(&places->all, (struct wait_place){.kind = WAIT_UNSEEN});
    array_push(&places->all, (struct wait_place){.kind = WAIT_WORK});
}

uint32_t wait_place_of(struct wait_places *places, const struct entry *wait)
{
    if (wait->state != STATE_LOCK && (wait->state != STATE_BLOCKED || wait->other_track))
        return PLACE_WORK;
    uint64_t key = map_key(wait->stack, wait->label << 1 | (wait->state == STATE_LOCK));
    uint32_t known = map_get(&places->of_wait, key);
    if (known)
        return known - 1;
    struct wait_place place = {0};
    struct reading reading = read_stack(places, wait->stack, &place);
    if (!reading.traits)
        return PLACE_UNSEEN;
    place.names = reading.has_line ? 0 : intern_path(places, &places->names);
    place.path = wait_places_path(places, wait->stack);
    find_kind(places->capture, wait, reading.traits, &place);
    uint32_t number = place.kind == WAIT_WORK ? PLACE_WORK : add_place(places, &place);
    if (place.call ? matches(unseen_calls, capture_text(places->capture, place.call)) : !place.path)
        number = PLACE_UNSEEN;
    map_put(&places->of_wait, key, number + 1);
    return number;
}

bool wait_places_share_call(const struct wait_places *places, const struct wait_place *a,
                            const struct wait_place *b)
{
    if (a->path == b->path || !a->path || !b->path)
        return a->call == b->call && (a->path == b->path || a->is_cut || b->is_cut);
    const struct intern_entry *first = &places->paths.entries.items[a->path - 1],
                              *second = &places->paths.entries.items[b->path - 1];
    return a->call == b->call && (first->length < second->length ? a : b)->is_cut &&
           !memcmp(first->bytes, second->bytes, MIN(first->length, second->length));
}

void wait_places_free(struct wait_places *places)
{
    array_free(&places->all);
    intern_free(&places->keys);
    intern_free(&places->paths);
    map_free(&places->of_wait);
    map_free(&places->of_stack);
    map_free(&places->site_traits);
    array_free(&places->sites);
    array_free(&places->names);
}
