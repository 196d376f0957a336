#include "analysis/why/graphics_calls.h"

enum {
    MAX_GRAPHICS_CALLS = 256 /* the longest of a frame, since each is held against every slice */
};

static bool lies_in(const struct slice *slice, const struct slice *call)
{
    int64_t middle_ns = slice->start_ns + (slice->end_ns - slice->start_ns) / 2;
    return slice->track == call->track && slice->state <= TIME_BLOCKED && !slice->is_in_graphics_call &&
           middle_ns >= call->start_ns && middle_ns <= call->end_ns;
}

static uint32_t outermost_of(const struct paths *functions, uint32_t path)
{
    while (functions->all.items[path].parent)
        path = functions->all.items[path].parent;
    return path;
}

/* The part of a path that ends in the call's wrapper, or 0. */
static uint32_t wrapper_in(const struct paths *functions, uint32_t path, uint32_t call)
{
    while (path && functions->all.items[path].name != functions->all.items[call].name)
        path = functions->all.items[path].parent;
    return path;
}

static bool lacks_callers(const struct profile_paths *paths, uint32_t path)
{
    return paths->functions.all.items[path].depth < 2 || path_has_role(paths, path, ROLE_CUT);
}

/* A driver may also run the shaders in a draw, or wait for room in the GPU's queue. */
static bool may_be_compiling(const struct profile_paths *paths, const struct slice *slice)
{
    return slice->state == TIME_RUNNING ? strcmp(paths_name(&paths->functions, slice->path), "[jit]") != 0
                                        : facts_of(paths, slice->path)->role == ROLE_FUTEX;
}

static void move_below(struct profile_paths *paths, struct slice *slice, uint32_t parent)
{
    uint32_t leaf = slice->path;
    bool is_call_known = slice->state == TIME_BLOCKED && facts_of(paths, leaf)->role != ROLE_NO_STACK && leaf;
    slice->path =
        is_call_known ? profile_child(paths, parent, paths->functions.all.items[leaf].site) : parent;
    slice->is_caller_guessed = false;
}

static bool prepares_upload(const struct frame_profile *profile, const struct profile_paths *paths,
                            const struct slice *call)
{
    if (facts_of(paths, call->path)->role != ROLE_GPU_ALLOCATOR)
        return false;
    const struct slice *next = NULL;
    array_each (other, &profile->graphics_calls)
        if (other->track == call->track && other->start_ns >= call->end_ns && other != call &&
            (!next || other->start_ns < next->start_ns))
            next = other;
    return next && facts_of(paths, next->path)->role == ROLE_UPLOAD;
}

static void apply_call(struct frame_profile *profile, struct profile_paths *paths, const struct slice *call)
{
    const struct paths *functions = &paths->functions;
    uint32_t named = outermost_of(functions, call->path), known = named;
    array_each (slice, &profile->slices)
        if (lies_in(slice, call) && !lacks_callers(paths, slice->path))
            known = wrapper_in(functions, slice->path, named) ?: known;
    bool is_for_upload = prepares_upload(profile, paths, call);
    array_each (slice, &profile->slices) {
        if (!lies_in(slice, call))
            continue;
        uint32_t wrapper = wrapper_in(functions, slice->path, named);
        if (!wrapper && !lacks_callers(paths, slice->path))
            continue;
        if (call->path != named && may_be_compiling(paths, slice))
            move_below(paths, slice,
                       profile_child(paths, wrapper ?: known, functions->all.items[call->path].site));
        else if (!wrapper)
            move_below(paths, slice, known);
        const struct path_facts *facts = facts_of(paths, slice->path);
        /* Whether a driver faults pages in or allocates is nothing that the program could fix. */
        if (facts->kind == CAUSE_GPU ||
            (slice->state == TIME_BLOCKED && !facts->activity && slice->kind != CAUSE_FAULTS))
            slice->kind = CAUSE_GPU;
        else if (facts->activity)
            slice->kind = slice->state == TIME_RUNNING ? CAUSE_CPU : CAUSE_BLOCKED;
        slice->label = call->label ?: slice->label;
        slice->is_in_graphics_call = true;
        slice->prepares_upload = is_for_upload;
    }
}

static int compare_lengths(const void *first, const void *second)
{
    const struct slice *a = first, *b = second;
    return COMPARE(a->end_ns - a->start_ns, b->end_ns - b->start_ns);
}

/* Of calls within calls, the innermost knows most. */
void graphics_calls_apply(struct frame_profile *profile, struct profile_paths *paths)
{
    array_sort(&profile->graphics_calls, compare_lengths);
    size_t first = profile->graphics_calls.count - MIN(profile->graphics_calls.count, MAX_GRAPHICS_CALLS);
    for (size_t at = first; at < profile->graphics_calls.count; at++)
        apply_call(profile, paths, &profile->graphics_calls.items[at]);
}
