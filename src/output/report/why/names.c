#include "output/report/why/names.h"

#include "analysis/query/tracks.h"
#include "analysis/query/wait_objects.h"
#include "analysis/why/culprit_naming.h"
#include "base/text.h"
#include "output/report/site_names.h"
#include "output/report/why/request_words.h"
#include "output/report/why/vocabulary.h"

#include <inttypes.h>

enum {
    OBJECT_COLUMNS = 160
};

static bool has_good_name(const struct why *why, const struct culprit *culprit)
{
    uint32_t path = culprit->function.path;
    return path_is_telling(&why->paths, path) ||
           (facts_of(&why->paths, path)->is_named && !why->paths.functions.all.items[path].is_system);
}

static bool is_activity(const struct why *why, uint32_t path)
{
    return facts_of(&why->paths, path)->activity;
}

/* A zone that typical frames lack says more than a library's function does. */
bool culprit_is_zone(const struct why *why, const struct culprit *culprit)
{
    return culprit->zone.path && (!has_good_name(why, culprit) ||
                                  (culprit->zone.manner == MANNER_NEW &&
                                   why->paths.functions.all.items[culprit->function.path].is_system));
}

bool culprit_is_tracer(const struct why *why, const struct culprit *culprit)
{
    return facts_of(&why->paths, culprit->leaf)->role == ROLE_TRACED;
}

const char *culprit_name(const struct why *why, const struct culprit *culprit)
{
    if (culprit_is_tracer(why, culprit))
        return "(tracer)";
    if (culprit_is_zone(why, culprit))
        return paths_name(&why->paths.zones, culprit->zone.path);
    if (culprit->kind == CAUSE_GC &&
        (!has_good_name(why, culprit) || why->paths.functions.all.items[culprit->function.path].is_system))
        return COLLECTION_ZONE;
    if (culprit->function.path)
        return paths_name(&why->paths.functions, culprit->function.path);
    return !culprit->kind && why->paths.zones.all.count > 1 ? "(outside any zone)" : "(unknown)";
}

void culprit_path(const struct why *why, const struct culprit *culprit, name_array *names)
{
    if (culprit->function.path)
        paths_names(&why->paths.functions, culprit->function.path, names);
    else
        paths_names(&why->paths.zones, culprit->zone.path, names);
}

uint32_t culprit_stripped_path(const struct why *why, const struct culprit *culprit)
{
    uint32_t path = culprit->function.path;
    bool is_stripped = path && strstr(paths_name(&why->paths.functions, path), "+0x");
    enum role role = facts_of(&why->paths, path)->role;
    return is_stripped && (role < ROLE_HELPER || role == ROLE_DRIVER) && !culprit->activity ? path : 0;
}

void put_function(FILE *to, const struct why *why, uint32_t path, size_t columns)
{
    const struct paths *functions = &why->paths.functions;
    const char *name = function_name(functions->capture, functions->all.items[path].site);
    name_put(to, name, columns);
    /* The name in a stripped function's checks may be that of one that was inlined into it. */
    fputs(name == paths_name(functions, path) ? "" : " (probably)", to);
}

static void put_source(FILE *to, const struct paths *paths, uint32_t path, uint32_t site_id)
{
    struct site site = capture_site(paths->capture, site_id);
    if (site.line && !paths->all.items[path].is_system)
        fprintf(to, " (%s:%u)", basename(capture_text(paths->capture, site.file)), site.line);
}

static bool is_goroutine(const struct capture *capture, uint32_t track)
{
    return track_is_fiber(capture, track) &&
           !strncmp(track_name(capture, track), "goroutine", strlen("goroutine"));
}

/* The nearest caller with a name of its own. */
static uint32_t telling_caller(const struct why *why, uint32_t path)
{
    while (path && !path_is_telling(&why->paths, path))
        path = why->paths.functions.all.items[path].parent;
    return path && strcmp(paths_name(&why->paths.functions, path), "main") != 0 ? path : 0;
}

void put_subject(FILE *to, const struct why *why, const struct culprit *culprit, bool with_source)
{
    const struct paths *functions = &why->paths.functions;
    const char *language = script_language_of(why, culprit);
    uint32_t path = culprit->function.path;
    if (culprit_is_zone(why, culprit)) {
        name_put(to, culprit_name(why, culprit), NAME_COLUMNS);
        if (with_source)
            put_source(to, &why->paths.zones, culprit->zone.path,
                       why->paths.zones.all.items[culprit->zone.path].site);
    } else if (language && (!has_good_name(why, culprit) || is_activity(why, path) ||
                            !strcmp(paths_name(functions, path), "main"))) {
        fprintf(to, "%s code", language);
    } else if (has_good_name(why, culprit) && !is_activity(why, path)) {
        put_function(to, why, path, NAME_COLUMNS);
        if (with_source)
            put_source(to, functions, path, site_on_way_to(&why->paths, path, culprit->leaf));
    } else if (culprit_stripped_path(why, culprit)) {
        fputs("stripped code in ", to);
        name_put(to,
                 capture_text(functions->capture,
                              capture_site(functions->capture, functions->all.items[path].site).category),
                 NAME_COLUMNS);
    } else {
        fputs(is_goroutine(functions->capture, culprit->track) ? "the goroutine" : "the thread", to);
    }
}

void put_thread(FILE *to, const struct capture *capture, uint32_t track, uint32_t beside)
{
    const struct track *own = &capture->tracks.items[track].is;
    bool has_namesake = false;
    array_each (other, &capture->tracks)
        has_namesake |=
            other->is.name == own->name && other->is.tid != own->tid && other->is.kind == own->kind;
    name_put(to, track_name(capture, track), NAME_COLUMNS);
    if (own->tid == NO_NUMBER)
        return;
    if (beside && capture->tracks.items[beside].is.pid != own->pid)
        fprintf(to, own->tid == own->pid ? " (pid %" PRId64 ")" : " (pid %" PRId64 ", thread %" PRId64 ")",
                own->pid, own->tid);
    else if (has_namesake)
        fprintf(to, " (%" PRId64 ")", own->tid);
}

/* The end of a path says most. */
static void put_object_name(FILE *to, const char *name)
{
    size_t length = strlen(name);
    const char *tail = length > OBJECT_COLUMNS ? strchr(name + length - OBJECT_COLUMNS / 2, '/') : NULL;
    char *fitted = text_fit(tail ?: name, OBJECT_COLUMNS);
    fprintf(to, "%s%s", tail ? "..." : "", fitted);
    free(fitted);
}

/* A child has its parent's name until it calls exec or renames itself. The probe calls a first thread "main".
 */
static void put_peer(FILE *to, const struct capture *capture, struct wait_object object)
{
    uint32_t name = object.peer;
    array_each (track, &capture->tracks) {
        if (track->is.pid != object.peer_pid || track->is.tid != track->is.pid ||
            track->is.kind != TRACK_THREAD)
            continue;
        bool is_main = !strcmp(capture_text(capture, track->is.name), "main");
        name = (is_main ? track->is.process_name : track->is.name) ?: name;
    }
    put_object_name(to, capture_text(capture, name));
    fprintf(to, " (pid %u)", object.peer_pid);
}

void put_object(FILE *to, const struct capture *capture, const struct object_finding *found, bool is_brief)
{
    static const char *const words[OBJECT_TYPES][2] = {
        [OBJECT_NONE] = {"something", ""},
        [OBJECT_FILE] = {"a file", ""},
        [OBJECT_DEVICE] = {"a device", "the device "},
        [OBJECT_PIPE] = {"a pipe", "the pipe "},
        [OBJECT_SOCKET] = {"a socket", "the socket "},
        [OBJECT_DESCRIPTORS] = {"any of several descriptors", ""},
        [OBJECT_LOCK] = {"a lock", "the lock "},
        [OBJECT_CONDITION] = {"a condition", "the condition "},
        [OBJECT_SEMAPHORE] = {"a condition or a semaphore", "the semaphore "},
        [OBJECT_TIMER] = {"a timer", "a "},
        [OBJECT_FENCE] = {"a fence", "the fence "},
        [OBJECT_PROCESS] = {"a child process", ""},
        [OBJECT_QUOTA] = {"a CPU quota", "the CPU quota of the cgroup "},
        [OBJECT_HYPERVISOR] = {"the hypervisor", ""},
        [OBJECT_MEMORY] = {"memory", "memory in "},
        [OBJECT_CHANNEL] = {"a channel", "the channel "},
        [OBJECT_SHADER] = {"a shader", "the shader "},
        [OBJECT_PIPELINE] = {"a pipeline", "the pipeline "},
        [OBJECT_IMAGE] = {"an image", "an image of "},
        [OBJECT_BUFFER] = {"a buffer", "a buffer of "},
    };
    struct wait_object object = wait_object_of(capture, found->label);
    if (found->type == OBJECT_PROCESS && object.peer_pid) {
        put_peer(to, capture, object);
        return;
    }
    const char *name = capture_text(capture, object.name);
    name = is_brief && *name == '/' ? basename(name) : name;
    /* The futex of a condition lies somewhere inside its variable. */
    const char *offset = found->type == OBJECT_CONDITION ? strstr(name, "+0x") : NULL;
    char *variable = memory_require(strndup(name, offset ? (size_t)(offset - name) : strlen(name)));
    fputs(words[found->type][*name != 0], to);
    put_object_name(to, variable);
    free(variable);
    if (object.peer_pid && !(is_brief && *name)) {
        fputs(found->type == OBJECT_LOCK ? ", held by " : ", whose other end is ", to);
        put_peer(to, capture, object);
    }
    if (found->others)
        fprintf(to, " and %u more", found->others);
}

static void put_outsider(FILE *to, const struct why *why, const struct cause *cause)
{
    const struct capture *capture = why->paths.zones.capture;
    if (cause->shortage == OBJECT_HYPERVISOR) {
        fputs("Not this program: the hypervisor", to);
    } else if (cause->culprit.kind == CAUSE_LATE) {
        fputs("A late timer", to);
    } else if (cause->culprit.object.type) {
        fputs(cause->culprit.object.type == OBJECT_PROCESS ? "Not this program: " : "Throttling by ", to);
        put_object(to, capture, &cause->culprit.object, false);
    } else if (cause->link_count) {
        uint32_t rival = cause_link(why, cause, 0)->culprit.track, own = cause->culprit.track;
        bool is_sibling = capture->tracks.items[rival].is.pid == capture->tracks.items[own].is.pid;
        fputs(is_sibling && !track_is_fiber(capture, rival) ? "Preemption by the thread " : "Preemption by ",
              to);
        put_thread(to, capture, rival, own);
    } else if (facts_of(&why->paths, cause->culprit.leaf)->role == ROLE_RUNNABLE) {
        fputs("Waiting for Go's scheduler", to);
    } else {
        fputs("Other threads or processes", to);
    }
}

const char *awaited_graphics(const struct cause *cause)
{
    return cause->is_gpu_as_usual ? "the display" : cause->link_count ? "the GPU" : "the GPU or the display";
}

static void put_stripped_title(FILE *to, const struct why *why, const struct culprit *culprit)
{
    uint32_t caller = telling_caller(why, culprit->function.path);
    fputs(caller ? "Stripped code under " : "The stripped function ", to);
    put_function(to, why, caller ?: culprit->function.path, NAME_COLUMNS);
}

static void put_title(FILE *to, const struct why *why, const struct cause *cause)
{
    const struct culprit *culprit = &cause->culprit;
    const struct activity_words *activity = activity_of_cause(why, cause);
    bool is_named = culprit->state != TIME_PAUSED &&
                    (culprit_is_zone(why, culprit) ||
                     (has_good_name(why, culprit) && !is_activity(why, culprit->function.path)));
    if (cause->shortage == OBJECT_HYPERVISOR || culprit->kind == CAUSE_PREEMPTED ||
        culprit->kind == CAUSE_LATE) {
        put_outsider(to, why, cause);
    } else if (cause->is_wait_of_request) {
        put_request_title(to, why, cause);
    } else if (culprit->kind == CAUSE_GPU && !activity && !culprit_is_zone(why, culprit) &&
               (!is_named || why->paths.functions.all.items[culprit->function.path].is_system)) {
        fprintf(to, "Waiting for %s", awaited_graphics(cause));
    } else if (activity || is_named) {
        fprintf(to, "%s%s", activity ? activity->title : "", activity && is_named ? " in " : "");
        if (is_named)
            put_subject(to, why, culprit, true);
    } else if (culprit_awaits_gil(why, culprit)) {
        fputs("Waiting for the GIL", to);
    } else if (culprit->object.type) {
        fputs(culprit->state == TIME_BLOCKED ? "Waiting for " : "Calls on ", to);
        put_object(to, why->paths.zones.capture, &culprit->object, true);
    } else if (script_language_of(why, culprit)) {
        fprintf(to, "%s code", script_language_of(why, culprit));
    } else if (culprit_stripped_path(why, culprit)) {
        put_stripped_title(to, why, culprit);
    } else {
        name_put(to, culprit_name(why, culprit), NAME_COLUMNS);
    }
}

char *cause_title(const struct why *why, const struct cause *cause)
{
    char *title;
    size_t length;
    FILE *to = memory_stream(&title, &length);
    if (cause->shortage == OBJECT_MEMORY)
        fputs("Memory pressure: ", to);
    put_title(to, why, cause);
    fclose(to);
    return title;
}
