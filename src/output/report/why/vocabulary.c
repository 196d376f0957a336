#include "output/report/why/vocabulary.h"

#include "analysis/query/wait_objects.h"
#include "capture/read/series_reader.h"
#include "output/report/why/request_words.h"

const char *const cause_kind_names[CAUSE_KINDS] = {
    [CAUSE_UNKNOWN] = "unknown", [CAUSE_CPU] = "cpu",
    [CAUSE_KERNEL] = "kernel",   [CAUSE_FAULTS] = "faults",
    [CAUSE_ALLOC] = "alloc",     [CAUSE_BLOCKED] = "blocked",
    [CAUSE_LOCK] = "lock",       [CAUSE_PREEMPTED] = "preempted",
    [CAUSE_GPU] = "gpu",         [CAUSE_GC] = "gc",
    [CAUSE_LATE] = "late",
};

static const struct activity_words activities[ROLES] = {
    [ROLE_COLLECTOR] = {"gc", "Garbage collection", "collecting garbage",
                        "Make less garbage, or collect it in smaller steps or at a calm moment."},
    [ROLE_SHADER_COMPILER] = {"shader-compile", "Shader compilation", "compiling shaders",
                              "Compile and draw with them while loading, or keep a shader cache."},
    [ROLE_COMPILER] = {"compile", "Compilation", "compiling code",
                       "Compile it beforehand, or raise the limit at which the compiler sets in."},
    [ROLE_UPLOAD] = {"upload", "An upload to the GPU", "uploading to the GPU",
                     "Upload it while loading, or in parts over several frames."},
    [ROLE_READBACK] = {"readback", "A readback from the GPU", "reading back from the GPU",
                       "Read into a buffer object and fetch the result a frame or two later, or give the GPU "
                       "less to do first."},
    [ROLE_GPU_ALLOCATOR] = {"gpu-memory", "Allocation on the GPU", "allocating or freeing the GPU's memory",
                            "Allocate while loading, and use the memory again."},
    [ROLE_IMAGE_DECODER] = {"image-decode", "Image decoding", "decoding an image",
                            "Decode it while loading, or on another thread."},
    [ROLE_IMAGE_ENCODER] = {"image-encode", "Image encoding", "encoding an image",
                            "Copy the pixels, and encode them on another thread."},
    [ROLE_AUDIO_DECODER] = {"audio-decode", "Audio decoding", "decoding audio",
                            "Decode it while loading, or stream it in small parts."},
    [ROLE_DECOMPRESSOR] = {"decompress", "Decompression", "decompressing",
                           "Decompress while loading, or on another thread."},
    [ROLE_COMPRESSOR] = {"compress", "Compression", "compressing",
                         "Compress beforehand, at a lower level, or on another thread."},
    [ROLE_HASH] = {"hash", "Hashing", "hashing", "Hash on another thread, or keep the result."},
    [ROLE_REGEX] = {"regex", "Matching a regular expression", "matching a regular expression",
                    "Anchor the pattern, take out nested repetition, or match less text at a time."},
    [ROLE_FORK] = {"fork", "Forking", "forking a process",
                   "A fork takes longer the more memory there is. To start a program, use posix_spawn."},
    [ROLE_LINKER] = {"dynamic-link", "Dynamic linking", "loading or linking a library",
                     "Load the library at start-up, with RTLD_NOW or LD_BIND_NOW=1."},
    [ROLE_RESOLVER] = {"name-lookup", "A name lookup", "looking up a host's name",
                       "Look it up once, or on another thread."},
};

const struct activity_words *activity_of(const struct culprit *culprit)
{
    enum role role = culprit->kind == CAUSE_GC ? ROLE_COLLECTOR : culprit->activity_role;
    return activities[role].key ? &activities[role] : NULL;
}

const struct activity_words *activity_of_cause(const struct why *why, const struct cause *cause)
{
    const struct activity_words *last = activity_of(cause_last_culprit(why, cause));
    return last == &activities[ROLE_SHADER_COMPILER] && cause->culprit.state == TIME_BLOCKED
               ? last
               : activity_of(&cause->culprit);
}

const char *script_language_of(const struct why *why, const struct culprit *culprit)
{
    static const char *const languages[][2] = {{"ython", "Python"},    {"Py", "Python"}, {"lua", "Lua"},
                                               {"node", "JavaScript"}, {"perl", "Perl"}, {"ruby", "Ruby"},
                                               {"tcl", "Tcl"},         {"php", "PHP"}};
    const struct paths *functions = &why->paths.functions;
    for (uint32_t path = culprit->leaf; path; path = functions->all.items[path].parent) {
        if (facts_of(&why->paths, path)->role != ROLE_INTERPRETER)
            continue;
        struct site site = capture_site(functions->capture, functions->all.items[path].site);
        if (capture_site_is_script(functions->capture, functions->all.items[path].site))
            return capture_text(functions->capture, site.category);
        for (size_t i = 0; i < COUNT_OF(languages); i++)
            if (strstr(capture_text(functions->capture, site.category), languages[i][0]) ||
                !strncmp(paths_name(functions, path), languages[i][0], strlen(languages[i][0])))
                return languages[i][1];
    }
    return NULL;
}

static const char *remedy_for_wait(const struct cause *cause)
{
    const struct culprit *culprit = &cause->culprit;
    if (culprit->kind == CAUSE_FAULTS)
        return culprit->state == TIME_RUNNING
                   ? "Use memory again in place of fresh memory, or touch it at start-up."
                   : "Read those pages ahead with madvise, or hold them with mlock.";
    if (culprit->kind == CAUSE_LOCK)
        return cause->link_count ? "Hold the lock only to hand over results, and do the slow part outside it."
                                 : NULL;
    if (culprit->kind == CAUSE_LATE)
        return "See to the thread's timer slack (PR_SET_TIMERSLACK), and to the machine's power saving.";
    switch (culprit->object.type) {
    case OBJECT_FILE:
        return culprit->object.waits > 10 ? "Use fewer and larger calls, or make them on another thread."
                                          : "Use the file on another thread.";
    case OBJECT_PIPE:
    case OBJECT_SOCKET:
        return culprit->object.waits > 10
                   ? "Send and receive more at a time, or do so on another thread."
                   : "Keep the frame from blocking on it: poll it, or use it on another thread.";
    case OBJECT_QUOTA:
        return "Raise the container's CPU limit, or run fewer threads at once.";
    case OBJECT_PROCESS:
        return culprit->kind == CAUSE_PREEMPTED
                   ? "Lower that process's priority, or keep it to other processors."
                   : "Let the child run, and collect it in a later frame.";
    default:
        return culprit->kind == CAUSE_PREEMPTED && cause->link_count
                   ? "Lower that thread's priority, or keep it to other processors."
                   : NULL;
    }
}

static const char *remedy_for_gpu(const struct why *why, const struct cause *cause)
{
    const struct capture *capture = why->paths.zones.capture;
    if (cause->is_gpu_as_usual)
        return "Look at the compositor, the present mode and other programs that use the GPU.";
    if (cause->link_count)
        return "Give the GPU less to do there: fewer pixels, a simpler shader, or the work spread over "
               "frames.";
    return capture_find_series(capture, GRAPHICS_SERIES) && !capture_property(capture, PROPERTY_GPU_TIME)
               ? "To see which it was, and which pass grew, record with --gpu."
               : NULL;
}

const char *remedy_for(const struct why *why, const struct cause *cause)
{
    const struct activity_words *activity = activity_of_cause(why, cause);
    if (cause->is_wait_of_request)
        return remedy_for_request(cause);
    if (cause->shortage)
        return cause->shortage == OBJECT_MEMORY
                   ? "Give the machine or the container more memory, or use less."
                   : "Use a virtual machine with processors of its own.";
    const struct capture *capture = why->paths.zones.capture;
    if (cause->culprit.kind == CAUSE_PREEMPTED &&
        !strcmp(capture_text(capture, wait_object_of(capture, cause->culprit.object.label).peer), "judder"))
        return "That is a recorder. Leave it a free processor, or sample less often with --hz.";
    if (facts_of(&why->paths, cause->culprit.leaf)->role == ROLE_RUNNABLE)
        return cause->link_count && cause_last_culprit(why, cause)->kind == CAUSE_GC
                   ? activities[ROLE_COLLECTOR].remedy
                   : "Keep fewer goroutines busy at once, or give the program more processors (GOMAXPROCS).";
    if (culprit_awaits_gil(why, &cause->culprit))
        return "Do that work in another process, or in native code that releases the GIL.";
    if ((cause->culprit.kind == CAUSE_GPU && !activity) ||
        (cause->link_count && cause_link(why, cause, 0)->kind == LINK_GPU &&
         cause->culprit.activity_role != ROLE_READBACK))
        return remedy_for_gpu(why, cause);
    return activity ? activity->remedy : remedy_for_wait(cause);
}
